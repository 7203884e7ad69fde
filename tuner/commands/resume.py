"""Going on with a stored search, or confirming it. Nothing is written until every check has passed."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.system.errors import UserError
from tuner.commands import hardware, resume_checks, starting_points
from tuner.commands.driver import Driver
from tuner.execution import environment
from tuner.history import starts
from tuner.history.corpus import open_corpus
from tuner.history.events import Confirmation
from tuner.history.journal import Journal
from tuner.history.predictions import refuse_lost_confirmations
from tuner.history.state import SearchState
from tuner.plans.confirm import request
from tuner.spec import labels
from tuner.spec.options import Resources
from tuner.spec.search_spec import SearchSpec
from tuner.storage.folder import Folder, reach_folder
from tuner.storage.lease import Lease
from tuner.views import stages, tested
from tuner.views.tracking_uri import recalled, tracking_uri


def resume(
    place: str | Path,
    overrides: Mapping[str, Any],
    retry_failed: bool,
    address: str | None,
    tracking: str | None,
    confirm: Callable[[SearchState], Confirmation | None] = lambda state: None,
    unattended: bool = False,
) -> Driver:
    began, folder = time.monotonic(), reach_folder(place)
    journal = Journal(folder)
    record = journal.state.record
    requested, change = resume_checks.requested(journal.state, overrides)
    resume_checks.refuse_changed_inputs(record)
    corpus = open_corpus(folder, record.corpus.fingerprint)
    starts.verify_starts(folder, record)
    added = _added_starts(folder, journal.state, change.spec, corpus) if change else []
    modules, position = record.origin.source_hashes | (change.source_hashes if change else {}), journal.position
    driver = Driver(folder, address, tracking_uri(tracking, recalled(journal.state.tracking_uri, folder.uri)))
    if confirm(journal.state):  # refuses before Ray starts
        refuse_lost_confirmations(folder, journal.state, corpus)
    with driver.on_cluster(list(modules)) as cluster:
        # Where nobody is watching, a search that has lost its GPUs is refused rather than moved to the CPU.
        is_unwatched = unattended or driver.address or environment.allotted_gpus()
        firm = {*overrides, "gpus_per_trial"} if is_unwatched else overrides
        options, notices = resume_checks.fit_to_hardware(hardware.adapted(requested, cluster), firm, cluster.nodes())
        cluster.check_nodes(folder, options)
        with Lease(folder, driver.claim) as held:
            journal.refresh()
            if change and journal.position != position:
                raise UserError(f"Another command has just worked on {folder}. Repeat this one.")
            if added:
                starts.store_starts(folder, added, record.spec.start_of({}))
            confirmation = confirm(journal.state)
            driver.display.say(_purpose(journal.state, confirmation), *notices)
            if change:
                driver.display.say(*stages.announcement(folder, journal.state, change.spec))
            asked = {"retry_failed": retry_failed, "confirm": confirmation, "change": change}
            driver.run(journal, held, began, requested, options, **asked)
    return driver


def _added_starts(folder: Folder, state: SearchState, spec: SearchSpec, corpus: Corpus) -> starts.Starts:
    """What the new parts of a wider search start from, once those parts have been tried."""
    if (spec.space, spec.references) == (state.spec.space, state.spec.references):
        return []

    def carried(config: TrainConfig) -> dict[str, bytes] | None:
        return starts.stored_assets(folder, config) if starts.has_start(folder, state.record, config) else None

    added = starting_points.new_starts(spec, carried)
    starting_points.try_on_corpus(spec, corpus, carried)
    return added


def _purpose(state: SearchState, asked: Confirmation | None) -> str:
    if asked is None:
        return f"Resuming, with {labels.count(len(state.trials), 'trial')} begun."
    if asked.effects:
        return "\n".join(tested.announcement(state, asked.effects))
    names = ", ".join(state.all_trials[number].name for number in asked.contenders)
    return f"Confirming {names} on {asked.seeds} fresh seeds each."


def confirm(
    place: str | Path,
    seeds: int | None,
    include: Sequence[int | str],
    effect: str | None,
    overrides: Mapping[str, Any],
    retry_failed: bool,
    address: str | None,
    tracking: str | None,
) -> Driver:
    """A resume that trains only the contenders, or the two sides of an effect, on fresh seeds."""
    for name in overrides.keys() - Resources.model_fields.keys():
        hint = " Use --seeds." if name == "seeds" else ""
        raise UserError(f"A confirmation may change only how trials use the hardware, not {name}.{hint}")
    return resume(
        place, overrides, retry_failed, address, tracking, lambda state: request(state, seeds, include, effect)
    )
