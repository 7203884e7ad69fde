"""Starting a search. Cheap checks come first, and nothing is written until all have passed."""

import sys
from contextlib import redirect_stderr
from pathlib import Path

from qa.config.settings import refuse_changes
from qa.system.errors import UserError
from tuner.commands import dry_run, hardware, new_folder, resume_checks
from tuner.commands.driver import Driver
from tuner.commands.request import SearchRequest
from tuner.commands.resume import resume
from tuner.history import upgrade
from tuner.history.journal import Journal
from tuner.history.record import RECORD, SearchRecord
from tuner.spec.search_file import amend_spec
from tuner.storage.folder import reach_folder
from tuner.storage.lease import Lease
from tuner.views.tracking_uri import tracking_uri


def start(request: SearchRequest, output: str | Path | None, address: str | None, tracking: str | None) -> Driver:
    request.refuse_mistakes()
    folder = new_folder.unoccupied_folder(output, request.file.name)
    driver = Driver(folder, address, tracking_uri(tracking))
    terminal, display = sys.stderr, driver.display
    with driver.on_cluster(new_folder.own_models(*request.specs.values())) as cluster:
        spec, fitted = hardware.spec_for(request, cluster, display.say), {}
        with new_folder.removed_if_unused(folder):
            cluster.check_nodes(folder, hardware.adapted(spec.options, cluster))
            with redirect_stderr(terminal):  # a download shows its progress there
                spec, corpus, notices = new_folder.with_corpus(request, spec, display.say)
            if spec.options.seconds:
                expected = dry_run.timed(spec, corpus, cluster, display)
                fitted = dry_run.fitting(spec, expected, request.elapsed, request, display, notices)
                spec = amend_spec(spec, fitted)
        asked = request.overrides | fitted
        if "budget" in fitted:
            asked.pop("epochs", None)
        origin = new_folder.origin_of(spec, request.file, asked, *request.inputs(spec.profile))
        with Lease(folder, driver.claim) as held:
            new_folder.create(folder, spec, corpus, notices, origin)
            driver.run(Journal(folder), held, request.began, spec.options, spec.options)
    return driver


def start_or_resume(request: SearchRequest, output: str | Path | None, address: str | None, uri: str | None) -> Driver:
    """`--resume`: one command that a scheduler can repeat after every pre-emption."""
    if output is None:
        raise UserError("--resume needs --output, so that each run of the command finds the same folder.")
    folder = reach_folder(output)
    if RECORD not in folder.list():
        return start(request, output, address, uri)
    refuse_another_search(SearchRecord.read(folder), request, str(folder))
    return resume(output, request.overrides, retry_failed=False, address=address, tracking=uri, unattended=True)


def refuse_another_search(record: SearchRecord, request: SearchRequest, where: str) -> None:
    """The search file and the data are compared by content, since `ray job submit` gives them new paths each time."""
    spec, origin = record.spec, record.origin
    profile = "cpu" if spec.profile == "practice" else spec.profile
    data, vectors = request.inputs(profile)
    stored = {"SPACE": spec.name, "--profile": profile, "--vectors": origin.vectors and Path(origin.vectors).name}
    asked = {
        "SPACE": request.file.name,
        "--profile": profile if request.profile in (None, upgrade.profile_today(record)) else request.profile,
        "--vectors": Path(vectors).name if vectors else stored["--vectors"],
    }
    now = new_folder.origin_of(spec, request.file, origin.overrides, data, vectors)
    if data in ("squad2", "practice"):
        stored["--data"], asked["--data"] = record.corpus.data, str(data)
    refuse_changes(f"The search in {where}", stored, asked, "Choose another --output for a new search.")
    resume_checks.refuse_changed_inputs(record.model_copy(update={"origin": now}))
    if now.without_file:
        resume_checks.refuse_changed_file(record, request.file)
