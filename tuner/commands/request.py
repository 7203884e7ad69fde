"""A new search as the user asked for it. Checking one imports nothing heavy, so a mistake is told at once."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qa.data import sources
from qa.errors import UserError
from tuner import plans
from tuner.scheduling.packing import Node
from tuner.spec.search_file import checked_spec, find_space
from tuner.spec.search_spec import SearchSpec


def load_spec(path: Path, profile: str, overrides: Mapping[str, Any]) -> SearchSpec:
    """The search that a file describes under one profile, ready to be stored."""
    spec = checked_spec(path, profile, overrides)
    plans.refuse_other_plans_keys(spec, spec.options.model_fields_set)
    return plans.plan_of(spec).prepare(spec)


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
        return self.specs[profile]

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began
