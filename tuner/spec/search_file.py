"""Search files: finding one, and laying its profile and `--set` over it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qa.config.presets import PRESETS
from qa.config.resolve import inherited_settings, may_be_null, preset_settings
from qa.config.schema import TrainConfig
from qa.config.settings import Settings, flatten, read_yaml, validate
from qa.system.errors import UserError, located, unknown
from tuner.spec.checks import check_spec, refuse_twins
from tuner.spec.options import Options
from tuner.spec.scale import RATE
from tuner.spec.search_spec import NO_TUNING, OPTIMIZER_KEYS, SearchSpec
from tuner.spec.space import MODEL_KEYS, Parameter, definitions, in_sampling_order, parse_parameter, parse_tuned

PRACTICE = "practice"  # the profile that is laid over `cpu` when the data is generated
GPU_PROFILES = ("gpu", "paper")
PROFILES = ("smoke", "cpu", *GPU_PROFILES, PRACTICE)
INPUTS = ("data", "vectors")
STAND_IN_BUDGET = 10_000  # for `epochs`, until the corpus is known
_NULLED = object()  # a null that was laid over a value, until the model is known that says whether it is one itself
_NEVER_NULL = (*MODEL_KEYS, "budget", "epochs")
_NOT_PATHS = ("squad2", "practice", "none")
BUNDLED = Path(__file__).resolve().parents[2] / "search_spaces"


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}


def question_of(path: Path) -> str:
    """A bundled file's first comment."""
    return " ".join(line.lstrip("# ") for line in path.read_text("utf-8").partition("\n\n")[0].splitlines())


@dataclass(frozen=True)
class SearchFile:
    """What a search file says. It may also have come as a mapping, or from what a search or a model stored."""

    name: str
    content: Mapping[str, Any]
    path: Path | None = None

    @classmethod
    def read(cls, path: Path) -> "SearchFile":
        return cls(path.stem, read_yaml(path), path)

    def layers(self, profile: str) -> list[Mapping[str, Any]]:
        """The top level, and what this profile lays over it."""
        if profile not in PROFILES:
            raise unknown("profile", profile, PROFILES)
        profiles = self.content.get("profiles") or {}
        if not isinstance(profiles, dict) or not all(isinstance(layer, dict | None) for layer in profiles.values()):
            raise UserError(f"{self.path or self.name}: profiles must map names such as cpu and gpu to settings.")
        for name in profiles.keys() - set(PROFILES):
            raise unknown("profile", str(name), PROFILES)
        top = {key: value for key, value in self.content.items() if key != "profiles"}
        return [top, *(profiles.get(name) or {} for name in (["cpu", PRACTICE] if profile == PRACTICE else [profile]))]

    def has_profile(self, profile: str) -> bool:
        return profile in (self.content.get("profiles") or {})

    def inputs(self, profile: str) -> dict[str, str]:
        """Its `data` and `vectors`, as they are written."""
        found = {name: layer[name] for layer in self.layers(profile) for name in INPUTS if name in layer}
        for name, value in found.items():
            if not isinstance(value, str | None):
                raise UserError(f"{name} is {value!r}: give one name or path, as for --{name}.")
        return {name: value for name, value in found.items() if value}

    def located(self, source: str) -> str:
        """A relative path is looked for beside the file first."""
        beside = self.path.parent / source if self.path and source not in _NOT_PATHS else None
        return str(beside) if beside and beside.exists() else source


def find_space(space: str | Path) -> Path:
    path = Path(space).expanduser()
    if str(space) in bundled():
        return bundled()[str(space)]
    if path.is_file() or path.suffix in (".yaml", ".yml") or len(path.parts) > 1:
        return path
    raise unknown("search space", str(space), bundled())


@dataclass
class _Draft:
    """Layers of settings, each replacing what it names. Fixing a parameter ends its search.

    Null is a value of the settings that may be null. Anything else it removes.
    """

    options: Settings = field(default_factory=dict)
    shared: Settings = field(default_factory=dict)
    space: Settings = field(default_factory=dict)
    references: dict[str, Settings] = field(default_factory=dict)
    tune: Settings = field(default_factory=dict)
    tunes_rate: bool = True  # unless that is fixed, searched, or given a range in `tune`
    _just_set: set[tuple[str, str]] = field(default_factory=set)  # by the present layer: (reference, setting)

    def overlay(self, layer: Mapping[Any, Any]) -> None:
        fixed: Settings = {}
        searched: Settings = {}
        tuned: Settings = {}
        earlier = {name: dict(own) for name, own in self.references.items()}
        self._just_set.clear()
        for key, value in layer.items():
            section, _, rest = str(key).partition(".")
            if section == "space":
                searched |= self._parameters({rest: value} if rest else value)
            elif section == "tune":
                tuned |= self._tuned({rest: value} if rest else value)
            elif section == "references":
                name, _, setting = rest.partition(".")
                self._add_references({name: {setting: value} if setting else value} if rest else value)
            elif section == "limits":
                self._add_limits({rest: value} if rest else value)
            elif key not in INPUTS:
                fixed[key] = value
        for name, own in self.references.items():  # optimiser settings go with the preset that they were written for
            if (preset := earlier.get(name, {}).get("preset")) and own.get("preset", preset) != preset:
                for setting in OPTIMIZER_KEYS:
                    if (name, setting) not in self._just_set:
                        own.pop(setting, None)
        lengths = [name for name in ("budget", "epochs") if fixed.get(name) is not None]
        if len(lengths) > 1:
            raise UserError("budget and epochs both say how long a trial trains. Keep one of the two.")
        if lengths:  # either replaces the other
            other = "epochs" if lengths == ["budget"] else "budget"
            self.shared.pop(other, None)
            fixed.pop(other, None)
        for name, value in flatten(fixed).items():
            if value is not None and searched.get(name) is not None:
                raise UserError(f"{name} is both fixed and searched. Keep one of the two.")
            settings = self.options if name in Options.model_fields else self.shared
            was_there = self.space.pop(name, None) is not None or name in settings
            if value is None and (name == "start_from" or (was_there and name in (*_NEVER_NULL, *self.options))):
                settings.pop(name, None)
            elif value is None and name in _NEVER_NULL:
                raise UserError(f"{name} has no value.")
            else:
                settings[name] = _NULLED if value is None and was_there else value
        for name, definition in searched.items():
            if definition is None:
                self.space.pop(name, None)
            else:
                self.shared.pop(name, None)
                self.space[name] = definition
        self._overlay_tuned(tuned, {name for name, value in (flatten(fixed) | searched).items() if value is not None})

    def _tuned(self, tree: object) -> Settings:
        if tree == "auto" or tree is True:
            self.tunes_rate = True
            return {RATE: None}
        if not tree or tree == NO_TUNING:
            self.tunes_rate = False
            return dict.fromkeys(self.tune)
        if not isinstance(tree, Mapping):
            raise UserError("tune must map each tuned setting to its range, or be none.")
        return self._parameters(tree)

    def _overlay_tuned(self, tuned: Settings, taken: set[str]) -> None:
        """`taken` are the settings that the same layer fixes or searches."""
        for name in taken:
            if tuned.get(name) is not None:
                raise UserError(f"{name} is tuned, and also fixed or searched. Keep one of the two.")
            self.tune.pop(name, None)
        for name, definition in tuned.items():
            self.tune.pop(name, None)
            if definition is not None:
                self.shared.pop(name, None)
                self.space.pop(name, None)
                self.tune[name] = definition

    def _parameters(self, tree: object) -> Settings:
        if not tree:
            return dict.fromkeys(self.space)
        if not isinstance(tree, Mapping):
            raise UserError("space must map each searched setting to its values.")
        return {name: each for key, node in tree.items() for name, each in definitions(node, str(key)).items()}

    def _add_limits(self, tree: Any) -> None:
        if tree and not isinstance(tree, Mapping):
            raise UserError("limits must map each cost to its upper bound, as in `limits: {latency_ms: 20}`.")
        limits = (self.options.get("limits", {}) | dict(tree)) if tree else {}
        self.options["limits"] = {name: limit for name, limit in limits.items() if limit is not None}

    def _add_references(self, tree: Any) -> None:
        if not tree:
            self.references.clear()
            return
        if isinstance(tree, list) and all(isinstance(name, str) for name in tree):
            self.references.clear()
            tree = {name: name for name in tree}
        if not isinstance(tree, Mapping):
            raise UserError("references must list presets, or map names to settings.")
        for key, own in tree.items():
            name = str(key)
            if not re.fullmatch(r"[^.\x00-\x1f]{1,80}", name):
                raise UserError(f"A reference cannot be called {name!r}: use up to 80 characters, and no dot.")
            if own is None:
                self.references.pop(name, None)
                continue
            settings = self.references.setdefault(name, {})
            for setting, value in (flatten(own) if isinstance(own, Mapping) else {"preset": own}).items():
                self._just_set.add((name, setting))
                if value is None and setting in _NEVER_NULL:
                    settings.pop(setting, None)
                else:
                    settings[setting] = _NULLED if value is None and setting in settings else value

    def build(self, name: str, profile: str, presets: Mapping[str, Settings], questions: int | None) -> SearchSpec:
        """`questions` is the number of training questions, which turns `epochs` into a budget."""
        if "epochs" in self.shared:
            epochs = validate(TrainConfig, {"epochs": self.shared.pop("epochs")}).epochs
            self.shared["budget"] = math.ceil(epochs * questions) if questions else STAND_IN_BUDGET
        options = validate(Options, self.options)
        space = in_sampling_order({key: parse_parameter(key, each) for key, each in self.space.items()})
        tune: dict[str, Parameter | None] = {key: parse_tuned(key, each) for key, each in self.tune.items()}
        if self.tunes_rate and RATE not in self.space and self.shared.get(RATE, _NULLED) is _NULLED:
            tune = {RATE: None} | tune
        spec = SearchSpec(
            name=name,
            profile=profile,
            options=options,
            shared=self.shared,
            space=space,
            references=self.references,
            tune=tune,
            presets=dict(presets),
        )
        references = {name: _settled(own, [spec.model_of(own)]) for name, own in spec.references.items()}
        return spec.replaced(shared=_settled(spec.shared, spec.models), references=references)


def _settled(settings: Settings, models: list[str]) -> Settings:
    return {
        name: None if value is _NULLED else value
        for name, value in settings.items()
        if value is not _NULLED or any(may_be_null(model, name) for model in models)
    }


def read_spec(file: SearchFile, profile: str, overrides: Mapping[str, Any], questions: int | None = None) -> SearchSpec:
    """The search that a file describes under one profile, not yet checked for sense."""
    draft = _Draft(options={"gpus_per_trial": "auto"} if profile in GPU_PROFILES else {})
    for layer in (*file.layers(profile), overrides):
        draft.overlay(layer)
    return draft.build(file.name, profile, PRESETS, questions)


def checked_spec(file: SearchFile, profile: str, overrides: Mapping[str, Any], questions: int | None) -> SearchSpec:
    """`read_spec`, with every check that does not depend on the plan."""
    spec = read_spec(file, profile, overrides, questions)
    if "start_from" in spec.shared:
        named = spec.named_model(spec.shared)
        spec = spec.replaced(inherited=inherited_settings(spec.shared["start_from"], named, spec.shared))
    spec = with_own_optimizers(with_own_starts(spec), {})
    check_spec(spec)
    refuse_twins(spec)
    return with_used_presets(spec)


def with_own_optimizers(spec: SearchSpec, stored: Mapping[str, Settings]) -> SearchSpec:
    """A reference that names a preset keeps that preset's optimiser. One that is `stored` already stays as it is.

    The preset's values become the reference's own, so that its label shows where it differs from the other trials.
    """
    references = dict(spec.references)
    for name, own in spec.references.items():
        if own != stored.get(name) and (foreign := spec.foreign_optimizer(own)):
            preset = TrainConfig().settings() | preset_settings(own["preset"], spec.presets)
            references[name] = own | {setting: preset[setting] for setting in foreign}
    return spec.replaced(references=references)


def with_own_starts(spec: SearchSpec) -> SearchSpec:
    """With the settings of each stored model that a reference starts from. Those that it has already are kept."""
    found = dict(spec.inherited_by)
    for name, own in spec.references.items():
        if "start_from" in own and (start := spec.start_of(own)):
            with located(f"Reference {name!r}"):
                named = spec.named_model(own)
                if start not in found or named not in (None, found[start]["model.name"]):
                    found[start] = inherited_settings(start, named, spec.shared | own)
    return spec.replaced(inherited_by=found)


def with_used_presets(spec: SearchSpec) -> SearchSpec:
    used = {spec.preset_name(own) for own in ({}, *spec.references.values())}
    used |= set(spec.space["preset"].values if "preset" in spec.space else ())
    presets = {name: each for name, each in spec.presets.items() if name in used}
    arguments = {label: names for own in spec.kinds for label, names in spec.arguments_at(own).items()}
    return spec.replaced(presets=presets, arguments=arguments)


def amend_spec(spec: SearchSpec, overrides: Mapping[str, Any], questions: int | None = None) -> SearchSpec:
    """A stored search with `--set` laid over it."""
    draft = _Draft(
        spec.options.model_dump(exclude_unset=True),
        dict(spec.shared),
        {name: parameter.model_dump(exclude_defaults=True) for name, parameter in spec.space.items()},
        {name: dict(own) for name, own in spec.references.items()},
        {name: parameter.model_dump(exclude_defaults=True) for name, parameter in spec.tune.items() if parameter},
        RATE in spec.tune,
    )
    draft.overlay(overrides)
    stored = ("inherited", "inherited_by", "grid", "arguments", "inert", "earlier_budgets")
    kept = {name: getattr(spec, name) for name in stored}
    return draft.build(spec.name, spec.profile, spec.presets, questions).replaced(**kept)
