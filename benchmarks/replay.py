"""Is stopping early worth it? Replays curves.csv through the product's plan and four baselines.

    python benchmarks/replay.py [--json] [--orders N] [--truth f1|fitted_f1|nll] [--seed N]
                                [--set KEY=VALUE]... [--plot PNG] [--table CSV]

--seed picks the curves; the default is a training seed that our rungs were not chosen on. --set changes the options of
all methods, as in --set eta=3. docs/early-stopping.md has the method.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import curves
import strategies
from curves import Run
from judging import Outcome, Truth

from qa.settings import Settings, parse_assignments
from tuner.views.report import drawing, marks

NAMES = {
    "ours": "Ours",
    "random": "Random search",
    "asha_f1": "Stock ASHA on F1",
    "asha_nll": "Stock ASHA on NLL",
    "top_three": "First rung, then the best three",
}


def play(runs: list[Run], orders: int, overrides: Settings) -> dict[str, list[Outcome]]:
    record = curves.record({"trials": len(runs)} | overrides, curves.questions(runs[0]))
    if missing := set(record.spec.stops) - runs[0].rows.keys():
        raise SystemExit(f"The table has no results at {min(missing):,} examples.")
    methods: dict[str, Callable[[list[Run], int], strategies.Steps]] = {
        "ours": partial(strategies.ours, record=record),
        "random": strategies.random_search,
        "asha_f1": partial(strategies.stock_asha, spec=record.spec, metric="f1", mode="max"),
        "asha_nll": partial(strategies.stock_asha, spec=record.spec, metric="nll", mode="min"),
        "top_three": partial(strategies.top_three, spec=record.spec),
    }
    return {name: [Outcome.of(method(runs, seed)) for seed in range(orders)] for name, method in methods.items()}


def summarise(truth: Truth, outcomes: dict[str, list[Outcome]]) -> dict:
    def median(values: list[float]) -> float | None:
        middle = statistics.median(values)
        return round(middle) if math.isfinite(middle) else None  # most orders never got there

    def by_method(figure: Callable[[list[Outcome]], float | None]) -> dict[str, float | None]:
        return {name: figure(own) for name, own in outcomes.items()}

    def front(own: list[Outcome]) -> float:
        """In each order, with the compute that our whole search took."""
        pairs = zip(own, outcomes["ours"], strict=True)
        return statistics.fmean(truth.share_of_front(each.finished_within(ours.total)) for each, ours in pairs)

    return {
        "compute_to_best": by_method(lambda own: median([each.compute_to(truth.best) for each in own])),
        "compute_to_top_three": by_method(lambda own: median([each.compute_to(truth.runs[:3]) for each in own])),
        "reached_best": by_method(lambda own: statistics.fmean(each.compute_to(truth.best) < math.inf for each in own)),
        "front_found": by_method(front),
        "compute_in_all": by_method(lambda own: median([each.total for each in own])),
        "unit": "CPU seconds",
        "orders": len(outcomes["ours"]),
        "configurations": len(truth.runs),
        "seed": truth.seed,
        "truth": truth.metric,
        "seed_noise": truth.noise,
        "within_noise_of_best": len(truth.best),
        "front_size": len(truth.front),
    }


def markdown(found: dict) -> str:
    def seconds(key: str, name: str) -> str:
        return "never" if found[key][name] is None else f"{found[key][name]:,}"

    rows = [
        f"| {label} | {seconds('compute_to_best', name)} | {seconds('compute_to_top_three', name)} "
        f"| {found['reached_best'][name]:.0%} | {found['front_found'][name]:.0%} | {seconds('compute_in_all', name)} |"
        for name, label in NAMES.items()
    ]
    heading = "| Method | To the best, s | To one of the best three, s | Reaches the best | Front found | In all, s |"
    note = (
        "{orders} orders of {configurations} configurations on seed {seed}, judged by {truth}. "
        "Seed noise is {seed_noise:.3f}; {within_noise_of_best} are within it of the best. The front has {front_size}."
    )
    return "\n".join([heading, "|---|--:|--:|--:|--:|--:|", *rows, "", note.format(**found)])


def plot(truth: Truth, outcomes: dict[str, list[Outcome]], path: Path) -> None:
    with drawing.style():
        figure, (by_f1, by_nll, reached) = drawing.panels(3, height=3.0)
        for axes, metric, label in ((by_f1, "f1", "dev F1"), (by_nll, "nll", "dev NLL")):
            for run in reversed(truth.runs):
                colour = marks.COLOURS[0] if run in truth.best else marks.GREY
                axes.plot(list(run.rows), [row[metric] for row in run.rows.values()], color=colour, linewidth=1)
            axes.set(xlabel="examples", ylabel=label, title="Blue: within noise of the best")
        for (name, label), colour in zip(NAMES.items(), marks.COLOURS, strict=False):
            minutes = sorted(each.compute_to(truth.best) / 60 for each in outcomes[name])
            end = max(each.total for each in outcomes[name]) / 60
            steps = [0, *filter(math.isfinite, minutes)]
            shares = [100 * count / len(minutes) for count in range(len(steps))]
            reached.step([*steps, end], [*shares, shares[-1]], where="post", color=colour, label=label)
        reached.set(xlabel="CPU minutes", ylabel="% of orders", title="Has trained one of the best")
        figure.legend(loc="outside lower center", ncols=len(NAMES))
        figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--orders", type=int, default=200)
    parser.add_argument("--truth", choices=["f1", "fitted_f1", "nll"], default="f1")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--table", type=Path, default=curves.TABLE)
    options = parser.parse_args()
    truth = Truth(curves.read(options.table), options.truth, options.seed)
    outcomes = play(truth.runs, options.orders, parse_assignments(options.set))
    found = summarise(truth, outcomes)
    if options.plot:
        plot(truth, outcomes, options.plot)
    print(json.dumps(found, indent=2) if options.json else markdown(found))


if __name__ == "__main__":
    main()
