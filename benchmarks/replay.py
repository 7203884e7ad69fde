"""How much compute does each tuner need? Plays the product's own plan, and other tuners, on a table of recorded runs.

    python benchmarks/replay.py [--table FILE] [--json] [--repeats N] [--methods NAME...] [--limit N] [--record CSV]

A tuning table has a row for each `config` and `step`. The target is a finished run in its best 1%, or, if it has a
`cost`, 95% of its front's hypervolume. Our own curves, which are the default, are judged by the model that a search
recommends instead. docs/measurements.md has the method and the results.
"""

import argparse
import json
import math
from contextlib import suppress
from pathlib import Path

import curves
import own_plan
import peers
import pyarrow.csv
import recommending
import scoreboard
import tables
from tables import Ledger, Over, Table


def compute_to_target(table: Table, method: peers.Method, seed: int, limit: float) -> float:
    ledger = Ledger(table, seed, limit, table.target())
    with suppress(Over):
        method(ledger)
    return ledger.spent if ledger.reached else math.inf


def on_tuning_table(options: argparse.Namespace) -> dict:
    table, name = tables.read(options.table), options.table.name.split(".")[0]
    methods = {"ours": own_plan.ours} | (peers.FOR_QUALITY if table.costs is None else peers.FOR_THE_FRONT)
    chosen = options.methods or [method for method in methods if method not in peers.SLOW]
    if unknown := set(chosen) - methods.keys():
        raise SystemExit(f"There is no method {min(unknown)} for this table. There are: {', '.join(methods)}.")
    board = scoreboard.Scoreboard(options.record)
    for method in chosen:
        for seed in range(len(board.repeats(name, method)), options.repeats):
            board.add(name, method, compute_to_target(table, methods[method], seed, options.limit), options.limit)
    medians = {method: scoreboard.median([board.repeats(name, method)]) for method in chosen}
    return {
        "compute_to_target": {method: each[0] for method, each in medians.items()},
        "interval": {method: each[1:] for method, each in medians.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--table", type=Path, default=curves.TABLE)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--repeats", "--orders", type=int, default=30)
    parser.add_argument("--methods", nargs="+", help=f"by default, all but {', '.join(peers.SLOW)}")
    parser.add_argument("--limit", type=float, default=math.inf, help="the compute at which a repeat gives up")
    parser.add_argument("--record", type=Path, help="keep each repeat in this file, and skip those that it has")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more.")
    try:
        is_ours = "examples" in pyarrow.csv.open_csv(options.table).schema.names
    except (OSError, pyarrow.ArrowInvalid) as error:
        raise SystemExit(f"{options.table} cannot be read as a table: {error}") from None
    found = recommending.judge(curves.read(options.table), options.repeats) if is_ours else on_tuning_table(options)
    if options.json:
        print(json.dumps(found, indent=2))
        return
    (figure, values), intervals = next(iter(found.items())), found["interval"]
    print(f"| Method | {figure.replace('_', ' ').capitalize()} | 95% interval |\n|---|--:|--:|")
    for method, value in values.items():
        low, high = map(scoreboard.shown, intervals[method])
        print(f"| {scoreboard.NAMES[method]} | {scoreboard.shown(value)} | {low} to {high} |")


if __name__ == "__main__":
    main()
