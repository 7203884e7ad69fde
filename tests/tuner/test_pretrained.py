"""Searches that hold pretrained models, models that are only scored, and several tokenisers."""

import json
import shutil

import pytest

import qa
from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from qa.pyfunc import Served
from qa.scoring import metrics
from tests.support import inline
from tests.support.commands import call
from tests.support.encoders import checkpoint, flags, settings
from tests.support.searches import play, scores, spec_of, write_search
from tuner import cli
from tuner.commands import starting_points
from tuner.commands.request import SearchRequest
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history import starts
from tuner.history.journal import Journal

SHORT = {"budget": 32, "time_alone": "none", "dev_sample": 20}


def test_searched_checkpoints_train_on_workers_that_have_neither_the_hub_nor_the_cache(corpus, tmp_path, monkeypatch):
    sources = [str(shutil.copytree(checkpoint(kind), tmp_path / "sources" / kind)) for kind in ("bert", "roberta")]
    space = {"model.checkpoint": sources, "model.layers": [1, 2], "model.frozen_layers": [0, 1]}
    search = {name: each for name, each in settings().items() if name != "model.checkpoint"}
    search |= SHORT | {"space": space, "trials": 4, "rungs": 2, "eta": 2, "objective": "tradeoff"}
    folder = inline.create(tmp_path / "search", corpus, search)
    shutil.rmtree(tmp_path / "sources")
    monkeypatch.setenv("QA_CACHE", str(tmp_path / "empty"))
    state = inline.finish(folder)
    assert not any(trial.failure for trial in state.trials) and len(state.tokenisers) == 2
    assert inline.store_models(folder, state) is None
    assert Served(str(tmp_path / "search/best")).predict({"context": ["Rope."], "question": ["What?"]})[0] in "Rope."
    assert qa.load_model(tmp_path / "search/best").calibrated

    damaged = next((tmp_path / "search/starts").glob("*/tokenizer.json"))
    damaged.unlink()
    with pytest.raises(qa.UserError, match=r"tokenizer\.json is missing"):
        starts.verify_starts(folder, state.record)


@pytest.fixture(scope="module")
def mixed(trained, dataset, tmp_path_factory):
    """`own_data`, with a second small reader that has a start of its own, finished and confirmed."""
    hub = {"model.checkpoint": checkpoint(head=True), "max_context": 64}
    overrides = {"start_from": str(trained("bidaf")), "references.hub": hub, "budget": 32}
    overrides |= {"references.other": {"start_from": str(trained("qanet")), "train": False}}
    request = SearchRequest("own_data", "cpu", dataset / "dev.json", None, overrides)
    corpus = prepare(dataset / "dev.json", trained("bidaf"), CorpusConfig(folds=3))[0]
    folder = inline.create(tmp_path_factory.mktemp("mixed"), corpus, request.spec_for([]).document())
    inline.finish(folder)
    return folder, inline.confirm(folder, seeds=2), corpus


def test_a_model_that_is_only_scored_runs_once_and_keeps_its_weights(mixed, trained, dataset):
    _, state, _ = mixed
    assert [trial.name for trial in state.trials] == ["small", "small_tuned", "hub", "other", "small_tuned"]
    assert [len(state.repeats[trial.id]) for trial in state.trials[:4]] == [1, 2, 1, 1]
    assert [trial.config.model.name for trial in state.trials[:4]] == ["bidaf", "bidaf", "transformer", "qanet"]
    for trial, source in ((state.trials[0], "bidaf"), (state.trials[3], "qanet")):
        [result] = trial.results.values()
        assert result.examples == 0 and trial.config.start_from == str(trained(source))
    alone = qa.load_model(checkpoint(head=True))
    alone._rules = alone._rules._replace(max_context=64)
    assert state.trials[2].latest.metrics[metrics.NLL] == pytest.approx(alone.evaluate(dataset / "dev.json")["nll"])


def test_every_view_shows_a_mixed_search(mixed, capsys):
    folder, state, corpus = mixed
    assert len(Findings(folder, state).comparison.paragraphs) == len(corpus.dev) == 90
    assert decide(state).front and all(each.nll is None for each in decide(state).standings.ranked)
    scored = [each for each in decide(state).standings.ranked if not each.trial.config.train]
    assert [each.f1.mean for each in scored] == pytest.approx(
        [each.trial.latest.metrics[metrics.FITTED_F1] for each in scored]
    )
    status = call(cli.main, ["status", folder.path], capsys).out
    assert "not trained" in status and "on the front" in status
    for command in ("report", "clean", "report"):
        assert call(cli.main, [command, folder.path], capsys).code == 0
    differences = folder.read("tables/differences.csv").decode().splitlines()
    assert {"hub" in line for line in differences if ",NLL," in line} == {False}
    assert inline.store_models(folder, Journal(folder).state) is None


def test_a_search_with_scored_models_can_be_trained_longer(mixed, tmp_path):
    folder = inline.open_folder(shutil.copytree(mixed[0].path, tmp_path / "copy"))
    state = inline.grow(folder, {"budget": 64})
    assert all(64 in trial.results for trial in state.trials)


def below_the_floor(trial, stop):
    """By NLL, `a` would be the better tokeniser; by span F1, `b` is."""
    is_a = trial.config.model.tokeniser.endswith("a")
    return scores(nll=1 + trial.id / 100 if is_a else 5 - trial.id / 100) | {metrics.SPAN_F1: 10 if is_a else 30}


def test_nll_never_ranks_one_tokeniser_against_another():
    search = {"preset": "transformer", "budget": 900, "trials": 8, "rungs": 2, "eta": 2, "random_trials": 8}
    search |= {"space": {"model.checkpoint": ["x/a", "x/b"], "optimizer.lr": {"float": [1e-5, 1e-4]}}}
    state = play(search, below_the_floor, slots=8)
    assert ranking.by_quality(state, state.trials, 450)[0].point["model.checkpoint"] == "x/b"
    assert ranking.criterion(state, state.trials, 450) == "span_f1"
    assert {trial.point["model.checkpoint"] for trial in state.reached[900]} == {"x/b"}
    assert {effect.metric for effect in decide(state).effects if effect.examples == 450} == {metrics.FITTED_F1}


def test_a_reference_with_another_tokeniser_does_not_win_on_nll_nor_change_the_others_order():
    search = {"budget": 900, "trials": 7, "space": {"optimizer.lr": {"float": [1e-4, 1e-2]}}, "rungs": 1}
    state = play(
        search | {"references": {"hub": {"preset": "transformer", "model.checkpoint": "x/a"}}}, below_the_floor
    )
    assert [trial.id for trial in ranking.by_quality(state, state.trials, 900)] == [6, 5, 4, 3, 2, 1, 0]
    assert decide(state).criterion == "f1"


def test_a_model_that_is_only_scored_is_not_raced():
    hub = {"preset": "transformer", "train": False}
    search = {"budget": 900, "trials": 5, "race": 4, "space": {"optimizer.lr": {"float": [1e-4, 1e-2]}}, "rungs": 1}
    state = play(
        search | {"references": {"hub": hub}}, lambda trial, stop: scores(3, 60 + 20 * (trial.id == 0) + trial.id % 2)
    )
    assert len(state.race) == 4 and all(run.config.train for run in state.race)
    assert (decide(state).verdict, decide(state).trial.name) == ("clear", "hub")


def test_a_reference_may_start_from_nothing(trained):
    references = {"scratch": {"preset": "qanet_fast", "start_from": "none"}, "tuned": {}}
    spec = spec_of({"plan": "grid", "budget": 9, "start_from": str(trained("bidaf")), "references": references})
    scratch, tuned = map(spec.config, spec.references.values())
    assert (scratch.start_from, scratch.model.width, tuned.model.width) == (None, 64, 8)


def test_settings_that_go_wrong_only_together_are_refused_before_any_trial():
    space = {"model.checkpoint": [checkpoint(), checkpoint("roberta")], "max_context": [32, 64, 93]}
    with pytest.raises(qa.UserError, match="Set max_context=92"):
        starting_points.new_starts(spec_of({"preset": "transformer", "budget": 90, "space": space}))


def test_own_data_asks_for_the_small_reader():
    with pytest.raises(qa.UserError, match="--set start_from=MODEL"):
        SearchRequest("own_data", None, None, None, {})


@pytest.mark.slow
def test_own_data_from_the_command_line(trained, dataset, shell):
    own = {"start_from": trained("bidaf"), "references.hub.model.checkpoint": checkpoint(head=True)}
    own |= {"references.hub.max_context": 64}
    result = shell.run(
        "-m", "tuner.search", "own_data", "--profile", "smoke", "--data", dataset / "dev.json", *flags(own)
    )
    assert "The front" in result.out


@pytest.mark.exhaustive
def test_a_searched_transformer_is_timed_logged_and_served_by_mlflow(dataset, shell):
    search = write_search(
        shell.folder / "layers.yaml", settings() | SHORT | {"plan": "grid", "space": {"model.layers": [1, 2]}}
    )
    assert "Time:" in shell.run("-m", "tuner.search", search, "--data", dataset, "--dry-run").out
    shell.run("-m", "tuner.search", search, "--data", dataset, "--output", "run")
    script = """
import json, mlflow, pandas
mlflow.set_tracking_uri("sqlite:///mlflow.db")
experiments = [each.experiment_id for each in mlflow.search_experiments()]
[logged] = mlflow.search_logged_models(experiments, output_format="list")
model = mlflow.pyfunc.load_model(logged.model_uri)
rows = pandas.DataFrame([{"context": "The ship Vel carried rope.", "question": "What?"}])
print(json.dumps([model.predict(rows), model.predict(rows, params={"top_k": 2})]))
"""
    texts, rows = json.loads(shell.run("-c", script, MLFLOW_DISABLE_TELEMETRY="true").out)
    expected = qa.load_model(shell.folder / "run/best").candidates("The ship Vel carried rope.", "What?", 2)
    assert texts == [expected[0].text]
    assert [(row["answer"], row["start"]) for row in rows] == [(reply.text, reply.start) for reply in expected]


def test_references_with_different_tokenisers_are_not_ranked_on_nll_before_any_searched_trial():
    references = {name: {"preset": "transformer", "model.checkpoint": f"x/{name}"} for name in "ab"}
    search = {"budget": 900, "trials": 2, "space": {"optimizer.lr": {"float": [1e-4, 1e-2]}}, "rungs": 1}
    state = play(search | {"references": references}, below_the_floor)
    assert [trial.name for trial in ranking.furthest_first(state)] == ["b", "a"]
    assert ranking.criterion(state, state.trials, 900) == "span_f1"
