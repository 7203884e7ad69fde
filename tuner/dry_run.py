"""Timing a search before it exists: for `--dry-run`, and to fit a time budget."""

import sys
from contextlib import redirect_stderr
from functools import partial
from typing import TYPE_CHECKING

from qa.data.corpus import Corpus
from qa.settings import Settings
from tuner import creation, describe, forecast
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.forecast import Forecast
from tuner.search_file import amend_spec
from tuner.spec import SearchSpec
from tuner.terminal.dry_run import forecast_lines
from tuner.terminal.live import Display
from tuner.wish import Wish

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster


def dry_run(wish: Wish, address: str | None) -> None:
    address, terminal, display = environment.cluster_address(address), sys.stderr, Display(sys.stdout)
    with surroundings(address), connected(address, creation.own_models(*wish.specs.values())) as cluster:
        spec, lead = wish.spec_for(cluster.nodes()), wish.elapsed  # the real run will find the corpus in the cache
        card_mb = cluster.card_mb(spec.options)
        with redirect_stderr(terminal):
            corpus, notices = creation.corpus_for(spec, wish.data, wish.vectors, display.say)
        prepared = wish.elapsed
        expected = timed(spec, corpus, cluster, card_mb, display)
        if spec.options.seconds:
            lead += wish.elapsed - prepared
            spec = amend_spec(spec, fitting(spec, expected, lead, wish, display))
        display.say(*describe.heading_of(spec, corpus.info, notices), describe.placement(cluster.nodes(), spec.options))
        display.say(*forecast_lines(spec, expected, lead))


def timed(spec: SearchSpec, corpus: Corpus, cluster: "Cluster", card_mb: float | None, display: Display) -> Forecast:
    display.say("Timing a few steps on this hardware.")
    rehearse = partial(cluster.rehearse, corpus, spec.options.hang_seconds)
    return forecast.measure(spec, corpus, cluster.nodes(), card_mb, rehearse)


def fitting(spec: SearchSpec, expected: Forecast, spent: float, wish: Wish, display: Display) -> Settings:
    changes = forecast.fit(spec, expected, (spec.options.seconds or 0) - spent, wish.overrides)
    display.say(f"To fit {spec.options.time_budget}: {describe.assignments(changes, ', ')}.")
    return changes
