"""The functions behind `import tuner`. They import what they need when called, which keeps `--help` quick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from tuner.commands.driver import Driver


class SearchError(RuntimeError):
    """The search could not go on, or every trial failed. Its folder can be resumed."""


@dataclass(frozen=True)
class SearchResult:
    folder: str
    winner: int  # the chosen trial's id: a current confirmation's choice, or else the search's
    best: str | None  # that choice as a stored model, for `qa.load_model`; None only if its checkpoint is lost
    verdict: str = "leading"  # how sure the search is of it: clear, tied, leading or none
    confirmed: str | None = None  # the same as `best`, if a confirmation chose it


def run_search(
    space: str | Path | Mapping[str, Any],
    *,
    profile: str | None = None,
    data: str | Path | None = None,
    vectors: str | Path | None = None,
    output: str | Path | None = None,
    trials: int | None = None,
    settings: Mapping[str, Any] | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
    resume: bool = False,
) -> SearchResult:
    """`python -m tuner.search`, with `settings` for `--set`. `space` may also be a search file's content.

    An interrupted search raises KeyboardInterrupt.
    """
    from tuner.commands.request import SearchRequest

    request = SearchRequest(space, profile, data, vectors, overrides_of(settings, trials), resume)
    from tuner.commands.start import start, start_or_resume

    return _result((start_or_resume if resume else start)(request, output, address, tracking_uri))


def resume_search(
    folder: str | Path,
    *,
    trials: int | None = None,
    settings: Mapping[str, Any] | None = None,
    retry_failed: bool = False,
    address: str | None = None,
    tracking_uri: str | None = None,
) -> SearchResult:
    """`python -m tuner resume`."""
    from tuner.commands.resume import resume

    return _result(resume(folder, overrides_of(settings, trials), retry_failed, address, tracking_uri))


def confirm_search(
    folder: str | Path,
    *,
    seeds: int | None = None,
    include: Sequence[int | str] = (),
    effect: str | None = None,
    settings: Mapping[str, Any] | None = None,
    retry_failed: bool = False,
    address: str | None = None,
    tracking_uri: str | None = None,
) -> SearchResult:
    """`python -m tuner confirm`. Its tables are then in the folder's `tables/`."""
    from tuner.commands.resume import confirm

    names = [include] if isinstance(include, int | str) else include
    return _result(confirm(folder, seeds, names, effect, settings or {}, retry_failed, address, tracking_uri))


def load_results(folder: str | Path) -> "pa.Table":
    """One row per evaluation so far, as in `results.parquet`. The search may still be running."""
    from tuner.commands.viewing import opened
    from tuner.views.results import results_table

    found = opened(folder)
    return results_table(found.state, found.live)


def overrides_of(settings: Mapping[str, Any] | None, trials: int | None) -> dict[str, Any]:
    return dict(settings or {}) | ({} if trials is None else {"trials": trials})


def _result(driver: "Driver") -> SearchResult:
    from tuner.execution.signals import leave
    from tuner.history.models import CONFIRMED
    from tuner.views.advice import with_remedy
    from tuner.views.best_model import stored_model

    findings, folder, state = driver.findings, driver.folder, driver.findings.state
    if driver.signal:
        leave(driver.signal)
    if driver.problem:
        raise SearchError(with_remedy(driver.problem, str(folder)))
    if state.confirming and not any(trial.results for trial in state.fresh):
        raise SearchError(f"No run of the confirmation finished. Tracebacks are in {folder}/logs.")
    if state.trials and all(trial.failure == "over_limit" for trial in state.trials):
        raise SearchError(
            f"No configuration is within the limits. Of {state.trials[-1].label}: {state.trials[-1].message}"
        )
    if findings.choice is None:
        raise SearchError(f"No trial finished. Tracebacks are in {folder}/logs.")
    path, separator, options = folder.uri.partition("?") if "://" in folder.uri else (folder.uri, "", "")
    place = stored_model(findings)
    model = place and f"{path.rstrip('/')}/{place}{separator}{options}"
    return SearchResult(folder.uri, findings.choice.id, model, findings.verdict, model if place == CONFIRMED else None)
