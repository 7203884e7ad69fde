"""`python -m tests.clusters.three_hosts`: the commands of docs/hardware.md, through a cut link and a dead head.

It needs SeaweedFS.
"""

import json
import os
import re
import shutil
import sys
from urllib.request import Request, urlopen

from pyarrow.fs import S3FileSystem

from tests.clusters import paced
from tests.clusters.hosts import finish, say, site_of, until
from tests.clusters.searches import assert_sound, events_of, state_of, trials_of
from tests.support.data import ROOT
from tests.support.searches import write_search

BUCKET = "s3://searches/mine"
SEARCH = {
    "model": "paced:build",
    "plan": "grid",
    "tune": "none",
    "batch_size": 8,
    "budget": 12_000,
    "checkpoint_seconds": 4,
    "cpus_per_trial": os.cpu_count(),  # so that each node takes one trial
    "space": {"model.size": [3, 4]},
}
WEED = "weed server -dir=/mnt -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -master.telemetry=false"
WEED += " -volume.max=50 -master.volumeSizeLimitMB=64"


def manual():
    """Each block of commands, by the comment on its first line."""
    return dict(re.findall(r"```sh\n# (.*?)\n(.*?)```", (ROOT / "docs/hardware.md").read_text(), re.DOTALL))


def answers(url):
    try:
        return urlopen(url, timeout=5).status == 200
    except OSError:
        return False


def runs_in(server, host=None):
    """The status of each run. `host` is the name that the server expects to be called by."""

    def ask(what, body):
        request = Request(f"{server}/api/2.0/mlflow/{what}/search", json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        request.add_header("Host", host or request.host)
        request.add_header("Origin", f"http://{host or request.host}")  # as MLflow's own page sends it
        return json.load(urlopen(request, timeout=60))[what]

    ids = [each["experiment_id"] for each in ask("experiments", {"max_results": 9})]
    return [run["info"]["status"] for run in ask("runs", {"experiment_ids": ids})]


def main():
    with site_of("desk", "alpha", "beta") as site:
        blocks, (desk, alpha, beta) = manual(), map(site.host, site.addresses)
        names = re.findall(r"(\w+)=", blocks["On every machine"])
        ours = {"HEAD": alpha.address, "STORE": desk.address}  # the only values that are not the manual's

        def command(title, host):
            own = " ".join(f"{name}={value}" for name, value in (ours | {"HERE": host.address}).items())
            return re.sub(r"export HEAD=.*", f"export {own}", blocks["On every machine"]) + blocks[title]

        blocks["variables"] = f"printenv {' '.join(names)}"
        os.environ |= dict(zip(names, desk.run(command("variables", desk)).splitlines(), strict=True))
        servers = [desk.start(command("variables", desk) + f"\n{WEED}"), desk.start(command("On the store", desk))]
        mlflow = os.environ["MLFLOW_TRACKING_URI"]
        until(lambda: answers(f"{os.environ['AWS_ENDPOINT_URL']}/healthz") and answers(f"{mlflow}/health"), *servers)
        S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True).create_dir(
            "searches"
        )
        alpha.run(command("On the head", alpha))
        beta.run(command("On each other node", beta))
        say("Ray, S3 and MLflow are up.")
        print(alpha.run(command("On the head, to check the cluster", alpha)))

        (desk.home / "my-search").mkdir()
        write_search(desk.home / "my-search/my_search.yaml", SEARCH)
        shutil.copy(paced.__file__, desk.home / "my-search")
        sys.path.append(str(desk.home / "my-search"))
        for size in SEARCH["space"]["model.size"]:
            (site.shared / f"slow-{size}").touch()

        def submit():
            return desk.start("cd my-search\n" + command("On your own machine, to start or resume", desk))

        job = submit()
        until(lambda: sum(bool(each.attempt and each.examples) for each in trials_of(BUCKET)) == 2, job)
        assert "running" in desk.run(command("On any machine, to watch", desk))
        beta.plug(False)
        say("Both trials have checkpoints. The worker's link is cut.")
        [lost] = until(lambda: [event for event in events_of(BUCKET, "attempt_ended") if event.died], job)
        beta.plug(True)
        moved, other = trials_of(BUCKET)[lost.trial], trials_of(BUCKET)[1 - lost.trial]
        say(f"Trial {moved.id} has lost its worker at {moved.examples} examples. The link is back.")
        size = moved.point["model.size"]
        before_moving = site.trained(size)  # the lost worker trains no further: its report has had no answer
        (site.shared / f"slow-{other.point['model.size']}").unlink()
        attempt = until(lambda: trials_of(BUCKET)[moved.id].attempt, job)
        assert (attempt.place, attempt.examples) == (other.attempt.place, moved.examples)
        until(lambda: trials_of(BUCKET)[moved.id].examples > attempt.examples, job)
        say(f"It goes on at the head, from {attempt.examples} examples.")

        desk.run(command("On your own machine, to stop", desk), JOB=re.search(r"raysubmit_\w+", job.output())[0])
        job.wait()
        stopped = state_of(BUCKET)
        assert stopped.ended == "interrupted", job.output()
        assert stopped.trials[moved.id].examples == attempt.examples + site.trained(size) - before_moving
        say(f"`ray job stop` lost nothing: all {stopped.trials[moved.id].examples} examples are in a checkpoint.")

        job = submit()
        until(lambda: trials_of(BUCKET)[moved.id].examples > stopped.trials[moved.id].examples, job)
        alpha.kill()
        beta.kill()
        job.kill()
        say("It was resumed, and then the head was killed. A new cluster starts, on a machine with an empty disk.")
        shutil.rmtree(beta.folder)
        beta, ours["HEAD"] = site.host("beta"), beta.address
        (site.shared / f"slow-{size}").unlink()
        beta.run(command("On the head", beta))
        print(finish(submit()))
        assert_sound(BUCKET)
        assert runs_in(mlflow) == ["FINISHED"] * 3
        twice = site.trained() - 2 * SEARCH["budget"]
        say(f"It finished with the scores of an undisturbed search. {twice} examples were trained twice.")


if __name__ == "__main__":
    main()
