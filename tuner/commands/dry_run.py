"""Timing a search before it exists: for `--dry-run`, and to fit a time budget."""

import sys
from contextlib import redirect_stderr
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qa.config.settings import Settings
from qa.data.corpus import Corpus
from qa.data.vocabulary import Vocabulary
from tuner.commands import hardware, new_folder
from tuner.commands.request import SearchRequest
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.scheduling import forecast, packing
from tuner.scheduling.forecast import Forecast
from tuner.scheduling.packing import Node
from tuner.spec import labels
from tuner.spec.search_file import amend_spec
from tuner.spec.search_spec import SearchSpec
from tuner.views import describe
from tuner.views.terminal.dry_run import assumed_lines, forecast_lines
from tuner.views.terminal.live import Display

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster

VECTOR_WIDTH = 300  # of the default word vectors


def dry_run(request: SearchRequest, address: str | None) -> None:
    display = Display(sys.stdout)
    if request.assumed_speed:
        _assume(request, request.assumed_speed, display)
        return
    address, terminal = environment.cluster_address(address), sys.stderr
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
            spec = amend_spec(spec, fitting(spec, expected, lead, request, display, notices))
        display.say(*describe.heading_of(spec, corpus.info, notices), describe.placement(cluster.nodes(), spec.options))
        display.say(*forecast_lines(spec, expected, lead))


def _assume(request: SearchRequest, speed: float, display: Display) -> None:
    """Plan for one card that trains so many examples a second in all. It needs neither that card nor Ray."""
    from tuner.worker.measuring import assumed  # imports torch

    spec = request.spec_for([Node(cpus=1, gpus=1, memory_gb=1)])
    usual = new_folder.DEFAULTS[spec.profile]
    spec, corpus, notices = new_folder.with_corpus(request, spec, display.say, replace(usual, vectors="none"))
    vocabulary = corpus.vocabulary
    if corpus.info.vectors == "none" != usual.vectors and not request.inputs(spec.profile)[1]:
        notices.append(f"A plan does not fetch {usual.vectors}, so its disk space leaves out the word vectors.")
        vocabulary = Vocabulary(vocabulary.table, np.zeros((len(vocabulary.vectors), VECTOR_WIDTH), np.float32))
    expected = forecast.measure(
        spec, corpus, [], None, lambda configs, request: [assumed(each, vocabulary, speed) for each in configs]
    )
    if spec.options.seconds:
        spec = amend_spec(spec, fitting(spec, expected, 0, request, display, notices))
    display.say(*describe.heading_of(spec, corpus.info, notices), *assumed_lines(spec, expected, speed))


def timed(spec: SearchSpec, corpus: Corpus, cluster: "Cluster", display: Display) -> Forecast:
    display.say("Timing a few steps on this hardware.")
    options = spec.options
    if not cluster.local:  # its nodes may be busy, or yet to come
        request = packing.request_for(options, 1.0 if options.gpus_per_trial == "auto" else None)
        with cluster.reserved(request, options.hang_seconds, display.say):
            cluster.check_nodes(None, options)
    spec = spec.model_copy(update={"options": hardware.adapted(options, cluster)})
    shared = hardware.shared_speeds(spec, corpus, forecast.runs_in(spec), cluster, display.say)
    time_configs = partial(cluster.time_configs, corpus, options.hang_seconds)
    card = min(cluster.cards.values(), key=lambda each: each.free_mb, default=None)
    return forecast.measure(spec, corpus, cluster.nodes(), card, time_configs, shared)


def fitting(
    spec: SearchSpec, expected: Forecast, spent: float, request: SearchRequest, display: Display, notices: list[str]
) -> Settings:
    """The changes that fit the time budget. What they take from the answer is added to `notices`."""
    changes = forecast.fit(spec, expected, (spec.options.seconds or 0) - spent, request.overrides)
    display.say(f"To fit {spec.options.time_budget}: {labels.assignments(changes, ', ')}.")
    notices += forecast.shortfall(spec, expected, changes, spent)
    return changes
