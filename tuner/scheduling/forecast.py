"""What a search will cost on this hardware, and how to fit it to a time budget."""

import math
import statistics
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.data.corpus import Corpus
from qa.system.errors import UserError
from tuner import plans
from tuner.history.corpus import summarise_questions
from tuner.history.record import QuestionSet
from tuner.scheduling import packing, progress
from tuner.scheduling.jobs import SpeedTest, with_graphs
from tuner.scheduling.packing import Card, Node, Request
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
PASSES = 3  # a training step has the arithmetic of about so many forward passes


class Totals(NamedTuple):
    runs: int
    examples: int
    flops: float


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
        starts = 2 if options.gpus_per_trial == "auto" and self.request.gpus < 1 else 1  # one measures its share
        attempt = ATTEMPT_SECONDS + starts * statistics.fmean(each.start_seconds for each in self.tested)
        changes = attempt * sum(phase.trials for phase in phases) / self.slots
        timed = {"all": len(spec.grid) or options.trials, "front": TIMED_FRONT * spec.objective.tradeoff}
        timing = timed.get(options.time_alone, 0) * (attempt + TIMED_BATCHES * self.batch_size / speed)
        return WORKER_SECONDS + training + changes + timing + ENDING_SECONDS

    def totals(self, spec: SearchSpec) -> Totals:
        """Of all training. The FLOPs are counted as for a typical question, which is longer than a crop."""
        workload, short, whole = plans.plan_of(spec).workload(spec), spec.tuning_stops[0], spec.tuning_stops[-1]
        stretches = zip(workload.at_rungs, pairwise([0, *spec.rungs]), strict=True)
        examples: Counter[str | None] = Counter()  # by reference; None is for the space's points
        examples[None] = sum(count * (end - start) for count, (start, end) in stretches) + workload.extra * spec.budget
        for name, own in spec.references.items():
            examples[name] = spec.runs_of(own) * spec.budget if spec.is_trained(own) else 0
        for each in workload.tuning:
            examples[each.reference] += each.runs * short + each.whole * (whole - short)
        for names in workload.readings:
            examples[names[-1]] += spec.budget
        flops = {None: statistics.fmean(each.flops for each in self.points or self.references)} | {
            name: each.flops for name, each in zip(spec.references, self.references, strict=True)
        }
        arithmetic = PASSES * sum(flops[name] * count for name, count in examples.items())
        return Totals(runs_in(spec) + spec.options.race, examples.total(), arithmetic)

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
    card: Card | None,
    time_configs: TimeConfigs,
    shared_speeds: Mapping[int, float] | None = None,
) -> Forecast:
    """Times the references and a few points. On a CPU, as many run at once as in the search.

    On a `card` each runs alone, and `shared_speeds`, a card's total under so many trials, tell what sharing it costs.
    """
    configs = [spec.config(own) for own in [*spec.references.values(), *spread_points(spec, POINTS)]]
    options, runs = spec.options, runs_in(spec)
    card = card if options.gpus_per_trial else None
    request = packing.request_for(options, 1.0 if card else None)
    results = time_configs([with_graphs(config, options.graphs) for config in configs], request)
    slowest = min(_succeeded(results), key=lambda each: each.examples_per_s)
    tested = [slowest if isinstance(each, str) else each for each in results]
    if card and options.gpus_per_trial == "auto":
        share = packing.smallest_share(max(each.peak_mb for each in tested), card)
        share = max(share, packing.spread_share(nodes, options, runs))
        share = max(share, packing.paying_share(shared_speeds) if shared_speeds else 0)
        options = options.model_copy(update={"gpus_per_trial": share})
    request, slots = packing.request_for(options), max(1, packing.slots(nodes, options))
    if card:
        on_a_card = min(slots, runs, int(1 / request.gpus), *(_per_card(node, request) for node in nodes if node.gpus))
        kept = packing.kept_speed(shared_speeds or {}, on_a_card)
        tested = [replace(each, examples_per_s=kept * each.examples_per_s) for each in tested]
    return Forecast(
        questions=summarise_questions(corpus, options),
        references=tested[: len(spec.references)],
        points=tested[len(spec.references) :],
        batch_size=max(config.batch_size for config in configs),
        request=request,
        slots=slots,
        corpus_mb=sum(path.stat().st_size for path in corpus.folder.iterdir()) / 2**20,
        vectors_mb=corpus.vocabulary.vectors.nbytes / 2**20,
    )


def _per_card(node: Node, request: Request) -> int:
    return max(1, math.ceil(node.slots(request) / node.gpus))


def _succeeded(results: list[SpeedTest | str]) -> list[SpeedTest]:
    if found := [each for each in results if not isinstance(each, str)]:
        return found
    raise UserError(f"No configuration could be timed: {results[0]}")


def fit(spec: SearchSpec, forecast: Forecast, seconds: float, given: Mapping[str, object]) -> Settings:
    """The trials (a grid's seeds) and the budget that fill these seconds. What the user has `given` stands.

    A race gets no more runs than there are sampled trials. The budget only shrinks, and only when the fewest trials
    that make a search do not fit.
    """
    options, sizes = spec.options, plans.plan_of(spec).size(spec)
    size, planned, fewest, most = sizes.key, sizes.now, min(sizes.now, sizes.useful), sizes.largest
    length_given = "budget" in given or "epochs" in given
    if size in given:
        fewest = most = planned
    elif length_given:
        fewest = sizes.smallest

    def sized(count: int) -> Settings:
        sampled = count - len(spec.references)
        return {size: count} | ({"race": sampled} if 0 < sampled < options.race and "race" not in given else {})

    def largest(low: int, high: int, changes: Callable[[int], Settings]) -> int | None:
        def too_long(value: int) -> bool:
            return forecast.seconds(amend_spec(spec, changes(value))) > PLANNED_SHARE * seconds

        fitting = bisect_left(range(low, high + 1), True, key=too_long)
        return low + fitting - 1 if fitting else None

    if count := largest(fewest, max(most, planned), sized):
        return sized(count)
    unit = forecast.batch_size * options.eta ** (len(spec.rungs) - 1)  # every rung stays a whole number of batches
    shortest = spec.budget if length_given else min(spec.budget, MIN_BATCHES * unit)
    units = largest(MIN_BATCHES, spec.budget // unit, lambda units: sized(fewest) | {"budget": units * unit})
    if units and units * unit >= shortest:
        return sized(fewest) | {"budget": units * unit}
    needed = forecast.seconds(amend_spec(spec, sized(fewest) | {"budget": shortest})) / PLANNED_SHARE
    raise UserError(
        f"time_budget {options.time_budget} is too short: even {size}={fewest} with budget={shortest} "
        f"needs about {needed - seconds:,.0f} s more on this hardware. Raise it, or set it to null."
        + (" Tuning takes a part of that, which --set tune=none saves." if runs_in(spec) > spec.total_trials else "")
    )


def shortfall(spec: SearchSpec, forecast: Forecast, changes: Settings, spent: float) -> list[str]:
    """What the `changes` that fit a time budget take from the answer, and which time budget would give it back."""
    fitted, options = amend_spec(spec, changes), spec.options

    def remedy(restored: Settings) -> str:
        seconds = spent + forecast.seconds(amend_spec(spec, restored)) / PLANNED_SHARE
        return f"That takes --set time_budget={math.ceil(seconds / 60)}m on this hardware."

    if fitted.budget < spec.budget:
        cut = f"Even the smallest search does not fit {options.time_budget} with runs of {spec.budget:,} examples"
        risk = f"so they were cut to {fitted.budget:,}. What learns fastest may not end best, so prefer whole runs."
        return [f"{cut}, {risk} {remedy({name: each for name, each in changes.items() if name != 'budget'})}"]
    wanted = min(options.trials, options.finishers + len(spec.references))
    if not spec.grid and fitted.options.trials < wanted:
        few = f"Only {fitted.options.trials} trials fit {options.time_budget}"
        return [f"{few}, and it needs {wanted} to tell the settings' effects apart. {remedy({'trials': wanted})}"]
    return []
