"""Verdicts, the race and effects, with the real plan on made-up scores."""

import math
import random

import pytest

from qa.scoring import metrics
from tests.support.searches import evaluated, play, scores
from tuner.evidence import effects, ranking
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.events import Ended, Started
from tuner.storage.folder import open_folder
from tuner.views import answer
from tuner.views.results import status_json

WIDTHS = [8, 16, 32, 64]
SEARCH = {
    "budget": 900,
    "objective": "tradeoff",
    "trials": 12,
    "rungs": 2,
    "finishers": 9,
    "race": 6,
    "space": {"model.width": WIDTHS, "model.heads": [1, 2, 4]},
}


def searched(truth, noise=0.3, slots=1, **changes):
    """`truth` gives the F1 of each width, and of the reference under None."""

    def score(trial, stop):
        width = trial.point.get("model.width")
        f1 = truth[width] + random.Random(trial.config.seed).gauss(0, noise)
        return scores((100 - f1) / 10, f1, flops=1e6 * (width or 40), abstain_rate=74)

    state = play(SEARCH | changes, score, slots)
    state.apply(Ended(state="finished"))
    return state


def test_a_reference_that_is_ahead_is_clear_and_the_best_and_smallest_qanets_are_named_too():
    state = searched({8: 55, 16: 58, 32: 60, 64: 60.4, None: 70}, noise=0.1, references=["bidaf"])
    decision, said = decide(state), "\n".join(answer.of_search(state)[1:])
    assert (decision.verdict, decision.trial.name) == ("clear", "bidaf")
    assert [each.trial.point["model.width"] for each in (decision.best_searched, decision.smallest_searched)] == [
        64,
        32,
    ]
    assert [trial.point["model.width"] for trial in decision.front] == [64, 32, 16, 8]
    assert "abstaining on 74% of questions" in answer.score_of(state, decision.choice)
    assert f"The best QANet is {decision.best_searched.trial.label}" in said
    assert f"The smallest QANet within 1 F1 of it is {decision.smallest_searched.trial.label}" in said


def test_models_shown_to_be_within_the_margin_tie_and_the_cheapest_is_taken():
    decision = decide(searched({8: 60, 16: 60.05, 32: 60.1, 64: 60.2}, noise=0.05))
    assert (decision.verdict, decision.trial.point["model.width"]) == ("tied", 8)


def test_finding_no_difference_is_not_a_tie_and_the_price_of_settling_it_is_given():
    state = searched(dict.fromkeys(WIDTHS, 60), noise=1.0)
    assert decide(state).verdict == "leading"
    name, value, runs = answer.settling_option(state)
    assert (name, value) == ("race", 6 + runs)
    assert f"`--set race={value}`" in answer.of_search(state)[1]


def test_at_the_floor_there_is_no_verdict_but_still_a_choice():
    state = searched({8: 50.0, 16: 50.3, 32: 50.6, 64: 51.5}, noise=0.01)
    assert (decide(state).verdict, decide(state).trial.point["model.width"]) == ("none", 64)
    assert answer.of_search(state)[0].startswith("No recommendation")


def test_the_floor_is_tested_in_pairs_and_with_the_threshold():
    state = play(SEARCH | {"trials": 1}, lambda trial, stop: scores(1))
    result = evaluated(state, 0, 900, scores(1, f1=52) | {metrics.F1: 45})
    assert not ranking.clears_floor(state, result)
    assert ranking.clears_floor(state, result.model_copy(update={"gains": [1.0, 3.0] * 10}))


@pytest.mark.parametrize("slots", [1, 2, 16])
def test_the_race_runs_contenders_on_fresh_seeds_and_is_not_counted_in_trials(slots, tmp_path):
    state = searched({8: 55, 16: 56, 32: 60, 64: 62}, slots=slots)
    status = status_json(Findings(open_folder(tmp_path), state))
    assert (len(status["trials"]), len(status["race"]), status["confirmation"]) == (12, 6, [])
    assert len({run["seed"] for run in status["trials"] + status["race"]}) == 18
    assert all(run["config"] == status["trials"][run["source"]]["config"] for run in status["race"])
    assert len(decide(state).choice.fresh) >= 2
    assert min(run.point["model.width"] for run in state.race) >= 32


def test_a_contender_is_judged_on_the_runs_that_did_not_choose_it():
    def score(trial, stop):
        lucky = trial.phase == "search" and trial.reference == "lucky"
        return scores(1, 60 + 9 * lucky + trial.id % 3 / 10)

    decision = decide(play(SEARCH | {"references": {"lucky": {"batch_size": 8}}}, score))
    assert decision.trial.name == "lucky"
    assert (decision.verdict, abs(decision.lead.mean) < 0.3) == ("leading", True)


def test_a_contender_that_diverges_in_the_race_is_not_chosen():
    def score(trial, stop):
        return None if (trial.phase, trial.reference) == ("race", "fast") else scores(1, 70 if trial.reference else 60)

    state = play(SEARCH | {"references": {"fast": {"optimizer.lr": 0.1}}}, score)
    assert decide(state).trial.reference is None
    assert any("failed in the race" in line for line in answer.of_search(state)[1:])


def test_more_trials_get_a_race_of_their_own():
    state = searched({8: 55, 16: 56, 32: 60, 64: 62})
    state.apply(Started(options=state.spec.options.model_copy(update={"trials": 14}), hardware=""))
    assert len(play(None, lambda trial, stop: scores(4, 60), state=state).race) == 12


def test_each_effect_names_its_budget_and_may_change_sign_between_rungs(tmp_path):
    def score(trial, stop):
        f1 = 60 + math.log2(trial.point["model.width"]) * (1 if stop == 900 else -1)
        return scores(5, f1 + random.Random(trial.config.seed).gauss(0, 0.2), flops=trial.point["model.width"])

    state = play(SEARCH, score)
    effects = status_json(Findings(open_folder(tmp_path), state))["decision"]["effects"]
    found = {(each["setting"], each["examples"]): each for each in effects if each["metric"] == metrics.FITTED_F1}
    late, early, heads = found["model.width", 900], found["model.width", 300], found["model.heads", 900]
    assert (late["from"], late["to"]) == (8, 64)
    assert 0 < late["low"] < 3 < late["high"]
    assert early["low"] < -3 < early["high"] < 0
    assert heads["low"] < 0 < heads["high"]
    first, second = answer.effect_lines(state)
    assert first.startswith("width from 8 to 64: adds ")
    assert second.startswith("heads from 1 to 4: shown to be small, anywhere between -")


def test_a_grid_does_not_take_a_shared_seeds_luck_for_an_effect():
    """One seed likes more blocks, and the other does not. With runs taken as independent, that would look certain."""
    grid = {
        "plan": "grid",
        "budget": 900,
        "seeds": 2,
        "space": {"model.blocks": [1, 2, 3], "model.heads": [1, 2, 4, 8]},
    }

    def score(trial, stop):
        liking = (1.3, -0.1)[trial.config.seed] * (trial.point["model.blocks"] - 1) / 2
        return scores(1, 60 + liking + random.Random(trial.id).gauss(0, 0.3))

    blocks = decide(play(grid, score)).effects[0]
    assert (blocks.setting, blocks.change.clear) == ("model.blocks", False)


VARIANTS = {"plan": "grid", "budget": 900, "references": {"full": {}, "same": {"model.heads": 1}, "less": "bidaf"}}


def ablated(seeds, draw=0):
    def score(trial, stop):
        luck = random.Random(f"{draw} {trial.id}").gauss(0, 0.3)
        f1 = {"full": 60, "same": 60, "less": 57}[trial.reference] + luck
        return scores((100 - f1) / 10, f1)

    return effects.variants(play(VARIANTS | {"seeds": seeds}, score))


def test_each_variant_of_a_grid_is_compared_with_the_first():
    same, less = ablated(seeds=3)
    assert [(each.name, each.against) for each in (same, less)] == [("same", "full"), ("less", "full")]
    assert less.changes[metrics.FITTED_F1].clear and not same.changes[metrics.FITTED_F1].clear
    assert less.changes[metrics.FITTED_F1].mean == pytest.approx(-3, abs=0.6)
    assert less.changes[metrics.NLL].mean == pytest.approx(0.3, abs=0.06)
    assert ablated(seeds=1) == []


def test_a_variant_that_changes_nothing_is_seldom_called_different():
    wrong = sum(ablated(2, draw)[0].changes[metrics.FITTED_F1].clear for draw in range(100))
    assert wrong <= 10


@pytest.mark.parametrize(
    "document",
    [
        {"plan": "grid", "seeds": 2, "space": {"model.heads": [1, 2]}},
        {"plan": "grid", "seeds": 3, "references": {"one": {"model.heads": 1}, "two": {"model.heads": 2}}},
        {"trials": 4, "rungs": 1, "race": 4, "space": {"model.heads": [1, 2]}},
    ],
)
def test_one_comparison_has_one_interval(document):
    def score(trial, stop):
        f1 = 60 + 9 * (trial.config.model.heads - 1) + random.Random(trial.id).gauss(0, 1)
        return scores((100 - f1) / 10, f1)

    state = play({"budget": 900} | document, score)
    shown = [each.change for each in decide(state).effects if each.metric == metrics.FITTED_F1]
    shown += [each.changes[metrics.FITTED_F1] for each in effects.variants(state)]
    assert shown == [decide(state).lead]
