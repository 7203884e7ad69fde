"""Commands that need no Ray, and mistakes that are caught before it starts."""

import json
import shutil
import socket

import pytest

import tuner
from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from tests.support import inline
from tests.support.commands import assert_refused, call
from tests.support.searches import spec_of, write_search
from tuner import cli
from tuner.commands import new_folder
from tuner.commands.request import open_space


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: call(cli.main, arguments, capsys)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_list_gives_each_space_with_its_question(command):
    lines = command("list").out.splitlines()
    assert len(lines) == 9
    assert any(line.startswith("bidaf_variants") and "characters and fusion" in line for line in lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "model.haeds=2"], "Did you mean 'model.heads'"),
        (["--set", "preset=qanet_fats"], "Did you mean 'qanet_fast'"),
        (["--set", "model.width=30"], "does not divide"),
        (["--set", "space.model.blocks={int: [4, 2]}"], "is empty"),
        (["--profile", "smok"], "Did you mean 'smoke'"),
        (["--trials", "0"], "trials is 0"),
        (["--data", "absent"], "--data absent does not exist"),
        (["--vectors", "absent.txt"], "--vectors absent.txt does not exist"),
        (["--output", "gs://bucket"], "gs:// is not supported"),
        (["--tracking-uri", "./mlruns"], "neither a database"),
        (["--address", "ray://127.0.0.1:10001"], "HOST:PORT"),
    ],
)
def test_a_mistake_writes_nothing(arguments, message, command, tmp_path):
    assert_refused(command("search", "qanet_size_tradeoff", *arguments), message)
    assert list(tmp_path.iterdir()) == []


def test_unknown_places(command):
    assert_refused(command("search", "qanet_size_tradeof"), "Did you mean 'qanet_size_tradeoff'")
    assert_refused(command("search", "mine.yaml"), "mine.yaml: no such file")
    for name in ("status", "resume", "ui"):
        assert_refused(command(name, "absent"), "absent is not a search")


@pytest.fixture
def search(tmp_path, dataset):
    file, data = write_search(tmp_path / "search.yaml", inline.SEARCH), shutil.copytree(dataset, tmp_path / "data")
    origin = new_folder.origin_of(spec_of(inline.SEARCH), open_space(file), {}, data, None)
    folder = inline.create(tmp_path / "run", prepare(data, "none", CorpusConfig())[0], origin=origin)
    inline.run(folder)
    return folder.path


def test_an_existing_search_or_folder_is_never_overwritten(command, search):
    before = contents(search.parent)
    assert_refused(command("search", "search.yaml", "--output", "run"), "python -m tuner resume run")
    assert_refused(command("search", "search.yaml", "--output", "data"), "data is not empty")
    assert_refused(command("search", "search.yaml", "--output", "search.yaml"), "search.yaml cannot be read")
    assert contents(search.parent) == before


def test_a_resume_refuses_what_would_spoil_the_search(command, search, tmp_path):
    before = contents(search)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for arguments, message in [
            (["--set", "model.size=3"], "space.model.size was {'int': [2, 40]} and is now unset"),
            (["--set", "budget=99"], "budget was 288 and is now 99"),
            (["--set", "budget=999", "--set", "data=other"], "The data of a search cannot change"),
            (["--set", "budget=999", "--set", "corpus.language=de"], "corpus.language was unset and is now de"),
            (["--set", "space.seed=[1, 2]"], "seed"),
            (["--set", "space.model.behaviour={int: [1, 2]}"], "cannot be a range"),
            (["--set", "references.more.model.sise=3"], "Did you mean 'model.size'"),
            (["--set", "eta=2"], "eta was 3 and is now 2"),
            (["--set", "gpus_per_trail=0"], "Did you mean 'gpus_per_trial'"),
            (["--trials", "2"], "trials is the total"),
            (["--address", f"127.0.0.1:{unused.getsockname()[1]}"], "No Ray cluster answers"),
        ]:
            assert_refused(command("resume", "run", *arguments), message)
    write_search(tmp_path / "search.yaml", inline.SEARCH | {"optimizer.lr": 0.5})
    assert_refused(command("resume", "run"), "optimizer.lr was 0.01 and is now 0.5")
    (tmp_path / "search.yaml").unlink()
    (tmp_path / "data/dev.json").write_text((tmp_path / "data/train.json").read_text())
    assert_refused(command("resume", "run"), "dataset in")
    assert contents(search) == before


def test_status_and_the_results_table_agree(command, search):
    status = json.loads(command("status", "run", "--json").out)
    rows = tuner.load_results("run").to_pylist()
    assert status["state"] == "interrupted"
    assert len(rows) == 6 + 2 + 1
    for trial in status["trials"]:
        last = [row for row in rows if row["trial"] == trial["id"]][-1]
        assert last.items() >= (trial["config"] | trial["metrics"] | {"examples": trial["examples"]}).items()
    assert "5 stopped, 1 completed" in command("status", "run").out


def test_status_never_imports_the_users_model(command, corpus, tmp_path):
    grid = {"model": inline.TRIVIAL, "plan": "grid", "budget": 8, "space": {"model.size": [1, 2]}}
    record = inline.create(tmp_path / "run", corpus, grid).path / "search.json"
    record.write_text(record.read_text().replace("tests.support.models", "not_here"))
    assert "2 configurations" in command("status", "run").out


def test_names_stay_text_in_the_terminal(command, corpus, tmp_path):
    document = inline.SEARCH | {"trials": 2, "references": {"[bold]x[/bold]": {"model.behaviour": "\x1b[2J"}}}
    inline.run(inline.create(tmp_path / "run", corpus, document | {"space": {"model.behaviour": ["learn"]}}))
    out = command("status", "run").out
    assert "[bold]x[/bold]" in out
    assert "\\x1b[2J" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["--help"], 0), (["list"], 0), (["status", "../run"], 0), (["search", "le_ladder", "--set", "x=1"], 2)],
)
def test_quick_commands_import_no_heavy_library(arguments, code, shell, search):
    err = shell.run("-Ximporttime", "-m", "tuner", *arguments, code=code).err
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "mlflow", "optuna", "spacy", "pandas"}
