"""Confirmation, with real training of a trivial model; and its verdicts, on made-up answers."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import qa
import tuner
from qa import UserError
from qa.config.schema import CorpusConfig
from qa.data import practice
from qa.data.prepare import prepare
from qa.scoring import metrics
from qa.scoring.predictions import Predictions
from tests.support import inline
from tests.support.commands import status
from tests.support.data import write_dataset, write_squad
from tests.support.searches import BASE, play, scores
from tuner.evidence.comparison import Comparison, Contender, Run
from tuner.evidence.findings import Findings
from tuner.history.checkpoints import checkpoint_name
from tuner.history.corpus import question_sets
from tuner.history.events import Checkpointed, Ended
from tuner.history.journal import Journal
from tuner.plans.confirm import request
from tuner.spec.options import Options
from tuner.storage.folder import open_folder
from tuner.views import answer
from tuner.views.report.page import write_report

SEARCH = inline.SEARCH | {"references": {"base": {"model.size": 1}}}


@pytest.fixture(scope="module")
def searched(corpus, tmp_path_factory):
    folder = inline.create(tmp_path_factory.mktemp("searched"), corpus, SEARCH)
    inline.finish(folder)
    return folder.path


@pytest.fixture
def folder(searched, tmp_path):
    return open_folder(shutil.copytree(searched, tmp_path / "copy"))


def runs(state):
    return [(t.source, t.config.seed, t.latest.metrics[metrics.NLL]) for t in state.all_trials if t.source is not None]


def test_contenders_and_references_run_on_fresh_seeds_and_are_scored_on_held_out_questions(folder, corpus):
    before, checkpoints = status(folder.path)["trials"], sorted(folder.list("checkpoints"))
    state = inline.confirm(folder)
    finished = {trial["id"] for trial in before if trial["outcome"] == "completed"}
    assert sorted((source, seed) for source, seed, _ in runs(state)) == [
        (source, 1_000_000 + seed) for source in sorted(finished) for seed in range(3)
    ]
    assert len({nll for _, _, nll in runs(state)}) == 6
    assert status(folder.path)["trials"] == before
    kept = [checkpoint_name(state.first_confirmed(source).id, 288).partition("/")[2] for source in sorted(finished)]
    assert sorted(folder.list("checkpoints")) == sorted(checkpoints + kept)

    write_report(findings := Findings(folder, state))
    comparison = findings.comparison
    selection = {corpus.dev.ids[row] for row in question_sets(corpus, state.spec.options)["selection"]}
    for contender in comparison.contenders:
        assert contender.speed > 0
        for run in contender.runs:
            assert set(run.held_out.ids) == set(corpus.dev.ids) - selection != set()
            chosen_on = run.dev[np.flatnonzero([key in selection for key in run.dev.ids])]
            assert run.threshold == pytest.approx(chosen_on.fit_threshold())
    for name, questions in (("held_out", "held_out"), ("dev", "dev")):
        row = next(csv.DictReader(folder.read(f"tables/{name}.csv").decode().splitlines()))
        nll = [getattr(run, questions).losses.mean() for run in comparison.ranked[0].runs]
        assert [float(row["NLL"]), float(row["NLL SD"])] == pytest.approx([np.mean(nll), np.std(nll, ddof=1)], abs=1e-3)
        assert rf"{row['NLL']} $\pm$ {row['NLL SD']}" in folder.read(f"tables/{name}.tex").decode()


def test_a_confirmation_stores_its_own_choice_and_leaves_best_alone(folder, corpus, dataset):
    inline.store_models(folder, Journal(folder).state)
    before = folder.read("best/weights.safetensors")
    state = inline.confirm(folder, 2)
    assert inline.store_models(folder, state) is None
    assert folder.read("best/weights.safetensors") == before != folder.read("confirmed/weights.safetensors")
    choice = Findings(folder, state).comparison.choice
    assert (
        json.loads(folder.read("confirmed/run.json")).items() >= {"name": choice.trial.name, "seed": 1_000_000}.items()
    )
    scores = qa.load_model(folder.path / "confirmed", allow_import=["tests.support.models"]).evaluate(
        dataset / "dev.json"
    )
    assert scores["nll"] == pytest.approx(choice.runs[0].dev.losses.mean(), abs=1e-5)


def test_the_closest_rival_is_confirmed_though_it_is_not_on_the_front():
    runs = [(60, 10), (59.9, 11), (55, 5), (54.5, 4), (54, 3)]
    document = BASE | {
        "objective": "tradeoff",
        "rungs": 1,
        "trials": 5,
        "space": {"model.output": ["qanet", "bidaf"], "model.residuals": ["all", "none", "feed_forward"]},
    }
    state = play(document, lambda trial, stop: scores(1, *runs[trial.id]))
    state.apply(Ended(state="finished"))
    assert set(request(state, None, []).contenders[:2]) == {0, 1}


def test_a_killed_confirmation_resumes_and_can_grow(folder, searched, tmp_path):
    def kill(event):
        if isinstance(event, Checkpointed) and event.trial == 7 and event.examples >= 64:
            raise inline.Killed

    with pytest.raises(inline.Killed):
        inline.confirm(folder, 2, observe=kill, checkpoint_seconds=1e-6)
    sentence = answer.lines(Findings(folder, Journal(folder).state))[0]
    assert sentence.startswith("No recommendation: the confirmation was interrupted")
    seen = []
    state = inline.confirm(folder, observe=seen.append, checkpoint_seconds=120)
    assert (seen[0].trial, seen[0].examples) == (7, 64)
    undisturbed = inline.confirm(open_folder(shutil.copytree(searched, tmp_path / "other")), 2)
    assert runs(state) == runs(undisturbed)

    stopped = next(trial for trial in state.trials if trial.target < state.spec.budget)
    grown = inline.confirm(folder, 3, [stopped.name])
    assert (runs(grown)[:4], len(runs(grown)), len(grown.repeats[stopped.id])) == (runs(state), 9, 3)
    assert len(inline.finish(folder, trials=8).trials) == 8


def test_a_test_file_takes_the_place_of_held_out_articles(tmp_path):
    generated = practice.generate("dev")
    data = write_dataset(tmp_path / "data", generated[:300], generated[300:360])
    shutil.copy(write_dataset(tmp_path / "more", generated[:1], generated[400:440]) / "dev.json", data / "test.json")
    folder = inline.create(tmp_path / "search", prepare(data, "none", CorpusConfig())[0], inline.SEARCH)
    inline.finish(folder)
    comparison = Findings(folder, inline.confirm(folder, 2)).comparison
    assert (comparison.questions, len(comparison.contenders)) == ("test questions", 2)
    assert comparison.choice.runs[0].held_out.ids == [each.id for each in generated[400:440]]

    write_squad(data / "test.json", [replace(each, answers=()) for each in generated[400:440]])
    withheld = prepare(data, "none", CorpusConfig())[0]
    assert (withheld.test, withheld.info.warnings()[-1]) == (
        None,
        "test: no question has an answer, so it is not used.",
    )
    assert len(question_sets(withheld, Options())["selection"]) < len(withheld.dev)


def test_mistakes_are_refused(folder, corpus, tmp_path):
    state = Journal(folder).state
    for seeds, include, message in ((1, [], "give 2 to 100"), (3, ["99"], "99")):
        with pytest.raises(UserError, match=message):
            request(state, seeds, include)
    with pytest.raises(UserError, match="Use --seeds"):
        tuner.confirm_search(folder.path, settings={"seeds": 5})
    with pytest.raises(UserError, match="Only a finished search"):
        request(Journal(inline.create(tmp_path / "new", corpus)).state, None, [])


def test_failed_runs_give_no_recommendation_until_they_are_retried(corpus, tmp_path, monkeypatch):
    references = {"base": {"model.size": 1}, "broken": {"model.behaviour": "raise"}}
    folder = inline.create(tmp_path, corpus, SEARCH | {"references": references})
    inline.finish(folder)
    with monkeypatch.context() as patch:
        patch.setattr("tests.support.models.Trivial._misbehave", lambda self, logits: 1 / 0)
        state = inline.confirm(folder, 2)
    assert "the confirmation failed" in answer.lines(Findings(folder, state))[0]
    state = inline.confirm(folder, retry_failed=True)
    assert len(Findings(folder, state).comparison.contenders) == 2
    assert state.trials[1].failure == "failed"


def made_up(*models, lost=None, margin=1.0):
    """From (share of answerable questions answered right, FLOPs) for each model. Half have no answer."""
    state, gold = play(BASE | {"margin": margin}, lambda trial, stop: scores(1)), [["x"], []] * 500
    rng, contenders = np.random.default_rng(0), []
    for trial, (shares, flops) in zip(state.trials, models, strict=False):
        found = [
            Predictions([*map(str, range(1000))], gold, ["x"] * 1000, margins, 4 + rng.random(1000) - share, True)
            for share in (shares if isinstance(shares, tuple) else [shares] * 3)
            for margins in [np.where((rng.random(1000) < share) & (np.arange(1000) % 2 == 0), 1.0, -1.0)]
        ]
        runs = [Run(0.0, each, each) for each in found]
        contenders.append(Contender(trial, runs, {metrics.FLOPS: flops}, flops, None, int(trial.id == lost)))
    comparison = Comparison(contenders, [], "held-out questions", np.arange(1000) // 5, state.spec.objective)
    said = answer._of_confirmation(Findings(None, state), comparison)
    return comparison.verdict, comparison.choice.trial.id, " ".join(said)


def test_a_model_that_is_clearly_ahead_is_chosen_whatever_it_costs():
    verdict, choice, said = made_up((0.3, 1), (0.7, 9))
    assert (verdict, choice) == ("clear", 1)
    assert "its difference from trial-0" in said


def test_cost_decides_only_a_proven_tie():
    unsteady_and_worse = ((0.62, 0.48), 1)
    assert made_up((0.7, 9), unsteady_and_worse)[:2] == ("leading", 0)
    assert made_up((0.73, 9), (0.70, 1), (0.2, 0.1))[:2] == ("leading", 0)
    assert made_up((0.73, 9), (0.70, 1), (0.2, 0.1), margin=10)[:2] == ("tied", 1)


def test_a_model_that_lost_a_run_does_not_win_on_cost():
    _, choice, said = made_up((0.7, 9), (0.7, 1), lost=1, margin=10)
    assert choice == 0
    assert "trial-1 is ranked last, because 1 run of it failed in the confirmation" in said


def test_models_at_the_floor_are_not_recommended():
    verdict, _, said = made_up((0.0, 1), (0.0, 2))
    assert verdict == "none"
    assert said.startswith("No recommendation: on 1,000 held-out questions (look 1 at them)")
