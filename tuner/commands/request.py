"""A new search as the user asked for it. Checking one imports nothing heavy, so a mistake is told at once."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qa.config.model_info import MANIFEST, is_stored_model
from qa.config.resolve import stored_settings
from qa.config.settings import flatten
from qa.data import sources
from qa.data.corpus import CorpusInfo
from qa.system.errors import UserError
from tuner import plans
from tuner.history.corpus import inputs_of
from tuner.history.journal import Journal
from tuner.history.record import RECORD
from tuner.scheduling.packing import Node
from tuner.spec.search_file import PRACTICE, SearchFile, amend_spec, bundled, checked_spec, find_space
from tuner.spec.search_spec import SearchSpec
from tuner.storage.folder import reach_folder

Space = str | Path | Mapping[str, Any]
Source = str | Path | None
ASSUMED_SPEED = "assume_examples_per_s"


def open_space(space: Space, overrides: Mapping[str, Any] | None = None) -> SearchFile:
    """A bundled name, a file, a mapping, or the folder of a search or a model, whose stored settings are taken."""
    if isinstance(space, Mapping):
        return SearchFile("search", _plain(space))
    path = Path(space).expanduser()
    folder = path.parent if path.name in (RECORD, MANIFEST) else path
    if str(space) not in bundled() and is_stored_model(folder):
        return SearchFile(folder.resolve().name, stored_settings(folder, flatten(overrides or {})))
    if str(space) not in bundled() and ("://" in str(space) or (folder / RECORD).is_file()):
        stored = reach_folder(space if "://" in str(space) else folder)
        state = Journal(stored).state
        document = state.spec.replaced(options=state.requested).document()
        return SearchFile(state.spec.name, document | inputs_of(stored, state.record))
    return SearchFile.read(find_space(space))


def _plain(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """As a file would hold it, since the search stores it."""

    def plain(value: Any) -> Any:
        if isinstance(value, Path):
            return str(value)
        if isinstance(value, Mapping | range):
            return dict(value) if isinstance(value, Mapping) else list(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise UserError(f"A search cannot hold a {type(value).__name__}. Use numbers, text, lists and mappings.")

    return json.loads(json.dumps(mapping, default=plain))


def load_spec(file: SearchFile, profile: str, overrides: Mapping[str, Any], questions: int | None = None) -> SearchSpec:
    """The search that a file describes under one profile, ready to be stored."""
    spec = checked_spec(file, profile, overrides, questions)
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


def _speed(value: Any, dry_run: bool) -> float | None:
    if value is not None and not dry_run:
        raise UserError(f"{ASSUMED_SPEED} is only for --dry-run. A search measures its speed.")
    if value is not None and (type(value) not in (int, float) or not 1 <= value <= 1e9):
        raise UserError(
            f"{ASSUMED_SPEED} is {value!r}: give the examples that a card trains in a second, such as 5000."
        )
    return value


class SearchRequest:
    def __init__(
        self,
        space: Space,
        profile: str | None,
        data: Source,
        vectors: Source,
        overrides: Mapping[str, Any],
        resume: bool = False,
        dry_run: bool = False,
    ) -> None:
        """The default profile depends on what Ray sees. A mistake under both need not wait for that."""
        self.began = time.monotonic()
        self.file, self.profile, self.overrides = open_space(space, overrides), profile, _plain(overrides)
        self.assumed_speed = _speed(self.overrides.pop(ASSUMED_SPEED, None), dry_run)
        given = SearchFile("--set", self.overrides).inputs("cpu")
        self._given = data or given.get("data"), vectors or given.get("vectors")
        self.specs: dict[str, SearchSpec] = {}
        self._mistakes: dict[str, UserError] = {}
        for name in [profile] if profile else ["cpu", "gpu"]:
            try:
                spec = load_spec(self.file, name, self.overrides)
                sources.refuse_missing(*self.inputs(name))
                self.specs[name] = spec
            except UserError as error:
                self._mistakes[name] = error
        if not resume:  # a stored search goes on even if it would be refused as a new one
            self.refuse_mistakes()

    def refuse_mistakes(self) -> None:
        if not self.specs:
            raise next(iter(self._mistakes.values()))

    def inputs(self, profile: str) -> tuple[Source, Source]:
        """The data and the vectors: from the command, or else from the file."""
        own = {name: self.file.located(source) for name, source in self.file.inputs(profile).items()}
        return self._given[0] or own.get("data"), self._given[1] or own.get("vectors")

    def spec_for(self, nodes: Sequence[Node]) -> SearchSpec:
        profile = self.profile or ("gpu" if any(node.gpus for node in nodes) else "cpu")
        if profile in self._mistakes:
            raise self._mistakes[profile]
        return _without_inert(self.specs[profile])

    def spec_on(self, spec: SearchSpec, corpus: CorpusInfo) -> SearchSpec:
        """With the budget that `epochs` means on this corpus, and with the profile for generated data.

        The practice corpus is so easy that every model would master it at the `cpu` profile's budget.
        """
        practice = corpus.generated and spec.profile == "cpu" and self.file.has_profile(PRACTICE)
        profile, questions = PRACTICE if practice else spec.profile, corpus.splits["train"].questions
        return _without_inert(load_spec(self.file, profile, self.overrides, questions))

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began
