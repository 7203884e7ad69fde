"""These tests also run by themselves on a machine without spaCy, which gives them a corpus: see benchmarks/card.py."""

import os
from pathlib import Path

import pytest

from qa.data.corpus import Corpus

if "QA_TEST_CORPUS" in os.environ:

    @pytest.fixture(scope="session")
    def corpus():
        return Corpus(Path(os.environ["QA_TEST_CORPUS"]))
