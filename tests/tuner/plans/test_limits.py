"""Costs that are measured before training, and limits on them, with real attempts."""

import pytest

from qa.config.resolve import resolve
from qa.scoring import metrics
from tests.support import inline
from tests.support.commands import status
from tuner.evidence.decision import decide
from tuner.history.events import Measured
from tuner.scheduling.jobs import Finished
from tuner.scheduling.packing import Node
from tuner.spec.objective import COSTS, Objective
from tuner.views.terminal.summary import summary

SEARCH = inline.SEARCH | {"trials": 4, "rungs": 1, "budget": 32, "space": {"model.size": [2, 3, 4, 400, 800]}}


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """The sizes of the trivial model that have taken a training step."""
    monkeypatch.setenv("TEST_CONTROL", str(tmp_path))
    (tmp_path / "steps").touch()
    return lambda: {int(line.partition("-")[0]) for line in (tmp_path / "steps").read_text().splitlines()}


def test_what_is_over_a_limit_is_never_trained_and_uses_up_no_trial(corpus, tmp_path, trained):
    limit = 64 * corpus.vocabulary.inputs.vocabulary_size + 1000
    document = SEARCH | {"limits": {"parameters": limit}, "references": {"large": {"model.size": 900}}}
    state = inline.finish(inline.create(tmp_path / "search", corpus, document))
    assert trained() == {2, 3, 4}
    assert [state.outcome(trial, live=False) for trial in state.trials] == ["over_limit"] + ["completed"] * 3
    assert f"the limit is {limit:,}" in state.trials[0].message


def test_a_grid_marks_its_points_that_are_over_a_limit(corpus, tmp_path, trained):
    grid = {name: value for name, value in SEARCH.items() if name not in ("trials", "rungs", "random_trials")}
    state = inline.finish(inline.create(tmp_path / "search", corpus, grid | {"plan": "grid", "limits": {"flops": 1e6}}))
    assert trained() == {2, 3, 4}
    assert [trial.failure for trial in state.trials] == [None] * 3 + ["over_limit"] * 2


def test_a_limit_that_nothing_meets_trains_nothing(corpus, tmp_path, trained):
    state = inline.finish(inline.create(tmp_path / "search", corpus, SEARCH | {"limits": {"latency_ms": 1e-6}}))
    assert (trained(), state.ended) == (set(), "failed")
    assert "ms an answer on one core" in state.trials[0].message


@pytest.mark.parametrize(
    ("cost", "metric"), [("latency_ms", metrics.LATENCY), ("train_seconds", metrics.TRAIN_SECONDS)]
)
def test_a_timed_cost_is_measured_once_for_each_shape_and_draws_the_front(cost, metric, corpus, tmp_path):
    space = {"model.size": [2, 3], "optimizer.lr": [0.01, 0.02]}
    document = {name: value for name, value in SEARCH.items() if name != "optimizer.lr"}
    folder, seen = (
        inline.create(tmp_path, corpus, document | {"space": space, "cost": cost, "objective": "tradeoff"}),
        [],
    )
    state = inline.finish(folder, observe=seen.append)
    assert [isinstance(event, Measured) for event in seen].count(True) == 2
    costs = [trial["metrics"][metric] for trial in status(folder.path)["trials"]]
    assert (len(set(costs)), min(costs) > 0) == (2, True)
    assert state.cost(decide(state).front[-1]) == min(costs)
    assert any(state.spec.objective.cost.unit in line for line in summary(state, live=False))


def test_nothing_runs_beside_a_measurement_and_one_that_dies_rules_out_one_shape(corpus, tmp_path):
    folder = inline.create(tmp_path, corpus, SEARCH | {"cost": "latency_ms"})
    with inline.dispatcher_for(folder, [Node(8, 0, 64)]) as dispatcher:
        [job] = iter(dispatcher.next_job, None)
        assert len(job.to_measure) == 5
        dispatcher.ended(job, Finished("died", "Its worker died."))
        [job] = iter(dispatcher.next_job, None)
        assert len(job.to_measure) == 4


@pytest.mark.parametrize("change", [{"crop": 63}, {"lanes": 2}, {"batch_size": 8}])
@pytest.mark.parametrize(("cost", "shared"), [("train_seconds", False), ("latency_ms", True)])
def test_a_change_to_training_alone_is_measured_again_only_for_a_cost_of_training(change, cost, shared):
    objective = Objective(True, COSTS[cost], {}, 1.0)
    assert (objective.shape_of(resolve({})) == objective.shape_of(resolve(change))) == shared
