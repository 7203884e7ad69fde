"""Searches without Ray: specs from a few settings, and plans played on made-up scores."""

import tempfile
from pathlib import Path

import yaml

from qa.config.schema import CorpusConfig
from qa.data.corpus import CorpusInfo
from qa.scoring import metrics
from tuner import plans
from tuner.commands.request import load_spec, open_space
from tuner.history.events import AttemptEnded, Evaluated
from tuner.history.record import QuestionSet, SearchRecord
from tuner.history.state import SearchState
from tuner.scheduling.packing import Card

TRIVIAL = "tests.support.models:trivial"
BASE = {"budget": 900, "trials": 9, "space": {"optimizer.lr": {"float": [1e-4, 1e-2], "log": True}}}


def write_search(path, document):
    path.write_text(
        yaml.safe_dump({key: value for key, value in document.items() if value is not None}, sort_keys=False)
    )
    return path


def spec_of(document, profile="cpu", overrides=None):
    """It tunes nothing unless the document has `tune`. With `"tune": None`, the file leaves that key out."""
    document = {"tune": "none"} | document
    with tempfile.TemporaryDirectory() as folder:
        return load_spec(open_space(write_search(Path(folder, "search.yaml"), document)), profile, overrides or {})


def card_of(free_mb=80_000, number=0, context_mb=600):
    return Card(number, str(number), "made up", "9.0", free_mb, free_mb, context_mb, f"GPU-{number}")


def record_of(document):
    corpus = CorpusInfo(
        format_version=1,
        fingerprint="0",
        data="made up",
        data_identity="",
        vectors="none",
        generated=True,
        settings=CorpusConfig(),
        splits={},
        scoring="en",
    )
    questions = dict.fromkeys(("sample", "selection"), QuestionSet(count=1000, floor=50))
    return SearchRecord(id="0", created=0, spec=spec_of(document), corpus=corpus, questions=questions)


def scores(nll, f1=50.0, flops=1.0, abstain_rate=50.0):
    measured = {metrics.NLL: nll, metrics.F1: f1, metrics.FLOPS: flops, metrics.ABSTAIN_RATE: abstain_rate}
    measured[metrics.FITTED_ABSTAIN_RATE] = abstain_rate
    return measured | {
        metrics.FITTED_F1: f1,
        metrics.TRAIN_SPEED: 100.0,
        metrics.PARAMETERS: 10,
    }


def evaluated(state, trial, stop, measured):
    """The groups of questions differ so that a gain over the floor is clear from about 3 F1."""
    questions = state.questions_at(state.all_trials[trial], stop)
    gains = [measured[metrics.FITTED_F1] - 50 + side for side in (-6, 6) * 10]
    return Evaluated(
        trial=trial,
        stop=stop,
        examples=stop,
        questions=questions,
        metrics=measured,
        threshold=0,
        accumulation=1,
        gains=gains,
    )


def play(document, score, slots=1, state=None, in_time=lambda trial: True):
    """Run the plan to its end; the oldest job finishes first. A `score(trial, stop)` of None diverges."""
    state, running = state or SearchState(record_of(document)), []
    while True:
        while len(running) < slots and (decision := plans.next_step(state, in_time)):
            state.apply(decision)
            running.append(state.all_trials[decision.trial])
        if not running:
            return state
        trial = running.pop(0)
        for stop in state.stops_of(trial):
            if trial.unfinished and stop not in trial.results:
                measured = score(trial, stop)
                diverged = AttemptEnded(trial=trial.id, failure="diverged")
                state.apply(evaluated(state, trial.id, stop, measured) if measured else diverged)
