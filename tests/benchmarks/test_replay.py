"""The replay of recorded curves, on a table whose answers can be worked out on paper."""

import csv
import itertools
import json
import subprocess
import sys

import pytest

from tests.support.data import ROOT

BUDGET, TRAINING, SCORING = 15_552, 90, 1


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Nine curves of one cost. NLL always has them in their true order; early F1 has them backwards.

    On the second seed the best scores one point less and the others one more, so the first two tie.
    """
    rows = []
    points = list(enumerate(itertools.product([1, 2, 4], [0.0, 0.1, 0.2])))
    for seed, (place, (heads, rate)) in itertools.product([0, 1], points):
        for examples in (BUDGET // 9, BUDGET // 3, BUDGET):
            settings = {"model.heads": heads, "model.blocks": 1, "model.layer_dropout": rate, "batch_size": 16}
            cost = {"train_seconds": TRAINING * examples // BUDGET, "eval_seconds": SCORING, "flops": 1}
            f1 = 80 - 2 * place + seed * (1 if place else -1) if examples == BUDGET else 40 + place
            scores = {"questions": 1000, "floor": 50, "f1": f1, "span_f1": 0, "nll": 3 + place}
            rows.append(settings | {"seed": seed, "examples": examples} | cost | scores)
    table = tmp_path_factory.mktemp("replay") / "curves.csv"
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return table


def replay(table, *options):
    command = [sys.executable, ROOT / "benchmarks/replay.py", "--json", "--orders", "21", "--table", table]
    shape = ["--set", "rungs=3", "--set", "eta=3"]
    return json.loads(subprocess.run([*command, *shape, *options], stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def found(offline, table):
    return replay(table, "--seed", "0")


def test_the_default_is_the_seed_that_the_rule_was_not_chosen_on(offline, table):
    found = replay(table)
    assert (found["seed"], found["within_noise_of_best"]) == (1, 2)


def test_seed_noise_is_the_spread_between_seeds(found):
    assert found["seed_noise"] == pytest.approx(0.5**0.5)
    assert (found["configurations"], found["within_noise_of_best"], found["front_size"]) == (9, 1, 1)


def test_a_promotion_pays_only_for_what_it_adds(found):
    assert found["compute_to_best"]["ours"] == 9 * (10 + SCORING) + 3 * (20 + SCORING) + 60 + SCORING
    assert found["compute_to_best"]["top_three"] == 9 * (10 + SCORING) + 80 + SCORING
    assert found["compute_in_all"]["random"] == 9 * (TRAINING + SCORING)


def test_a_search_that_stops_the_best_has_not_found_it(found):
    assert found["compute_to_best"]["asha_f1"] is None
    assert found["reached_best"]["asha_nll"] == found["front_found"]["ours"] == 1
    assert found["front_found"]["random"] < 0.5
