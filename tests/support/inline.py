"""The real dispatcher and real attempts in this process, one at a time, with nothing standing in for Ray but a loop."""

from contextlib import contextmanager

from tests.support.searches import TRIVIAL, spec_of
from tuner.commands import new_folder, resume_checks
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.events import Ended, Started
from tuner.history.journal import Journal
from tuner.history.record import Origin
from tuner.plans.confirm import request
from tuner.scheduling.dispatch import Dispatcher
from tuner.scheduling.packing import Node
from tuner.storage.folder import open_folder
from tuner.storage.lease import Lease
from tuner.views.best_model import write_models
from tuner.worker.attempt import run_attempt

SEARCH = {
    "model": TRIVIAL,
    "optimizer.lr": 0.01,
    "optimizer.warmup": 0,
    "batch_size": 16,
    "budget": 288,
    "trials": 6,
    "random_trials": 3,
    "dev_sample": 20,
    "space": {"model.size": {"int": [2, 40]}},
}
ONE_CORE = (Node(cpus=1, gpus=0, memory_gb=8),)


class Killed(BaseException):
    """Like SIGKILL, nothing catches it."""


def create(path, corpus, document=SEARCH, origin=None):
    folder = open_folder(path)
    new_folder.create(folder, spec_of(document), corpus, [], origin or Origin())
    return folder


@contextmanager
def dispatcher_for(
    folder, nodes=ONE_CORE, retry_failed=False, observe=lambda event: None, confirm=None, change=None, **options
):
    journal = Journal(folder)
    with Lease(folder, None) as lease:
        options = (change or journal.state).spec.options.model_copy(update=options)
        asked = {"retry_failed": retry_failed, "confirm": confirm, "change": change}
        journal.append(Started(options=options, hardware="inline", **asked))
        yield Dispatcher(journal, lease, lambda: nodes, observe)


def run(folder, **options):
    with dispatcher_for(folder, **options) as dispatcher:
        run_jobs(dispatcher)
        return dispatcher


def run_jobs(dispatcher):
    while job := dispatcher.next_job():
        dispatcher.placed(job)
        dispatcher.ended(job, run_attempt(job, lambda message, job=job: dispatcher.receive(job, message), "here"))


def finish(folder, **options):
    """Run, and end as the driver does."""
    journal = run(folder, **options).journal
    journal.append(Ended(state="finished" if decide(journal.state).trial else "failed"))
    return journal.state


def confirm(folder, seeds=None, include=(), **options):
    return finish(folder, confirm=request(Journal(folder).state, seeds, include), **options)


def grow(folder, overrides, **options):
    """As `resume --set` does."""
    return finish(folder, change=resume_checks.requested(Journal(folder).state, overrides)[1], **options)


def store_models(folder, state):
    """Returns the warning, if there is one."""
    return " ".join(write_models(Findings(folder, state))) or None


def fingerprint(folder):
    """Everything that a kill must not change: trials, decisions, scores and weights."""
    state = Journal(folder).state
    trials = [
        (trial.point, trial.target, [(stop, result.metrics["dev/nll"]) for stop, result in trial.results.items()])
        for trial in state.trials
    ]
    final = [f"checkpoints/{trial.id:05}-{trial.examples:010}.safetensors" for trial in state.trials]
    return trials, [hash(folder.read(name)) for name in final]
