"""The audit of early stopping, on made-up curves."""

import pytest

from tests.support.searches import BASE, play, scores
from tuner.evidence import audit, ranking
from tuner.evidence.decision import decide


def steady(trial, stop):
    return scores(trial.config.optimizer.lr + 1 / stop)


def misleading(trial, stop):
    return scores(trial.config.optimizer.lr * (1 if stop == 100 else -1) + 1)


def test_rungs_that_agree_are_trusted_and_few_trials_tell_nothing():
    state = play(BASE | {"trials": 19, "references": ["bidaf"]}, lambda trial, stop: scores(trial.id + 1 / stop))
    first, second, _ = audit.agreements(state)
    assert (first.trials, round(first.correlation, 6), second.trials, second.correlation) == (6, 1, 2, None)
    told = "\n".join(audit.findings(state))
    assert "too few trials to tell (2 reached both)" in told
    assert "Warning" not in told
    assert audit.examples_saved(state) == (12 * 100 + 4 * 300 + 3 * 900, 19 * 900)


def test_a_first_rung_that_misleads_is_warned_of():
    assert "the first rung is too early to trust" in "\n".join(audit.findings(play(BASE | {"trials": 18}, misleading)))


def test_an_audit_runs_the_nearest_misses_to_the_end_and_changes_no_other_decision():
    def late(trial, stop):
        return scores(trial.config.optimizer.lr * (1 if stop < 900 else -1) + 1)

    plain, audited = (play(BASE | {"audit": count}, late) for count in (0, 2))
    changed = [
        (a.target, b.target, b.audited_from)
        for a, b in zip(plain.trials, audited.trials, strict=True)
        if a.target != b.target
    ]
    assert sorted(changed) == [(100, 900, 100), (300, 900, 300)]
    stopped_first = [trial for trial in plain.trials if trial.target == 100]
    assert audited.trials[ranking.by_quality(plain, stopped_first, 100)[0].id].audited_from == 100
    assert decide(audited).trial.audited_from
    assert "a stopped trial beat every promoted one" in audit.findings(audited)[-1]
    assert "beat every" not in "".join(audit.findings(play(BASE | {"audit": 2}, steady)))
    assert len(play(BASE | {"audit": 99}, steady).reached[900]) == 9


@pytest.mark.parametrize("trials", range(9, 16))
def test_an_audit_earns_no_one_else_a_promotion(trials):
    plain, audited = (play(BASE | {"trials": trials, "audit": count}, steady) for count in (0, 2))
    assert [trial.audited_from or trial.target for trial in audited.trials] == [trial.target for trial in plain.trials]
