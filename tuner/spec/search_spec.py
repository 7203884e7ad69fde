"""A search as it is stored and run: its options, its parameters, and how a point becomes a training config."""

import random
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from qa.config.resolve import (
    Say,
    brings_weights,
    default_settings,
    may_be_null,
    preset_settings,
    resolve,
    setting_names,
)
from qa.config.schema import BUILT_IN, PART_KEYS, OptimizerConfig, TrainConfig, own_factories
from qa.config.settings import Config, Settings, names_of
from qa.system.errors import UserError
from qa.system.files import derive_seed
from tuner.spec.objective import Objective
from tuner.spec.options import Options
from tuner.spec.scale import RATE, Scale
from tuner.spec.space import MODEL_KEYS, Parameter

SHORT_RUN = 4  # a tuning run is first trained on this part of the budget
SEEDS = 1_000_000  # a search's own seeds lie below this, and a confirmation's above
NO_TUNING = "none"
OPTIMIZER_KEYS = names_of(OptimizerConfig, "optimizer.")
NO_START = ("none", None)  # a reference's `start_from`, to start from random weights whatever the others do


class SearchSpec(Config):
    name: str
    profile: str
    options: Options
    shared: Settings
    space: dict[str, Parameter]
    references: dict[str, Settings]
    tune: dict[str, Parameter | None] = {}  # None is for the rate: around each configuration's own
    presets: dict[str, Settings]  # as they were when the search began
    # The configurations, for a plan that runs each on every seed. They are stored, since listing them imports the
    # user's model.
    grid: list[tuple[str | None, Settings]] = []
    arguments: dict[str, list[str]] = {}  # the settings of the user's factories, stored for the same reason
    inherited: Settings = {}  # from the model in `start_from`, as they were too
    inherited_by: dict[str, Settings] = {}  # the same, for each `start_from` that a reference has of its own
    inert: list[str] = []  # parameters that cannot matter on the hardware that the search began on
    earlier_budgets: list[int] = []  # those from which it has been extended, in order

    @property
    def budget(self) -> int:
        return int(self.shared["budget"])

    @property
    def seed(self) -> int:
        return int(self.shared.get("seed", 0))

    @property
    def objective(self) -> Objective:
        return self.options.as_objective()

    @property
    def varied(self) -> dict[str, Parameter]:
        """The parameters that differ between trials."""
        return {name: each for name, each in self.space.items() if name not in self.inert}

    @cached_property
    def rungs(self) -> list[int]:
        """In examples. Each budget that the search has had is one, and a grid has no others."""
        count, budgets = 1 if self.grid else self.options.rungs, [*self.earlier_budgets, self.budget]
        return [*(budgets[0] // self.options.eta**below for below in reversed(range(1, count))), *budgets]

    def budget_for(self, target: int) -> int:
        """That of a trial's schedule on its way to `target`, so that all results at one rung are trained alike."""
        return next((budget for budget in self.earlier_budgets if budget >= target), self.budget)

    def budget_before(self, target: int) -> int:
        """The last earlier budget that a trial passes on its way to `target`; else zero."""
        return max((budget for budget in self.earlier_budgets if budget < target), default=0)

    @cached_property
    def sampled_until(self) -> int:
        """The last rung that is scored on a fixed sample of dev; zero if there is none."""
        return max((rung for rung in self.rungs if rung < self.budget_for(0)), default=0)

    @cached_property
    def stops(self) -> list[int]:
        """Where every trial that gets so far is evaluated."""
        every = self.options.eval_every or self.budget
        return sorted({*self.rungs, *range(every, self.budget, every)})

    @property
    def tuning_stops(self) -> list[int]:
        """Tuning keeps to the first budget, so that a configuration that is added later gets the same effort."""
        return sorted({max(1, self.budget_for(0) // SHORT_RUN), self.budget_for(0)})

    def tuned_for(self, own: Settings) -> list[str]:
        """The tuned settings that this configuration has, and does not fix."""
        if not self.tune or not self.is_trained(own):
            return []
        model = self.model_of(own)
        known = set(setting_names(model) if model in BUILT_IN else ()).union(*self.arguments_at(own).values())
        return [name for name in self.tune if name not in own and (name in known or not name.startswith("model."))]

    def arguments_at(self, own: Settings) -> dict[str, list[str]]:
        """The settings of each of the user's factories in this configuration. Only one that is new is imported."""
        model, found = self.model_of(own), {}
        for key, factory in own_factories(self._layered(own) | {"model.name": model}).items():
            label = f"{key}={factory}"
            found[label] = self.arguments.get(label) or sorted(setting_names(model, {key: factory}))
        return found

    def scale(self, name: str, own: Settings) -> Scale:
        """A range of rates is not for a reference that keeps its own preset's optimiser."""
        parameter = self.tune[name]
        if parameter and not (name == RATE and own in self.references.values() and self._has_own_optimizer(own)):
            return Scale.of(parameter)
        return Scale.around((self._preset_of(own) | self._layered(own)).get(RATE, OptimizerConfig().lr))

    def questions_at(self, stop: int) -> str:
        """The fixed sample of dev at first; later, all of dev that selection may use."""
        return "sample" if stop <= self.sampled_until else "selection"

    def replaced(self, **changes: Any) -> "SearchSpec":
        """Unlike `model_copy`, this forgets the cached rungs and stops."""
        return SearchSpec(**{name: getattr(self, name) for name in SearchSpec.model_fields} | changes)

    def document(self) -> Settings:
        """The search with its profile and `--set` applied, as a file that runs under any profile."""
        options = self.options.model_dump(exclude_defaults=True, exclude={"time_budget"})
        document = options | {"gpus_per_trial": self.options.gpus_per_trial} | self.shared
        space = {name: each.model_dump(mode="json", exclude_defaults=True) for name, each in self.space.items()}
        references = {name: own | self.foreign_optimizer(own) for name, own in self.references.items()}
        tune = {name: each.model_dump(mode="json", exclude_defaults=True) for name, each in self.tune.items() if each}
        parts = {"space": space, "references": references, "tune": NO_TUNING if self.is_untuned else tune}
        return document | {name: each for name, each in parts.items() if each}

    @property
    def is_untuned(self) -> bool:
        """Whether it takes `tune: none` to say that it tunes nothing."""
        return not self.tune and RATE not in self.shared and RATE not in self.space

    def _has_own_optimizer(self, own: Settings) -> bool:
        """Where a search has nothing but references with presets, its optimiser settings were written for those."""
        others = self.space or "preset" in self.shared or any("preset" not in each for each in self.references.values())
        return "preset" in own and bool(others)

    def foreign_optimizer(self, own: Settings) -> Settings:
        """The shared optimiser settings that were written for other trials, and would reach this reference's preset."""
        if not self._has_own_optimizer(own):
            return {}
        return {name: value for name, value in self.shared.items() if name in OPTIMIZER_KEYS and name not in own}

    @property
    def total_trials(self) -> int:
        if not self.grid:
            return self.options.trials
        return sum(self.runs_of(own) for _, own in self.grid)

    def runs_of(self, own: Settings) -> int:
        """How often a grid runs this configuration."""
        return self.options.seeds if self.is_trained(own) else 1

    def is_trained(self, own: Settings) -> bool:
        """A model that is only scored gives the same answers on every seed, so it is run once."""
        return self._layered(own).get("train", True) is not False

    def expand_grid(self) -> list[tuple[str | None, Settings]]:
        """The references, then every possible point, as (reference's name, settings)."""
        points = (
            [point for point in self._points({}, list(self.space)) if self.is_possible(point)] if self.space else []
        )
        return [*self.references.items(), *((None, point) for point in points)]

    def _points(self, point: Settings, names: list[str]) -> Iterator[Settings]:
        if not names:
            yield point
        elif not self.applies(names[0], point):
            yield from self._points(point, names[1:])
        else:
            for value in self.space[names[0]].values:
                yield from self._points(point | {names[0]: value}, names[1:])

    def sample(self, pick: Callable[[str, Parameter], Any]) -> Settings:
        """One point, with a value from `pick` for each parameter that applies."""
        point: Settings = {}
        for name, parameter in self.space.items():
            if self.applies(name, point):
                point[name] = pick(name, parameter)
        return point

    def draw(self, rng: random.Random, fixed: Mapping[str, Any] = {}) -> Settings:
        """A random point, with the `fixed` values wherever they apply."""
        return self.sample(lambda name, parameter: fixed[name] if name in fixed else parameter.draw(rng))

    def applies(self, name: str, point: Settings) -> bool:
        if name in self.inert or (name not in MODEL_KEYS and name not in self.names_at(point)):
            return False
        conditions = self.space[name].when
        if not conditions:
            return True
        known = self.settings_at(point)
        return all(key in known and known[key] in values for key, values in conditions.items())

    def settings_at(self, point: Settings) -> Settings:
        """Every setting's value at a point that may be incomplete, or impossible."""
        model = self.model_of(point)
        return default_settings(model) | self._preset_of(point) | self.given(point) | {"model.name": model}

    def given(self, own: Settings) -> Settings:
        """What is laid over the preset. A shared null is only for the models that can take it."""
        model = self.model_of(own)
        return {
            name: value
            for name, value in self._layered(own).items()
            if value is not None or name in own or may_be_null(model, name)
        }

    @property
    def sampled_kinds(self) -> list[Settings]:
        """Each model of the space, alone and with each of the space's parts."""
        models, parts = (
            [{name: value} for name in keys if name in self.space for value in self.space[name].choice or ()]
            for keys in (MODEL_KEYS, PART_KEYS)
        )
        return [model | part for model in models or [{}] for part in [{}, *parts]]

    @property
    def kinds(self) -> list[Settings]:
        """Those of all trials."""
        return [*(self.sampled_kinds if self.space or not self.references else []), *self.references.values()]

    @property
    def models(self) -> list[str]:
        return [*map(self.model_of, self.kinds)]

    def names_at(self, *owns: Settings) -> set[str]:
        """The settings that any of these configurations has. To tell, it imports the user's model or parts."""
        return set().union(*(setting_names(self.model_of(own), self._layered(own)) for own in owns))

    def model_of(self, own: Settings) -> str:
        return self._layered(own).get("model.name") or self._preset_of(own).get("model.name", "qanet")

    def config(self, own: Settings, say: Say = None) -> TrainConfig:
        """A preset, then the shared settings that its model has, then a point's or a reference's own."""
        known = self.names_at(own)
        settings = {name: value for name, value in self.given(own).items() if name in known or name in own}
        settings.pop("start_from", None)
        return resolve(settings, self.presets, say).model_copy(update={"start_from": self.start_of(own)})

    def start_of(self, own: Settings) -> str | None:
        """The stored model that it starts from. The shared one is not for a model that brings its own weights."""
        if "start_from" in own:
            return None if own["start_from"] in NO_START else str(own["start_from"])
        brings = brings_weights(self.named_model(own))
        return None if brings or "start_from" not in self.shared else str(self.shared["start_from"])

    def named_model(self, settings: Settings) -> Any:
        """The model that these settings name by themselves, directly or through a preset; else None."""
        preset = preset_settings(settings["preset"], self.presets) if "preset" in settings else {}
        return settings.get("model.name", preset.get("model.name"))

    def on_own_seed(self, config: TrainConfig, trial: int) -> TrainConfig:
        """Runs that shared a seed would share its luck, which a comparison would mistake for an effect."""
        return config.model_copy(update={"seed": derive_seed(self.seed, "trial", trial) % SEEDS})

    def is_possible(self, own: Settings) -> bool:
        try:
            self.config(own)
        except UserError:
            return False
        return True

    def preset_name(self, own: Settings) -> str | None:
        return self._layered(own).get("preset")

    def _layered(self, own: Settings) -> Settings:
        replaced = MODEL_KEYS if "preset" in own else ()
        if "start_from" in own or (self.inherited and self.start_of(own) is None):
            inherited = self.inherited_by.get(str(own.get("start_from")), {})
            return {name: value for name, value in self.shared.items() if name not in replaced} | inherited | own
        shared = {name: value for name, value in (self.inherited | self.shared).items() if name not in replaced}
        named = self.inherited if self.inherited and not self.named_model(own) else {}
        return named | shared | own

    def _preset_of(self, own: Settings) -> Settings:
        name = self.preset_name(own)
        return {} if name is None else preset_settings(name, self.presets)

    def settings(self) -> Settings:
        """The whole search by dotted name, to compare two of them."""
        return (
            self.options.model_dump()
            | {name: "null" if value is None else value for name, value in self.shared.items()}
            | {f"space.{name}": str(parameter) for name, parameter in self.space.items()}
            | {f"tune.{name}": str(parameter or "auto") for name, parameter in self.tune.items()}
            | {f"references.{name}": str(dict(sorted(own.items()))) for name, own in self.references.items()}
        )
