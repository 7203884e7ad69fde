"""A trial trains what the user wrote: null as a value, references that differ, and each preset's own optimiser."""

import json
import shlex
import shutil

import pytest

import tuner
from qa.config.resolve import load_config
from qa.config.settings import parse_assignments
from qa.system.errors import UserError
from tests.support import inline, made_up
from tests.support.commands import call
from tests.support.data import ROOT
from tests.support.searches import BASE, play, scores, spec_of, write_search
from tuner import cli
from tuner.commands import resume_checks
from tuner.commands.request import SearchRequest, load_spec, open_space
from tuner.commands.start import refuse_another_search
from tuner.evidence.effects import effects
from tuner.evidence.findings import Findings
from tuner.evidence.pooling import novelty
from tuner.history.events import Started
from tuner.history.journal import Journal
from tuner.history.record import Origin
from tuner.plans.neighbours import coordinates, preset_point
from tuner.spec.search_file import SearchFile
from tuner.storage.folder import open_folder
from tuner.views import reproduce, trial_tables

GRID = {"plan": "grid", "budget": 900, "preset": "bidaf_cropped"}
WIDTHS = GRID | {"space": {"model.width": [4, 8]}}
ABLATION = {"with": "bidaf_cropped", "without": {"preset": "bidaf_cropped", "crop": None}}


def configs(spec):
    return {name: spec.config(own) for name, own in spec.references.items()}


def of_mapping(document, overrides=None):
    return load_spec(open_space(document), "cpu", overrides or {})


def played(document, state=None):
    """A search in which crops cost 10 F1."""

    def score(trial, stop):
        f1 = (60 if trial.config.crop else 70) + trial.id % 3 / 10
        return scores(10 - f1 / 10, f1)

    return play(document, score, state=state)


def grown(state, overrides):
    options, change = resume_checks.requested(state, overrides)
    state.apply(Started(options=options, hardware="", change=change))
    return played(None, state)


@pytest.fixture
def finished(corpus, tmp_path):
    return lambda document: played(None, Journal(inline.create(tmp_path / "search", corpus, document)).state)


@pytest.mark.parametrize(
    ("document", "overrides"),
    [
        ({"references": {"a": {"crop": None}}}, {}),
        ({"references": {"a": {"crop": 31}}}, {"references.a.crop": None}),
        ({"references": {"a": {"crop": None}}, "crop": 31}, {}),
        ({"references": {"a": {}}, "crop": None}, {}),
        ({"references": {"a": {}}}, {"crop": None}),
        ({"references": {"a": {}}, "space": {"crop": [31, 63]}}, {"crop": None}),
        ({"references": {"a": {}}, "crop": 31, "profiles": {"cpu": {"crop": None}}}, {}),
    ],
)
def test_null_turns_crops_off_wherever_it_is_written(document, overrides):
    spec = of_mapping(GRID | document, overrides)
    assert (configs(spec)["a"].crop, spec.space) == (None, {})
    assert configs(of_mapping(spec.document())) == configs(spec)


def test_null_removes_what_cannot_be_null():
    document = WIDTHS | {"batch_size": 8, "margin": 3, "references": {"a": {"model.dropout": 0.3}}}
    removed = ["batch_size", "margin", "model.width", "references.a.model.dropout", "eval_every", "start_from"]
    spec = of_mapping(document, dict.fromkeys(removed))
    assert (spec.shared.keys(), spec.space, spec.references) == ({"budget", "preset"}, {}, {"a": {}})
    assert spec.options.margin == 1


def test_a_shared_null_reaches_only_the_models_that_can_take_it():
    document = GRID | {"model.dropout": 0.3, "references": ["bidaf", "transformer"]}
    found = configs(of_mapping(document, {"model.dropout": None}))
    assert [each.model.dropout for each in found.values()] == [0.2, None]


def capped(inputs, cap: int | None = 5):
    """A model of the user's own, for which null is not the default."""


def test_a_model_of_ones_own_takes_null_in_a_search_and_in_the_command_that_repeats_it(tmp_path):
    document = {"plan": "grid", "budget": 900, "model": f"{__name__}:capped", "references": {"a": {"model.cap": 3}}}
    state = played(document | {"profiles": {"cpu": {"references.a.model.cap": None}}})
    assert state.trials[0].config.model.arguments == {"cap": None}
    assert "--set model.cap=null" in reproduce.train_command(
        Findings(open_folder(tmp_path), state, False), state.trials[0]
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"references": {"a": {"crpo": None}}}, "Did you mean 'crop'"),
        ({"references": {"a": {"batch_size": None}}}, "Reference 'a': batch_size is"),
        ({"space": {"batch_size": [None, 8]}}, "batch_size is"),
        ({"preset": "bidaf", "profiles": {"cpu": {"space": {"preset": [None, "bidaf"]}}}}, "list of names"),
        ({"references": {"a": "bidaf_cropped", "b": {"crop": 63}}}, "'a' and 'b' are the same model"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        of_mapping(WIDTHS | changes)


def test_one_training_run_takes_null():
    assert load_config("bidaf_cropped", parse_assignments(["crop=null"])).crop is None


def test_a_condition_may_ask_for_null():
    space = {"crop": [None, 63], "batch_size": {"choice": [8], "when": {"crop": None}}}
    assert [point for _, point in spec_of(GRID | {"space": space}).grid] == [
        {"crop": None, "batch_size": 8},
        {"crop": 63},
    ]


def test_null_is_not_a_setting_that_does_not_apply():
    space = {"batch_size": [8, 16], "crop": {"choice": [None, 63], "when": {"batch_size": 8}}}
    spec = spec_of(BASE | {"space": space})
    null, absent = {"batch_size": 8, "crop": None}, {"batch_size": 8}
    assert preset_point(spec)["crop"] is None
    assert coordinates(spec, null) != coordinates(spec, absent)
    seen, unseen = novelty(spec.space, [absent], [absent, null])
    assert unseen > seen + 1


def test_optuna_proposes_null_and_its_effect_is_found():
    state = played(BASE | {"preset": "bidaf_cropped", "trials": 14, "space": BASE["space"] | {"crop": [None, 63]}})
    assert None in [trial.config.crop for trial in state.trials if trial.proposed_by == "optuna"]
    effect = next(each for each in effects(state) if (each.setting, each.examples) == ("crop", 100))
    assert (effect.before, effect.after, effect.change.mean) == (None, 63, pytest.approx(-10, abs=1))


def test_null_is_stored_shown_and_reproduced(corpus, tmp_path, capsys):
    document = GRID | {"seeds": 2, "space": {"crop": [None, 63], "model.width": [4, 8]}}
    folder, _ = made_up.search(tmp_path, corpus, document, lambda trial, rng: (70 + rng.random(), 1e6))
    state = Journal(folder).state
    first = state.trials[0]
    assert first.label == "trial-0 (crop=null width=4)"
    assert trial_tables.identity_cells(state, first)["crop"] == "null"
    assert tuner.load_results(tmp_path)["crop"].to_pylist()[:4] == [None, None, 63, 63]
    assert call(cli.main, ["report", tmp_path], capsys).code == 0
    assert b"crop=null width=4" in folder.read("report.html")
    words = shlex.split(reproduce.train_command(Findings(folder, state, False), first))
    assignments = [words[place + 1] for place, word in enumerate(words) if word == "--set"]
    assert load_config(words[4], parse_assignments(assignments)) == first.config


@pytest.mark.parametrize(("preset", "added", "had"), [("bidaf_cropped", None, 63), ("bidaf_fast", 63, None)])
@pytest.mark.parametrize("plan", ["grid", "asha"])
def test_a_search_is_widened_to_null_and_from_it(finished, plan, preset, added, had):
    state = finished(WIDTHS | {"plan": plan, "preset": preset})
    count = len(state.trials)
    state = grown(state, {"space.crop": [added]})
    assert {(trial.point["crop"], trial.config.crop) for trial in state.trials[:count]} == {(had, had)}
    assert [trial.config.crop for trial in state.trials[count : count + 2]] == [added, added]


def test_a_resume_refuses_a_null_that_changes_trials_and_a_twin(finished):
    state = finished(GRID | {"references": ABLATION})
    with pytest.raises(UserError, match="crop was unset and is now null"):
        resume_checks.requested(state, {"crop": None})
    with pytest.raises(UserError, match="'without' and 'again' are the same model"):
        resume_checks.requested(state, {"references.again.crop": None})


def test_the_first_command_can_be_repeated_as_a_resume(finished):
    document = WIDTHS | {"optimizer.lr": 0.008, "batch_size": 8}
    overrides = {"batch_size": None, "references": ["bidaf"]}
    state = finished(document | overrides)
    state.record = state.record.model_copy(update={"origin": Origin(overrides=overrides)})
    resume_checks.refuse_changed_file(state.record, SearchFile("search", document))
    assert resume_checks.requested(state, overrides)[1] is None


@pytest.mark.parametrize(
    ("overrides", "rate", "schedule"),
    [
        ({}, 0.01, "late_decay"),
        ({"references.bidaf": "bidaf"}, 0.5, "constant"),
        ({"references": ["transformer"]}, 5e-5, "late_decay"),
        ({"references.more": "qanet_small"}, 1e-3, "constant"),
        ({"references.bidaf.optimizer.lr": 0.3, "references.bidaf": "bidaf"}, 0.3, "constant"),
        ({"references.more": {"model.width": 8}}, 8e-3, "late_decay"),
    ],
)
def test_a_reference_of_the_default_search_keeps_its_presets_optimiser(overrides, rate, schedule):
    spec = load_spec(open_space("qanet_size_tradeoff"), "cpu", overrides)
    *_, last = configs(spec).values()
    assert (last.optimizer.lr, last.optimizer.schedule, spec.config({}).optimizer.lr) == (rate, schedule, 8e-3)


def test_an_optimiser_that_can_only_be_meant_for_the_references_is_theirs():
    found = configs(load_spec(open_space("le_ladder"), "cpu", {})).values()
    assert {(each.optimizer.name, each.optimizer.lr) for each in found} == {("muon", 0.005)}


def test_searched_presets_share_a_fixed_rate_unless_it_has_a_condition():
    def rates(document):
        spec = of_mapping({"plan": "grid", "budget": 900, "space.preset": ["bidaf_fast", "bidaf"]} | document)
        return [spec.config(point).optimizer.lr for _, point in spec.grid]

    assert rates({"optimizer.lr": 0.008}) == [0.008, 0.008]
    assert rates({"space.optimizer.lr": {"choice": [0.008], "when": {"preset": "bidaf_fast"}}}) == [0.008, 0.5]


def test_an_earlier_releases_references_stay_as_they_began_and_an_added_one_does_not(tmp_path):
    path = shutil.copytree(ROOT / "tests/fixtures/v2/search", tmp_path / "search")
    state = Journal(open_folder(path)).state
    assert reproduce.search_command(Findings(open_folder(path), state, False)).endswith(reproduce.PLACE)
    state = grown(state, {"references.paper": "bidaf"})
    found = configs(state.spec)
    assert found["bidaf"].optimizer == state.trials[0].config.optimizer
    assert [each.optimizer.schedule for each in found.values()] == ["late_decay", "constant"]
    assert configs(of_mapping(state.spec.document())) == found


def test_a_pair_that_an_earlier_release_stored_resumes_beside_its_file(corpus, tmp_path):
    document = GRID | {"optimizer.lr": 0.008, "references": ABLATION | {"twin": "bidaf_cropped"}}
    file = write_search(tmp_path / "search.yaml", document)
    folder = inline.create(
        tmp_path / "search", corpus, document | {"references": ABLATION}, Origin(search_file=str(file))
    )
    record = json.loads(folder.read("search.json")) | {"format_version": 2}
    then = {name: {"preset": "bidaf_cropped"} for name in document["references"]}
    record["spec"] |= {"references": then, "grid": [*then.items()]}
    folder.write("search.json", json.dumps(record).encode())
    state = Journal(folder).state
    resume_checks.refuse_changed_inputs(state.record)
    refuse_another_search(state.record, SearchRequest(file, None, None, None, {}, resume=True), "search")
    with pytest.raises(UserError, match="same model"):
        tuner.run_search(file, output=tmp_path / "new", resume=True)
    state = grown(state, {"references.paper": "bidaf"})
    assert [(trial.config.crop, trial.config.optimizer.lr) for trial in state.trials] == [(63, 0.008)] * 3 + [
        (None, 0.5)
    ]
