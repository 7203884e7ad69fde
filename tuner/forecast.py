"""What a search will cost on this hardware, and how to fit it to a time budget."""

import statistics
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from qa.config import TrainConfig
from qa.data.corpus import Corpus
from qa.errors import UserError
from qa.settings import Settings
from tuner import packing, progress
from tuner.checks import spread_points
from tuner.jobs import Rehearsed
from tuner.packing import Node, Request
from tuner.progress import Leg
from tuner.record import QuestionSet
from tuner.search_file import amend_spec
from tuner.spec import SearchSpec
from tuner.storage.corpus import summarise_questions

Rehearse = Callable[[Sequence[TrainConfig], Request], list[Rehearsed | str]]

POINTS = 5  # of the space, timed besides the references
WORKER_SECONDS, ATTEMPT_SECONDS, ENDING_SECONDS = 8.0, 0.7, 12.0  # to start one; to change trials; for the report
TIMED_BATCHES, TIMED_FRONT = 15, 3
PLANNED_SHARE = 0.9  # of a time budget; the rest is for the forecast's error
MAX_TRIALS, MAX_SEEDS, MIN_BATCHES = 1000, 10, 2  # the last is for the first rung


@dataclass(frozen=True)
class Forecast:
    questions: Mapping[str, QuestionSet]
    references: list[Rehearsed]
    points: list[Rehearsed]
    batch_size: int  # the largest
    request: Request
    slots: int
    corpus_mb: float
    vectors_mb: float

    @property
    def rehearsed(self) -> list[Rehearsed]:
        return self.references + self.points

    def seconds(self, spec: SearchSpec) -> float:
        """From the first trial to the last line printed."""
        whole, options = progress.work(spec, self.questions, spec.budget), spec.options
        speed = statistics.harmonic_mean([each.examples_per_s for each in self.points or self.references])
        # A reference's work is counted in examples of a typical point.
        references = [whole * speed / each.examples_per_s for each in self.references]
        if options.plan == "grid":
            configurations = references + [whole] * (len(spec.grid) - len(references))
            legs = [Leg(spec.total_trials, statistics.fmean(configurations))]
        else:
            legs = [*(Leg(1, each) for each in references), *progress.sampled_legs(spec, self.questions)]
            legs.append(Leg(options.audit, whole))
        training = max([progress.seconds_for(legs, speed, self.slots), *(each / speed for each in references)])
        changes = ATTEMPT_SECONDS * sum(leg.trials for leg in legs) / self.slots
        timed = {"all": len(spec.grid) or options.trials, "front": TIMED_FRONT * (options.objective == "tradeoff")}
        timing = timed.get(options.time_alone, 0) * (ATTEMPT_SECONDS + TIMED_BATCHES * self.batch_size / speed)
        return WORKER_SECONDS + training + changes + timing + ENDING_SECONDS

    def disk_mb(self, spec: SearchSpec) -> float:
        """At most: the corpus, the checkpoints that are kept, and the winner with its vectors."""
        kept = 3 * min(spec.total_trials, spec.options.keep_checkpoints + self.slots)
        return self.corpus_mb + self.vectors_mb + (kept + 1) * max(each.checkpoint_mb for each in self.rehearsed)


def measure(
    spec: SearchSpec, corpus: Corpus, nodes: Sequence[Node], card_mb: float | None, rehearse: Rehearse
) -> Forecast:
    """Times the references and a few points, as many at once as the search will run."""
    configs = [spec.config(own) for own in [*spec.references.values(), *spread_points(spec, POINTS)]]
    options = spec.options
    if options.gpus_per_trial == "auto" and card_mb:
        alone = _succeeded(rehearse(configs, packing.request_for(options, 1.0)))
        share = packing.smallest_share(max(each.peak_mb for each in alone), card_mb)
        options = options.model_copy(update={"gpus_per_trial": share})
    request = packing.request_for(options)
    results = rehearse(configs, request)
    slowest = min(_succeeded(results), key=lambda each: each.examples_per_s)
    rehearsed = [slowest if isinstance(each, str) else each for each in results]
    return Forecast(
        questions=summarise_questions(corpus, options),
        references=rehearsed[: len(spec.references)],
        points=rehearsed[len(spec.references) :],
        batch_size=max(config.batch_size for config in configs),
        request=request,
        slots=max(1, packing.slots(nodes, options)),
        corpus_mb=sum(path.stat().st_size for path in corpus.folder.iterdir()) / 2**20,
        vectors_mb=corpus.vocabulary.vectors.nbytes / 2**20,
    )


def _succeeded(results: list[Rehearsed | str]) -> list[Rehearsed]:
    if found := [each for each in results if not isinstance(each, str)]:
        return found
    raise UserError(f"No configuration could be timed: {results[0]}")


def fit(spec: SearchSpec, forecast: Forecast, seconds: float, given: Mapping[str, object]) -> Settings:
    """The trials (a grid's seeds) and the budget that fill these seconds. What the user has `given` stands.

    The budget only shrinks, and only when the fewest trials that make a search do not fit.
    """
    options, grid = spec.options, spec.options.plan == "grid"
    size, planned, most = ("seeds", options.seeds, MAX_SEEDS) if grid else ("trials", options.trials, MAX_TRIALS)
    fewest = min(planned, 2 if grid else len(spec.references) + options.eta ** (options.rungs - 1))
    if size in given:
        fewest = most = planned
    elif "budget" in given:
        fewest = 1 if grid else len(spec.references) + 1

    def largest(low: int, high: int, changes: Callable[[int], Settings]) -> int | None:
        def too_long(value: int) -> bool:
            return forecast.seconds(amend_spec(spec, changes(value))) > PLANNED_SHARE * seconds

        fitting = bisect_left(range(low, high + 1), True, key=too_long)
        return low + fitting - 1 if fitting else None

    if count := largest(fewest, max(most, planned), lambda count: {size: count}):
        return {size: count}
    unit = forecast.batch_size * options.eta ** (len(spec.rungs) - 1)  # every rung stays a whole number of batches
    shortest = spec.budget if "budget" in given else min(spec.budget, MIN_BATCHES * unit)
    units = largest(MIN_BATCHES, spec.budget // unit, lambda units: {size: fewest, "budget": units * unit})
    if units and units * unit >= shortest:
        return {size: fewest, "budget": units * unit}
    needed = forecast.seconds(amend_spec(spec, {size: fewest, "budget": shortest})) / PLANNED_SHARE
    raise UserError(
        f"time_budget {options.time_budget} is too short: even {size}={fewest} with budget={shortest} "
        f"needs about {needed - seconds:,.0f} s more on this hardware."
    )
