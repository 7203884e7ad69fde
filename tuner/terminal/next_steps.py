"""The commands that a user is likely to want once a search has ended."""

import shlex

from tuner.plans import confirm
from tuner.results import BEST
from tuner.state import SearchState
from tuner.storage.folder import Folder, LocalFolder
from tuner.tracking.uri import is_server


def next_commands(folder: Folder, state: SearchState) -> list[str]:
    server = ["--tracking-uri", state.tracking_uri] if state.tracking_uri and is_server(state.tracking_uri) else []
    commands = [["tuner", "ui", str(folder), *server]]
    if state.concluded and (not state.confirmation or confirm.is_open(state)):
        commands.insert(0, ["tuner", "confirm", str(folder)])
    if isinstance(folder, LocalFolder) and (folder.path / BEST).is_dir():
        modules = [name.partition(":")[0] for name in state.record.origin.source_hashes]
        allowed = [word for module in modules for word in ("--allow-import", module)]
        commands.append(["qa", "predict", f"{folder}/{BEST}", *allowed, "--context", "A text.", "--question", "What?"])
    commands.append(["tuner", "resume", str(folder), *_resume_flags(state)])
    return [f"python -m {shlex.join(words)}" for words in commands]


def _resume_flags(state: SearchState) -> list[str]:
    options = state.spec.options
    if any(trial.failure in ("failed", "out_of_memory") for trial in state.all_trials):
        return ["--retry-failed"]
    if state.ended != "finished":
        return []
    return ["--trials", str(2 * options.trials)] if options.plan == "asha" else ["--set", f"seeds={options.seeds + 1}"]
