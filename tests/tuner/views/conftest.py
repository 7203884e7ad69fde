import time
from types import SimpleNamespace

import pytest

from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from tests.support import inline, learnable, made_up
from tests.support.browser import chromium
from tests.support.searches import spec_of
from tuner.commands.new_folder import origin_of
from tuner.commands.request import open_space
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.views.answer import lines
from tuner.views.report.page import write_report


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def searches(corpus, tmp_path_factory):
    """One search of each kind, with its report. They have one name, so they share an experiment in MLflow."""
    root = tmp_path_factory.mktemp("the searches")
    file, data = learnable.inputs(root)
    echoes = prepare(data, "none", CorpusConfig())[0]
    origin = origin_of(spec_of(learnable.SEARCH), open_space(file), {}, data, "none")
    confirmed = inline.create(root / "confirmed", echoes, learnable.SEARCH, origin)
    inline.store_models(confirmed, inline.finish(confirmed))
    inline.store_models(confirmed, inline.confirm(confirmed, 2))
    failed = inline.create(root / "failed", corpus, inline.SEARCH | {"model.behaviour": "raise", "trials": 2})
    inline.finish(failed)
    named = {"references": {made_up.ODD: "qanet_fast"}, "cost": "parameters"}
    folders = {
        "confirmed": confirmed,
        "failed": failed,
        "grid": made_up.search(root / "grid", corpus, made_up.GRID | named, truth=made_up.all_alike)[0],
        "tuned": made_up.search(root / "tuned", corpus, made_up.TUNED, truth=made_up.by_rate)[0],
        "running": made_up.search(root / "running", corpus, events=30)[0],
    }
    time.sleep(1)  # MLflow's views are ordered by the second in which a search began, and this one must be the latest
    folders["finished"] = made_up.search(root / "finished", corpus)[0]
    found = {}
    for kind, folder in folders.items():
        state, live = Journal(folder).state, kind == "running"
        write_report(findings := Findings(folder, state, live))
        sentence, *notes = lines(findings)
        answer = SimpleNamespace(trial=findings.recommended, sentence=sentence, notes=notes)
        report = (folder.path / "report.html").as_uri()
        found[kind] = SimpleNamespace(folder=folder, state=state, live=live, answer=answer, report=report)
    return found
