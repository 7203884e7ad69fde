"""Does a search stay quick at 1,000 trials? Runs 100 of a trivial model under Ray, extends them, and times both.

python benchmarks/many_trials.py [--trials 1000]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tuner import plans
from tuner.history.events import Created, Promoted
from tuner.history.record import SearchRecord
from tuner.history.seals import event_of
from tuner.history.state import SearchState
from tuner.storage.folder import open_folder

SEARCH = """
model: trivial_model:Trivial
objective: tradeoff
time_alone: none
optimizer.warmup: 0
batch_size: 8
budget: 72
dev_sample: 16
held_out: 0.9
space:
  model.size: {int: [2, 16]}
  optimizer.lr: {float: [1e-3, 1e-1], log: true}
"""


def command(root: Path, *arguments: object) -> tuple[float, float]:
    """When it began, and how long it took."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.resolve())}
    environment["MLFLOW_TRACKING_URI"] = "sqlite:///mlflow.db"
    began = time.time()
    words = [sys.executable, "-m", "tuner", *map(str, arguments)]
    subprocess.run(words, cwd=root, env=environment, stdout=subprocess.DEVNULL, check=True)
    return began, time.time() - began


def measure(root: Path, trials: int) -> dict[str, float]:
    """Figures for the last 50 trials of the search as it stands, and for resuming it with one more."""
    folder = root / "run"
    status_seconds = command(root, "status", folder)[1]
    resumed = command(root, "resume", folder, "--trials", trials + 1)[0]
    events = [event_of(path.read_text("utf-8")) for path in sorted(folder.glob("journal/[0-9]*.json"))]
    state, planning, times = SearchState(SearchRecord.read(open_folder(folder))), [], []
    for event in events:
        if isinstance(event, Created | Promoted) and trials - 50 <= len(state.trials) < trials:
            began = time.perf_counter()
            plans.next_step(state)
            planning.append(time.perf_counter() - began)
            times.append(event.time)
        state.apply(event)
    first = next(each.time for each in events if each.kind == "attempt_started" and each.time > resumed)
    return {
        "status_s": status_seconds,
        "resume_to_first_trial_s": first - resumed,
        "plan_ms_per_decision": 1000 * statistics.median(planning),
        "wall_ms_per_decision": 1000 * (times[-1] - times[0]) / (len(times) - 1),
        "checkpoint_files": len(list(folder.glob("checkpoints/*"))),
        "checkpoint_bound": 3 * state.spec.options.keep_checkpoints,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "search.yaml").write_text(SEARCH)
        command(root, "search", "search.yaml", "--profile", "smoke", "--output", "run", "--trials", 100)
        print(json.dumps({"trials": 100} | measure(root, 100)), flush=True)
        command(root, "resume", "run", "--trials", trials)
        print(json.dumps({"trials": trials} | measure(root, trials)))


if __name__ == "__main__":
    main()
