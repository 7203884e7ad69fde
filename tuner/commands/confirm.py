"""Confirming a search: a resume that trains only the contenders, or the two sides of an effect, on fresh seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qa.system.errors import UserError
from tuner.commands.driver import Driver
from tuner.commands.resume import resume
from tuner.plans.confirm import request
from tuner.spec.options import Resources


def confirm(
    place: str | Path,
    seeds: int | None,
    include: Sequence[int | str],
    effect: str | None,
    overrides: Mapping[str, Any],
    retry_failed: bool,
    address: str | None,
    tracking: str | None,
) -> Driver:
    for name in overrides.keys() - Resources.model_fields.keys():
        hint = " Use --seeds." if name == "seeds" else ""
        raise UserError(f"A confirmation may change only how trials use the hardware, not {name}.{hint}")
    return resume(
        place, overrides, retry_failed, address, tracking, lambda state: request(state, seeds, include, effect)
    )
