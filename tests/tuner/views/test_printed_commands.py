"""Every command that the report and the terminal print runs exactly as it is printed."""

import html
import os
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

import qa.cli
import tuner.cli
from tests.support import learnable
from tests.support.commands import call, wait_for
from tuner.evidence.findings import Findings
from tuner.views import advice
from tuner.views.reproduce import PLACE
from tuner.views.terminal.summary import next_lines


def in_report(page, folder):
    """With the folder's path in its place, as the page asks."""
    found = re.findall(r'class="command">(.*?)</', page.partition("<dialog>")[0])
    return [html.unescape(each).replace(PLACE, shlex.quote(str(folder))) for each in found]


def in_terminal(text):
    return re.findall(r"^ +(python -m .*)$", text, re.MULTILINE) + re.findall(r"`(python -m .*?)`", text)


def test_every_command_names_its_folder_and_those_that_need_no_ray_run(searches, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = set()
    for search in searches.values():
        page = search.folder.read("report.html").decode()
        commands = in_report(page, search.folder.path) + in_terminal(
            "\n".join(next_lines(Findings(search.folder, search.state)))
        )
        assert "python -m" not in re.sub(r'class="command">.*?</', "", page.partition("<dialog>")[0])
        for _, _, program, verb, *rest in map(shlex.split, set(commands)):
            assert program != "tuner" or rest[0] == str(search.folder.path)
            if program == "qa" and search is searches["confirmed"]:
                assert call(qa.cli.main, [verb, *rest], capsys).code == 0
                ran.add(verb)
    assert ran == {"train", "predict"}


@pytest.mark.parametrize(
    ("sentence", "command"),
    [
        ("resume with `--set race=9`.", "resume 'a b' --set race=9"),
        ("`resume --set audit=2` does that", "resume 'a b' --set audit=2"),
        ("and `python -m tuner confirm` goes on", "confirm 'a b'"),
    ],
)
def test_a_part_of_a_command_in_a_sentence_is_completed(sentence, command):
    assert advice.parts(sentence, "a b")[1] == f"python -m tuner {command}"
    assert advice.parts("the model `mine`", "a b") == ["the model `mine`"]


@pytest.mark.exhaustive
def test_every_printed_command_runs_in_a_shell(shell, store, capsys):
    file, data = learnable.inputs(shell.control)
    folder, kept = shell.folder / "it's mine", shell.control / "kept"
    out = shell.run("-m", "tuner.search", file, "--data", data, "--vectors", "none", "--output", folder).out
    out += call(tuner.cli.main, ["status", folder], capsys).out
    commands = dict.fromkeys(in_terminal(out) + in_report((folder / "report.html").read_text(), folder))
    verbs = {shlex.split(command)[3] for command in commands}
    assert verbs >= {"train", "predict", "confirm", "resume", "ui", str(folder)}
    shutil.copytree(folder, kept)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in commands:
        print(command)
        process = shell.start("-c", f"exec {command}", program="/bin/sh", PATH=path)
        if " ui " in command:
            wait_for(lambda process=process: process.poll() is not None or "Ctrl-C" in process.log.read_text())
            process.send_signal(signal.SIGINT)
        shell.finish(process)
        shutil.rmtree(folder)  # each was printed for the search as it was then
        shutil.copytree(kept, folder)
