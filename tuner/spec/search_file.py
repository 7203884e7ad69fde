"""Search files: finding one, and laying its profile and `--set` over it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qa.errors import UserError, unknown
from qa.presets import PRESETS
from qa.settings import Settings, flatten, read_yaml, validate
from qa.start import inherited_settings
from tuner.spec.checks import check_spec
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import MODEL_KEYS, definitions, in_sampling_order, parse_parameter

PRACTICE = "practice"  # the profile that is laid over `cpu` when the data is generated
PROFILES = ("smoke", "cpu", "gpu", PRACTICE)
BUNDLED = Path(__file__).resolve().parents[2] / "search_spaces"


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}


def question_of(path: Path) -> str:
    """A bundled file's first comment."""
    return " ".join(line.lstrip("# ") for line in path.read_text("utf-8").partition("\n\n")[0].splitlines())


def find_space(space: str | Path) -> Path:
    path = Path(space).expanduser()
    if str(space) in bundled():
        return bundled()[str(space)]
    if path.is_file() or path.suffix in (".yaml", ".yml") or len(path.parts) > 1:
        return path
    raise unknown("search space", str(space), bundled())


@dataclass
class _Draft:
    """Layers of settings, each replacing what it names. A null removes; fixing a parameter ends its search."""

    options: Settings = field(default_factory=dict)
    shared: Settings = field(default_factory=dict)
    space: Settings = field(default_factory=dict)
    references: dict[str, Settings] = field(default_factory=dict)

    def overlay(self, layer: Mapping[Any, Any]) -> None:
        fixed: Settings = {}
        searched: Settings = {}
        for key, value in layer.items():
            section, _, rest = str(key).partition(".")
            if section == "space":
                searched |= self._parameters({rest: value} if rest else value)
            elif section == "references":
                name, _, setting = rest.partition(".")
                self._add_references({name: {setting: value} if setting else value} if rest else value)
            elif section == "limits":
                self._add_limits({rest: value} if rest else value)
            else:
                fixed[key] = value
        for name, value in flatten(fixed).items():
            if value is not None and searched.get(name) is not None:
                raise UserError(f"{name} is both fixed and searched. Keep one of the two.")
            if value is None and name not in self.options | self.shared | self.space:
                raise UserError(f"{name} has no value.")
            self.space.pop(name, None)
            _put(self.options if name in Options.model_fields else self.shared, name, value)
        for name, definition in searched.items():
            if definition is not None:
                self.shared.pop(name, None)
            _put(self.space, name, definition)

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
            settings = flatten(own) if isinstance(own, Mapping) else {"preset": own}
            for setting, value in settings.items():
                _put(self.references.setdefault(name, {}), setting, value)
            self.references.setdefault(name, {})

    def build(self, name: str, profile: str, presets: Mapping[str, Settings]) -> SearchSpec:
        options = validate(Options, self.options)
        space = in_sampling_order({key: parse_parameter(key, each) for key, each in self.space.items()})
        return SearchSpec(
            name=name,
            profile=profile,
            options=options,
            shared=self.shared,
            space=space,
            references=self.references,
            presets=dict(presets),
        )


def _put(settings: Settings, name: str, value: Any) -> None:
    if value is None:
        settings.pop(name, None)
    else:
        settings[name] = value


def read_spec(path: Path, profile: str, overrides: Mapping[str, Any]) -> SearchSpec:
    """The search that a file describes under one profile, not yet checked for sense."""
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    document = read_yaml(path)
    profiles = document.pop("profiles", None) or {}
    if not isinstance(profiles, dict) or not all(isinstance(layer, dict | None) for layer in profiles.values()):
        raise UserError(f"{path}: profiles must map smoke, cpu, gpu or practice to settings.")
    for name in profiles.keys() - set(PROFILES):
        raise unknown("profile", str(name), PROFILES)
    draft = _Draft(options={"gpus_per_trial": "auto"} if profile == "gpu" else {})
    names = ["cpu", PRACTICE] if profile == PRACTICE else [profile]
    for layer in (document, *(profiles.get(name) or {} for name in names), overrides):
        draft.overlay(layer)
    return draft.build(path.stem, profile, PRESETS)


def has_profile(path: Path, profile: str) -> bool:
    return profile in (read_yaml(path).get("profiles") or {})


def checked_spec(path: Path, profile: str, overrides: Mapping[str, Any]) -> SearchSpec:
    """`read_spec`, with every check that does not depend on the plan."""
    spec = read_spec(path, profile, overrides)
    if "start_from" in spec.shared:
        named = spec.model_of({}) if spec.shared.keys() & set(MODEL_KEYS) else None
        spec = spec.model_copy(update={"inherited": inherited_settings(spec.shared["start_from"], named)})
    check_spec(spec)
    used = {spec.preset_name(own) for own in ({}, *spec.references.values())}
    used |= set(spec.space["preset"].values if "preset" in spec.space else ())
    presets = {name: each for name, each in spec.presets.items() if name in used}
    return spec.model_copy(update={"presets": presets})


def amend_spec(spec: SearchSpec, overrides: Mapping[str, Any]) -> SearchSpec:
    """A stored search with `--set` laid over it."""
    draft = _Draft(
        spec.options.model_dump(exclude_unset=True),
        dict(spec.shared),
        {name: parameter.model_dump(exclude_defaults=True) for name, parameter in spec.space.items()},
        {name: dict(own) for name, own in spec.references.items()},
    )
    draft.overlay(overrides)
    return draft.build(spec.name, spec.profile, spec.presets).model_copy(
        update={"inherited": spec.inherited, "grid": spec.grid, "inert": spec.inert}
    )
