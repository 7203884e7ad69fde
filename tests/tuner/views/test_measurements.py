"""What the journal keeps for the views' sake: the training loss, and a speed that can be compared."""

import pytest

from qa.scoring import metrics
from qa.training.trainer import Trainer
from tests.support import inline
from tests.support.searches import BASE, play, scores
from tuner.history.events import Timed
from tuner.history.trial import AttemptPeriod
from tuner.scheduling.dispatch import TIMING_COST, TIMING_SHARE, to_time_alone
from tuner.worker import attempt

ONE = {"model": inline.TRIVIAL, "plan": "grid", "batch_size": 16, "budget": 160}


def test_waiting_for_a_core_lowers_the_plain_speed_and_not_the_comparable_one(corpus, tmp_path):
    state = inline.finish(inline.create(tmp_path, corpus, ONE | {"references": {"held up": {"model.pause": 0.1}}}))
    [trial] = state.trials
    assert trial.latest.metrics[metrics.TRAIN_SPEED] < 16 / 0.1
    assert trial.speed > 2 * trial.latest.metrics[metrics.TRAIN_SPEED]


@pytest.mark.parametrize("killed_at", [None, 144])
def test_a_stopped_and_a_finished_trial_are_timed_on_the_same_kind_of_work(corpus, tmp_path, monkeypatch, killed_at):
    def with_slow_whole_contexts(trainer, examples, seconds):
        stretch = train_until(trainer, examples, 1e-9 if killed_at else seconds)
        on_crops = min(stretch.examples, max(0, 120 - (trainer.examples - stretch.examples) + 15) // 16 * 16)
        spent = on_crops / 600 + (stretch.examples - on_crops) / 200
        return stretch._replace(seconds=spent, cpu_seconds=spent / 2)

    def kill(event):
        if event.kind == "checkpointed" and event.examples == killed_at:
            raise inline.Killed

    train_until = Trainer.train_until
    monkeypatch.setattr(Trainer, "train_until", with_slow_whole_contexts)
    search = {"plan": "asha", "crop": 8, "trials": 2, "rungs": 2, "eta": 4, "space": {"model.size": [4]}}
    folder = inline.create(tmp_path, corpus, ONE | search | {"optimizer.schedule": "constant"})
    if killed_at:
        with pytest.raises(inline.Killed):
            inline.run(folder, observe=kill, checkpoint_seconds=1e-9)
    stopped, finished = sorted(inline.finish(folder).trials, key=lambda trial: trial.target)
    assert (stopped.target, finished.target) == (40, 160)
    for trial in (stopped, finished):
        assert (trial.latest.metrics[metrics.TRAIN_SPEED], trial.speed) == pytest.approx((600, 1200))
    assert finished.examples_per_s < 0.8 * stopped.examples_per_s  # the time that is left goes by all the work


def test_the_loss_is_kept_between_evaluations_once_and_in_order(corpus, tmp_path, monkeypatch):
    def kill(event):
        if event.kind == "checkpointed" and event.examples == 48:
            raise inline.Killed

    monkeypatch.setattr(attempt, "REPORT_SECONDS", 1e-9)
    folder = inline.create(tmp_path, corpus, ONE | {"eval_every": 80, "references": {"a": {}}})
    with pytest.raises(inline.Killed):
        inline.run(folder, observe=kill, checkpoint_seconds=1e-9)
    [trial] = inline.finish(folder, checkpoint_seconds=100).trials
    assert [each.examples for each in trial.losses[:6]] == [16, 32, 48, 64, 96, 112]
    assert trial.losses[-1].value == pytest.approx(trial.latest.metrics[metrics.TRAIN_LOSS], rel=0.2)


def test_trials_that_shared_a_card_are_timed_alone_as_far_as_time_allows():
    state = play(BASE | {"gpus_per_trial": 0.5}, lambda trial, stop: scores(1 + trial.id))
    for trial in state.trials:
        trial.periods.append(AttemptPeriod("node 1 gpu0", 0, 1, cpus=1, gpus=0.5))
        trial.results = {
            stop: each.model_copy(update={"sharing": 2}) if trial.id else each for stop, each in trial.results.items()
        }
    assert [trial.speed for trial in state.trials[:2]] == [100, None]
    state.clock = 3.5 * TIMING_COST / TIMING_SHARE
    assert [trial.id for trial in to_time_alone(state)] == [1, 2, 3]
    state.apply(Timed(time=state.updated, trial=1, device="a card", metrics={metrics.TRAIN_SPEED: 250}))
    assert state.trials[1].speed == 250
    assert [trial.id for trial in to_time_alone(state)] == [1, 2, 3]
