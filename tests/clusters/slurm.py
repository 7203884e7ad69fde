"""`python -m tests.clusters.slurm [NODES]`: under real Slurm, a search outlasts its job's time limit and finishes.

It needs `slurmctld`, `slurmd`, `slurm-client` and `munge`. Each node has a GPU that only Slurm believes in.
"""

import os
import shutil
import sys

from tests.clusters import paced
from tests.clusters.hosts import say, site_of, until
from tests.clusters.searches import assert_sound, events_of, state_of
from tests.support.data import ROOT
from tests.support.searches import write_search

SEARCH = {
    "model": "paced:build",
    "model.seconds": 2.5,
    "batch_size": 16,
    "budget": 2304,
    "trials": 6,
    "dev_sample": 50,
    "tune": "none",
    "space": {"model.size": {"int": [2, 40]}},
}
CONFIGURATION = """
ClusterName=check
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={shared}/munge.socket,cred_expire=10
StateSaveLocation=/tmp/slurm-state
SlurmdSpoolDir=/tmp/slurm-spool
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdPidFile=/tmp/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=node[1-{nodes}] Gres=gpu:1 CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES
"""


def main(nodes):
    names = [f"node{number + 1}" for number in range(nodes)]
    with site_of("login", *names) as site:
        shared, run, login = site.shared, site.shared / "my run", site.host("login")
        (shared / "slurm.conf").write_text(CONFIGURATION.format(shared=shared, nodes=nodes))
        (shared / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        site.environment["SLURM_CONF"] = str(shared / "slurm.conf")
        (shared / "munge.key").touch(0o600)
        (shared / "munge.key").write_bytes(os.urandom(128))
        files = f"--key-file {shared}/munge.key --socket {shared}/munge.socket --seed-file /tmp/seed"
        daemons = [login.start(f"munged --foreground --force {files} --pid-file /tmp/munged.pid")]
        until((shared / "munge.socket").exists, *daemons)
        daemons.append(login.start("mkdir /tmp/slurm-state; slurmctld -D"))
        daemons += [site.host(name).start("mkdir /tmp/slurm-spool; slurmd -D") for name in names]
        until(lambda: login.run("sinfo --noheader --format '%t %D' || true").split() == ["idle", str(nodes)], *daemons)

        write_search(shared / "search.yaml", SEARCH)
        shutil.copy(paced.__file__, shared)
        (shared / "slow").touch()
        asked = f"--nodes={nodes} --gpus={nodes} --cpus-per-gpu=2 --mem=3G --time=5 --signal=B:USR1@30 --output=job.log"
        arguments = "search.yaml --profile cpu --data practice --vectors none --output 'my run'"
        job = login.run(f"cd {shared}; sbatch --parsable {asked} {ROOT}/docker/search.sbatch {arguments}").strip()
        say(f"Job {job} has five minutes, on {nodes} of the nodes.")

        def record():
            return login.run(f"scontrol show job {job}")

        def over():
            return any(f"JobState={state}" in record() for state in ("COMPLETED", "FAILED", "TIMEOUT"))

        until(lambda: "Restarts=0" not in record() or over(), *daemons)
        first, before = state_of(run), site.trained()
        assert "Restarts=1" in record(), (shared / "job.log").read_text()
        assert first.ended == "interrupted"
        assert 0 < before == sum(trial.examples for trial in first.trials)
        say(
            f"It was requeued after {len(events_of(run, 'evaluated'))} rungs. All {before} examples are in checkpoints."
        )
        (shared / "slow").unlink()

        until(over, *daemons)
        print((shared / "job.log").read_text())
        assert "JobState=COMPLETED" in record(), record()
        assert site.trained() == sum(trial.examples for trial in state_of(run).all_trials) > before
        assert all(f"{2 * nodes} cores" in event.hardware for event in events_of(run, "started"))
        sys.path.append(str(shared))
        say(f"It finished: {assert_sound(run)} rungs, each scored once, and {site.trained()} examples, none twice.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2)
