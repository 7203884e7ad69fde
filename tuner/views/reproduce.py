"""The file and the commands that would do a search, or one of its trials, again. They are sent to others."""

import json
import shlex
from pathlib import Path
from typing import Any

import yaml

from qa.config.presets import PRESETS
from qa.config.resolve import resolve
from qa.config.settings import Settings
from tuner.evidence.best_values import with_values
from tuner.evidence.findings import Findings
from tuner.history.corpus import DIRECTORY
from tuner.history.trial import Trial
from tuner.history.upgrade import profile_today
from tuner.spec.scale import RATE
from tuner.spec.search_file import INPUTS
from tuner.spec.search_spec import NO_TUNING, SearchSpec
from tuner.storage.folder import Folder, LocalFolder
from tuner.views.tuning import values_for

PLACE = "SEARCH_FOLDER"


def place_of(folder: Folder) -> str:
    """A path means nothing on another machine, so a word stands in for it."""
    return PLACE if isinstance(folder, LocalFolder) else folder.uri


def search_file(spec: SearchSpec) -> str:
    return yaml.safe_dump(spec.document(), sort_keys=False, allow_unicode=True)


def search_command(findings: Findings) -> str:
    """With the plan that a time budget led to, in place of the time budget, and with what resumes added."""
    state, record = findings.state, findings.state.record
    reads_otherwise = any(map(record.spec.foreign_optimizer, record.spec.references.values()))  # an earlier release's
    if (
        state.stages or record.origin.without_file or record.origin.search_file or reads_otherwise
    ):  # only its folder has it all
        return shlex.join(["python", "-m", "tuner.search", place_of(findings.folder)])
    overrides = {name: value for name, value in record.origin.overrides.items() if name not in ("time_budget", *INPUTS)}
    now, then = state.spec.options.model_dump(include={"trials", "seeds", "audit"}), record.spec.options.model_dump()
    overrides |= {name: value for name, value in now.items() if value != then[name]}
    if profile_today(record) == "gpu" or (then["time_budget"] and "time_budget" not in record.origin.overrides):
        overrides["time_budget"] = None  # or its file's would apply
    if record.spec.is_untuned:  # its file may not say so, if it began before tuning was the default
        overrides["tune"] = NO_TUNING
    elif RATE in record.spec.shared:  # a bundled file may have fixed it only then
        overrides[RATE] = record.spec.shared[RATE]
    words = ["tuner.search", record.spec.name, "--profile", profile_today(record)]
    return _command(words, findings, overrides)


def train_command(findings: Findings, trial: Trial, output: str = "model") -> str:
    preset = findings.state.spec.preset_name(trial.point) or "qanet_original"
    base = resolve({"preset": preset}).settings() if preset in PRESETS else {}
    if base.get("model.name") != trial.config.model.name:  # another model takes none of the preset's sizes
        base = {name: value for name, value in base.items() if not name.startswith("model.")}
    own = with_values(trial.config, values_for(findings, trial)).settings()
    changes = {name: value for name, value in own.items() if (name, value) not in base.items() and name != "epochs"}
    return _command(["qa", "train", preset, "--output", output], findings, changes)


def _command(words: list[str], findings: Findings, settings: Settings) -> str:
    inputs = findings.state.record.inputs
    if isinstance(findings.folder, LocalFolder) and any(Path(source).is_absolute() for source in inputs.values()):
        inputs = {"data": f"{PLACE}/{DIRECTORY}"}  # the search's own copy
    words += [word for name, source in inputs.items() for word in (f"--{name}", source)]
    assignments = [word for name, value in settings.items() for word in ("--set", f"{name}={_written(value)}")]
    return shlex.join(["python", "-m", *words, *assignments])


def _written(value: Any) -> str:
    """As `--set` reads it back."""
    is_bare = isinstance(value, str) and value.isidentifier() and yaml.safe_load(value) == value
    return value if is_bare else json.dumps(value)
