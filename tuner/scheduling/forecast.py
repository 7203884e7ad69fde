"""What a search will cost on this hardware, and how to fit it to a time budget."""

import statistics
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.data.corpus import Corpus
from qa.system.errors import UserError
from tuner import plans
from tuner.history.corpus import summarise_questions
from tuner.history.record import QuestionSet
from tuner.scheduling import packing, progress
from tuner.scheduling.jobs import SpeedTest
from tuner.scheduling.packing import Node, Request
from tuner.scheduling.progress import Phase
from tuner.spec.checks import spread_points
from tuner.spec.search_file import amend_spec
from tuner.spec.search_spec import SearchSpec

TimeConfigs = Callable[[Sequence[TrainConfig], Request], list[SpeedTest | str]]

POINTS = 5  # of the space, timed besides the references
WORKER_SECONDS, ATTEMPT_SECONDS, ENDING_SECONDS = 8.0, 0.7, 12.0  # to start one; to change trials; for the report
TIMED_BATCHES, TIMED_FRONT = 28, 3
PLANNED_SHARE = 0.9  # of a time budget; the rest is for the forecast's error
MIN_BATCHES = 2  # to the first rung


@dataclass(frozen=True)
class Forecast:
    questions: Mapping[str, QuestionSet]
    references: list[SpeedTest]
    points: list[SpeedTest]
    batch_size: int  # the largest
    request: Request
    slots: int
    corpus_mb: float
    vectors_mb: float

    @property
    def tested(self) -> list[SpeedTest]:
        return self.references + self.points

    def seconds(self, spec: SearchSpec) -> float:
        """From the first trial to the last line printed."""
        whole, options = progress.work(spec, self.questions, spec.budget), spec.options
        trained = [each for each in self.references if each.trains]
        speed = statistics.harmonic_mean([each.examples_per_s for each in self.points or trained or self.references])
        # A reference's work is counted in examples of a typical point.
        scored = self.questions["selection"].count
        references = [(whole if each.trains else scored) * speed / each.examples_per_s for each in self.references]
        workload = plans.plan_of(spec).workload(spec)
        runs = [spec.options.seeds if each.trains else 1 for each in self.references]
        phases = [Phase(workload.references, statistics.fmean(references, runs) if references else 0)]
        phases += [*progress.ranked_phases(spec, self.questions), Phase(workload.extra, whole)]
        pace: dict[str | None, float] = {None: 1.0}
        pace |= {name: speed / each.examples_per_s for name, each in zip(spec.references, self.references, strict=True)}
        # However many slots there are, a configuration is tuned before it is trained, and the readings follow that.
        chains = dict(zip(pace, [whole if spec.space else 0, *references], strict=True))
        for name, each in {each.reference: each for each in workload.tuning}.items():
            short, rest = (phase.work * pace[name] for phase in progress.tuning_phases(spec, self.questions, []))
            chains[name] += len(spec.tuned_for(each.point)) * (2 * short + rest)
            own = progress.tuning_phases(
                spec, self.questions, [one for one in workload.tuning if one.reference == name]
            )
            phases = [*(Phase(phase.trials, phase.work * pace[name]) for phase in own), *phases]
        slowest = pace | {None: max((speed / each.examples_per_s for each in self.points), default=1.0)}
        readings = [whole * max(slowest[name] for name in names) for names in workload.readings]
        phases.append(Phase(len(readings), statistics.fmean(readings or [0])))
        longest = max(chains.values()) + max(readings, default=0)
        training = max(progress.seconds_for(phases, speed, self.slots), longest / speed)
        changes = ATTEMPT_SECONDS * sum(phase.trials for phase in phases) / self.slots
        timed = {"all": len(spec.grid) or options.trials, "front": TIMED_FRONT * spec.objective.tradeoff}
        timing = timed.get(options.time_alone, 0) * (ATTEMPT_SECONDS + TIMED_BATCHES * self.batch_size / speed)
        return WORKER_SECONDS + training + changes + timing + ENDING_SECONDS

    def disk_mb(self, spec: SearchSpec) -> float:
        """At most: the corpus, the checkpoints that are kept, and the choice with its vectors."""
        kept = 4 * min(runs_in(spec), spec.options.keep_checkpoints + self.slots)
        return self.corpus_mb + self.vectors_mb + (kept + 1) * max(each.checkpoint_mb for each in self.tested)


def runs_in(spec: SearchSpec) -> int:
    """The trials, and the runs that tuning and the readings are expected to add."""
    workload = plans.plan_of(spec).workload(spec)
    return spec.total_trials + workload.tuning_runs + len(workload.readings)


def measure(
    spec: SearchSpec,
    corpus: Corpus,
    nodes: Sequence[Node],
    card_mb: float | None,
    time_configs: TimeConfigs,
    least_share: float = 0.0,
) -> Forecast:
    """Times the references and a few points, as many at once as the search will run."""
    configs = [spec.config(own) for own in [*spec.references.values(), *spread_points(spec, POINTS)]]
    options = spec.options
    if options.gpus_per_trial == "auto" and card_mb:
        alone = _succeeded(time_configs(configs, packing.request_for(options, 1.0)))
        share = packing.smallest_share(max(each.peak_mb for each in alone), card_mb)
        share = max(share, least_share, packing.spread_share(nodes, options, runs_in(spec)))
        options = options.model_copy(update={"gpus_per_trial": share})
    request = packing.request_for(options)
    results = time_configs(configs, request)
    slowest = min(_succeeded(results), key=lambda each: each.examples_per_s)
    tested = [slowest if isinstance(each, str) else each for each in results]
    return Forecast(
        questions=summarise_questions(corpus, options),
        references=tested[: len(spec.references)],
        points=tested[len(spec.references) :],
        batch_size=max(config.batch_size for config in configs),
        request=request,
        slots=max(1, packing.slots(nodes, options)),
        corpus_mb=sum(path.stat().st_size for path in corpus.folder.iterdir()) / 2**20,
        vectors_mb=corpus.vocabulary.vectors.nbytes / 2**20,
    )


def _succeeded(results: list[SpeedTest | str]) -> list[SpeedTest]:
    if found := [each for each in results if not isinstance(each, str)]:
        return found
    raise UserError(f"No configuration could be timed: {results[0]}")


def fit(spec: SearchSpec, forecast: Forecast, seconds: float, given: Mapping[str, object]) -> Settings:
    """The trials (a grid's seeds) and the budget that fill these seconds. What the user has `given` stands.

    The budget only shrinks, and only when the fewest trials that make a search do not fit.
    """
    options, sizes = spec.options, plans.plan_of(spec).size(spec)
    size, planned, fewest, most = sizes.key, sizes.now, min(sizes.now, sizes.useful), sizes.largest
    length_given = "budget" in given or "epochs" in given
    if size in given:
        fewest = most = planned
    elif length_given:
        fewest = sizes.smallest

    def largest(low: int, high: int, changes: Callable[[int], Settings]) -> int | None:
        def too_long(value: int) -> bool:
            return forecast.seconds(amend_spec(spec, changes(value))) > PLANNED_SHARE * seconds

        fitting = bisect_left(range(low, high + 1), True, key=too_long)
        return low + fitting - 1 if fitting else None

    if count := largest(fewest, max(most, planned), lambda count: {size: count}):
        return {size: count}
    unit = forecast.batch_size * options.eta ** (len(spec.rungs) - 1)  # every rung stays a whole number of batches
    shortest = spec.budget if length_given else min(spec.budget, MIN_BATCHES * unit)
    units = largest(MIN_BATCHES, spec.budget // unit, lambda units: {size: fewest, "budget": units * unit})
    if units and units * unit >= shortest:
        return {size: fewest, "budget": units * unit}
    needed = forecast.seconds(amend_spec(spec, {size: fewest, "budget": shortest})) / PLANNED_SHARE
    raise UserError(
        f"time_budget {options.time_budget} is too short: even {size}={fewest} with budget={shortest} "
        f"needs about {needed - seconds:,.0f} s more on this hardware."
        + (" Tuning takes a part of that, which --set tune=none saves." if runs_in(spec) > spec.total_trials else "")
    )
