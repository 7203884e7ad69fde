"""The quick checks of docker/. The scripts beside this file run what is in it."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib

import pytest
import typer
import yaml
from packaging.requirements import Requirement

from tests.clusters.containers import compose_services, ray_job
from tests.clusters.three_hosts import manual
from tests.support.data import ROOT
from tuner import cli
from tuner.commands.request import SearchRequest


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose on PATH; .ci/run installs it")
def test_compose_accepts_its_file_and_publishes_only_on_loopback():
    ports = [port for service in compose_services().values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3


def test_compose_builds_each_image_once_pins_the_others_and_fits_rays_store_in_memory():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"].values()
    built = [each["image"] for each in services if "build" in each]
    assert len(built) == len(set(built))
    for each in services:
        assert each.get("pull_policy") == "never" if each["image"] in built else re.search(r":\d", each["image"])
        if "ray start" in (command := " ".join(each.get("command", []))):
            store = int(re.search(r"--object-store-memory (\d+)", command)[1])
            assert store < int(each["shm_size"].removesuffix("gb")) * 2**30


def test_the_image_can_export_and_pins_versions_that_the_project_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    dockerfile = (ROOT / "docker/Dockerfile").read_text()
    extras = re.search(r"/source\[(.*?)\]", dockerfile)[1].split(",")
    pins = dict(re.findall(r"(\w+)==([\d.]+)", dockerfile))
    assert "export" in extras
    assert pins.keys() == {"mlflow", "ray", "torch"}
    assert pins["ray"] == ray_job()["spec"]["rayClusterSpec"]["rayVersion"]
    needs = project["dependencies"] + [each for extra in extras for each in project["optional-dependencies"][extra]]
    pinned = [each for each in map(Requirement, needs) if each.name in pins]
    assert [each for each in pinned if pins[each.name] not in each.specifier] == []


@pytest.mark.parametrize("code", [0, 1, 2, 143])
def test_the_ray_job_stops_itself_only_after_a_mistake(tmp_path, code):
    for name, body in {"python": f"exit {code}", "ray": 'echo "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    spec, path = ray_job()["spec"], f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(spec["entrypoint"], shell=True, env={"PATH": path}, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (code, f"job stop {spec['jobId']}\n" if code == 2 else "")


def test_the_ray_job_repeats_a_command_that_resumes():
    spec = ray_job()["spec"]
    words = shlex.split(spec["entrypoint"].partition(" -- ")[2])
    assert words[:4] == ["python", "-m", "tuner", "search"]
    given = typer.main.get_command(cli.app).commands["search"].make_context("search", words[4:]).params
    assert given["resume"]
    assert SearchRequest(given["space"], given["profile"], None, None, {}).specs["paper"].options.gpus_per_trial


def test_the_slurm_script_and_the_manuals_commands_are_valid_shell():
    for text in ((ROOT / "docker/search.sbatch").read_text(), *manual().values()):
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    assert len(manual()) >= 8
