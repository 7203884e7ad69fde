"""Text settings keep the spelling that YAML would take for something else."""

import pytest

from qa import UserError
from qa.config.schema import CorpusConfig
from qa.config.settings import flatten, parse_assignments, parse_yaml, validate

TEXT_SETTINGS = ["corpus.language", "corpus.columns.id", "model.checkpoint", "model.revision", "start_from", "data"]


@pytest.mark.parametrize("typed", ["no", "Off", "true", "007", "1e5", "1.10", "12:30", "2024-01-01"])
def test_text_stays_text(typed):
    expected = dict.fromkeys(TEXT_SETTINGS, typed)
    assert parse_assignments(f"{name}={typed}" for name in TEXT_SETTINGS) == expected
    assert parse_yaml("".join(f"{name}: {typed}\n" for name in TEXT_SETTINGS), "a.yaml") == expected
    assert flatten(parse_assignments([f"corpus={{columns: {{id: {typed}}}}}"])) == {"corpus.columns.id": typed}
    search = f"references:\n  {typed}:\n    start_from: {typed}\nspace:\n  model.revision: [{typed}]"
    assert parse_yaml(search, "a.yaml") == {
        "references": {typed: {"start_from": typed}},
        "space": {"model.revision": [typed]},
    }


def test_a_flags_text_needs_no_quotes_and_other_values_are_still_yaml():
    flags = ["corpus.columns.id=Item #1: name", "corpus.language='no'", "start_from=null", "windows=no", "seed=3"]
    assert list(parse_assignments(flags).values()) == ["Item #1: name", "no", None, False, 3]


@pytest.mark.parametrize("text", ["corpus:\n\tlanguage: de", "preset:\u00a0bidaf\nseed: 1"])
def test_spaces_that_yaml_does_not_take_are_named(text):
    with pytest.raises(UserError, match=r"line 2: .* tabs and no-break spaces"):
        parse_yaml(text.encode(), "a.yaml")


def test_any_other_text_that_became_a_number_or_a_truth_value_is_named():
    with pytest.raises(UserError, match="language is False: it should be text, so put it in quotes"):
        validate(CorpusConfig, {"language": False})
