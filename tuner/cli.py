"""`python -m tuner`. Commands import what they need when they run, which keeps `--help` quick."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from qa.config.settings import parse_assignments
from qa.system import console
from qa.system.console import Assignments, Data, Json, Overwrite, Vectors, printable, say
from qa.system.errors import UserError
from tuner import api
from tuner.execution.signals import prompt_exit

app = console.new_app("Find out which reading-comprehension model is worth training.")

Directory = Annotated[str, typer.Argument(metavar="DIR", help="A search's folder or s3:// URI.")]
Trials = Annotated[int | None, typer.Option(metavar="N", help="The total number of trials, references included.")]
Address = Annotated[str | None, typer.Option(metavar="RAY", help="Join this Ray cluster: HOST:PORT, or auto.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Give failed trials another try.")]
Tracking = Annotated[str | None, typer.Option(metavar="URI", help="MLflow's store; by default ./mlflow.db.")]


@app.command()
def search(
    space: Annotated[str, typer.Argument(metavar="SPACE", help="A bundled name, a YAML file, or a search's folder.")],
    profile: Annotated[
        str | None, typer.Option(metavar="smoke|cpu|gpu|paper", help="The scale; gpu if Ray sees one, else cpu.")
    ] = None,
    data: Data = None,
    vectors: Vectors = None,
    output: Annotated[str | None, typer.Option(metavar="DIR_OR_URI", help="By default a new folder in runs/.")] = None,
    trials: Trials = None,
    assignments: Assignments = None,
    address: Address = None,
    tracking_uri: Tracking = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would take on this hardware.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="If --output already holds this search, go on.")] = False,
) -> None:
    """Run a search."""
    settings = parse_assignments(assignments or [])
    if dry_run:
        from tuner.commands.dry_run import dry_run as foresee
        from tuner.commands.request import SearchRequest

        foresee(SearchRequest(space, profile, data, vectors, api.overrides_of(settings, trials), dry_run=True), address)
        return
    api.run_search(
        space,
        profile=profile,
        data=data,
        vectors=vectors,
        output=output,
        trials=trials,
        settings=settings,
        address=address,
        tracking_uri=tracking_uri,
        resume=resume,
    )


@app.command()
def resume(
    directory: Directory,
    trials: Trials = None,
    assignments: Assignments = None,
    retry_failed: RetryFailed = False,
    address: Address = None,
    tracking_uri: Tracking = None,
) -> None:
    """Go on with a search. --set can raise its budget, widen its space or add a reference."""
    api.resume_search(
        directory,
        trials=trials,
        settings=parse_assignments(assignments or []),
        retry_failed=retry_failed,
        address=address,
        tracking_uri=tracking_uri,
    )


@app.command()
def confirm(
    directory: Directory,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Fresh seeds for each model; 3 at first.")] = None,
    include: Annotated[list[str] | None, typer.Option(metavar="TRIAL", help="Also this trial, by id or name.")] = None,
    effect: Annotated[str | None, typer.Option(metavar="SETTING", help="Test only this setting or reference.")] = None,
    assignments: Assignments = None,
    retry_failed: RetryFailed = False,
    address: Address = None,
    tracking_uri: Tracking = None,
) -> None:
    """Train the contenders and references again on fresh seeds, and compare them on the held-out questions."""
    api.confirm_search(
        directory,
        seeds=seeds,
        include=include or [],
        effect=effect,
        settings=parse_assignments(assignments or []),
        retry_failed=retry_failed,
        address=address,
        tracking_uri=tracking_uri,
    )


@app.command()
def report(directory: Directory) -> None:
    """Write a search's report.html and its tables, also while it runs."""
    from tuner.commands import viewing

    say("\n".join(viewing.report(directory)))


@app.command()
def status(directory: Directory, as_json: Json = False) -> None:
    """Show a search's trials, also while it runs."""
    from tuner.commands import viewing

    for line in viewing.status(directory, as_json):
        say(line)


@app.command()
def compare(
    directories: Annotated[list[str], typer.Argument(metavar="DIR DIR...", help="Each is compared with the first.")],
    output: Annotated[Path, typer.Option(metavar="PAGE.html", help="The page to write.")] = Path("comparison.html"),
    overwrite: Overwrite = False,
) -> None:
    """Draw several searches' fronts on one chart, and compare their choices on the same questions."""
    console.require_page("--output", output)
    from tuner.commands import viewing

    say("\n".join(viewing.compare(directories, output, overwrite)))


@app.command()
def clean(
    directory: Directory,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what could be freed.")] = False,
) -> None:
    """Free the space that a search's checkpoints take. Its results and its models stay."""
    from tuner.commands.clean import clean as clean_search

    clean_search(directory, dry_run, say)


@app.command()
def ui(
    directories: Annotated[list[str] | None, typer.Argument(metavar="[DIR]...", help="Searches to show.")] = None,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535)] = 5000,
    tracking_uri: Tracking = None,
) -> None:
    """Bring MLflow up to date with these searches, and serve its UI."""
    from tuner.commands.ui import serve

    serve(directories or [], tracking_uri, port, say)


@app.command()
def doctor(
    address: Address = None,
    output: Annotated[str | None, typer.Option(metavar="DIR_OR_URI", help="Storage to check, or runs/.")] = None,
    tracking_uri: Tracking = None,
    steps_only: Annotated[bool, typer.Option("--steps-only", help="Check only training, without Ray.")] = False,
    data: Annotated[str | None, typer.Option(metavar="SRC", help="The data to train on, or practice.")] = None,
    vectors: Vectors = None,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Check that this machine or cluster, its GPUs, its storage and MLflow are ready for a search."""
    from tuner.commands.diagnosis import Workload, check_steps

    terminal = sys.stderr if as_json else sys.stdout  # while Ray runs, the names themselves lead to its log

    def show(line: str) -> None:
        print(printable(line), file=terminal, flush=True)

    if steps_only and (address or output or tracking_uri):
        raise UserError("--steps-only checks this machine alone, so it takes no --address, --output or --tracking-uri.")
    workload = Workload.of(data, vectors, parse_assignments(assignments or []), show)
    if steps_only:
        diagnosis = check_steps(workload, show)
    else:
        from tuner.commands.doctor import doctor as diagnose

        diagnosis = diagnose(address, output, tracking_uri, workload, show)
    say(json.dumps(diagnosis.as_json(), indent=1) if as_json else "")
    if failed := diagnosis.failures:
        first = f"{failed[0]['where']}: {failed[0]['detail']}"
        raise UserError(f"{len(failed)} of {len(diagnosis.checks)} checks failed. {first}")
    if not as_json:
        say("Every check passed.")


@app.command("list")
def list_spaces() -> None:
    """List the bundled search spaces."""
    from tuner.spec.search_file import bundled, question_of

    for name, path in bundled().items():
        say(f"{name:<22}{question_of(path)}")


def main() -> None:
    with prompt_exit():
        try:
            console.run(app, "tuner")
        except api.SearchError as error:
            console.fail(error, 1)
