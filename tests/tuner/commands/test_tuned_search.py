"""A search that tunes: what it is expected to cost, how it grows, and that a kill changes nothing."""

import pytest

from qa import UserError
from tests.support import inline
from tests.support.searches import TRIVIAL, play, record_of
from tests.tuner.plans.test_tuning import GRID, SIZES, peaked
from tests.tuner.scheduling.test_forecast import measured
from tuner.commands import resume_checks
from tuner.history.events import Ended, Started
from tuner.history.journal import Journal
from tuner.history.state import SearchState
from tuner.scheduling import forecast, progress
from tuner.spec.scale import RATE
from tuner.spec.search_file import amend_spec
from tuner.storage.folder import open_folder
from tuner.views import stages
from tuner.views.terminal.dry_run import forecast_lines

BATCHES = GRID | {"references": {"plain": {}}, "space": {"batch_size": [16, 32]}, "seeds": 2}
SAMPLED = SIZES | {"references": {"plain": {}}, "trials": 6, "race": 0}


@pytest.fixture
def begun(corpus):
    return lambda document: SearchState(record_of(document).model_copy(update={"corpus": corpus.info}))


def score(trial, stop):
    return peaked(lambda trial: 0.0003 * trial.config.batch_size)(trial, stop)


def test_the_forecast_and_a_time_budget_count_the_tuning_runs_and_the_readings(corpus):
    document = BATCHES | {"budget": 90_000, "time_budget": "1h"}
    spec, found = measured(document, corpus, cores=1)
    state = play(document, lambda trial, stop: score(trial, stop / 100))
    assert state.readings
    assert found.seconds(spec) == pytest.approx(sum(run.target for run in state.all_trials) / 100, rel=0.1)
    said = "\n".join(forecast_lines(spec, found, 0))
    assert "Tuning 3 configurations adds about 12 runs of 22,500 examples, and 9 of them go on to 90,000." in said
    assert "adds up to 4 runs" in said
    untuned, its_forecast = measured(document | {"tune": "none"}, corpus, cores=1)
    assert its_forecast.seconds(untuned) < 0.4 * found.seconds(spec)
    assert 2500 < found.seconds(amend_spec(spec, forecast.fit(spec, found, 3600, {}))) < 3600
    assert measured(document, corpus, cores=100)[1].seconds(spec) > 3 * spec.budget / 100


@pytest.mark.parametrize("document", [BATCHES, SAMPLED, GRID | {"space": {"model.width": [16, 24]}}])
def test_the_share_done_follows_the_work_and_ends_at_one(document):
    state, seen = SearchState(record_of(document | {"budget": 90_000})), []

    def watched(trial, stop):
        done = sum(run.latest.stop for run in state.all_trials if run.latest)
        seen.append((done, progress.estimate(state, {}, 1)[0]))
        return score(trial, stop / 100)

    assert progress.open_trials(state) >= state.spec.total_trials + 3
    play(None, watched, state=state)
    total = sum(run.target for run in state.all_trials)
    assert [share for _, share in seen] == pytest.approx([done / total for done, _ in seen], abs=0.1)
    assert (progress.estimate(state, {}, 1), progress.open_trials(state)) == ((1, 0), 0)


def grown(state, overrides, folder):
    """Returns what the user is told."""
    state.apply(Ended(state="finished"))
    options, change = resume_checks.requested(state, overrides)
    said = stages.announcement(open_folder(folder), state, change.spec) if change else []
    state.apply(Started(options=options, hardware="", change=change))
    play(None, score, state=state)
    assert (progress.estimate(state, {}, 1)[0], progress.open_trials(state)) == (1, 0)
    return " ".join(said)


def tuning_of(state):
    return sorted(
        (run.config.batch_size, run.config.model.width, run.tuned[RATE], run.config.budget, run.target, run.config.seed)
        for run in state.tuning
    )


@pytest.mark.parametrize(
    ("document", "more", "wider"),
    [
        (BATCHES, {"seeds": 3}, {"space.batch_size": [64]}),
        (BATCHES, {"seeds": 3}, {"space.model.width": [8]}),
        (SAMPLED, {"trials": 8}, {"space.batch_size": [16, 64]}),
    ],
)
def test_a_tuned_search_grows_in_every_way_and_what_is_added_gets_the_same_tuning(
    document, more, wider, begun, tmp_path
):
    state = play(None, score, state=begun(document))
    tuning, values = tuning_of(state), {trial.id: trial.tuned for trial in state.trials}
    grown(state, more, tmp_path)
    assert "those found at 900 examples" in grown(state, {"budget": 1800}, tmp_path)
    assert (tuning_of(state), state.trials[0].target) == (tuning, 1800)
    assert ("Tuning" in grown(state, wider, tmp_path)) == bool(state.spec.grid)
    assert "Tuning 1 configuration adds" in grown(state, {"references.large": {"batch_size": 128}}, tmp_path)
    assert len(state.trials) == state.spec.total_trials
    assert values.items() <= {trial.id: trial.tuned for trial in state.trials}.items()
    at_once = play({"tune": None} | state.spec.document() | {"budget": 900}, score)
    assert tuning_of(state) == tuning_of(at_once)
    assert state.trials[-1].tuned == next(trial.tuned for trial in at_once.trials if trial.reference == "large")


@pytest.mark.parametrize(
    ("tune", "overrides"),
    [
        (None, {"tune": "none"}),
        (None, {"tune.optimizer.lr": [0.1, 0.2]}),
        (None, {"tune.model.dropout": [0.1, 0.2]}),
        (None, {RATE: 0.1}),
        (None, {"space.optimizer.lr": [0.1, 0.2]}),
        ("none", {"tune": "auto"}),
    ],
)
def test_what_is_tuned_cannot_change(tune, overrides, begun):
    with pytest.raises(UserError, match="tune"):
        resume_checks.requested(begun(BATCHES | {"tune": tune}), overrides)


REAL = {"model": TRIVIAL, "optimizer.warmup": 0, "batch_size": 16, "budget": 128, "dev_sample": 20}
REAL |= {"tune": {RATE: {"float": [0.01, 0.09], "log": True}}, "time_alone": "none"}
REAL_GRID = REAL | {"plan": "grid", "seeds": 1, "space": {"model.size": [4, 5]}}
REAL_ASHA = REAL | {"trials": 4, "rungs": 2, "eta": 4, "race": 2, "references": {"plain": {}}}
REAL_ASHA |= {"space": {"model.size": {"int": [2, 40]}}}


@pytest.mark.parametrize("document", [REAL_GRID, REAL_ASHA], ids=["grid", "asha"])
def test_a_search_that_is_killed_while_it_tunes_ends_as_an_undisturbed_one(document, corpus, tmp_path):
    def outcome(folder):
        state = Journal(folder).state
        inline.store_models(folder, state)
        runs = [(run.phase, run.config, run.target, run.latest.metrics["dev/nll"]) for run in state.all_trials]
        return runs, inline.fingerprint(folder), folder.read("best/weights.safetensors")

    undisturbed, killed = (inline.create(tmp_path / name, corpus, document) for name in ("undisturbed", "killed"))
    inline.finish(undisturbed)
    for kind in ("created", "checkpointed", "evaluated", "promoted", "checkpointed", "evaluated", "attempt_ended"):

        def kill(event, kind=kind):
            if event.kind == kind:
                raise inline.Killed

        with pytest.raises(inline.Killed):
            inline.run(killed, observe=kill, checkpoint_seconds=1e-6)
        assert not Journal(killed).state.trials
    inline.finish(killed, checkpoint_seconds=120)
    assert outcome(killed) == outcome(undisturbed)
