"""`--resume`: one command that a scheduler can repeat after every pre-emption."""

from pathlib import Path

from qa.config.settings import refuse_changes
from qa.system.errors import UserError
from tuner.commands import new_folder, resume_checks
from tuner.commands.closing import Outcome
from tuner.commands.request import SearchRequest
from tuner.commands.resume import resume
from tuner.commands.start import start
from tuner.history.record import RECORD, SearchRecord
from tuner.storage.folder import reach_folder


def start_or_resume(
    request: SearchRequest, output: str | Path | None, address: str | None, tracking: str | None
) -> Outcome:
    if output is None:
        raise UserError("--resume needs --output, so that each run of the command finds the same folder.")
    folder = reach_folder(output)
    if RECORD not in folder.list():
        request.refuse_mistakes()
        return start(request, output, address, tracking)
    refuse_another_search(SearchRecord.read(folder), request, str(folder))
    return resume(
        output, overrides=request.overrides, retry_failed=False, address=address, tracking=tracking, unattended=True
    )


def refuse_another_search(record: SearchRecord, request: SearchRequest, where: str) -> None:
    """The search file and the data are compared by content, since `ray job submit` gives them new paths each time."""
    spec, origin = record.spec, record.origin
    profile = "cpu" if spec.profile == "practice" else spec.profile
    data, vectors = request.inputs(profile)
    stored = {"SPACE": spec.name, "--profile": profile, "--vectors": origin.vectors and Path(origin.vectors).name}
    asked = {
        "SPACE": request.file.name,
        "--profile": request.profile or profile,
        "--vectors": Path(vectors).name if vectors else stored["--vectors"],
    }
    now = new_folder.origin_of(spec, request.file, origin.overrides, data, vectors)
    if data in ("squad2", "practice"):
        stored["--data"], asked["--data"] = record.corpus.data, str(data)
    refuse_changes(f"The search in {where}", stored, asked, "Choose another --output for a new search.")
    resume_checks.refuse_changed_inputs(record.model_copy(update={"origin": now}))
    if now.without_file:
        resume_checks.refuse_changed_file(record, request.file)
