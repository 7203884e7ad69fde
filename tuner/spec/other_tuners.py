"""Parameters as Ray Tune, Optuna and Weights & Biases spell them, so that an error can show our spelling."""

from collections.abc import Mapping
from typing import Any

import yaml

_FLOATS = {"uniform", "loguniform", "log_uniform", "quniform", "qloguniform", "suggest_float", "suggest_loguniform"}
_BELOW_HIGH = {"randint", "lograndint"}  # Ray leaves out their upper bound
_INTS = {*_BELOW_HIGH, "qrandint", "qlograndint", "suggest_int", "int_uniform"}
_LISTS = {"grid_search", "categorical", "suggest_categorical", "choices", "values"}
KEYS = {*_FLOATS, *_INTS, *_LISTS, "low", "high", "lower", "upper", "min", "max", "distribution"}
_IN_GENERAL = "a list, {int: [low, high]} or {float: [low, high]}. A range may also have `log: true` or a `step`"


def ours(theirs: Mapping[str, Any]) -> str:
    if listed := next((theirs[key] for key in theirs if key in _LISTS), None):
        return _written(listed) if isinstance(listed, list) else _IN_GENERAL
    named = [key for key in theirs if key in _FLOATS | _INTS]
    kind = named[0] if named else str(theirs.get("type") or theirs.get("distribution") or "")
    ends = [theirs[key] for key in ("low", "lower", "min", "high", "upper", "max") if key in theirs]
    numbers = theirs[kind] if named else ends
    if not isinstance(numbers, list) or len(numbers) not in (2, 3) or {*map(type, numbers)} - {int, float}:
        return _IN_GENERAL
    low, high, *step = [*numbers, *([theirs["step"]] if "step" in theirs else [])]
    whole = "int" in kind if kind else isinstance(low + high, int)
    form: dict[str, Any] = {"int" if whole else "float": [low, high - (kind in _BELOW_HIGH)]}
    if "log" in kind or theirs.get("log"):
        return _written(form | {"log": True})
    return _written(form | ({"step": step[0]} if step else {}))


def _written(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=1000).strip()
