"""The driver's loop and real attempts, without Ray."""

import errno
import math
import random
import shutil
import time
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
import torch

import qa
from qa.training.trainer import Trainer
from tests.support import inline
from tests.support.data import needs_cuda
from tests.support.inline import SEARCH, Killed
from tests.support.replay import Recording, as_on_a_card
from tests.support.searches import BASE, card_of, evaluated, scores, spec_of
from tuner.commands import new_folder, resume_checks
from tuner.evidence.decision import decide
from tuner.history.checkpoints import checkpoint_name
from tuner.history.corpus import question_sets
from tuner.history.events import AttemptStarted, Checkpointed, Started
from tuner.history.journal import Journal
from tuner.scheduling import dispatch, packing
from tuner.scheduling.jobs import Finished
from tuner.scheduling.packing import Node
from tuner.storage.folder import LocalFolder
from tuner.worker import attempt, cards

ONE = {key: value for key, value in SEARCH.items() if key not in ("trials", "random_trials", "space")}
ONE |= {"plan": "grid", "references": {"only": {}}}
EVERY_STEP = {"checkpoint_seconds": 1e-9}


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """How many examples have gone through the trivial model."""
    monkeypatch.setenv("TEST_CONTROL", str(tmp_path))
    return lambda: sum(int(line.split()[1]) for line in (tmp_path / "steps").read_text().splitlines())


@pytest.fixture(scope="module")
def undisturbed(corpus, tmp_path_factory):
    folder = inline.create(tmp_path_factory.mktemp("undisturbed"), corpus)
    inline.run(folder)
    return folder


def test_kills_change_nothing_and_cost_at_most_a_step(undisturbed, corpus, tmp_path, trained, monkeypatch):
    folder, rng, kills, write = inline.create(tmp_path / "search", corpus), random.Random(0), 0, LocalFolder.write

    def write_or_die(self, name, data):
        if name != "lease.json" and rng.random() < 0.12:
            if rng.random() < 0.5:
                write(self, name, data)
            raise Killed
        write(self, name, data)

    monkeypatch.setattr(LocalFolder, "write", write_or_die)
    while True:
        try:
            state = inline.run(folder, **EVERY_STEP).state
            break
        except Killed:
            kills += 1
    assert kills >= 8
    assert inline.fingerprint(folder) == inline.fingerprint(undisturbed)
    assert 0 <= trained() - sum(trial.examples for trial in state.trials) <= 16 * kills


@pytest.mark.parametrize("torn", [1, 2])
def test_a_torn_checkpoint_falls_back_with_a_warning(torn, corpus, tmp_path):
    clean, folder = (inline.create(tmp_path / name, corpus, ONE) for name in ("clean", "torn"))
    inline.run(clean)

    def kill_at_96(event):
        if isinstance(event, Checkpointed) and event.examples >= 96:
            raise Killed

    with pytest.raises(Killed):
        inline.run(folder, observe=kill_at_96, **EVERY_STEP)
    before, last = sorted(Journal(folder).state.trials[0].checkpoints)[-2:]
    for examples in [last, before][:torn]:
        folder.write(checkpoint_name(0, examples), folder.read(checkpoint_name(0, examples))[:-9])
    seen = []
    inline.run(folder, observe=seen.append, **EVERY_STEP)
    assert seen[0].examples == (before if torn == 1 else 0)
    assert f"{checkpoint_name(0, last)} cannot be used" in seen[0].warning
    assert inline.fingerprint(folder) == inline.fingerprint(clean)


def test_failures_are_told_apart_and_retried_only_on_request(corpus, tmp_path, trained):
    behaviours = ["raise", "diverge", "large", "never_fits", "learn"]
    folder = inline.create(
        tmp_path / "search", corpus, ONE | {"references": None, "space": {"model.behaviour": behaviours}}
    )

    def outcomes(**options):
        state = inline.run(folder, **options).state
        return [state.outcome(trial, live=False) for trial in state.trials]

    assert outcomes() == ["failed", "diverged", "completed", "out_of_memory", "completed"]
    failed, _, large, *_ = Journal(folder).state.trials
    assert failed.message == "ValueError: a fault in the model"
    assert b"_misbehave" in folder.read("logs/trial-0.txt")
    assert (large.latest.accumulation, large.config.batch_size, large.examples) == (4, 16, 288)
    (tmp_path / "mended").touch()
    assert outcomes()[0] == "failed"
    assert outcomes(retry_failed=True) == ["completed", "diverged", "completed", "completed", "completed"]


@pytest.mark.parametrize("full", ["checkpoints/", "predictions/"])
def test_a_full_disk_stops_the_search_and_fails_no_trial(full, undisturbed, corpus, tmp_path, monkeypatch):
    folder, write = inline.create(tmp_path / "search", corpus), LocalFolder.write

    def write_unless_full(self, name, data):
        if name.startswith(full):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, name, data)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "write", write_unless_full)
        assert "No space left on device" in inline.run(folder).problem
    inline.run(folder)
    assert inline.fingerprint(folder) == inline.fingerprint(undisturbed)


def test_a_stop_stores_a_checkpoint_first(corpus, tmp_path, trained, monkeypatch):
    monkeypatch.setattr(attempt, "REPORT_SECONDS", 0)
    folder = inline.create(tmp_path / "search", corpus, ONE | {"model.pause": 0.05})
    with inline.dispatcher_for(folder) as dispatcher:
        job = dispatcher.next_job()
        dispatcher.stop()
        dispatcher.ended(job, attempt.run_attempt(job, lambda message: dispatcher.receive(job, message), "here"))
        assert dispatcher.next_job() is None
    assert 0 < dispatcher.state.trials[0].examples == trained() < 288


def test_checkpoints_are_bounded_and_a_trial_that_lost_its_own_is_retrained(corpus, tmp_path):
    document = SEARCH | {"trials": 14, "random_trials": 100}
    bounded, roomy = (inline.create(tmp_path / name, corpus, document) for name in ("bounded", "roomy"))
    inline.run(bounded, keep_checkpoints=8, **EVERY_STEP)
    per_trial = Counter(name.partition("-")[0] for name in bounded.list("checkpoints"))
    assert len(per_trial) == 8
    assert max(per_trial.values()) <= 3
    assert f"{decide(Journal(bounded).state).trial.id:05}" in per_trial
    for name in bounded.list("checkpoints"):
        bounded.delete(f"checkpoints/{name}")
    inline.run(roomy)
    for folder in (bounded, roomy):
        inline.run(folder, trials=18)
    assert inline.fingerprint(bounded)[0] == inline.fingerprint(roomy)[0]


def test_best_is_the_choice_at_its_best_evaluation(corpus, dataset, tmp_path):
    overfitting = {"optimizer.lr": 0.3, "eval_every": 32, "held_out": 0, "average_decay": 0}
    folder = inline.create(tmp_path / "search", corpus, ONE | overfitting)
    state = inline.run(folder).state
    losses = [result.metrics["dev/nll"] for result in state.trials[0].results.values()]
    assert min(losses) < losses[-1]
    assert inline.store_models(folder, state) is None
    model = qa.load_model(folder.path / "best", allow_import=["tests.support.models"])
    assert model.evaluate(dataset / "dev.json")["nll"] == pytest.approx(min(losses))


def test_a_trial_without_a_gpu_share_stays_on_the_cpu_beside_a_card(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(attempt.devices, "default_device", lambda: torch.device("cuda"))
    seen = []
    inline.run(inline.create(tmp_path / "search", corpus, ONE), observe=seen.append)
    assert [event.device for event in seen if isinstance(event, AttemptStarted)] == ["CPU, 1 thread"]


def test_held_out_questions_are_never_scored(undisturbed, corpus):
    state = Journal(undisturbed).state
    selection = {corpus.dev.ids[row] for row in question_sets(corpus, state.spec.options)["selection"]}
    scored = pq.read_table(undisturbed.path / f"predictions/{decide(state).trial.id:05}.parquet")["id"].to_pylist()
    assert set(scored) == selection < set(corpus.dev.ids)
    assert [result.questions for result in decide(state).trial.results.values()] == ["sample", "sample", "selection"]


@pytest.fixture
def on_one_gpu(corpus, tmp_path):
    folder = inline.create(tmp_path / "search", corpus, BASE | {"objective": "tradeoff", "trials": 6, "rungs": 1})
    with inline.dispatcher_for(folder, [Node(8, 1, 64)], gpus_per_trial=0.25) as dispatcher:
        yield dispatcher


def take_all(dispatcher):
    jobs = list(iter(dispatcher.next_job, None))
    for job in jobs:
        dispatcher.placed(job)
        dispatcher.receive(job, AttemptStarted(trial=job.trial, examples=0, device="", place="card", gpus=0, cpus=1))
    return jobs


def complete(dispatcher, job):
    rate = job.config.optimizer.lr  # a lower one is better and dearer, so that every trial is on the front
    measured = scores(10 + math.log(rate), f1=60 - math.log(rate), flops=1 / rate)
    dispatcher.receive(job, evaluated(dispatcher.state, job.trial, 900, measured))
    dispatcher.ended(job, Finished("done"))


def test_a_trial_that_needs_a_whole_card_is_not_overtaken(on_one_gpu):
    first, *others = take_all(on_one_gpu)
    assert len(others) == 3
    on_one_gpu.ended(first, Finished("needs_share", share=1.0))
    for job in others:
        assert take_all(on_one_gpu) == []
        complete(on_one_gpu, job)
    assert [(job.trial, job.request.gpus) for job in take_all(on_one_gpu)] == [(0, 1.0)]
    assert on_one_gpu.state.trials[1].latest.sharing == 4


def test_the_front_is_timed_one_at_a_time_after_training(on_one_gpu):
    while (jobs := take_all(on_one_gpu))[0].stops:
        for job in jobs:
            complete(on_one_gpu, job)
    best, second, *_ = decide(on_one_gpu.state).front
    assert [job.trial for job in jobs] == [best.id]
    on_one_gpu.ended(jobs[0], Finished("died"))
    assert [job.trial for job in take_all(on_one_gpu)] == [second.id]
    assert best.failure is None


def test_three_deaths_fail_a_trial_and_host_memory_ends_one_at_once(on_one_gpu):
    dying, large, *_ = take_all(on_one_gpu)
    for _ in range(2):
        on_one_gpu.ended(dying, Finished("died"))
        [dying] = take_all(on_one_gpu)
        assert dying.trial == 0
    on_one_gpu.ended(dying, Finished("died"))
    on_one_gpu.ended(large, Finished("host_memory"))
    assert [trial.failure for trial in on_one_gpu.state.trials[:3]] == ["failed", "out_of_memory", None]


def test_after_a_fault_that_reaches_a_whole_card_only_the_guilty_trial_fails(corpus, tmp_path, monkeypatch):
    """Trial 1 faults after 6 steps. Its neighbours get the same error after 10 unless they have a card of their own."""
    monkeypatch.setattr(attempt, "REPORT_SECONDS", 0)
    document = ONE | {"references": {name: {"model.size": size} for size, name in enumerate("abc", 2)}}
    step, attempts = Trainer.step, []

    def faulty(trainer, windows):
        job = attempts[-1]
        is_reached = job.request.gpus < 1 and len(attempts) <= 3 and trainer.steps == 10
        if is_reached or (job.trial == 1 and trainer.steps == 6):
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        step(trainer, windows)

    undisturbed = inline.run(inline.create(tmp_path / "undisturbed", corpus, document)).state
    monkeypatch.setattr(Trainer, "step", faulty)
    folder, seen = inline.create(tmp_path / "search", corpus, document), []
    options = {"gpus_per_trial": 0.25, "simulate_gpus": True}
    with inline.dispatcher_for(folder, [Node(8, 1, 64)], observe=seen.append, **options) as dispatcher:
        while jobs := list(iter(dispatcher.next_job, None)):
            for job in jobs:
                attempts.append(job)
                dispatcher.ended(job, attempt.run_attempt(job, partial(dispatcher.receive, job), "card"))
    trials = dispatcher.state.trials
    assert [trial.failure for trial in trials] == [None, "failed", None]
    assert "illegal memory access" in trials[1].message
    shared, alone, again = (job for job in attempts if job.trial == 2)
    assert [job.request.gpus for job in (shared, alone, again)] == [0.25, 1.0, 0.25]
    assert again.checkpoints == (alone.alone_until + 16,)
    assert sum("on a card of its own" in (getattr(event, "warning", "") or "") for event in seen) == 3
    for number in (0, 2):
        assert trials[number].latest.metrics["dev/nll"] == undisturbed.trials[number].latest.metrics["dev/nll"]


class Unrecordable(Recording):
    def __enter__(self):
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")


class Idle(Recording):
    def replay(self):
        pass


@pytest.mark.parametrize(
    ("recording", "graphs", "endings", "warning"),
    [
        (Unrecordable, "auto", ["no_graphs", "done"], "could not be recorded"),
        (Idle, "auto", ["done"], "goes on without graphs"),
        (Unrecordable, False, ["done"], None),
        (Unrecordable, True, ["error"], None),
    ],
)
def test_a_trial_whose_graphs_fail_says_why_and_goes_on_in_a_sound_process(
    recording, graphs, endings, warning, corpus, tmp_path, monkeypatch
):
    as_on_a_card(monkeypatch, recording)
    document = {key: value for key, value in ONE.items() if key != "model"}
    document |= {"preset": "qanet_fast", "model.width": 8, "batch_size": 4, "budget": 8, "graphs": graphs}
    seen, found = [], []
    with inline.dispatcher_for(inline.create(tmp_path, corpus, document), observe=seen.append) as dispatcher:
        while job := dispatcher.next_job():
            found.append(attempt.run_attempt(job, partial(dispatcher.receive, job), "card"))
            dispatcher.ended(job, found[-1])
    assert [each.reason for each in found] == endings
    said = [each.warning for each in seen if isinstance(each, AttemptStarted) and each.warning]
    assert [warning in each for each in said] == ([True] if warning else [])
    assert dispatcher.state.trials[0].failure == ("failed" if graphs is True else None)


def test_a_card_that_refuses_workers_for_a_while_stops_the_search_only_if_that_lasts(on_one_gpu):
    on_one_gpu.cards = {"card": card_of()}
    job, *_ = take_all(on_one_gpu)
    error = RuntimeError("CUDA error: MPS server is not ready to accept new MPS client requests")
    for _ in range(6):
        assert (job.trial, on_one_gpu.problem) == (0, None)
        on_one_gpu.ended(job, Finished(attempt._reason(job, error), str(error)))
        job = next(iter(take_all(on_one_gpu)), None)
    assert (on_one_gpu.problem, on_one_gpu.state.trials[0].failure) == (str(error), None)


def test_a_stalled_driver_does_not_take_its_trials_for_hung(on_one_gpu, monkeypatch):
    jobs, clock = take_all(on_one_gpu), [time.monotonic() + 5000]
    monkeypatch.setattr(dispatch, "time", SimpleNamespace(monotonic=lambda: clock[0], time=time.time))
    found = on_one_gpu.hung()
    assert found == []
    for _ in range(700):
        clock[0] += 1
        found += on_one_gpu.hung()
    assert found == jobs


def test_a_start_on_small_hardware_does_not_shrink_later_ones(on_one_gpu):
    asked = on_one_gpu.state.spec.options
    on_one_gpu.journal.append(
        Started(options=asked.model_copy(update={"gpus_per_trial": 0.0}), requested=asked, hardware="")
    )
    assert resume_checks.requested(Journal(on_one_gpu.journal.folder).state, {})[0].gpus_per_trial == 0.25


@needs_cuda
def test_on_a_gpu_auto_measures_a_share_and_the_allocator_is_capped(corpus, tmp_path):
    folder = inline.create(tmp_path / "search", corpus, ONE | {"model.size": 150_000})  # about 2 GB at its peak
    seen = []
    try:
        with inline.dispatcher_for(folder, [Node(8, 1, 64)], observe=seen.append, gpus_per_trial="auto") as dispatcher:
            dispatcher.cards = {"": cards.latecomer(torch.device("cuda"))._replace(free_mb=8000)}
            while job := dispatcher.next_job():
                dispatcher.ended(job, attempt.run_attempt(job, lambda each, job=job: dispatcher.receive(job, each), ""))
        trial = dispatcher.state.trials[0]
        assert trial.failure is None
        assert trial.gpus > packing.SHARES[0]
        allowed = packing.allowance_mb(trial.gpus, dispatcher.cards[""])
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(int(allowed + 100) * 2**20, dtype=torch.uint8, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_search_starts_from_a_stored_model_that_it_keeps_a_copy_of(corpus, tmp_path):
    document = {"preset": "qanet_fast", "plan": "grid", "budget": 64, "references": {"one": {}}}
    first = inline.create(tmp_path / "first", corpus, document | {"model.width": 8})
    state = inline.run(first).state
    inline.store_models(first, state)
    document |= {"start_from": str(first.path / "best"), "optimizer.lr": 1e-9}
    with pytest.raises(qa.UserError, match="have that model's shape"):
        new_folder.try_on_corpus(spec_of(document | {"space": {"model.blocks": [1, 2]}}), corpus)
    second = inline.create(tmp_path / "second", corpus, document)
    shutil.rmtree(first.path)
    [trial] = inline.run(second).state.trials
    assert trial.latest.metrics["dev/nll"] == pytest.approx(state.trials[0].latest.metrics["dev/nll"], abs=1e-4)
