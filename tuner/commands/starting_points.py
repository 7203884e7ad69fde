"""Fetching and checking what a search's trials start from, on the driver and before any trial."""

import random
from collections.abc import Callable
from pathlib import Path

from qa.config.model_info import WEIGHTS
from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.data.order import for_training
from qa.pretrained.start import assets_of, check_vocabulary, refuse_unfit, start_folder
from qa.stored import trained_on
from qa.system.errors import UserError
from tuner.spec.checks import representatives
from tuner.spec.search_spec import SearchSpec

DRAWS = 200  # points that are checked beside the representatives, since some settings go wrong only together

Carried = Callable[[TrainConfig], dict[str, bytes] | None]  # a start's assets, if the search's folder has it already


def new_starts(spec: SearchSpec, carried: Carried = lambda config: None) -> list[tuple[TrainConfig, Path]]:
    """One for each distinct start that is not `carried`. It refuses settings that a start cannot meet."""
    configs = [*map(spec.config, representatives(spec))]
    if any(config.start_key for config in configs) and spec.space:
        rng = random.Random(0)
        points = (spec.draw(rng) for _ in range(DRAWS))
        configs += [spec.config(point) for point in points if spec.is_possible(point)]
    starts, assets = [], {}
    for config in configs:
        if not (key := config.start_key):
            continue
        if key not in assets:
            assets[key] = carried(config)
            if assets[key] is None and (folder := start_folder(config)):
                starts.append((config, folder))
                assets[key] = assets_of(config, folder)
        refuse_unfit(config, assets[key] or {})
    return starts


def try_on_corpus(spec: SearchSpec, corpus: Corpus, carried: Carried = lambda config: None) -> None:
    """Mistakes that would fail every trial alike, and that only the corpus, the weights or the user's code reveal."""
    configs = [*map(spec.config, representatives(spec))]
    for size, windows in {(config.max_context, config.windows) for config in configs}:
        for_training(corpus.train, size, windows)
    for config in configs:
        start = Path(config.start_from).expanduser() if config.start_from else None
        if start and not start.is_dir() and carried(config) is not None:
            start = None  # it has gone since the search took its copy
        if start and carried(config) is None:
            _refuse_seen(config, corpus)
        if start and config.model.reads_vectors:
            check_vocabulary(str(start), corpus.folder, corpus.info.vectors)
        if start or config.model.factories:
            _build(config, corpus, start)


def _refuse_seen(config: TrainConfig, corpus: Corpus) -> None:
    """A new search leaves such questions out. One that has begun cannot change its questions."""
    if found := trained_on.seen_in(corpus, trained_on.of_starts([config])[0]):
        raise UserError(
            f"start_from {config.start_from} was trained on {sum(each.sum() for each in found.values()):,} of the "
            "questions that this search scores. Begin a new search with it, which leaves those out."
        )


def _build(config: TrainConfig, corpus: Corpus, start: Path | None) -> None:
    from qa.families import family_of  # imports torch

    family = family_of(config, corpus.vocabulary)
    network = family.build()
    try:
        if start:
            family.start(network, (start / WEIGHTS).read_bytes(), start / WEIGHTS)
    except UserError as error:
        raise UserError(
            f"With start_from, all trials and references have that model's shape, unless a reference has a start_from "
            f"of its own, or `none`. {error}"
        ) from error
