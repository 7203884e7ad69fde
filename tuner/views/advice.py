"""What to do next with a search, as commands that run exactly as they are printed."""

import os
import re
import shlex
from typing import NamedTuple

from qa.system.files import NO_ROOM
from tuner import plans
from tuner.evidence.findings import Findings
from tuner.history.state import SearchState
from tuner.spec.options import MAX_RACE
from tuner.storage.folder import LocalFolder
from tuner.views import answer
from tuner.views.best_model import stored_model
from tuner.views.tracking_uri import sqlite_file

# In SQuAD's own style, so that even a briefly trained model is sure enough to answer.
EXAMPLE = {
    "context": "The town lies on the coast. The university was founded in 1802.",
    "question": "When was the university founded?",
}
_FRAGMENT = re.compile(r"`(?:(?:python -m )?tuner )?(resume|confirm|report|status|(?=--set))\s?((?:--[\w =]+)?)`")


class Step(NamedTuple):
    purpose: str
    command: str


def completed(sentence: str, place: str) -> str:
    """The evidence knows no folder, so its sentences name only a part of a command, such as `--set race=9`."""
    return _FRAGMENT.sub(lambda found: f"`{_tuner(found[1] or 'resume', place, *found[2].split())}`", sentence)


def parts(sentence: str, place: str) -> list[str]:
    """The completed sentence, as text and commands by turns. Backticks in a user's names stay text."""
    found, done = [], 0
    for fragment in _FRAGMENT.finditer(sentence):
        found += [sentence[done : fragment.start()], completed(fragment[0], place)[1:-1]]
        done = fragment.end()
    return [*found, sentence[done:]]


def with_remedy(problem: str, place: str) -> str:
    """A worker passes on only the text of a fault of storage, so that is what tells a full disk."""
    if not any(os.strerror(number) in problem for number in NO_ROOM):
        return problem
    return f"{problem} Free some space, as `{_tuner('clean', place)}` does, and go on with `{_tuner('resume', place)}`."


def own_modules(state: SearchState) -> list[str]:
    """Those that a stored model of the user's own must be allowed to import."""
    return sorted({name.partition(":")[0] for name in state.record.origin.source_hashes})


def ask_command(findings: Findings, place: str) -> str | None:
    if not isinstance(findings.folder, LocalFolder) or (model := stored_model(findings)) is None:
        return None
    options = [*(("allow-import", module) for module in own_modules(findings.state)), *EXAMPLE.items()]
    flags = [word for name, value in options for word in (f"--{name}", value)]
    return shlex.join(["python", "-m", "qa", "predict", f"{place}/{model}", *flags])


def next_steps(findings: Findings, place: str) -> list[Step]:
    """`place` is how the commands name the folder."""
    state, store = findings.state, findings.state.tracking_uri
    server = ["--tracking-uri", store] if store and not sqlite_file(store) else []
    browse = Step("Browse the trials in MLflow", _tuner("ui", place, *server))
    if findings.live:
        return [Step("Bring the report up to date", _tuner("report", place)), browse]
    ask = ask_command(findings, place)
    steps = [Step("Ask the trained model a question", ask)] if ask else []
    if state.concluded and not findings.confirmed:
        steps.append(Step(_confirming(state), _tuner("confirm", place)))
        if (option := answer.settling_option(state)) and option[1] <= MAX_RACE:
            steps.append(Step("Settle the verdict", _tuner("resume", place, "--set", f"{option[0]}={option[1]}")))
    if state.concluded and not any(cost.of_training for cost in state.spec.objective.to_measure):
        steps.append(Step("Train twice as long", _tuner("resume", place, "--set", f"budget={2 * state.spec.budget}")))
    if (going_on := _going_on(state, place)).command not in {step.command for step in steps}:
        steps.append(going_on)
    return [*steps, browse]


def _confirming(state: SearchState) -> str:
    if state.confirmation_open:
        return "Go on with the confirmation"
    if state.looks:
        return f"Check the answer on the held-out questions again (look {state.looks + 1} at them)"
    corpus = state.record.corpus
    is_held_out = corpus.has_test or state.record.questions["selection"].count < corpus.splits["dev"].questions
    return f"Check the answer on {'questions that the search never saw' if is_held_out else 'fresh seeds'}"


def _going_on(state: SearchState, place: str) -> Step:
    if any(trial.failure in ("failed", "out_of_memory") for trial in state.all_trials):
        retry = _tuner("resume", place, "--retry-failed")
        return Step("Try the failed trials again, once their fault is mended", retry)
    plan = plans.plan_of(state.spec)
    if state.ended != "finished" or not plan.finished(state):
        return Step("Go on with the search", _tuner("resume", place))
    size = plan.size(state.spec)
    flags = ["--trials", str(size.next)] if size.key == "trials" else ["--set", f"{size.key}={size.next}"]
    return Step(f"Extend the search to {size.next:,} {size.key}", _tuner("resume", place, *flags))


def _tuner(*words: str) -> str:
    return shlex.join(["python", "-m", "tuner", *words])
