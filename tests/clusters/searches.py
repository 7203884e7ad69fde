"""What the checks ask of a search that has been through faults."""

from collections import Counter

import pytest

from tuner.history.corpus import open_corpus
from tuner.history.journal import Journal
from tuner.history.seals import unseal
from tuner.storage.folder import open_folder


def state_of(place):
    folder = open_folder(place)
    return Journal(folder).state if folder.read("search.json") else None


def trials_of(place):
    return state.trials if (state := state_of(place)) else []


def events_of(place, kind):
    folder = open_folder(place)
    names = sorted(name for name in folder.list("journal") if not name.startswith("."))
    events = (unseal(data.decode(), "", "").event for data in folder.read_many([f"journal/{name}" for name in names]))
    return [event for event in events if event.kind == kind]


def assert_sound(place):
    """It finished; each rung was scored once; and every score is that of the same trial trained without a break."""
    import torch

    from qa.training.trainer import Trainer
    from tuner.history.corpus import question_sets

    state = state_of(place)
    assert state.ended == "finished"
    scored = Counter((event.trial, event.stop) for event in events_of(place, "evaluated"))
    assert scored == {(trial.id, stop): 1 for trial in state.trials for stop in state.stops_of(trial)}
    corpus = open_corpus(open_folder(place), state.record.corpus.fingerprint)
    questions = question_sets(corpus, state.spec.options)
    torch.set_num_threads(1)
    for trial in state.trials:
        trainer = Trainer(trial.config, corpus, torch.device("cpu"))
        for stop, result in trial.results.items():
            trainer.train_until(stop)
            found = trainer.predict(corpus.dev, questions[result.questions]).dev_metrics(corpus.info.abstains)
            assert result.metrics["dev/nll"] == pytest.approx(found["dev/nll"], rel=1e-4), (trial.id, stop)
    return len(scored)
