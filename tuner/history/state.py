"""The journal, folded: the one picture of a search that plans, views and the driver all read."""

import copy
from collections import defaultdict
from typing import NamedTuple

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from tuner.history import events
from tuner.history.events import Confirmation, EffectTest, Event, Measured, Proposer, Side
from tuner.history.record import SearchRecord
from tuner.history.trial import AttemptPeriod, Loss, Trial
from tuner.spec.options import Resources
from tuner.spec.search_spec import SearchSpec

_DECIDE_NOTHING = {*Resources.model_fields, "time_budget", "time_alone"}


class Stage(NamedTuple):
    """A change to the search, and how far it had come by then."""

    before: SearchSpec
    after: SearchSpec
    trials: int


class SearchState:
    def __init__(self, record: SearchRecord) -> None:
        self.record = record
        self.spec: SearchSpec = record.spec  # as last changed, with the options of the latest start
        self.stages: list[Stage] = []
        self.all_trials: list[Trial] = []  # by id
        self.trials: list[Trial] = []  # those of the search itself
        self.tuning: list[Trial] = []
        self.readings: list[Trial] = []  # those that a grid's comparisons need beside its own trials
        self.race: list[Trial] = []
        self.tokenisers: set[str] = set()  # of the searched trials, or of the references if there is no space
        self.shapes: dict[str, Measured] = {}
        self.kept: Trial | None = None  # the choice that a finished search made under an earlier rule
        self.results_version = 0  # it rises with every event that could change the decision
        self.repeats: dict[int, list[Trial]] = defaultdict(list)  # those of confirmations, by source
        self.confirmation: Confirmation | None = None
        self.confirmed_in = 1  # the stage in which the latest confirmation was asked for
        self.confirmed_after = 0  # how many evaluations the search itself had made by then
        self.looks = 0  # the confirmations that have scored the held-out questions, those of earlier budgets included
        self.confirmed_look = 0  # which of those was the latest of the contenders; the others tested effects
        self._is_new_look = False
        self.fresh: list[Trial] = []  # the runs of this budget's confirmations, of contenders and of effects
        self.effect_tests: list[EffectTest] = []  # at this budget
        self.effects_tested = 0  # at any budget
        self.confirming = False  # the latest start is a confirmation's
        self.concluded = False  # the search itself has finished, and has not been extended since
        self.unfinished: dict[int, Trial] = {}
        self.reached: dict[int, list[Trial]] = defaultdict(list)  # by stop; the search's own trials
        self.ended: str | None = None
        self.requested = record.spec.options
        self.tracking_uri: str | None = None
        self.hardware = ""
        self.starts: list[tuple[float, str]] = []  # each one's time by `clock`, and its hardware
        self._nodes: dict[str, int] = {}
        self.updated = record.created
        self.times = [record.created]  # and every event's, which tell a search from a copy that went on otherwise
        self.clock = 0.0  # seconds during which a driver was at work

    def apply(self, event: Event) -> None:
        self.clock += 0 if isinstance(event, events.Started) else max(0, event.time - self.updated)
        self.updated = event.time
        self.times.append(event.time)
        self.results_version += not isinstance(event, events.Checkpointed | events.AttemptStarted)
        match event:
            case events.Measured():
                self.shapes[event.shape] = event
            case events.Started():
                self._start(event)
            case events.Ended():
                self.ended = event.state
                self.concluded |= event.state == "finished"
            case events.Created():
                self._create(event)
            case _:
                trial = self.all_trials[event.trial]
                self._change(trial, event)
                self._index(trial)

    def after(self, event: events.Ended) -> "SearchState":
        """As it will be once it has ended so. That changes no trial, so the two share them."""
        ended = copy.copy(self)
        ended.apply(event)
        return ended

    def _create(self, event: events.Created) -> None:
        fields = event.trial, event.reference, event.point, event.config, event.target, event.time, event.time
        trial = Trial(*fields, accumulation=event.config.accumulation, source=event.source, phase=event.phase)
        trial.proposed_by, trial.costs, trial.tuned = self._proposer(event), event.costs, event.tuned
        self._schedule(trial)
        if event.over_limit:
            trial.failure, trial.message = "over_limit", event.over_limit
        self.all_trials.append(trial)
        if trial.phase == "search" and (trial.reference is None or not self.spec.space):
            self.tokenisers.add(trial.config.model.tokeniser)
        if trial.phase == "confirm" and trial.source is not None:
            self.repeats[trial.source].append(trial)
        by_phase = {"search": self.trials, "tune": self.tuning, "race": self.race, "confirm": self.fresh}
        by_phase.get(trial.phase, self.readings).append(trial)
        self._index(trial)

    def _schedule(self, trial: Trial) -> None:
        if trial.phase not in ("tune", "equal_cost"):  # those have budgets of their own
            trial.schedule_for(self.spec.budget_for(trial.target))

    def _proposer(self, event: events.Created) -> Proposer:
        if event.source is not None:
            return self.all_trials[event.source].proposed_by
        return "reference" if event.reference else "optuna" if event.by_optuna else "spread"

    def is_reopened_by(self, event: events.Started) -> bool:
        """Whether this start asks for something that may change the search's own answer."""
        before, after = (each.model_dump(exclude=_DECIDE_NOTHING) for each in (self.spec.options, event.options))
        return not event.confirm and (event.change is not None or event.retry_failed or before != after)

    def _start(self, event: events.Started) -> None:
        if self.is_reopened_by(event):
            self.concluded, self.kept = False, None
        if event.change:
            self._begin_stage(event.change)
        self.spec = self.spec.replaced(options=event.options)
        self.ended, self.requested, self.tracking_uri = None, event.requested or event.options, event.tracking_uri
        self.confirming = event.confirm is not None
        if event.confirm and event.confirm.effects:
            self._test(event.confirm.effects)
        elif event.confirm:
            self.confirmed_in, self.confirmed_after = self.stage, self.evaluations
            self._is_new_look |= event.confirm != self.confirmation
            self.confirmation = event.confirm
        self.hardware, self._nodes = event.hardware, {}
        self.starts.append((self.clock, event.hardware))
        for trial in self.all_trials:
            trial.attempt, trial.gpus, trial.deaths = None, None, 0
            if event.retry_failed and self.in_reach(trial) and trial.failure in ("failed", "out_of_memory"):
                trial.failure, trial.message, trial.accumulation = None, None, trial.config.accumulation
                self._index(trial)

    def _test(self, tests: list[EffectTest]) -> None:
        """A test is a look as soon as it is asked for, since a confirmation may have made all its runs already."""
        is_new_look = False
        for test in tests:
            if earlier := self.earlier_test(test):
                self.effect_tests[self.effect_tests.index(earlier)] = test
            else:
                self.effect_tests.append(test)
                self.effects_tested += 1
            is_new_look |= earlier is None or earlier.seeds != test.seeds
        self.looks += is_new_look

    def earlier_test(self, test: EffectTest) -> EffectTest | None:
        """Of the same two configurations, by whatever name."""
        configs = test.first.config, test.other.config
        return next((each for each in self.effect_tests if (each.first.config, each.other.config) == configs), None)

    def fresh_run(self, config: TrainConfig) -> Trial | None:
        return next((run for run in self.fresh if run.config.seed == config.seed and run.config == config), None)

    def effect_runs_due(self) -> list[tuple[Side, TrainConfig]]:
        """Those that are yet to begin, seed by seed. A run that any confirmation has made serves again."""
        due: list[tuple[Side, TrainConfig]] = []
        for test in self.effect_tests:
            due += [(side, each) for side in test.sides for each in side.configs(test.seeds)]
        distinct = {config.model_dump_json(): (side, config) for side, config in due if not self.fresh_run(config)}
        return sorted(distinct.values(), key=lambda each: each[1].seed)

    def _begin_stage(self, change: events.Change) -> None:
        if change.spec.budget > self.spec.budget:  # a confirmation speaks of the budget that it had
            self.confirmation, self.repeats, self.fresh, self.effect_tests = None, defaultdict(list), [], []
        self.stages.append(Stage(self.spec, change.spec, len(self.trials)))
        self.spec = change.spec
        hashes = self.record.origin.source_hashes | change.source_hashes
        origin = self.record.origin.model_copy(update={"source_hashes": hashes})
        self.record = self.record.model_copy(update={"origin": origin})
        for trial in self.all_trials:
            own = self.spec.references[trial.reference] if trial.reference else trial.point
            trial.point = change.points.get(trial.id if trial.source is None else trial.source, own)

    def _change(self, trial: Trial, event: Event) -> None:
        if trial.attempt:
            trial.periods[-1].ended = self.clock
        if isinstance(event, events.Checkpointed | events.Evaluated):
            known = trial.losses[-1].examples if trial.losses else 0  # a damaged checkpoint makes a trial go back
            trial.losses += [Loss(seen, loss, event.time) for seen, loss in event.losses.items() if seen > known]
        match event:
            case events.Promoted():
                trial.audited_from = trial.target if event.audit else None
                trial.covered_from = trial.target if event.cover else None
                trial.promotions[trial.target] = event
                trial.target = event.target
                self._schedule(trial)
            case events.AttemptStarted():
                trial.attempt = event
                place = self._device(event.place)
                trial.periods.append(AttemptPeriod(place, self.clock, self.clock, event.cpus, event.gpus))
            case events.Checkpointed():
                trial.note_speeds(event.examples_per_s, event.speeds)
                trial.checkpoints.add(event.examples)
            case events.Evaluated() if event.stop not in trial.results:
                trial.checkpoints.add(event.examples)
                trial.results[event.stop] = event
                trial.note_speeds(event.examples_per_s, event.metrics)
                if trial.phase == "search":
                    self.reached[event.stop].append(trial)
                if trial.phase == "confirm" and trial.source is not None and self._is_new_look:
                    self.looks, self._is_new_look = self.looks + 1, False
                    self.confirmed_look = self.looks
            case events.AttemptEnded():
                trial.attempt, trial.failure, trial.message = None, event.failure, event.message
                trial.deaths += event.died
                trial.accumulation = event.accumulation or trial.accumulation
                trial.gpus = event.gpus or trial.gpus
            case events.Timed():
                trial.alone = event
                return
        trial.updated = event.time

    def _device(self, place: str) -> str:
        """Ray names a node afresh at every start, so nodes are numbered as they appear."""
        node, _, card = place.partition("/")
        return f"node {self._nodes.setdefault(node, len(self._nodes) + 1)} {card}".strip()

    def _index(self, trial: Trial) -> None:
        if trial.unfinished:
            self.unfinished[trial.id] = trial
            self.concluded &= trial.phase == "confirm"
        else:
            self.unfinished.pop(trial.id, None)

    def in_reach(self, trial: Trial) -> bool:
        """Whether the latest start may train it."""
        return trial.phase == "confirm" or not self.confirming

    @property
    def stage(self) -> int:
        return len(self.stages) + 1

    @property
    def evaluations(self) -> int:
        """Those of the search itself, its race included."""
        return sum(len(trial.results) for trial in (*self.trials, *self.race))

    @property
    def latest_race(self) -> list[Trial]:
        """A search that is given more trials, or a larger budget, races again."""
        return [run for run in self.race if run.id > self.trials[-1].id and run.target == self.spec.budget]

    @property
    def confirmation_open(self) -> bool:
        """Whether a confirmation has runs that are yet to begin or to end."""
        asked = self.confirmation
        return asked is not None and any(
            self.repeats_due(source) > 0 or any(trial.unfinished for trial in self.repeats[source])
            for source in asked.contenders
        )

    def repeats_due(self, source: int) -> int:
        """The runs of a contender that its confirmation has yet to begin. A model that is only scored needs one."""
        assert self.confirmation is not None
        return (self.confirmation.seeds if self.all_trials[source].config.train else 1) - len(self.repeats[source])

    def first_confirmed(self, source: int) -> Trial | None:
        """The first run of this trial to finish in a confirmation. Its weights are kept."""
        finished = [trial for trial in self.repeats.get(source, []) if trial.results]
        return min(finished, key=lambda trial: trial.results[trial.target].time, default=None)

    def measured(self, trial: Trial, stop: int | None = None) -> dict[str, float]:
        """The trial's measurements at this stop, or else at its latest."""
        result = trial.latest if stop is None else trial.results[stop]
        return trial.costs | result.metrics if result else {}

    def cost(self, trial: Trial) -> float:
        """Of a trial that has been evaluated."""
        return self.spec.objective.cost_of(self.measured(trial))

    def stops_of(self, trial: Trial) -> list[int]:
        """Where it is evaluated on the way to its target."""
        if trial.phase == "tune":
            return [stop for stop in self.spec.tuning_stops if stop <= trial.target]
        stops = self.spec.stops if trial.phase == "search" and trial.config.train else [trial.target]
        return [stop for stop in stops if self.spec.budget_before(trial.target) < stop <= trial.target]

    def questions_at(self, trial: Trial, stop: int) -> str:
        """No run but a confirmation's ever sees the held-out questions."""
        is_short = trial.phase == "tune" and stop < self.spec.tuning_stops[-1]
        return "sample" if is_short else self.spec.questions_at(stop)

    def outcome(self, trial: Trial, live: bool) -> str:
        """`live` says whether a driver is at work, which the journal cannot know."""
        if trial.failure:
            return trial.failure
        if not trial.unfinished:
            whole = self.spec.tuning_stops[-1] if trial.phase == "tune" else self.spec.budget
            return "completed" if trial.target == whole or trial.phase not in ("search", "tune") else "stopped"
        if not live or self.ended:
            return "interrupted"
        return "running" if trial.attempt else "waiting"

    def status(self, live: bool) -> str:
        return self.ended or ("running" if live else "interrupted")

    def searched(self, trial: Trial) -> Settings:
        """The trial's value of each setting that tells trials apart."""
        names = self.spec.space if trial.reference else self.spec.inert
        settings = trial.config.settings() if names else {}
        return {name: settings[name] for name in names if name in settings} | trial.point | trial.tuned
