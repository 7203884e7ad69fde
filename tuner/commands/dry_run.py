"""Timing a search before it exists: for `--dry-run`, and to fit a time budget."""

import sys
from contextlib import redirect_stderr
from functools import partial
from typing import TYPE_CHECKING

from qa.config.settings import Settings
from qa.data.corpus import Corpus
from tuner.commands import hardware, new_folder
from tuner.commands.request import SearchRequest
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.scheduling import forecast, packing
from tuner.scheduling.forecast import Forecast
from tuner.spec import labels
from tuner.spec.search_file import amend_spec
from tuner.spec.search_spec import SearchSpec
from tuner.views import describe
from tuner.views.terminal.dry_run import forecast_lines
from tuner.views.terminal.live import Display

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster


def dry_run(request: SearchRequest, address: str | None) -> None:
    address, terminal, display = environment.cluster_address(address), sys.stderr, Display(sys.stdout)
    with surroundings(address), connected(address, new_folder.own_models(*request.specs.values())) as cluster:
        spec = hardware.spec_for(request, cluster, display.say)
        cluster.check_nodes(None, hardware.adapted(spec.options, cluster))
        lead = request.elapsed  # the real run will find the corpus in the cache
        with redirect_stderr(terminal):
            spec, corpus, notices = new_folder.with_corpus(request, spec, display.say)
        prepared = request.elapsed
        expected = timed(spec, corpus, cluster, display)
        if spec.options.seconds:
            lead += request.elapsed - prepared
            spec = amend_spec(spec, fitting(spec, expected, lead, request, display))
        display.say(*describe.heading_of(spec, corpus.info, notices), describe.placement(cluster.nodes(), spec.options))
        display.say(*forecast_lines(spec, expected, lead))


def timed(spec: SearchSpec, corpus: Corpus, cluster: "Cluster", display: Display) -> Forecast:
    display.say("Timing a few steps on this hardware.")
    options = spec.options
    if not cluster.local:  # its nodes may be busy, or yet to come
        request = packing.request_for(options, 1.0 if options.gpus_per_trial == "auto" else None)
        with cluster.reserved(request, options.hang_seconds, display.say):
            cluster.check_nodes(None, options)
    spec = spec.model_copy(update={"options": hardware.adapted(options, cluster)})
    least_share = hardware.paying_share(spec, corpus, forecast.runs_in(spec), cluster, display.say)
    time_configs = partial(cluster.time_configs, corpus, options.hang_seconds)
    card_mb = min(cluster.card_free_mb.values(), default=None)
    return forecast.measure(spec, corpus, cluster.nodes(), card_mb, time_configs, least_share)


def fitting(spec: SearchSpec, expected: Forecast, spent: float, request: SearchRequest, display: Display) -> Settings:
    changes = forecast.fit(spec, expected, (spec.options.seconds or 0) - spent, request.overrides)
    display.say(f"To fit {spec.options.time_budget}: {labels.assignments(changes, ', ')}.")
    return changes
