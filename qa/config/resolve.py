"""From a preset and settings by dotted name to a validated `TrainConfig`."""

import functools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from qa.config.custom import arguments_config
from qa.config.model_info import MANIFEST, RECORD, is_stored_model, read_model_info
from qa.config.presets import PRESETS
from qa.config.schema import (
    BUILT_IN,
    FACTORY_PATTERN,
    PART_KEYS,
    ColumnsConfig,
    CustomConfig,
    ModelConfig,
    TrainConfig,
    own_factories,
)
from qa.config.settings import Config, Settings, flatten, names_of, nest, read_yaml, validate
from qa.config.sizes import refuse_oversized
from qa.system.errors import UserError, unknown

Say = Callable[[str], object] | None


def preset_settings(name: object, presets: Mapping[str, Settings] = PRESETS) -> Settings:
    if not isinstance(name, str) or name not in presets:
        raise unknown("preset", str(name), presets)
    return presets[name]


def model_class(name: object, settings: Settings | None = None) -> type[Config]:
    """The class that holds a model's settings, with those of the user's own parts that `settings` name."""
    if isinstance(name, str) and name in BUILT_IN:
        config: type[Config] = BUILT_IN[name]
        for key, factory in own_factories((settings or {}) | {"model.name": name}).items():
            config = arguments_config(factory, config, f"{key.removeprefix('model.')}_")
        return config
    if isinstance(name, str) and re.match(FACTORY_PATTERN, name):
        return arguments_config(name)
    raise unknown("model", str(name), [*BUILT_IN, "my_package.module:factory"])


def brings_weights(model: object) -> bool:
    """Whether a model of this name starts from pretrained weights."""
    return isinstance(model, str) and model in BUILT_IN and bool(BUILT_IN[model].assets)


def setting_names(model: object, settings: Settings | None = None) -> frozenset[str]:
    """Every dotted name that applies to a run of this model, with the parts that `settings` name."""
    return _names(model_class(model, settings))


@functools.cache
def _names(model: type[Config]) -> frozenset[str]:
    return frozenset({*names_of(TrainConfig), "preset", "model.name", *names_of(model, "model.")} - {"model"})


def may_be_null(model: object, name: str) -> bool:
    """Whether null is a value of this setting, in a run of this model."""
    if model == "qanet" and name.startswith(tuple(f"{key}_" for key in PART_KEYS)):
        return True  # the part's own check decides, so that nothing is imported here
    group, _, leaf = name.rpartition(".")
    configs: dict[str, type[Config]] = {"": TrainConfig, "corpus.columns": ColumnsConfig, "model": model_class(model)}
    field = configs[group].model_fields.get(leaf) if group in configs else None
    return field is not None and (
        field.default is None or field.annotation is Any or NoneType in get_args(field.annotation)
    )


def default_settings(model: str) -> Settings:
    general = {name: value for name, value in TrainConfig().settings().items() if not name.startswith("model.")}
    return general | {f"model.{name}": field.default for name, field in model_class(model).model_fields.items()}


def misplaced(name: str, model: object, also_known: set[str] | None = None) -> UserError:
    """Why `name` is no setting of this model: it belongs to another, or to none."""
    if owners := [other for other in BUILT_IN if name in setting_names(other)]:
        return UserError(f"{name} does not apply to the model {model}: it is a setting of {' and '.join(owners)}.")
    return unknown("setting", name, setting_names(model) | (also_known or set()))


def resolve(settings: Mapping[str, Any], presets: Mapping[str, Settings] = PRESETS, say: Say = None) -> TrainConfig:
    """Defaults, then the `preset` if one is named, then the other settings. It will `say` what the preset loses."""
    given = flatten(settings)
    base = preset_settings(given.pop("preset"), presets) if "preset" in given else {}
    if given.get("start_from") is not None:
        given = inherited_settings(given["start_from"], (base | given).get("model.name"), given) | given
    model = str(given.get("model.name", base.get("model.name", "qanet")))
    known, is_own = setting_names(model, given), own_factories(base | given)
    for name in given:
        if name not in known and not (is_own and any(name.startswith(f"{parent}.") for parent in known)):
            raise misplaced(name, model, set(known))
    if model != base.get("model.name"):
        if say and (lost := [name for name in base if name.startswith("model.") and name not in given]):
            say(
                f"The model {model} takes only the training settings of the preset {settings['preset']}, and not its "
                f"{', '.join(lost)}."
            )
        base = {name: value for name, value in base.items() if not name.startswith("model.")}
    tree = nest(base | given)
    config = validate(TrainConfig, tree | {"model": _model_config(model, tree.get("model", {}), given)})
    refuse_oversized(config)
    return config


def inherited_settings(start_from: object, named_model: object, given: Settings) -> Settings:
    """The stored model's own settings, which lie between a preset's and the user's."""
    config = read_model_info(Path(str(start_from)).expanduser()).config
    model = config.model.name
    if named_model != model and (named_model or model not in BUILT_IN):
        raise UserError(f"start_from {start_from} is a {model}. Name that as the model, or a preset of it.")
    _refuse_unnamed(f"start_from {start_from}", config, given | {"model.name": named_model})
    return {name: value for name, value in config.settings().items() if name.startswith(("model.", "corpus.language"))}


def _refuse_unnamed(what: object, config: TrainConfig, given: Settings) -> None:
    """The user must name a stored model's factories again, or a stored file could choose which code is imported."""
    unnamed = {key: factory for key, factory in config.model.factories.items() if given.get(key) != factory}
    if flags := " ".join(f"--set {key.removesuffix('.name')}={factory}" for key, factory in unnamed.items()):
        raise UserError(f"{what} needs code of your own. If you trust it, add {flags}")


def _model_config(name: str, values: Settings, given: Settings) -> ModelConfig:
    values = {key: value for key, value in values.items() if key != "name"}
    values = validate(model_class(name, given), values, "model.").model_dump(mode="json")
    return BUILT_IN.get(name, CustomConfig)(**values | {"name": name})


def stored_settings(folder: Path, given: Settings) -> Settings:
    """Those that a stored model was trained with."""
    config = read_model_info(folder).config
    _refuse_unnamed(folder, config, given)
    unused = "epochs" if config.budget else "budget"
    settings = {name: value for name, value in config.settings().items() if name != unused}
    # Only in a model of the user's own can null differ from the default.
    return {name: value for name, value in settings.items() if value is not None or name.startswith("model.")}


def load_config(source: str | Path, overrides: Mapping[str, Any] | None = None, say: Say = None) -> TrainConfig:
    """The config of a preset, a YAML file of settings or a stored model, with `overrides` on top."""
    path, given = Path(source).expanduser(), flatten(overrides or {})
    folder = path.parent if path.name in (MANIFEST, RECORD) else path
    base: Settings = {"preset": str(source)}
    if str(source) not in PRESETS and is_stored_model(folder):
        base = stored_settings(folder, given) | ({"budget": None} if "epochs" in given else {})
    elif str(source) not in PRESETS and (path.suffix in (".yaml", ".yml") or path.is_file()):
        base = flatten(read_yaml(path))
    return resolve(base | given, say=say)
