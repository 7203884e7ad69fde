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
    foretell.record(search, tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    budget = max(int(row["examples"]) for row in rows)
    last = [row for row in rows if int(row["examples"]) == budget]
    finishers = {row["trial"] for row in last if row["phase"] == "search" and not row["reference"]}
    assert {row["trial"] for row in rows if row["place"]} == finishers
    assert sorted(int(row["place"]) for row in last if row["place"]) == [*range(1, len(finishers) + 1)]
    assert 1 < len(finishers) < len(last)


@pytest.mark.parametrize("study", sorted((ROOT / "benchmarks/studies").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_study_is_a_search_that_is_accepted(study):
    assert SearchRequest(study, "cpu", None, None, {}).specs["cpu"].budget >= 260_000
