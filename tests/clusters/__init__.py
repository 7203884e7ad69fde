"""The files in docker/ and the commands of docs/hardware.md, run with the real programs on simulated hosts:

    python -m tests.clusters.slurm          a search outlasts its job's time limit
    python -m tests.clusters.three_hosts    a search outlasts a cut link and a killed head
    python -m tests.clusters.containers     each Compose service's command, and the RayJob's

They need root and iproute2, and the project must not lie under /tmp. Each script says what else it needs.
"""
