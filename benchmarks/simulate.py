"""Can a search's answer be trusted? Plays its real plan on simulated runs, whose truth is known.

    python benchmarks/simulate.py [--searches N] [--spread | --grid] [--world NAME]... [--set KEY=VALUE]...

It plays studies/short.yaml, or with --grid a study of the one setting that the best rate follows. worlds.py has the
truths, and docs/measurements.md the results. The true effect of a setting is that with each side at its best rate.
"""

import argparse
import json
import math
import statistics
from collections import Counter, defaultdict

from curves import new_search, short_search
from worlds import SCORES, World, worlds

from qa.config.settings import Settings, parse_assignments
from qa.scoring import metrics
from tuner import plans
from tuner.evidence.best_values import best_values
from tuner.evidence.decision import decide
from tuner.history.events import AttemptEnded
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.scheduling.progress import EVALUATION_COST
from tuner.spec.search_spec import SearchSpec

SIZES = ("model.width", "model.blocks")
FOLLOWED = {"rate follows width": ("model.width", [8, 64]), "rate follows batch size": ("batch_size", [16, 32])}
TYPICAL = {"model.width": 32, "model.heads": 2, "model.blocks": 1, "model.layer_dropout": 0.0, "batch_size": 32}


def as_a_grid(setting: str, values: list[int]) -> Settings:
    fixed = {name: value for name, value in TYPICAL.items() if name != setting}
    return fixed | {"plan": "grid", "seeds": 3, "references": None, "accumulation": 1, f"space.{setting}": values}


def play(world: World, spec: SearchSpec, seed: int) -> tuple[SearchState, float]:
    """One trial at a time. Gives the finished search, and the CPU seconds that it would have taken."""
    questions = {"sample": world.first.questions, "selection": world.last.questions}
    state = new_search(spec.replaced(shared=spec.shared | {"seed": 100 * seed}), questions)
    spent = 0.0
    while step := plans.next_step(state):
        state.apply(step)
        trial = state.all_trials[step.trial]
        for stop in [stop for stop in state.stops_of(trial) if stop not in trial.results]:
            if (result := world.run(trial.id, trial.config, stop)) is None:
                state.apply(AttemptEnded(trial=trial.id, failure="diverged"))
                break
            work = stop - trial.examples + EVALUATION_COST * questions[result.questions].count
            spent += work / result.metrics[metrics.TRAIN_SPEED]
            state.apply(result)
    return state, spent


def true_score(world: World, own: Settings, metric: str = metrics.FITTED_F1, last: bool = True) -> float:
    return (world.last if last else world.first).truth(own)[list(SCORES.values()).index(metric)]


def judge(world: World, overrides: Settings, searches: int, followed: str | None) -> dict[str, object]:
    """`followed` is the setting that the best rate moves with. It has no true effect."""
    spec = short_search(overrides)
    everyone = [spec.config(own).settings() for _, own in spec.expand_grid()]
    best, typical = max(true_score(world, own) for own in everyone), everyone[-1]

    def lost(trial: Trial) -> float:
        return max(0.0, best - spec.objective.margin - true_score(world, trial.config.settings()))

    covered: dict[str, list[bool]] = defaultdict(list)
    on_edge, rate_errors = [], []
    verdicts, losses, blind_losses, compute, answered, misled = Counter(), [], [], [], [], 0
    for seed in range(searches):
        state, seconds = play(world, spec, seed)
        decision = decide(state)
        for each in decision.effects:
            last = each.examples == spec.budget
            after, before = (
                true_score(world, typical | {each.setting: value}, each.metric, last)
                for value in (each.after, each.before)
            )
            holds = each.change.low <= after - before <= each.change.high
            covered["effects" if last else "early_effects"].append(holds)
            if last and (each.setting, each.metric) == (followed, metrics.FITTED_F1):
                misled += each.change.clear
        for each in decision.standings.ranked:
            covered["estimates"].append(each.f1.low <= true_score(world, each.trial.config.settings()) <= each.f1.high)
        costs = [state.cost(trial) for trial in decision.front]
        sizes = [each for each in decision.effects if each.examples == spec.budget and each.setting in SIZES]
        clear = any(each.change.clear and each.metric == metrics.FITTED_F1 for each in sizes)
        answered.append(len(costs) >= 3 and max(costs) >= 3 * min(costs) and clear)
        for each in decision.standings.searched[:1]:
            for rate in best_values(state, each.trial).values():
                on_edge.append(rate.at_edge)
                rate_errors.append(abs(math.log(rate.value / world.best_rate(each.trial.config.settings()))))
        verdicts[decision.verdict] += 1
        losses.append(lost(decision.trial))
        blind_losses += map(lost, state.reached[spec.budget])
        compute.append(seconds)
    return {
        "coverage": {name: round(statistics.fmean(values), 3) for name, values in covered.items()},
        "no_effect_called_clear": misled / searches if followed else None,
        "verdicts": {name: verdicts[name] / searches for name in ("clear", "tied", "leading", "none")},
        "front_and_effect": statistics.fmean(answered),
        "best_rate_on_edge": statistics.fmean(on_edge) if on_edge else None,
        "best_rate_off_by_factor": round(math.exp(statistics.fmean(rate_errors)), 2) if rate_errors else None,
        "f1_lost": round(statistics.fmean(losses), 3),
        "f1_lost_by_any_finisher": round(statistics.fmean(blind_losses), 3),
        "cpu_seconds": round(statistics.fmean(compute)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--searches", type=int, default=200)
    plan = parser.add_mutually_exclusive_group()
    plan.add_argument("--spread", action="store_true", help="do without Optuna, which is much faster")
    plan.add_argument("--grid", action="store_true")
    parser.add_argument("--world", action="append", help="by default all, or all in which the best rate moves")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    overrides = parse_assignments(options.set) | ({"random_trials": 1000} if options.spread else {})
    known, found = worlds(), {}
    for name in options.world or (FOLLOWED if options.grid else known):
        grid = as_a_grid(*FOLLOWED[name]) if options.grid else {}
        found[name] = judge(known[name], grid | overrides, options.searches, FOLLOWED.get(name, [None])[0])
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
