import csv
import shutil

import numpy as np
import pytest

from benchmarks import foretell
from tests.support.data import ROOT
from tuner.commands.request import SearchRequest

FINAL = np.array([66.0, 65.0, 64.0, 63.0, 62.0, 60.0])


@pytest.mark.parametrize(
    ("places", "expected"),
    [([1, 2, 3, 4, 5, 6], (1, 0, 0)), ([6, 5, 4, 3, 2, 1], (-1, 6, 4)), ([2, 3, 1, 4, 5, 6], (29 / 35, 2, 0))],
)
def test_what_an_early_order_foretells(places, expected):
    assert foretell.foretold(np.array(places), FINAL) == pytest.approx(expected)


def test_a_search_is_recorded_with_places_for_its_sampled_finishers_alone(tmp_path):
    search = shutil.copytree(ROOT / "tests/fixtures/76016f7/finished", tmp_path / "search")
    foretell.record([search], tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    budget = max(int(row["examples"]) for row in rows)
    last = [row for row in rows if int(row["examples"]) == budget]
    finishers = {row["trial"] for row in last if row["phase"] == "search" and "=" in row["configuration"]}
    assert {row["trial"] for row in rows if row["place"]} == finishers
    assert sorted(int(row["place"]) for row in last if row["place"]) == [*range(1, len(finishers) + 1)]
    assert 1 < len(finishers) < len(last)


def test_a_short_search_is_matched_to_the_long_one_by_configuration(tmp_path, capsys):
    long = [f"90,90,blocks={n},{n + 1},{f1},3" for n, f1 in enumerate(FINAL)]
    short = [f"10,10,blocks={n},{n + 1},50,{9 - n}" for n in reversed(range(len(FINAL)))]
    (tmp_path / "table.csv").write_text("\n".join(["budget,examples,configuration,place,f1,nll", *long, *short]))
    foretell.report(tmp_path / "table.csv")
    *_, by_place, by_nll = (line.split(" | ") for line in capsys.readouterr().out.splitlines())
    assert [cell.split()[0] for cell in by_place] == ["10", "10", "place", "1.00", "0.00", "0.00"]
    assert [cell.split()[0] for cell in by_nll] == ["10", "10", "nll", "-1.00", "6.00", "4.00"]


@pytest.mark.parametrize("study", sorted((ROOT / "benchmarks/studies").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_study_is_a_search_that_is_accepted(study):
    assert SearchRequest(study, "cpu", None, None, {}).specs["cpu"].space
