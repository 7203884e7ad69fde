"""`python -m tests.clusters.containers [CRD]`: validate the Compose and KubeRay files, and run the commands in them.

No container is involved. Each service of the Compose file is a host of its own, which uses this machine's programs.
It needs SeaweedFS, Compose, PostgreSQL, socat, wget, and the extras `postgres` and `s3`. CRD is KubeRay's
`ray.io_rayjobs.yaml`.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import yaml

from tests.clusters.hosts import finish, say, site_of, until
from tests.clusters.searches import state_of
from tests.clusters.three_hosts import answers, runs_in
from tests.support.data import ROOT

# What the official image does before it starts the server.
POSTGRES = """
echo "$POSTGRES_PASSWORD" > /tmp/password
as_postgres="setpriv --reuid nobody --regid nogroup --clear-groups"
$as_postgres initdb --pgdata /mnt/data --username "$POSTGRES_USER" --pwfile /tmp/password --auth scram-sha-256
echo "host all all all scram-sha-256" >> /mnt/data/pg_hba.conf
echo "CREATE DATABASE $POSTGRES_USER" | $as_postgres postgres --single -D /mnt/data postgres
exec $as_postgres postgres -D /mnt/data -c listen_addresses=* -c unix_socket_directories=/tmp
"""


def compose_services():
    """As Compose itself validates and expands them."""
    command = [
        "docker-compose",
        "--file",
        ROOT / "docker/compose.yaml",
        "--profile",
        "gpu",
        "config",
        "--format",
        "json",
    ]
    expanded = subprocess.run(command, env=os.environ | {"QA_SECRET": "s3cret2718"}, capture_output=True, text=True)
    assert expanded.returncode == 0, expanded.stderr
    return json.loads(expanded.stdout.replace("$$", "$"))["services"]


def ray_job():
    return yaml.safe_load((ROOT / "docker/rayjob.yaml").read_text())


def strict(schema):
    """Kubernetes refuses a field that a schema does not name; JSON Schema has to be told to."""
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if "properties" in schema and schema.get("type") == "object" else {}
    return closed | {key: strict(value) for key, value in schema.items()}


def validate_ray_job(crd):
    [version] = [each for each in yaml.safe_load(crd.read_text())["spec"]["versions"] if each["name"] == "v1"]
    validator = jsonschema.Draft4Validator(strict(version["schema"]["openAPIV3Schema"]))
    validator.validate(ray_job())
    assert not validator.is_valid(ray_job() | {"spec": {"entry_point": ""}})


def main(crd):
    services = compose_services()
    del services["gpu-worker"]  # it has the worker's command
    guests = {name: each["network_mode"].partition(":")[2] for name, each in services.items() if "network_mode" in each}
    with site_of(*(name for name in services if name not in guests)) as site:
        if crd:
            validate_ray_job(crd)
            say("The RayJob fits KubeRay's schema.")
        hosts, running = {name: site.host(name) for name in site.addresses}, {}
        for name, host in hosts.items():
            host.environment = services[name]["environment"] | {"RAY_JOB_STOP_WAIT_TIME_S": "30"}  # as in the image
        hosts |= {guest: hosts[name] for guest, name in guests.items()}

        def up(name):
            service = services[name]
            for needed, how in service.get("depends_on", {}).items():
                process = running.get(needed) or up(needed)
                if how["condition"] == "service_completed_successfully":
                    assert process.wait() == 0, process.output()
                else:
                    probe = shlex.join(services[needed]["healthcheck"]["test"][1:])
                    until(lambda needed=needed, probe=probe: hosts[needed].start(probe).wait() == 0, process)
            words = [*(service.get("entrypoint") or []), *(service.get("command") or [])]
            running[name] = hosts[name].start(shlex.join(words) or POSTGRES)
            say(f"Started {name}.")
            return running[name]

        head, mlflow = hosts["head"], f"http://{hosts['mlflow'].address}:5000"
        until(lambda: answers(f"{mlflow}/health"), up("mlflow"))
        until(lambda: answers(f"http://{head.address}:8265/api/gcs_healthz"), up("head"))

        listening = [line.split()[3] for line in hosts["s3"].run("ss --listening --tcp --numeric -H").splitlines()]
        assert [each for each in listening if not each.startswith("127.0.0.1:")] == ["0.0.0.0:8333"], listening

        spec = ray_job()["spec"]
        submit = f"ray job submit --address http://head:8265 --submission-id {spec['jobId']} -- {spec['entrypoint']}"
        mistaken = head.run(f"{submit} --set trails=2")
        assert "Did you mean 'trials'?" in mistaken, mistaken
        assert "was stopped" in mistaken, mistaken
        head.run(f"ray job delete --address http://head:8265 {spec['jobId']}")
        say("A mistake left the job stopped, which KubeRay does not repeat.")

        # The RayJob's own command, at a size for two cores. As under KubeRay, its first worker joins later.
        small = "--profile smoke --trials 2 --set rungs=1 --set race=0 --set max_concurrent=1"
        job = head.start(f"{submit} {small}")
        until(lambda: "Folder: " in job.output(), job)
        up("worker")
        print(finish(job))
        os.environ |= head.environment | {"AWS_ENDPOINT_URL": f"http://{hosts['s3'].address}:8333"}
        state = state_of("s3://searches/size")
        assert state.ended == "finished"
        assert runs_in(mlflow, host="localhost:5000") == ["FINISHED"] * (1 + len(state.all_trials))
        listing = "import boto3; print(boto3.client('s3').list_objects_v2(Bucket='mlflow')['Contents'])"
        assert "report.html" in head.run(shlex.join(["python", "-c", listing]))
        say("The search finished. Its runs are in PostgreSQL, and its report is in MLflow's bucket.")


if __name__ == "__main__":
    missing = [name for name in ("docker-compose", "weed", "initdb", "socat", "wget") if not shutil.which(name)]
    sys.exit(f"These must be on PATH: {', '.join(missing)}." if missing else main(sys.argv[1:] and Path(sys.argv[1])))
