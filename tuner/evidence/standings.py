"""The configurations that reached a rung, each judged by all the runs together, best first."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from qa.scoring import metrics
from tuner.evidence import ranking
from tuner.evidence.intervals import Interval, around, over_groups
from tuner.evidence.pooling import Observation, Pool
from tuner.history.events import Criterion, Evaluated
from tuner.history.state import SearchState
from tuner.history.trial import Trial

CONTENDERS = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    """A configuration."""

    trial: Trial  # the best of its runs among the search's own trials
    runs: list[Trial]  # all that reached the rung, the race's included
    typical: list[Trial]  # those at its best tuned values, or else all
    lost: int  # its runs in the race that diverged or failed
    f1: Interval  # the pooled estimate
    nll: Interval | None
    abstain_rate: float
    cost: float

    @property
    def fresh(self) -> list[Trial]:
        """The runs that played no part in making it a contender."""
        return [run for run in self.runs if run.phase == "race"]


def runs_at(state: SearchState, rung: int) -> dict[int, list[Trial]]:
    """The runs that reached a rung, by the id of their configuration's first trial."""
    groups = {group[0].id: group for group in ranking.groups(state, rung)}
    first = {trial.id: key for key, group in groups.items() for trial in group}
    for run in state.race:
        if rung in run.results and run.source is not None and run.source in first:
            groups[first[run.source]].append(run)
    return groups


def pool_of(state: SearchState, rung: int, metric: str, by_settings: bool) -> Pool | None:
    """None unless every run has the metric. Without `by_settings`, each configuration is simply its runs' mean."""
    runs = [(key, run) for key, group in runs_at(state, rung).items() for run in group]
    if metric == metrics.NLL and by_settings and len(state.tokenisers) == 1:  # a reference may have another
        runs = [(key, run) for key, run in runs if run.config.model.tokeniser in state.tokenisers]
    if metric == metrics.NLL and not ranking.share_tokeniser(run for _, run in runs):
        return None
    if not runs or any(metric not in run.results[rung].metrics for _, run in runs):
        return None
    is_tuned = by_settings and state.spec.tune and not state.spec.grid
    by_loss = is_tuned and metric != metrics.NLL and ranking.tunes_by_loss(state, rung)
    return Pool(
        state.spec.varied if by_settings else {},
        [
            Observation(
                key,
                run.point if by_settings and run.reference is None else None,
                run.config.seed if run.config.train else -1 - run.id,  # one that is only scored shares no luck
                run.results[rung].metrics[metric],
                _positions(state, run) if by_settings and run.reference is None and not state.spec.grid else {},
                run.results[rung].gains if metric == metrics.FITTED_F1 and not state.spec.grid else (),
            )
            for key, run in runs
        ],
        lower_is_better=metric == metrics.NLL,
        peaks=pool_of(state, rung, metrics.NLL, True) if by_loss else None,
    )


def _positions(state: SearchState, run: Trial) -> dict[str, float]:
    return {name: state.spec.scale(name, run.point).position(value) for name, value in run.tuned.items()}


def between(ours: list[Trial], theirs: list[Trial]) -> Interval:
    """The mean fitted F1 of some finished runs minus that of others, with the error of both seeds and questions."""
    observations = [
        Observation(side, None, run.config.seed, run.results[run.target].metrics[metrics.FITTED_F1])
        for side, runs in enumerate((ours, theirs))
        for run in runs
    ]
    means = (ranking.mean_result(runs, runs[0].target) for runs in (ours, theirs))
    return _with_questions(Pool({}, observations).difference(0, 1), *means)


def _with_questions(seeds: Interval, ours: Evaluated, theirs: Evaluated) -> Interval:
    paired = over_groups([mine - other for mine, other in zip(ours.gains, theirs.gains, strict=False)])
    half = math.hypot(seeds.high - seeds.mean, paired)
    return Interval(seeds.mean, seeds.mean - half, seeds.mean + half)


class Standings:
    """A grid gives every configuration the same seeds, so its plain means already compare fairly."""

    def __init__(self, state: SearchState, rung: int) -> None:
        self.state, self.rung = state, rung
        by_settings = not state.spec.grid
        self._f1 = pool_of(state, rung, metrics.FITTED_F1, by_settings)
        comparable = ranking.share_tokeniser(ranking.standing(state, rung))
        self._nll = pool_of(state, rung, metrics.NLL, by_settings) if comparable else None
        self._keys = {self._candidate(key, runs): key for key, runs in runs_at(state, rung).items()}
        by_f1 = sorted(self._keys, key=lambda each: (each.lost > 0, -round(each.f1.mean, 9), each.cost))
        self.above_floor = bool(by_f1) and self._beats_floor(by_f1[0])
        self.criterion: Criterion = "f1" if self.above_floor or self._nll is None else "nll"
        self.ranked = sorted(by_f1, key=lambda each: (each.lost > 0, -round(self.quality(each), 9)))

    def _candidate(self, key: int, runs: list[Trial]) -> Candidate:
        assert self._f1 is not None
        own = [run for run in runs if run.phase == "search"]
        is_scattered = own[0].tuned and own[0].reference is None  # then only the race's runs are at its best values
        typical = [run for run in runs if is_scattered and run.phase == "race"] or runs
        return Candidate(
            trial=min(ranking.by_quality(self.state, own, self.rung), key=lambda run: run is not self.state.kept),
            runs=runs,
            typical=typical,
            lost=sum(bool(run.failure) for run in self.state.race if run.source in {trial.id for trial in own}),
            f1=self._f1.estimate(key),
            nll=self._nll.estimate(key) if self._nll else None,
            abstain_rate=ranking.mean_result(typical, self.rung).metrics[metrics.FITTED_ABSTAIN_RATE],
            cost=self.state.cost(own[0]),
        )

    def _beats_floor(self, candidate: Candidate) -> bool:
        """By the lower of its runs' mean and its estimate, since the best of many has had some luck."""
        result = ranking.mean_result(candidate.runs, self.rung)
        luck = max(0.0, result.metrics[metrics.FITTED_F1] - candidate.f1.mean)
        return ranking.clears_floor(self.state, result, by=luck)

    def quality(self, candidate: Candidate) -> float:
        """Larger is better."""
        return -candidate.nll.mean if self.criterion == "nll" and candidate.nll else candidate.f1.mean

    @property
    def pool(self) -> Pool | None:
        """The fit that places the peaks of the tuned settings."""
        return self._nll if self.criterion == "nll" else self._f1 and (self._f1.peaks or self._f1)

    @property
    def noise(self) -> float:
        """The standard deviation of F1 between runs of one configuration; infinite if too few runs tell."""
        return self._f1.noise if self._f1 else math.inf

    def seed_error(self, runs: int) -> float:
        """Half of the 95% interval for the mean F1 of so many runs."""
        return around(0, self.noise / math.sqrt(runs), self._f1.freedom).high if self._f1 else math.inf

    @property
    def searched(self) -> list[Candidate]:
        return [each for each in self.ranked if each.trial.reference is None]

    def against_first(self, configurations: Iterable[Hashable]) -> list[tuple[Candidate, Candidate]]:
        """The first of these with each of the others, as far as both have reached the rung."""
        reached = {each.trial.configuration: each for each in self.ranked}
        first, *others = [*map(reached.get, configurations)] or [None]
        return [(first, other) for other in others if first and other]

    def lead(self, a: Candidate, b: Candidate) -> Interval:
        """a's F1 minus b's, with the error of both seeds and questions. Two that raced are judged on the race alone."""
        assert self._f1 is not None
        if self.raced(a, b):
            ours, theirs = (ranking.mean_result(each.fresh or each.runs, self.rung) for each in (a, b))
            mean = ours.metrics[metrics.FITTED_F1] - theirs.metrics[metrics.FITTED_F1]
            spread = math.sqrt(sum(1 / len(each.fresh) for each in (a, b) if each.fresh))
            seeds = around(mean, self.noise * spread, self._f1.freedom)
        elif not a.trial.config.train and not b.trial.config.train:  # no seed plays a part
            ours, theirs = (each.trial.results[self.rung] for each in (a, b))
            seeds = Interval(*[a.f1.mean - b.f1.mean] * 3)
        else:
            ours, theirs = (ranking.mean_result(each.runs, self.rung) for each in (a, b))
            seeds = self._f1.difference(self._keys[a], self._keys[b])
        return _with_questions(seeds, ours, theirs)

    def changes(self, a: Candidate, b: Candidate) -> dict[str, Interval]:
        """a minus b by each metric that has an interval. Every view that compares these two shows these."""
        found = {metrics.FITTED_F1: self.lead(a, b)}
        if self._nll:
            found[metrics.NLL] = self._nll.difference(self._keys[a], self._keys[b])
        return {metric: change for metric, change in found.items() if math.isfinite(change.high)}

    @staticmethod
    def raced(a: Candidate, b: Candidate) -> bool:
        """A model that is only scored has no seed to be lucky with, so its one run stands in the race too."""
        return bool(a.fresh or b.fresh) and all(each.fresh or not each.trial.config.train for each in (a, b))

    def smallest_near(self, candidates: list[Candidate]) -> Candidate | None:
        """The cheapest of these whose estimated F1 is within the margin of the first one's."""
        margin = self.state.spec.objective.margin
        near = [each for each in candidates if each.f1.mean >= candidates[0].f1.mean - margin and not each.lost]
        return min(near, key=lambda each: each.cost, default=None) if self.above_floor else None

    def contenders(self) -> list[Candidate]:
        """Those about which another run would tell most: the two best, those that the answer names, a close third."""
        small = self.smallest_near(self.searched) if self.state.spec.objective.tradeoff else None
        wanted = [*self.ranked[:2], *self.searched[:1], *([small] if small else [])]
        wanted += [each for each in self.ranked[2:CONTENDERS] if self.lead(self.ranked[1], each).low <= 0]
        return [each for each in dict.fromkeys(wanted) if not each.lost][:CONTENDERS]

    def front(self, cost: Callable[[Candidate], float] = lambda each: each.cost) -> list[Candidate]:
        """The searched configurations that no other is both better and cheaper than, best first."""
        front: list[Candidate] = []
        for each in self.searched or self.ranked:
            if not front or cost(each) < cost(front[-1]):
                front.append(each)
        return front
