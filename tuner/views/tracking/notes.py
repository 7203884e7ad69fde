"""The descriptions of the experiment, the runs and the model. They are Markdown, in which users' text stays text."""

import re
from collections.abc import Sequence

from qa.scoring import metrics, names
from qa.system.console import printable
from tuner.evidence.findings import Findings
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.views import advice, answer, describe, glossary, reasons, stages, tuning
from tuner.views.results import REPORT
from tuner.views.tracking.board import Pages, has_repeats
from tuner.views.tracking_uri import is_server, sqlite_file, without_secrets

_IN_COMPOSE = "http://mlflow:5000"  # docker/compose.yaml sets the variable inside, and offers localhost outside
NOTE_TAG = "mlflow.note.content"
OPENING = "Open the **[leaderboard]("
MAX_LENGTH, MAX_LISTED = 7500, 8  # MLflow keeps 8,000 characters of a tag
_LINE = 56  # of a text in code: the UI does not wrap code, and a long line pushes the page's side panel out of view
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#@$¨\n]|:(?! )|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|\.(?=\.)|^[-+=]", re.IGNORECASE)
_PHASES = {
    "search": "a trial",
    "tune": "a tuning run, which counts in no score",
    "shared": "a run for the reading in which both sides share their tuned values",
    "equal_cost": "a run for the reading at equal cost, with more examples",
    "race": "a run of the race",
    "confirm": "a run of the confirmation",
}
_METRICS = (
    "The metrics below are on the selection questions. Those under `winner/` are what all runs of the search say of "
    "the choice, and those under `model/` are from the one run whose model is stored."
)
_EXPLAINED = (
    names.ESTIMATED_F1,
    names.F1,
    names.EM,
    names.SPEED,
    "outcome",
    "choice",
    names.ABSTAINS,
    names.SPAN_F1,
    names.NLL,
)


def _text(text: str) -> str:
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def _sentence(text: str, place: str) -> str:
    parts = map(_text, advice.parts(text, place))
    return "".join(f"<samp>{part}</samp>" if number % 2 else part for number, part in enumerate(parts))


def _joined(paragraphs: Sequence[str]) -> str:
    """As many as fit."""
    note = ""
    for paragraph in filter(None, paragraphs):
        if len(note) + len(paragraph) <= MAX_LENGTH:
            note += f"{paragraph}\n\n"
    return note.rstrip()


def of_experiment(searches: Sequence[tuple[str, Pages]]) -> str:
    """The UI shows the first line above each of the experiment's pages, even the one about traces."""
    (label, latest), *earlier = searches
    first = (
        f"{OPENING}{latest.leaderboard})** or the **[answer]({latest.answer})** of the latest search, {_text(label)}, "
        f"or **[compare]({latest.comparison})** trials (click their eyes). A link also restores lost columns."
    )
    terms = [f"- **{name}**: {glossary.meaning(name)}" for name in _EXPLAINED]
    others = [
        f"Earlier: the [leaderboard]({pages.leaderboard}) and the [answer]({pages.answer}) of {_text(label)}."
        for label, pages in earlier[:MAX_LISTED]
    ]
    return _joined([first, *others, "\n".join(terms)])


def of_trial(state: SearchState, trial: Trial, pages: Pages) -> str:
    named = tuning.configuration(trial) if trial.phase == "tune" else trial.label
    named += f", at {labels.assignments(trial.tuned)}" if trial.tuned else ""
    return _joined(
        [
            f"This is {_PHASES[trial.phase]}: {_text(named)}, on seed {trial.config.seed}.",
            f"See the search's [answer]({pages.answer}) and [leaderboard]({pages.leaderboard}), or "
            f"[compare]({pages.comparison}) trials. Below, `{metrics.FITTED_F1}` is {names.F1} with all its digits, "
            f"and `{metrics.F1}` is {names.UNFITTED_F1}.",
        ]
    )


def of_search(
    findings: Findings,
    verdict: str,
    lines: Sequence[str],
    pages: Pages,
    has_report: bool,
    model: str | None,
    store: str,
) -> str:
    """`lines` are the answer's, and `model` is the id of the logged model that it names."""
    state, place = findings.state, findings.folder.uri
    links = {"Leaderboard": pages.leaderboard, "Charts": pages.charts, "Compare": pages.comparison}
    links |= {"Fresh seeds": pages.view("repeats")} if has_repeats(state) else {}
    links |= {"Tuning": pages.view("tuning")} if state.tuning else {}
    links |= {"Report": pages.artifact(REPORT)} if has_report else {}
    links |= {"Model": pages.model(model)} if model else {}
    # The UI shows only the first lines at first.
    opening = [f"Verdict: **{verdict}**"] if state.concluded and not state.confirmation_open else []
    effects = [f"- {_text(line)}" for line in answer.effect_lines(state)]
    failures = describe.failures(state)
    return _joined(
        [
            " · ".join([*opening, *(f"[{name}]({link})" for name, link in links.items())]),
            f"**{_sentence(lines[0], place)}**",
            *(_sentence(line, place) for line in [*lines[1:], *failures[:3]]),
            _text(f"{describe.purpose(state)} {describe.status_line(state, findings.live)} Its folder is {place}."),
            "\n".join(["What each setting does, with 95% intervals:", "", *effects]) if effects else "",
            _METRICS if model else "",
            loading(state, f"runs:/{pages.run}/model", store) if model else "",
            _text(" ".join(reasons.of_rungs(state))),
            *map(_text, stages.history(state)),
            _text(" ".join(describe.heading(state)[1:])),
        ]
    )


def connecting(store: str) -> str:
    """The lines that choose the store."""
    if without_secrets(store) != store:
        return "# Set MLFLOW_TRACKING_URI first."
    if store == _IN_COMPOSE:
        return 'mlflow.set_tracking_uri(os.getenv(\n    "MLFLOW_TRACKING_URI", "http://localhost:5000"))'
    if (file := sqlite_file(store)) is None:
        hint = "# Outside the search's network, put this page's\n# address here, up to the port.\n"
        return f"{hint if is_server(store) else ''}mlflow.set_tracking_uri({_literal(store)})"
    if re.search("[?%#]", str(file := file.resolve())):  # a URI cannot hold these
        named = _literal(f"sqlite:///{file.name}")
        return f"os.chdir({_literal(str(file.parent))})\nmlflow.set_tracking_uri({named})"
    return f"mlflow.set_tracking_uri({_literal(f'sqlite:///{file}')})"


def loading(state: SearchState, model_uri: str, store: str) -> str:
    modules = advice.own_modules(state)
    lines = [
        "import os, mlflow, pandas",
        "",
        *([f"os.environ['QA_ALLOW_IMPORT'] = {','.join(modules)!r}"] if modules else []),
        connecting(store),
        f"model = mlflow.pyfunc.load_model({_literal(model_uri)})",
        "rows = pandas.DataFrame([[",
        *(f"    {text!r}," for text in advice.EXAMPLE.values()),
        f"]], columns={list(advice.EXAMPLE)})",
        "print(model.predict(rows))  # empty where the model abstains",
        "print(model.predict(rows, params={'top_k': 3}))  # in detail",
    ]
    return "\n".join(["To load the trained model and ask it a question:", "", "```", *lines, "```"])


def _literal(text: str) -> str:
    """As a call's argument, in short lines."""
    if len(text) <= _LINE // 2:
        return repr(text)
    return "".join(f"\n    {text[at : at + _LINE]!r}" for at in range(0, len(text), _LINE)) + "\n"
