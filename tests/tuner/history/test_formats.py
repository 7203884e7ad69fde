"""What earlier releases stored still opens, means the same, and goes on."""

import json
import shutil

import pytest

import qa
import tuner
from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.runtime.exported import Reader
from qa.training.run import train
from tests.support import inline
from tests.support.commands import outcomes, status
from tests.support.data import ROOT
from tuner.storage.folder import open_folder


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests/fixtures").glob("v*")))
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures" / request.param, tmp_path / "stored")


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


@pytest.mark.parametrize("name", ["model", "search/best"])
def test_a_stored_model_gives_the_same_scores(name, stored, expected):
    scores = qa.load_model(stored / name).evaluate(stored / "dev.json")
    assert {key: scores[key] for key in expected[name]} == pytest.approx(expected[name], abs=1e-4)


def test_a_stored_search_opens_whole_and_goes_on_from_its_checkpoints(stored, expected):
    before = status(stored / "search")
    assert before["state"] == "interrupted"
    for trial, then in zip(before["trials"], expected["status"]["trials"], strict=True):
        assert trial["metrics"].items() >= then["metrics"].items()  # an upgrade may add some
        assert trial.items() >= (then | {"metrics": trial["metrics"]}).items()
    assert tuner.load_results(stored / "search").num_rows == expected["evaluations"]
    seen = []
    inline.run(open_folder(stored / "search"), observe=seen.append)
    assert (seen[0].examples, seen[0].warning) == (before["trials"][seen[0].trial]["examples"], None)
    assert seen[0].examples > 0
    assert sorted(outcomes(stored / "search")) == expected.get("outcomes", ["completed"] * 2 + ["stopped"] * 2)


def test_a_stored_training_run_goes_on(stored):
    config = TrainConfig.model_validate(json.loads((stored / "model/training.json").read_text())["config"])
    said = []
    train(
        config.model_copy(update={"budget": 2 * config.budget}),
        Corpus(stored / "search/corpus"),
        stored / "model",
        said.append,
    )
    resumed = {"constant": config.budget, "late_decay": 28}[config.optimizer.schedule]
    assert f"Resuming at {resumed} examples." in said


@pytest.mark.parametrize(("name", "open_it"), [("transformer", qa.load_model), ("export", Reader)])
def test_a_stored_transformer_and_an_export_give_the_same_reply(name, open_it):
    then = json.loads((ROOT / "tests/fixtures/v2/replies.json").read_text())
    reply = open_it(ROOT / "tests/fixtures/v2" / name).ask(*then["asked"])
    assert [reply.margin, reply.confidence] == pytest.approx(then[name], abs=1e-4)
