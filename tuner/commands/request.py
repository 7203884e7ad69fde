"""A new search as the user asked for it. Checking one imports nothing heavy, so a mistake is told at once."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qa.data import sources
from qa.data.summary import CorpusInfo
from qa.errors import UserError
from tuner import plans
from tuner.scheduling.packing import Node
from tuner.spec.search_file import PRACTICE, amend_spec, checked_spec, find_space, has_profile
from tuner.spec.search_spec import SearchSpec


def load_spec(path: Path, profile: str, overrides: Mapping[str, Any]) -> SearchSpec:
    """The search that a file describes under one profile, ready to be stored."""
    spec = checked_spec(path, profile, overrides)
    if "plan" in overrides:  # the file's options for its own plan are then no mistake
        unused = plans.other_plans_keys(spec) & spec.options.model_fields_set - overrides.keys()
        spec = amend_spec(spec, dict.fromkeys(unused))
    plans.refuse_other_plans_keys(spec, spec.options.model_fields_set)
    return plans.plan_of(spec).prepare(spec)


def _without_inert(spec: SearchSpec) -> SearchSpec:
    """A CPU splits each batch by itself, so `accumulation` changes nothing there. A grid runs whole regardless."""
    name = "accumulation"
    decides = any(name in parameter.when for parameter in spec.space.values())
    if name not in spec.space or len(spec.space) == 1 or decides or spec.grid or spec.options.gpus_per_trial:
        return spec
    return spec.model_copy(update={"inert": [name]})


class SearchRequest:
    def __init__(
        self,
        space: str | Path,
        profile: str | None,
        data: str | Path | None,
        vectors: str | Path | None,
        overrides: Mapping[str, Any],
    ) -> None:
        """The default profile depends on what Ray sees. A mistake under both need not wait for that."""
        self.began = time.monotonic()
        self.file, self.profile, self.data, self.vectors = find_space(space), profile, data, vectors
        self.overrides = dict(overrides)
        self.specs: dict[str, SearchSpec] = {}
        self._mistakes: dict[str, UserError] = {}
        for name in [profile] if profile else ["cpu", "gpu"]:
            try:
                self.specs[name] = load_spec(self.file, name, overrides)
            except UserError as error:
                self._mistakes[name] = error
        if not self.specs:
            raise next(iter(self._mistakes.values()))
        sources.refuse_missing(data, vectors)

    def spec_for(self, nodes: Sequence[Node]) -> SearchSpec:
        profile = self.profile or ("gpu" if any(node.gpus for node in nodes) else "cpu")
        if profile in self._mistakes:
            raise self._mistakes[profile]
        return _without_inert(self.specs[profile])

    def spec_on(self, spec: SearchSpec, corpus: CorpusInfo) -> SearchSpec:
        """The practice corpus is so easy that every model would master it at the `cpu` profile's budget."""
        if corpus.generated and spec.profile == "cpu" and has_profile(self.file, PRACTICE):
            return _without_inert(load_spec(self.file, PRACTICE, self.overrides))
        return spec

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began
