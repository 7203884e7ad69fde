"""These tests also run by themselves on a machine without spaCy, if it is given the practice corpus.

python -m qa prepare --data practice --vectors none      at home; copy the folder that it names
QA_TEST_CORPUS=FOLDER python -m pytest --confcutdir tests/cuda tests/cuda
"""

import os
from pathlib import Path

import pytest

from qa.data.corpus import Corpus

if "QA_TEST_CORPUS" in os.environ:

    @pytest.fixture(scope="session")
    def corpus():
        return Corpus(Path(os.environ["QA_TEST_CORPUS"]))
