"""Searches on a Ray cluster that they did not start. Its GPUs are declared, not real, so trials compute on the CPU."""

import importlib.metadata
import json
import platform
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from tests.support.commands import Shell, outcomes, status, wait_for
from tests.support.data import ROOT
from tests.support.searches import TRIVIAL, write_search
from tests.support.servers import S3_KEYS, free_ports, kill_tree, mlflow_server, needs_s3, ray_nodes, s3_server
from tests.support.tracking import assert_mirrored
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder

GRID = {"model": TRIVIAL, "plan": "grid", "budget": 64, "tune": "none"}


@pytest.fixture(scope="module")
def shared(offline, blank_store, corpus, tmp_path_factory):
    """One node with a GPU, for the tests that leave their cluster as they found it. `shared.search` searches there."""
    shell = Shell(tmp_path_factory.mktemp("cluster"))
    shutil.copy(blank_store, shell.folder / "mlflow.db")
    write_search(shell.folder / "search.yaml", GRID | {"space": {"model.size": [1, 2, 3, 4, 5]}})
    with ray_nodes(shell, {"num_cpus": 8, "num_gpus": 1}) as cluster:
        inputs = "search.yaml", "--data", corpus.folder, "--vectors", "none"
        shell.search = "search", *inputs, "--address", cluster["address"]
        yield shell
    shell.close()


def refusal(shared, *arguments, before=""):
    """The one line that a search on the shared cluster is refused with, after the code `before` has run."""
    code = f"{before}\nimport tuner.cli; tuner.cli.main()"
    error = shared.run("-c", code, *shared.search, "--output", "refused", *arguments, code=2).err
    assert error.count("\n") == 1, error
    assert not (shared.folder / "refused").exists()
    return error


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_node_whose_torch_sees_no_card_is_refused(shared):
    error = refusal(shared, "--set", "gpus_per_trial=0.25")
    assert all(text in error for text in (platform.node(), "sees none", "pip install torch==", "simulate_"))


def test_a_trial_that_fits_no_node_is_refused(shared):
    assert "the largest node has" in refusal(shared, "--profile", "cpu", "--set", "cpus_per_trial=9999")


def test_storage_that_a_node_does_not_see_is_refused(shared):
    """All nodes here share one disk, so the workers are pointed at another folder than the driver writes to."""
    elsewhere = """
import tuner.commands.new_folder
from tuner.storage.folder import LocalFolder
folder = LocalFolder("refused")
folder.uri += "-on-another-machine"
tuner.commands.new_folder.reach_folder = lambda place: folder
"""
    assert "Use storage that all nodes share" in refusal(shared, "--profile", "cpu", before=elsewhere)


def test_another_version_of_ray_is_refused(shared):
    error = refusal(shared, before="import ray; ray.__version__ = '2.0.1'")
    assert all(f"Ray: {each}" in error for each in ("2.0.1", importlib.metadata.version("ray")))


@pytest.mark.slow
def test_four_quarters_share_one_gpu_and_a_fifth_waits(shared):
    folder = shared.folder / "run"
    search = "-m", "tuner", *shared.search, "--set", "gpus_per_trial=0.25", "--set", "simulate_gpus=true"
    (shared.control / "hold").touch()
    process = shared.start(*search, "--output", "run")
    wait_for(lambda: process.poll() is not None or len(shared.steps()) == 4)
    wait_for(lambda: process.poll() is not None or outcomes(folder).count("running") == 4)
    assert outcomes(folder) == ["running"] * 4, process.log.with_suffix(".err").read_text()
    assert len({pid for _, _, pid in shared.steps()}) == 4
    assert len({trial.attempt.place for trial in Journal(open_folder(folder)).state.trials}) == 1
    dry = shared.run(*search, "--dry-run", "--set", "hang_seconds=4", code=2)
    assert "Waiting for a node with 1 core and 0.25 GPU free" in dry.out
    assert "Gave up after 4 s" in dry.err
    (shared.control / "hold").unlink()
    out = shared.finish(process).out
    assert "profile gpu" in out
    assert "simulate_gpus is on" in out
    assert outcomes(folder) == ["completed"] * 5
    assert [trial.latest.sharing for trial in Journal(open_folder(folder)).state.trials[:4]] == [4] * 4


@pytest.mark.slow
def test_the_gpu_profile_fits_its_time_is_killed_and_resumes_to_an_answer(shell, store, corpus):
    shell.environment["RAY_OVERRIDE_RESOURCES"] = '{"GPU": 1}'
    small = "model.width=16", "space.model.blocks=[1,2]", "references.bidaf.model.width=16", "batch_size=16"
    others = "simulate_gpus=true", "time_budget=10m", "time_alone=none"
    settings = [word for each in (*small, *others) for word in ("--set", each)]
    inputs = "qanet_size_tradeoff", "--data", corpus.folder, "--trials", 4
    search, folder = ("-m", "tuner.search", *inputs, *settings, "--output", "run", "--resume"), shell.folder / "run"
    driver = shell.start(*search)
    wait_for(lambda: driver.poll() is not None or any(trial["examples"] for trial in status(folder)["trials"]))
    driver.kill()
    first = shell.finish(driver, code=-9).out
    assert all(text in first for text in ("profile gpu", "To fit 10m: trials=4, race=3."))
    wait_for(lambda: not shell.processes())
    assert "Resuming" in shell.run(*search).out
    found, state = status(folder), Journal(open_folder(folder)).state
    assert (found["state"], found["decision"]["model"]) == ("finished", "best")
    assert state.spec.budget == 2 * len(corpus.train)
    assert (len(state.trials), len(state.race), bool(state.tuning)) == (4, 3, True)
    assert all(period.gpus for trial in state.all_trials for period in trial.periods)


@pytest.mark.exhaustive
def test_32_trials_keep_eight_cards_busy_and_one_that_spoils_its_worker_fails_alone(shell, store, corpus):
    references = {f"size {size}": {"model.size": size} for size in range(1, 32)}
    references = {"spoiler": {"model.behaviour": "spoil"}} | references
    write_search(shell.folder / "search.yaml", GRID | {"references": references, "simulate_gpus": True})
    folder = shell.folder / "run"
    (shell.control / "hold").touch()
    with ray_nodes(shell, {"num_cpus": 32, "num_gpus": 8, "memory": 64 * 2**30}) as cluster:
        arguments = "search.yaml", "--data", corpus.folder, "--vectors", "none", "--output", "run"
        process = shell.start("-m", "tuner.search", *arguments, "--address", cluster["address"])
        wait_for(lambda: process.poll() is not None or outcomes(folder).count("running") == 32, 600)
        places = Counter(trial.attempt.place for trial in Journal(open_folder(folder)).state.trials)
        (shell.control / "hold").unlink()
        shell.finish(process)
    assert list(places.values()) == [4] * 8
    assert outcomes(folder) == ["failed"] + ["completed"] * 31


@pytest.mark.slow
@needs_s3
def test_a_search_in_a_bucket_outlives_a_node_its_cluster_and_its_tracking_server(
    shell, store, corpus, tmp_path, monkeypatch
):
    for name, value in S3_KEYS.items():
        monkeypatch.setenv(name, value)
    shell.environment |= S3_KEYS
    bucket, [port] = s3_server(shell, tmp_path / "s3"), free_ports(1)
    # The nodes have neither the user's model nor the corpus: both must travel.
    shutil.copy(ROOT / "tests/support/models.py", shell.folder / "own_model.py")
    document = GRID | {"model": "own_model:trivial", "model.pause": 0.3, "budget": 3200, "checkpoint_seconds": 0.5}
    write_search(shell.folder / "search.yaml", document | {"space": {"model.size": [3, 4]}})
    data = shutil.copytree(corpus.folder, tmp_path / "data")
    elsewhere = {"QA_CACHE": str(tmp_path / "node cache")}
    tracking = "--tracking-uri", f"http://user:hunter2@127.0.0.1:{port}"

    def trials():
        return Journal(open_folder(bucket)).state.trials if status(bucket)["trials"] else []

    with ray_nodes(shell, {"num_cpus": 1}, {"num_cpus": 1}, **elsewhere) as cluster:
        arguments = "search.yaml", "--data", data, "--output", bucket, "--address", cluster["address"], *tracking
        driver = shell.start("-m", "tuner.search", *arguments)
        wait_for(
            lambda: driver.poll() is not None or sum(bool(each.attempt and each.examples) for each in trials()) == 2
        )
        assert driver.poll() is None, driver.log.with_suffix(".err").read_text()
        head, worker = cluster["raylets"]
        [moved] = [each.id for each in trials() if each.attempt.place.startswith(worker)]
        kill_tree(cluster["raylets"][worker])
        attempt = wait_for(lambda: (now := trials()[moved].attempt) and now.place.startswith(head) and now)
        assert attempt.examples > 0
        driver.kill()

    shutil.rmtree(data)
    shutil.rmtree(tmp_path / "node cache")
    (shell.folder / "search.yaml").unlink()
    with ray_nodes(shell, {"num_cpus": 1}, **elsewhere) as cluster:
        resume = "-m", "tuner", "resume", bucket, "--address", cluster["address"], *tracking
        driver = shell.start(*resume, QA_CACHE=str(tmp_path / "driver cache"))
        mlflow_server(shell, store, port)
        result = shell.finish(driver)
    assert outcomes(bucket) == ["completed"] * 2
    trained = Counter()
    for label, examples, _ in shell.steps():
        trained[label] += examples
    assert min(trained.values()) == 3200
    assert_mirrored(store, bucket)
    folder = open_folder(bucket)
    assert "model.json" in folder.list("best")
    stored = [folder.read(f"{part}/{name}") for part in ("journal", "logs") for name in folder.list(part)]
    for text in (folder.read("search.json"), *stored, result.out.encode(), result.err.encode()):
        assert b"hunter2" not in text
        assert S3_KEYS["AWS_SECRET_ACCESS_KEY"].encode() not in text


@pytest.mark.slow
def test_ray_job_submit(shell, store, corpus):
    [port, agent] = free_ports(2)
    # The search ships the user's model, and the job ships a module that the model imports.
    (shell.control / "shipped_by_job").mkdir()
    shutil.copy(ROOT / "tests/support/models.py", shell.control / "shipped_by_job/__init__.py")
    (shell.folder / "own_model.py").write_text("from shipped_by_job import trivial")
    its_own = {"py_modules": [str(shell.control / "shipped_by_job")], "working_dir": str(shell.folder)}
    write_search(shell.folder / "search.yaml", GRID | {"model": "own_model:trivial", "references": {"one": {}}})
    head = {"num_cpus": 1, "include_dashboard": True, "dashboard_port": port, "dashboard_agent_listen_port": agent}
    with ray_nodes(shell, head):
        arguments = shell.folder / "search.yaml", "--data", corpus.folder, "--output", shell.folder / "run"
        job = [sys.executable, "-m", "tuner.search", *arguments, "--tracking-uri", f"sqlite:///{store}"]
        ray = Path(sys.executable).with_name("ray")
        submit = "job", "submit", "--address", f"http://127.0.0.1:{port}", "--runtime-env-json", json.dumps(its_own)
        result = shell.run(*submit, "--", *job, program=ray)
    assert "RAY_JOB_STOP_WAIT_TIME_S=30" in result.out
    assert "Hardware: 1 node, 1 core." in result.out
    assert outcomes(shell.folder / "run") == ["completed"]
