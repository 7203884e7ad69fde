"""The quick checks of docker/. The scripts beside this file run what is in it."""

import importlib.metadata
import shlex
import shutil
import subprocess

import pytest
import typer

from tests.clusters.containers import compose_services, ray_job
from tests.clusters.three_hosts import manual
from tests.support.data import ROOT
from tuner import cli
from tuner.commands.request import SearchRequest


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose on PATH; .ci/run installs it")
def test_compose_accepts_its_file_and_publishes_only_on_loopback():
    ports = [port for service in compose_services().values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3


def test_the_ray_job_repeats_a_command_that_resumes():
    spec = ray_job()["spec"]
    words = shlex.split(spec["entrypoint"])
    assert words[:4] == ["python", "-m", "tuner", "search"]
    given = typer.main.get_command(cli.app).commands["search"].make_context("search", words[4:]).params
    assert given["resume"]
    assert SearchRequest(given["space"], given["profile"], None, None, {}).specs["gpu"].options.gpus_per_trial
    assert spec["rayClusterSpec"]["rayVersion"].split(".")[0] == importlib.metadata.version("ray").split(".")[0]


def test_the_slurm_script_and_the_manuals_commands_are_valid_shell():
    for text in ((ROOT / "docker/search.sbatch").read_text(), *manual().values()):
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    assert len(manual()) >= 8
