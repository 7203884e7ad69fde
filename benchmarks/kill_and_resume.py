"""SIGKILL a search at seeded random moments, resume it each time, and check that nothing was lost or done twice.

    python benchmarks/kill_and_resume.py [--kills 20] [--at-once 1] [--seed 0]

Most kills come a random few seconds into training; every fifth comes while the driver is still starting.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SEARCH = """
model: tests.support.models:trivial
optimizer.warmup: 0
budget: 2304
random_trials: 4
dev_sample: 100
checkpoint_seconds: 0.5
space:
  model.size: {int: [2, 16]}
  optimizer.lr: {float: [1e-3, 1e-1], log: true}
"""


class Run:
    def __init__(self, root: Path, name: str, *settings: str) -> None:
        self.root, self.folder, self.steps = root, root / name, root / f"{name}-control" / "steps"
        self.flags = [word for setting in settings for word in ("--set", setting)]
        self.steps.parent.mkdir()
        self.steps.touch()

    def start(self) -> subprocess.Popen:
        new = ["search", "search.yaml", "--profile", "smoke", "--output", self.folder, *self.flags]
        command = ["resume", self.folder] if (self.folder / "search.json").exists() else new
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TEST_CONTROL": str(self.steps.parent)}
        environment["MLFLOW_TRACKING_URI"] = "sqlite:///mlflow.db"
        return subprocess.Popen(
            [sys.executable, "-m", "tuner", *command], cwd=self.root, env=environment, stdout=subprocess.DEVNULL
        )

    def trained(self) -> int:
        """The model logs a line for each step: its label, the examples and its process."""
        return sum(map(int, self.steps.read_text().split()[1::3]))

    def events(self, *kinds: str) -> list[dict]:
        events = [json.loads(path.read_bytes()) for path in sorted(self.folder.glob("journal/[0-9]*.json"))]
        return [event for event in events if event["kind"] in kinds]

    def decisions(self) -> list[tuple]:
        return [(each["trial"], each["target"], each.get("point")) for each in self.events("created", "promoted")]

    def weights(self) -> list[bytes]:
        """Each trial's last checkpoint, and the winner."""
        last = {each["trial"]: each["examples"] for each in self.events("evaluated")}
        files = [f"checkpoints/{trial:05}-{examples:010}.safetensors" for trial, examples in sorted(last.items())]
        return [(self.folder / name).read_bytes() for name in [*files, "best/weights.safetensors"]]

    def mlflow_checks(self) -> dict[str, bool]:
        search = json.loads((self.folder / "search.json").read_bytes())["id"]
        ours = "run_uuid IN (SELECT run_uuid FROM tags WHERE key = 'mlflow.tuner.search' AND value = ?)"
        with closing(sqlite3.connect(self.root / "mlflow.db")) as store:
            statuses = store.execute(f"SELECT status FROM runs WHERE {ours}", [search]).fetchall()
            steps = store.execute(
                "SELECT CAST(tags.value AS INT), step FROM metrics JOIN tags USING (run_uuid) "
                f"WHERE metrics.key = 'dev/f1' AND tags.key = 'trial' AND {ours}",
                [search],
            ).fetchall()
        evaluated = [(each["trial"], each["examples"]) for each in self.events("evaluated")]
        return {
            "MLflow has one run for each trial, and one parent": len(statuses) == len(self.events("created")) + 1,
            "MLflow has each step once": sorted(steps) == sorted(evaluated),
            "every MLflow run is FINISHED": set(statuses) == {("FINISHED",)},
        }


def kill_repeatedly(run: Run, kills: int, rng: random.Random) -> int:
    for done in range(kills):
        before, process = run.trained(), run.start()
        if done % 5 == 4:
            time.sleep(rng.uniform(0, 12))
        else:
            while process.poll() is None and run.trained() == before:
                time.sleep(0.05)
            time.sleep(rng.uniform(0, 4))
        if process.poll() is not None:
            return done
        process.kill()
        process.wait()
        print(f"kill {done + 1}: {len(run.events('evaluated'))} results so far", flush=True)
    return kills


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--at-once", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    trials = 12 * arguments.at_once
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "search.yaml").write_text(SEARCH)
        settings = f"trials={trials}", f"max_concurrent={arguments.at_once}"
        run = Run(root, "killed", *settings, f"model.pause={arguments.kills / 140}")  # long enough for all the kills
        kills = kill_repeatedly(run, arguments.kills, random.Random(arguments.seed))
        checks = {
            f"it was killed {arguments.kills} times": kills == arguments.kills,
            "it finished": not run.start().wait(),
        }
        results = Counter((each["trial"], each["stop"]) for each in run.events("evaluated"))
        checks["no trial was lost"] = [each["trial"] for each in run.events("created")] == list(range(trials))
        checks["each rung decided on was run, once"] = results == Counter(each[:2] for each in run.decisions())
        if arguments.at_once == 1:
            undisturbed = Run(root, "undisturbed", *settings)
            undisturbed.start().wait()
            checks["trials and decisions equal an undisturbed run's"] = run.decisions() == undisturbed.decisions()
            checks["final weights equal an undisturbed run's"] = run.weights() == undisturbed.weights()
        checks |= run.mlflow_checks()
        needed = sum({each["trial"]: each["examples"] for each in run.events("evaluated")}.values())
        print(f"{run.trained():,} examples trained, for {needed:,} needed")
    for check, passed in checks.items():
        print(f"{'ok    ' if passed else 'FAILED'} {check}")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
