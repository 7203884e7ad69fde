"""What an earlier release stored means the same whatever today's defaults are."""

import json
from pathlib import Path

import pytest

from qa.config.model_info import read_model_info, read_record
from qa.config.settings import flatten
from qa.data.corpus import Corpus

FIXTURES = Path(__file__).parents[1] / "fixtures"


def manifests(name):
    return pytest.mark.parametrize("file", sorted(str(each.relative_to(FIXTURES)) for each in FIXTURES.rglob(name)))


def left_to_defaults(config):
    """A setting that shows up here needs a line in qa/config/upgrade.py."""
    return flatten(config.model_dump()).keys() - flatten(config.model_dump(exclude_unset=True)).keys()


@manifests("model.json")
def test_a_stored_model_keeps_its_settings_and_takes_none_from_the_defaults(file):
    config = read_model_info((FIXTURES / file).parent).config
    assert flatten(json.loads((FIXTURES / file).read_bytes())["config"]).items() <= config.settings().items()
    assert not left_to_defaults(config)


@manifests("training.json")
def test_a_training_run_takes_no_setting_from_the_defaults(file):
    assert not left_to_defaults(read_record((FIXTURES / file).parent).config)


@manifests("corpus.json")
def test_an_earlier_corpus_reads_as_one_of_today(file):
    corpus = Corpus((FIXTURES / file).parent)
    assert not left_to_defaults(corpus.info.settings)
    assert corpus.dev.scoring == corpus.info.scoring == "en"
    assert corpus.dev.is_earlier == (corpus.info.format_version < 3) and "key" in corpus.dev.passages.column_names
