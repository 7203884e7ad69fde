"""The first thing that a new user does, with real Ray and real MLflow, on a machine with nothing cached."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

import qa
import qa.cli
import tuner
from qa.data import practice
from qa.system import device
from tests.support.commands import Shell, call, status
from tests.support.data import ROOT
from tests.support.tracking import assert_mirrored
from tuner.commands.request import load_spec, open_space
from tuner.history.journal import Journal
from tuner.spec.search_file import bundled
from tuner.storage.folder import open_folder


@pytest.fixture(scope="module")
def smoke(offline, tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("100% odd?"))
    shell.environment |= {"QA_CACHE": str(shell.control / "cache"), "MLFLOW_RUN_ID": "someone-elses"}
    process = shell.start("-m", "tuner.search", "qanet_size_tradeoff", "--profile", "smoke")
    shell.sockets, shell.programs = set(), set()
    while process.poll() is None:
        for each in shell.processes():
            with suppress(psutil.Error):
                shell.programs.add(each.name())
                shell.sockets |= {
                    (end.ip, each.name()) for c in each.net_connections() for end in (c.laddr, c.raddr) if end
                }
        with suppress(Exception):
            process.wait(2)
    shell.result = shell.finish(process)
    shell.left_over = shell.processes()
    [shell.search] = (shell.folder / "runs").iterdir()
    yield shell
    shell.close()


def test_it_prunes_and_reports(smoke):
    found, out = status(smoke.search), smoke.result.out
    assert found["state"] == "finished"
    assert sorted(trial["outcome"] for trial in found["trials"]) == ["completed"] * 2 + ["stopped"] * 3
    assert [run["outcome"] for run in found["race"]] == ["completed"] * 2
    assert {trial["proposed_by"] for trial in found["trials"]} == {"reference", "spread", "optuna"}
    # The choice differs between CPUs. A reference is stored from its first run, and a sampled trial from its race.
    choice = found["decision"]["trial"]
    [raced] = [run for run in found["race"] if run["source"] == choice]
    stored = json.loads((smoke.search / "best/run.json").read_text())["trial"]
    assert stored == (choice if raced["reference"] else raced["id"])
    reference, *sampled = sorted(found["trials"], key=lambda trial: trial["proposed_by"] != "reference")
    assert (reference["reference"], "model.heads" in reference["config"]) == ("bidaf", False)
    assert all({"model.heads", "model.blocks", "accumulation"} < trial["config"].keys() for trial in sampled)
    assert "profile smoke. Data: practice (generated). Vectors: none." in out.splitlines()[1]
    for text in (
        "Unlike the papers",
        "always abstaining",
        "front",
        "infer/s alone",
        "Best guess so far",
        "best/ holds ",
        "python -m tuner ui",
    ):
        assert text in out
    assert "\x1b" not in out
    assert "INFO" not in out
    assert smoke.result.err == ""
    assert pq.read_table(smoke.search / "results.parquet").equals(tuner.load_results(smoke.search))


def test_every_trial_is_in_mlflow(smoke):
    parent, children = assert_mirrored(smoke.folder / "mlflow.db", smoke.search)
    assert parent["tags"]["data"] == "practice (generated)"
    assert {run["status"] for run in children} == {"FINISHED"}


def test_it_stays_on_loopback(smoke):
    assert {"raylet", "gcs_server"} < smoke.programs
    assert smoke.sockets
    assert {(ip, name) for ip, name in smoke.sockets if ip not in ("127.0.0.1", "::1", "::ffff:127.0.0.1")} == set()
    assert not smoke.network_log.exists()


def test_the_network_guard_notices(shell):
    shell.run("-c", "import sys; sys.audit('socket.getaddrinfo', 'outside.invalid', 0, 0, 0, 0)", code=1)
    assert "outside.invalid" in shell.network_log.read_text()
    shell.network_log.unlink()


def test_it_leaves_nothing_behind(smoke):
    assert smoke.left_over == []
    assert {path.name for path in smoke.folder.iterdir()} == {"runs", "mlflow.db", "mlartifacts"}
    assert [path for path in smoke.home.glob("*") if path.name not in (".cache", ".config")] == []
    assert {path.name for path in smoke.home.glob("*/*")} <= {"matplotlib"}  # its list of fonts
    scratch = re.search(r"\S*qa-tuner-[^/\s]+(?=/)", (smoke.search / "logs/ray-1.log").read_text())[0]
    assert not Path(scratch).exists()


def test_the_choice_answers_without_the_cache_or_the_search(smoke, tmp_path):
    shutil.rmtree(smoke.control / "cache")
    best = shutil.copytree(smoke.search / "best", tmp_path / "best")
    context, question = "The ship Zorbal carried rope. It sank in 1802.", "When did Zorbal sink?"
    out = smoke.run("-m", "qa", "predict", best, "--context", context, "--question", question).out
    span = qa.load_model(best).ask(context, question).best_span
    assert span
    assert span in context
    assert span in out


def test_mlflow_loads_the_choice_and_gets_the_answers_of_qa_predict(smoke, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(device, "dedicate_process", lambda *settings: None)
    parent, _ = assert_mirrored(smoke.folder / "mlflow.db", smoke.search)
    artifacts = smoke.folder / "mlartifacts" / parent["id"] / "artifacts"
    assert (artifacts / "report.html").read_bytes() == (smoke.search / "report.html").read_bytes()
    assert (
        load_spec(open_space(artifacts / "search.yaml"), "cpu", {}).settings()
        == Journal(open_folder(smoke.search)).state.spec.settings()
    )
    rows = [
        {"id": each.id, "context": each.context, "question": each.question} for each in practice.generate("dev")[:200]
    ]
    questions, output = tmp_path / "questions.jsonl", tmp_path / "answers.json"
    questions.write_text("\n".join(map(json.dumps, rows)))
    assert call(qa.cli.main, ["predict", smoke.search / "best", questions, "--output", output], capsys).code == 0
    code = f"""
{parent["tags"]["mlflow.note.content"].split("```")[1]}
import json
print(json.dumps(model.predict(pandas.read_json({str(questions)!r}, lines=True)[["context", "question"]])))
"""
    served = json.loads(smoke.run("-c", code, MLFLOW_DISABLE_TELEMETRY="true").out.splitlines()[-1])
    assert served == list(json.loads(output.read_text()).values())
    assert any(served)


@pytest.mark.slow
def test_a_grid_runs_through_the_python_api(shell, store, corpus):
    code = f"""
import qa, tuner
settings = {{"seeds": 1, "tune": "none"}}
result = tuner.run_search("bidaf_variants", profile="smoke", data={str(corpus.folder)!r}, settings=settings)
again = tuner.resume_search(result.folder, settings={{"seeds": 2}})
tuner.confirm_search(result.folder, seeds=2)
print(tuner.load_results(again.folder).num_rows, type(qa.load_model(again.best)).__name__)
"""
    result = shell.run("-c", code)
    assert result.out.splitlines()[-1] == "8 Model"
    means, _, confirmation = result.out.partition("over fresh seeds")
    assert sum(line.count("±") == 6 for line in means.splitlines()) == 4
    assert sum(line.count("±") == 4 for line in confirmation.splitlines()) == 3
    [folder] = (shell.folder / "runs").iterdir()
    assert len(assert_mirrored(store, folder)[1]) == 8 + 6


@pytest.mark.slow
def test_a_dry_run_writes_nothing(shell, corpus):
    arguments = ["--profile", "smoke", "--data", corpus.folder, "--set", "time_budget=1h", "--dry-run"]
    out = shell.run("-m", "tuner.search", "bidaf_variants", *arguments).out
    for text in (
        "To fit 1h: seeds=10.",
        "Each of 4 configurations",
        "with 10 seeds",
        "at once",
        "Time: ",
        "Memory: ",
        "Disk: ",
    ):
        assert text in out
    assert list(shell.folder.iterdir()) == []
    assert shell.processes() == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("space", [*sorted(bundled().keys() - {"own_data"}), str(ROOT / "examples/gru_reader.yaml")])
def test_every_space_runs_under_smoke(space, shell, store):
    shell.run("-m", "tuner.search", space, "--profile", "smoke", "--output", "run")
    assert {trial["outcome"] for trial in status(shell.folder / "run")["trials"]} <= {"completed", "stopped"}
    assert_mirrored(store, shell.folder / "run")
