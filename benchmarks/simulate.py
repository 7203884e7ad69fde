"""Can the default search's answer be trusted? Plays its real plan on simulated runs, whose truth is known.

    python benchmarks/simulate.py [--searches N] [--spread] [--set KEY=VALUE]...

worlds.py has the truths, and docs/measurements.md the results.
"""

import argparse
import json
import statistics
from collections import Counter

from curves import default_search, new_search
from worlds import SCORES, World, worlds

from qa.config.settings import Settings, parse_assignments
from qa.scoring import metrics
from tuner import plans
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.scheduling.progress import EVALUATION_COST
from tuner.spec.search_spec import SearchSpec

SIZES = ("model.width", "model.blocks")


def play(world: World, spec: SearchSpec, seed: int) -> tuple[SearchState, float]:
    """One trial at a time. Gives the finished search, and the CPU seconds that it would have taken."""
    questions = {"sample": world.first.questions, "selection": world.last.questions}
    state = new_search(spec.replaced(shared=spec.shared | {"seed": seed}), questions)
    spent = 0.0
    while step := plans.next_step(state):
        state.apply(step)
        trial = state.all_trials[step.trial]
        for stop in [stop for stop in state.stops_of(trial) if stop not in trial.results]:
            result = world.run(trial.id, trial.config, stop)
            work = stop - trial.examples + EVALUATION_COST * questions[result.questions].count
            spent += work / result.metrics[metrics.TRAIN_SPEED]
            state.apply(result)
    return state, spent


def true_score(world: World, own: Settings, metric: str = metrics.FITTED_F1, last: bool = True) -> float:
    return (world.last if last else world.first).truth(own)[list(SCORES.values()).index(metric)]


def judge(world: World, overrides: Settings, searches: int) -> dict[str, object]:
    spec = default_search(overrides)
    everyone = [spec.config(own).settings() for _, own in spec.expand_grid()]
    best, typical = max(true_score(world, own) for own in everyone), everyone[-1]

    def lost(trial: Trial) -> float:
        return max(0.0, best - spec.objective.margin - true_score(world, trial.config.settings()))

    covered: dict[str, list[bool]] = {"effects": [], "early_effects": [], "estimates": []}
    verdicts, losses, blind_losses, compute, answered = Counter(), [], [], [], []
    for seed in range(searches):
        state, seconds = play(world, spec, seed)
        decision = decide(state)
        for each in decision.effects:
            last = each.examples == spec.budget
            after, before = (
                true_score(world, typical | {each.setting: value}, each.metric, last)
                for value in (each.after, each.before)
            )
            covered["effects" if last else "early_effects"].append(
                each.change.low <= after - before <= each.change.high
            )
        for each in decision.standings.ranked:
            covered["estimates"].append(each.f1.low <= true_score(world, each.trial.config.settings()) <= each.f1.high)
        costs = [state.cost(trial) for trial in decision.front]
        sizes = [each for each in decision.effects if each.examples == spec.budget and each.setting in SIZES]
        answered.append(len(costs) >= 3 and max(costs) >= 3 * min(costs) and any(each.change.clear for each in sizes))
        verdicts[decision.verdict] += 1
        losses.append(lost(decision.trial))
        blind_losses += map(lost, state.reached[spec.budget])
        compute.append(seconds)
    return {
        "coverage": {name: round(statistics.fmean(values), 3) for name, values in covered.items()},
        "verdicts": {name: verdicts[name] / searches for name in ("clear", "tied", "leading", "none")},
        "front_and_effect": statistics.fmean(answered),
        "f1_lost": round(statistics.fmean(losses), 3),
        "f1_lost_by_any_finisher": round(statistics.fmean(blind_losses), 3),
        "cpu_seconds": round(statistics.fmean(compute)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--searches", type=int, default=200)
    parser.add_argument("--spread", action="store_true", help="do without Optuna, which is much faster")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    overrides = parse_assignments(options.set) | ({"random_trials": 1000} if options.spread else {})
    found = {name: judge(world, overrides, options.searches) for name, world in worlds().items()}
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
