"""From a preset and settings by dotted name to a validated `TrainConfig`."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from qa.config.custom import arguments_config
from qa.config.model_info import MANIFEST, RECORD, is_stored_model, read_model_info
from qa.config.presets import PRESETS
from qa.config.schema import BUILT_IN, FACTORY_PATTERN, ColumnsConfig, CustomConfig, ModelConfig, TrainConfig
from qa.config.settings import Config, Settings, flatten, names_of, nest, read_yaml, validate
from qa.config.sizes import refuse_oversized
from qa.system.errors import UserError, unknown


def preset_settings(name: object, presets: Mapping[str, Settings] = PRESETS) -> Settings:
    if not isinstance(name, str) or name not in presets:
        raise unknown("preset", str(name), presets)
    return presets[name]


def model_class(name: object) -> type[Config]:
    """The class that holds the settings of a built-in model, or of the factory that `name` points to."""
    if isinstance(name, str) and name in BUILT_IN:
        return BUILT_IN[name]
    if isinstance(name, str) and re.match(FACTORY_PATTERN, name):
        return arguments_config(name)
    raise unknown("model", str(name), [*BUILT_IN, "my_package.module:factory"])


def brings_weights(model: object) -> bool:
    """Whether a model of this name starts from pretrained weights."""
    return isinstance(model, str) and model in BUILT_IN and bool(BUILT_IN[model].assets)


def setting_names(model: object) -> frozenset[str]:
    """Every dotted name that applies to a run of this model."""
    return _names(model_class(model))


@functools.cache
def _names(model: type[Config]) -> frozenset[str]:
    return frozenset({*names_of(TrainConfig), "preset", "model.name", *names_of(model, "model.")} - {"model"})


def may_be_null(model: object, name: str) -> bool:
    """Whether null is a value of this setting, in a run of this model."""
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


def resolve(settings: Mapping[str, Any], presets: Mapping[str, Settings] = PRESETS) -> TrainConfig:
    """Defaults, then the `preset` if one is named, then the other settings."""
    given = flatten(settings)
    base = preset_settings(given.pop("preset"), presets) if "preset" in given else {}
    if given.get("start_from") is not None:
        base = base | inherited_settings(given["start_from"], (base | given).get("model.name"))
    model = str(given.get("model.name", base.get("model.name", "qanet")))
    known = setting_names(model)
    for name in given:
        if name not in known and not any(name.startswith(f"{parent}.") for parent in known if model not in BUILT_IN):
            raise misplaced(name, model)
    if model != base.get("model.name"):
        base = {name: value for name, value in base.items() if not name.startswith("model.")}
    tree = nest(base | given)
    config = validate(TrainConfig, tree | {"model": _model_config(model, tree.get("model", {}))})
    refuse_oversized(config)
    return config


def inherited_settings(start_from: object, named_model: object) -> Settings:
    """The stored model's own settings, which lie between a preset's and the user's."""
    config = read_model_info(Path(str(start_from)).expanduser()).config
    model = config.model.name
    # A model of the user's own must be named again, or a stored file could choose which code is imported.
    if named_model != model and (named_model or model not in BUILT_IN):
        raise UserError(f"start_from {start_from} is a {model}. Name that as the model, or a preset of it.")
    return {name: value for name, value in config.settings().items() if name.startswith(("model.", "corpus.language"))}


def _model_config(name: str, values: Settings) -> ModelConfig:
    values = {key: value for key, value in values.items() if key != "name"}
    if name in BUILT_IN:
        return validate(BUILT_IN[name], values, "model.")
    return CustomConfig(name=name, **validate(arguments_config(name), values, "model.").model_dump(mode="json"))


def stored_settings(folder: Path, named_model: object = None) -> Settings:
    """Those that a stored model was trained with."""
    config = read_model_info(folder).config
    if isinstance(config.model, CustomConfig) and named_model != config.model.name:  # a stored file imports nothing
        raise UserError(f"{folder} is a model of your own. If you trust its code, add --set model={config.model.name}")
    unused = "epochs" if config.budget else "budget"
    settings = {name: value for name, value in config.settings().items() if name != unused}
    # Only in a model of the user's own can null differ from the default.
    return {name: value for name, value in settings.items() if value is not None or name.startswith("model.")}


def load_config(source: str | Path, overrides: Mapping[str, Any] | None = None) -> TrainConfig:
    """The config of a preset, a YAML file of settings or a stored model, with `overrides` on top."""
    path, given = Path(source).expanduser(), flatten(overrides or {})
    folder = path.parent if path.name in (MANIFEST, RECORD) else path
    base: Settings = {"preset": str(source)}
    if str(source) not in PRESETS and is_stored_model(folder):
        base = stored_settings(folder, given.get("model.name")) | ({"budget": None} if "epochs" in given else {})
    elif str(source) not in PRESETS and (path.suffix in (".yaml", ".yml") or path.is_file()):
        base = flatten(read_yaml(path))
    return resolve(base | given)
