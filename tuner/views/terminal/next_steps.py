"""The commands that a user is likely to want once a search has ended."""

import shlex

from tuner import plans
from tuner.evidence import answer
from tuner.history.state import SearchState
from tuner.spec.options import MAX_RACE
from tuner.storage.folder import Folder, LocalFolder
from tuner.views.results import BEST
from tuner.views.tracking_uri import is_server


def next_commands(folder: Folder, state: SearchState) -> list[str]:
    server = ["--tracking-uri", state.tracking_uri] if state.tracking_uri and is_server(state.tracking_uri) else []
    commands = [["tuner", "ui", str(folder), *server]]
    if state.concluded and (not state.confirmation or state.confirmation_open):
        commands.insert(0, ["tuner", "confirm", str(folder)])
    if isinstance(folder, LocalFolder) and (folder.path / BEST).is_dir():
        modules = [name.partition(":")[0] for name in state.record.origin.source_hashes]
        allowed = [word for module in modules for word in ("--allow-import", module)]
        commands.append(["qa", "predict", f"{folder}/{BEST}", *allowed, "--context", "A text.", "--question", "What?"])
    commands.append(["tuner", "resume", str(folder), *_resume_flags(state)])
    if state.concluded and (option := answer.settling_option(state)) and option[1] <= MAX_RACE:
        commands.append(["tuner", "resume", str(folder), "--set", f"{option[0]}={option[1]}"])
    return [f"python -m {shlex.join(words)}" for words in commands]


def _resume_flags(state: SearchState) -> list[str]:
    if any(trial.failure in ("failed", "out_of_memory") for trial in state.all_trials):
        return ["--retry-failed"]
    plan = plans.plan_of(state.spec)
    if state.ended != "finished" or not plan.finished(state):
        return []
    size = plan.size(state.spec)
    return ["--trials", str(size.next)] if size.key == "trials" else ["--set", f"{size.key}={size.next}"]
