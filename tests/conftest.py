import functools
import gc
import os
import signal
from dataclasses import replace

import hypothesis
import pytest
import torch

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data import practice
from qa.data.prepare import prepare
from qa.runtime.tokens import Tokenizer
from qa.training import run
from tests.support import encoders
from tests.support.commands import Shell
from tests.support.data import write_dataset

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)
torch.set_flush_denormal(True)
gc.set_threshold(50_000)  # with torch imported, a full collection takes as long as most tests
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one worker. Long groups go first, so that both workers end together."""
    sharing = {item.path for item in items if "searches" in item.fixturenames}
    long = {item.path for item in items if {"blank_store", "shell", "browser"} & {*item.fixturenames}}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("views" if item.path in sharing else item.module.__name__))
    items.sort(key=lambda item: (item.path not in sharing, item.path not in long))


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("RAY_", "MLFLOW_", "AWS_", "SLURM_", "PYTHONDONTWRITEBYTECODE")):
                patch.delenv(name)
        patch.setenv("COLUMNS", "1000")
        patch.setenv("QA_OFFLINE", "1")
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("TOKENIZERS_PARALLELISM", "false")
        patch.setenv("QA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setattr("tuner.worker.attempt.TIMING_SECONDS", 0.02)  # for each trial on a front, in this process
        yield


@pytest.fixture(scope="session")
def tokenizer():
    return Tokenizer("en")


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """A folder with a few hundred generated questions; dev has six articles."""
    generated = practice.generate("dev")
    dev = [replace(each, title=f"article {int(each.id.split('-')[2]) % 6}") for each in generated[-90:]]
    return write_dataset(tmp_path_factory.mktemp("dataset"), generated[:500], dev)


@pytest.fixture(scope="session")
def corpus(offline, dataset):
    return prepare(dataset, "none", CorpusConfig())[0]


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    """The folder of a briefly trained `bidaf`, `qanet`, `bert` or `roberta`. Do not change it."""

    @functools.cache
    def train(kind):
        settings = {"preset": f"{kind}_fast", "model.width": 8, "optimizer.warmup": 0, "max_context": 40}
        settings = settings if kind in ("bidaf", "qanet") else encoders.settings(kind)
        folder = tmp_path_factory.mktemp(kind)
        run.train(resolve(settings | {"budget": 480 if kind == "bidaf" else 96}), corpus, folder, lambda line: None)
        return folder

    return train


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    shell.close()
