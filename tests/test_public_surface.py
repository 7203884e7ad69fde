"""A program written against a release keeps working. `fixtures/v*/surface.json` lists what each release offered."""

import json

import pytest

from tests.support import surface
from tests.support.data import ROOT

RELEASES = {path.parent.name: json.loads(path.read_text()) for path in ROOT.glob("tests/fixtures/v*/surface.json")}
# The settings whose value in a preset was changed on purpose, by (preset, setting). Stored runs keep their own.
CHANGED = {("bidaf_fast", "max_answer"), ("qanet_fast", "max_answer")}


@pytest.fixture(params=sorted(RELEASES))
def released(request):
    return RELEASES[request.param]


def test_every_name_takes_what_it_took_and_needs_nothing_more(released):
    now = surface.names()
    for name, then in released["names"].items():
        if name.endswith(".smart_apply"):  # not ours: transformers adds it to every torch module, once it has built one
            continue
        positional = [each for each in then if not each.startswith("*")]
        assert now[name][: len(positional)] == positional, name
        assert set(then) <= set(now[name]), name
        assert all("=" in each for each in set(now[name]) - set(then)), name


def test_every_command_keeps_its_arguments_and_flags(released):
    """A `!` marks what must be given."""
    now = surface.commands()
    for command, then in released["commands"].items():
        assert {each.rstrip("!") for each in then} <= {each.rstrip("!") for each in now[command]}, command
        assert {each for each in now[command] if each.endswith("!")} <= set(then), command


def test_every_preset_keeps_its_values(released):
    now = surface.presets()
    for preset, then in released["presets"].items():
        kept = {name: value for name, value in then.items() if (preset, name) not in CHANGED}
        assert {name: now[preset][name] for name in kept} == kept, preset
