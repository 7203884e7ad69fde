import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.searches import BASE, play, scores
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.history.events import Started
from tuner.scheduling import progress
from tuner.views.terminal.summary import summary

RANDOM = BASE | {"random_trials": 1000}


def reached(state):
    return [len(state.reached[rung]) for rung in state.spec.rungs]


def test_the_best_so_far_goes_on():
    state = play(RANDOM, lambda trial, stop: scores(trial.id))
    assert ([trial.id for trial in state.reached[300]], decide(state).trial.id) == ([0, 1, 2], 0)
    assert Counter(state.outcome(trial, live=False) for trial in state.trials) == {"stopped": 8, "completed": 1}


@settings(max_examples=25)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.integers(1, 5))
def test_every_trial_in_the_top_third_goes_on_whenever_it_arrives(losses, slots):
    state = play(RANDOM | {"trials": len(losses)}, lambda trial, stop: scores(losses[trial.id]), slots)
    best_first = sorted(range(len(losses)), key=lambda number: (losses[number], number))
    assert set(best_first[: max(1, len(losses) // 3)]) <= {trial.id for trial in state.reached[300]}
    assert best_first[0] in {trial.id for trial in state.reached[900]}


def test_the_last_trial_goes_on_if_it_is_the_best():
    state = play(RANDOM | {"trials": 10}, lambda trial, stop: scores((trial.id + 1) % 10))
    assert [trial.id for trial in state.reached[300]] == [0, 1, 2, 9]


def test_the_best_of_two_need_not_wait_for_a_third_to_reach_the_last_rung():
    seen = []

    def score(trial, stop):
        seen.append((stop, trial.id))
        return scores(trial.id)

    assert reached(play(RANDOM, score)) == [9, 3, 1]
    assert len({number for _, number in seen[: seen.index((900, 0))]}) == 6


def test_trials_that_tie_are_stopped():
    assert reached(play(RANDOM, lambda trial, stop: scores(1))) == [9, 3, 1]


def test_references_run_first_and_to_the_end_however_bad():
    state = play(RANDOM | {"references": ["bidaf"], "trials": 10}, lambda trial, stop: scores(trial.id or 99))
    assert (state.trials[0].reference, list(state.trials[0].results)) == ("bidaf", [100, 300, 900])
    assert reached(state) == [10, 4, 2]


def test_a_diverged_trial_changes_no_other_decision():
    losses = [5, 3, 4, 1, 6, 2, 9, 8, 7]
    clean = play(RANDOM, lambda trial, stop: scores(losses[trial.id]))
    spoiled = [*losses[:2], None, *losses[2:]]
    state = play(RANDOM | {"trials": 10}, lambda trial, stop: spoiled[trial.id] and scores(spoiled[trial.id]))
    assert state.outcome(state.trials.pop(2), live=False) == "diverged"
    assert [trial.target for trial in state.trials] == [trial.target for trial in clean.trials]


def test_someone_reaches_the_last_rung_when_the_best_diverges_on_the_way():
    state = play(RANDOM, lambda trial, stop: None if (trial.id, stop) == (0, 900) else scores(trial.id))
    assert decide(state).trial.id == 1


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_a_learner_below_the_floor_beats_a_model_that_only_abstains(order):
    learner = {100: (47, 5.0), 200: (49, 4.4), 400: (58, 3.6), 800: (64, 3.1)}

    def score(trial, stop):
        f1, nll = learner[stop]
        return scores(6.3, f1=50, abstain_rate=100) if order[trial.id] == "A" else scores(nll, f1)

    state = play(RANDOM | {"budget": 800, "rungs": 4, "eta": 2, "trials": 2}, score)
    assert order[decide(state).trial.id] == "B"
    lines = summary(state, live=False)
    assert [line.split()[0] for line in lines if line.endswith("  abstains")] == [f"trial-{order.index('A')}"]
    assert decide(state).criterion == "f1"


@pytest.mark.parametrize(("f1", "choice", "criterion"), [(52, 0, "nll"), (60, 1, "f1")])
def test_f1_decides_only_clearly_above_the_floor(f1, choice, criterion):
    state = play(RANDOM | {"rungs": 1, "trials": 2}, lambda trial, stop: scores(3 + trial.id, f1 - 1 + trial.id))
    assert (decide(state).trial.id, ranking.criterion(state, state.trials, 900)) == (choice, criterion)


def test_a_stopped_trial_never_wins_on_its_early_score():
    state = play(RANDOM, lambda trial, stop: scores(trial.id if stop == 100 else 50 + trial.id))
    assert list(decide(state).trial.results) == [100, 300, 900]


@pytest.mark.parametrize(("objective", "promoted"), [("quality", [0, 1]), ("tradeoff", [0, 5])])
def test_a_trade_off_search_keeps_the_small_model(objective, promoted):
    document = RANDOM | {"objective": objective, "trials": 6}
    state = play(document, lambda trial, stop: scores(trial.id, flops=1 if trial.id == 5 else 10))
    assert [trial.id for trial in state.reached[300]] == promoted


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 4)), min_size=1, max_size=12))
def test_pareto_layers_match_the_definition(points):
    document = RANDOM | {"rungs": 1, "trials": len(points)}
    state = play(document, lambda trial, stop: scores(points[trial.id][0], flops=points[trial.id][1]))
    left = dict(enumerate(points))
    for layer in ranking.pareto_layers(state, state.trials, 900):
        beaten = {i for i, p in left.items() if any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in left.values())}
        assert {trial.id for trial in layer} == left.keys() - beaten
        left = {index: left[index] for index in beaten}
    assert not left


def distance(trial):
    return abs(math.log10(trial.point["optimizer.lr"]) + 2.5)


@pytest.mark.parametrize("objective", ["quality", "tradeoff"])
def test_optuna_closes_in_on_what_works(objective):
    def later_distance(document):
        document = document | {"trials": 40, "objective": objective}
        state = play(document, lambda trial, stop: scores(distance(trial)))
        return sum(map(distance, state.trials[15:]))

    assert later_distance(BASE) < 0.7 * later_distance(RANDOM)


def test_extending_gives_new_points_and_a_rerun_gives_the_same():
    document = BASE | {
        "trials": 8,
        "random_trials": 4,
        "space": {"model.heads": [1, 2, 4, 8], "model.blocks": [1, 2, 3]},
    }

    def score(trial, stop):
        return scores(trial.point["model.heads"])

    state = play(document, score)
    assert [trial.point for trial in state.trials] == [trial.point for trial in play(document, score).trials]
    state.apply(Started(options=state.spec.options.model_copy(update={"trials": 13}), hardware=""))
    trials = play(None, score, state=state).trials
    assert len({str(trial.point) for trial in trials[:12]}) == 12
    seeds = [trial.config.seed for trial in trials]
    assert len(set(seeds)) == 13


@pytest.mark.parametrize("slots", [1, 2, 4])
def test_optuna_proposes_in_a_small_search_and_each_trial_says_where_it_came_from(slots):
    state = play(BASE | {"references": ["bidaf"], "trials": 10}, lambda trial, stop: scores(trial.id), slots)
    origins = [trial.proposed_by for trial in state.trials]
    assert origins[:6] == ["reference"] + ["spread"] * 5
    assert origins[-4:] == ["optuna"] * 4


def test_finishers_cover_the_space_though_a_part_of_it_starts_badly():
    document = RANDOM | {"trials": 8, "space": {"model.width": [8, 16, 32, 64], "model.blocks": {"int": [1, 3]}}}

    def finished(**options):
        state = play(
            document | options, lambda trial, stop: scores(trial.point["model.width"] + trial.point["model.blocks"])
        )
        return [{trial.point[name] for trial in state.reached[900]} for name in document["space"]]

    widths, blocks = finished(finishers=6)
    assert {8, 64} < widths
    assert blocks == {1, 2, 3}
    assert 64 not in finished()[0]


def test_the_first_trials_spread_over_each_parameters_values():
    document = RANDOM | {"trials": 6, "space": {"model.heads": [1, 2, 4], "model.blocks": {"int": [1, 6]}}}
    trials = play(document, lambda trial, stop: scores(1)).trials
    assert sorted(trial.point["model.heads"] for trial in trials) == [1, 1, 2, 2, 4, 4]
    assert len({trial.point["model.blocks"] for trial in trials}) >= 5


def test_impossible_points_use_up_no_trial():
    document = BASE | {
        "trials": 12,
        "random_trials": 3,
        "space": {"model.width": {"int": [8, 40]}, "model.heads": [4, 5]},
    }
    trials = play(document, lambda trial, stop: scores(trial.id)).trials
    assert [trial.point["model.width"] % trial.point["model.heads"] for trial in trials] == [0] * 12


def test_a_grid_runs_whole_and_is_summarised_over_seeds():
    document = {"plan": "grid", "budget": 900, "seeds": 3, "references": ["bidaf"], "space": {"model.heads": [1, 2]}}
    state = play(
        document, lambda trial, stop: scores(4, f1=60 + 2 * trial.config.seed + trial.config.batch_size / 32), 2
    )
    assert [state.outcome(trial, live=False) for trial in state.trials] == ["completed"] * 9
    means = [line.split()[:5] for line in summary(state, live=False) if "± 2.0" in line]
    assert means == [
        ["bidaf", "3", "64.0", "±", "2.0"],
        ["1", "3", "63.0", "±", "2.0"],
        ["2", "3", "63.0", "±", "2.0"],
    ]


def test_progress_rises_to_one_and_time_left_falls_to_zero():
    seen = []

    def score(trial, stop):
        seen.append(progress.estimate(state, {}, slots=1))
        return scores(trial.id)

    state = play(RANDOM | {"trials": 1, "references": ["bidaf"]}, lambda trial, stop: scores(1))
    state.apply(Started(options=state.spec.options.model_copy(update={"trials": 10}), hardware=""))
    play(None, score, state=state)
    shares, seconds = zip(*seen, progress.estimate(state, {}, slots=1), strict=True)
    assert list(shares) == sorted(set(shares))
    assert (shares[-1], seconds[-1]) == (1, 0)
    assert seconds[0] == pytest.approx((9 * 100 + 3 * 200 + 600 + 13 * 1000 * progress.EVALUATION_COST) / 100)


def test_a_short_search_that_ranks_layer_dropout_says_that_it_pays_late():
    for space, warned in (({"model.layer_dropout": [0.0, 0.1]}, True), ({"model.heads": [1, 2]}, False)):
        state = play(RANDOM | {"trials": 2, "space": space}, lambda trial, stop: scores(1))
        assert any("paid only after" in line for line in summary(state, live=False)) == warned
