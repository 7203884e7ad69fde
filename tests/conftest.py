import os
from dataclasses import replace

import hypothesis
import pytest
import torch

from qa.config import CorpusConfig
from qa.data import practice
from qa.data.prepare import prepare
from qa.data.tokens import Tokenizer
from tests.support.commands import Shell
from tests.support.data import write_dataset

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)
torch.set_flush_denormal(True)


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("RAY_", "MLFLOW_", "AWS_", "SLURM_")):
                patch.delenv(name)
        patch.setenv("COLUMNS", "1000")
        patch.setenv("QA_OFFLINE", "1")
        patch.setenv("QA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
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


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    shell.close()
