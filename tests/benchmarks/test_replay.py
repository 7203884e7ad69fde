"""The replay of tuners on tables whose answers can be worked out on paper."""

import csv
import importlib
import itertools
import json
import math
import sys

import numpy as np
import pytest

from tests.support.data import ROOT

STEPS = (1, 2, 4, 8, 16)


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("tables")


@pytest.fixture
def replay(tables, monkeypatch, capsys):
    def run(table, *options):
        monkeypatch.setattr(sys, "argv", ["replay.py", "--json", "--table", *map(str, [table, *options])])
        importlib.import_module("replay").main()
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(scope="module")
def bowl(tmp_path_factory):
    """300 runs, of which the best lie near one corner. The highest rates diverge after their first step."""
    rows = []
    for config, (x, y, z) in enumerate(np.random.default_rng(0).random((300, 3))):
        for step in STEPS:
            loss = math.nan if x > 0.9 and step > 1 else math.hypot(x - 0.75, y - 0.2) + 1 / step
            rows.append({"config": config, "rate": 10 ** (8 * x - 8), "y": y, "z": z, "step": step, "loss": loss})
    return write(tmp_path_factory.mktemp("replay") / "bowl.csv", rows)


def test_a_promotion_pays_for_what_it_adds_and_only_a_finished_run_counts(tables, bowl):
    table = tables.read(bowl)
    assert table.compute[0].tolist() == [1, 4, 16]
    third, fourth = np.argsort(table.losses[:, -1])[2:4]
    ledger = tables.Ledger(table, 0, math.inf, table.target())
    assert [ledger.nearest(table.positions[each]) for each in (third, fourth)] == [third, fourth]
    assert ledger.nearest(table.positions[third]) not in (third, fourth)
    for index, rung in ((third, 0), (third, 1), (fourth, 2)):
        ledger.train(index, rung)
    assert (ledger.spent, ledger.reached) == (20, False)
    with pytest.raises(tables.Over):
        ledger.train(third, 2)
    assert (ledger.spent, ledger.reached) == (32, True)


def test_the_hypervolume_counts_only_what_lies_within_the_reference(tables):
    points = np.array([[1.0, 3], [2, 1], [3, 3], [0, 9], [9, 0]])
    assert tables.hypervolume(points, np.array([4.0, 4])) == 1 + 2 * 3


def test_every_quick_method_reaches_the_target_and_ours_long_before_random_search(replay, bowl, tmp_path):
    options = ["--repeats", "5", "--record", tmp_path / "record.csv"]
    found = replay(bowl, *options)["compute_to_target"]
    assert found.keys() == {"ours", "random", "ray_asha", "optuna_halving", "optuna_hyperband"}
    assert 16 <= found["ours"] < found["random"] / 5
    assert found["ray_asha"] < found["random"]
    recorded = (tmp_path / "record.csv").read_text()
    assert replay(bowl, *options)["compute_to_target"] == found
    assert (tmp_path / "record.csv").read_text() == recorded


def test_a_table_with_costs_is_searched_for_its_front(replay, tmp_path):
    rows = [
        {"config": config, "size": size, "rate": rate, "waste": waste, "step": 1}
        | {"loss": abs(rate - 5) - size / 4, "cost": 1 + size + 3 * waste}
        for config, (size, rate, waste) in enumerate(itertools.product(range(4), range(8), range(8)))
    ]
    found = replay(write(tmp_path / "front.csv", rows), "--repeats", "3")["compute_to_target"]
    assert found["ours"] < found["random"] / 2


def test_a_recommendation_is_judged_on_seeds_that_the_search_did_not_see(replay, tmp_path):
    """One configuration is lucky on one seed. Picking the best single run takes it, and then scores its 50."""
    rows = []
    points = itertools.product([8, 16, 32, 64], [1, 2, 4])
    for (width, heads), seed, examples in itertools.product(points, range(3), (3888, 15_552)):
        lucky = (width, heads) == (8, 1)
        f1 = (61 if seed == 0 else 50) if lucky else {8: 57, 16: 58, 32: 59, 64: 60}[width]
        rows.append(
            {"model.width": width, "model.heads": heads, "model.blocks": 1, "model.layer_dropout": 0.0}
            | {"batch_size": 16, "seed": seed, "examples": examples, "train_seconds": examples / 100}
            | {"eval_seconds": 1, "flops": width, "questions": 1000, "floor": 40, "f1": f1, "fitted_f1": f1}
            | {"span_f1": 0, "nll": 100 - f1, "gains": f"{f1 - 40} " * 20}
        )
    found = replay(write(tmp_path / "curves.csv", rows), "--repeats", "12")
    assert found["best_configuration"] == 60
    assert found["f1_on_unseen_seeds"]["random"] < 59 < found["f1_on_unseen_seeds"]["ours"]
