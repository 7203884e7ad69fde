"""What several commands take and print."""

import json
from pathlib import Path
from typing import Annotated, Any

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.config.settings import flatten, parse_assignments
from qa.system.console import argument, option, say
from qa.system.errors import UserError

Preset = Annotated[str, argument("PRESET_OR_FILE", "A preset, a YAML file, or a stored model.")]
ModelFolder = Annotated[
    str, argument("MODEL", "The output of `qa train` or `qa export`, a best/, or a reader on the hub.")
]
Questions = Annotated[Path, argument("FILE", "Questions with their answers.")]
Threads = Annotated[int | None, option("N", "CPU threads; by default one per idle core.", min=1)]
AllowImport = Annotated[list[str] | None, option("MODULE", "Let a stored model import this module of your own.")]
Part = Annotated[str | None, option("train|dev", "Only this side of the split that training makes of FILE.")]
Language = Annotated[str | None, option("CODE", "Score by this language's rules, such as de or zh.")]
ColumnAssignments = Annotated[
    list[str] | None, option("KEY=VALUE", "Name a column, as in corpus.columns.context=review.", "--set")
]


def corpus_settings(assignments: list[str] | None, group: str) -> CorpusConfig:
    """`--set` for a command that trains nothing. Each name must begin with `group`."""
    settings = flatten(parse_assignments(assignments or []))
    for name in settings:
        if not name.startswith(group):
            raise UserError(f"{name} does not apply to this command, which takes only {group}* settings.")
    return resolve(settings).corpus


def named_columns(assignments: list[str] | None) -> dict[str, str]:
    return corpus_settings(assignments, "corpus.columns.").columns.model_dump(exclude_none=True)


def show(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(values, indent=2))
        return
    for name, value in values.items():
        decimals = ",.3f" if name == "calibration_error" else ",.2f"
        say(f"{name:<22}" + format(value, {float: decimals, int: ","}.get(type(value), "")))
