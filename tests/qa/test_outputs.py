"""No output replaces something that its command did not write."""

import csv
import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import openpyxl
import pytest

import qa
from qa.config.model_info import read_model_info
from qa.training.trainer import Trainer
from tests.support.commands import assert_refused
from tests.support.data import example, write_squad

WRITERS = {
    "labelled.csv": ["predict", "model", "dev.json", "--rows"],
    "gold.json": ["predict", "model", "dev.json", "--output"],
    "converted.json": ["convert", "dev.json", "--output"],
    "page.html": ["evaluate", "model", "dev.json", "--listing"],
}
TRAIN = ["train", "bidaf_fast", "--set", "model.width=8", "--set", "budget=32"]


@pytest.fixture(autouse=True)
def model(trained, dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(dataset / "dev.json", tmp_path)
    return shutil.copytree(trained("bidaf"), tmp_path / "model")


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_is_replaced_only_if_it_is_the_commands_own_or_on_request(name, qa_command, tmp_path):
    command, file = [*WRITERS[name], name], tmp_path / name
    file.write_text("a week of labelling")
    file.chmod(0o600)
    assert_refused(qa_command(*command), "add --overwrite")
    assert file.read_text() == "a week of labelling"
    assert qa_command(*command, "--overwrite").code == qa_command(*command).code == 0
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_bytes(file.read_bytes() + b"a correction")
    assert_refused(qa_command(*command), "add --overwrite")


def test_neither_a_model_nor_another_commands_output_nor_the_input_is_replaced(qa_command, tmp_path):
    predict = ["predict", "model", "dev.json", "--output"]
    assert qa_command("convert", "dev.json", "--output", "gold.json").code == 0
    for name in ("model/model.json", "gold.json"):
        assert_refused(qa_command(*predict, name), "add --overwrite")
    (tmp_path / "link.json").symlink_to("dev.json")
    assert_refused(qa_command(*predict, "link.json", "--overwrite"), "is an input")
    assert_refused(qa_command(*predict, "model", "--overwrite"), "is not a file")


@pytest.mark.parametrize("command", [["export", "model"], ["calibrate", "model", "dev.json"]], ids=lambda each: each[0])
def test_a_folder_is_replaced_likewise_and_keeps_other_files(command, qa_command, tmp_path):
    assert qa_command(*command, "--output", "out").code == 0
    (tmp_path / "out/notes.txt").write_text("keep")
    assert_refused(qa_command(*command, "--output", "out"), "add --overwrite")
    assert qa_command(*command, "--output", "out", "--overwrite").code == 0
    assert (tmp_path / "out/notes.txt").read_text() == "keep" and qa.load_model("out").calibrated
    assert_refused(qa_command(*command, "--output", "model", "--overwrite"), "is an input")


def test_repeating_a_finished_run_keeps_its_calibration_and_notices_a_new_start(qa_command, dataset, model, tmp_path):
    command, manifest = (
        [*TRAIN, "--data", dataset, "--set", "start_from=model", "--output", "new"],
        tmp_path / "new/model.json",
    )
    assert qa_command(*command).code == 0
    trained, weights = manifest.read_bytes(), (tmp_path / "new/weights.safetensors").read_bytes()
    assert qa_command("calibrate", "new", "dev.json", "--split", "train", "--threshold").code == 0
    calibrated = manifest.read_bytes()
    assert "stays as it is" in qa_command(*command).out and manifest.read_bytes() == calibrated != trained
    (tmp_path / "new/checkpoint.safetensors").unlink()
    assert "stays as it is" in qa_command(*command).out and manifest.read_bytes() == calibrated
    shutil.copytree(tmp_path / "new", model, dirs_exist_ok=True)
    assert_refused(qa_command(*command), "the starting weights' checksum was")
    assert qa_command(*command, "--overwrite").code == 0
    assert (tmp_path / "new/weights.safetensors").read_bytes() != weights
    assert_refused(qa_command(*command, "--set", "start_from=new", "--overwrite"), "that this run starts from")


def test_a_run_that_started_again_and_was_stopped_is_not_taken_for_finished(qa_command, dataset, monkeypatch):
    command = [*TRAIN, "--data", dataset, "--vectors", "none", "--output", "new"]
    assert qa_command(*command).code == 0
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", Mock(side_effect=KeyboardInterrupt))
        assert qa_command(*command, "--set", "seed=1", "--overwrite").code == 130
    assert read_model_info(Path("new")).config.seed == 0
    assert qa_command(*command, "--set", "seed=1").code == 0 and read_model_info(Path("new")).config.seed == 1


def test_rows_carry_the_question_and_their_ids_and_hold_no_formula(qa_command, tmp_path):
    asked = {"-Xy3_a": "=Wer trägt?", "007": "Où?", "=cmd|x": "-5"}
    write_squad(tmp_path / "odd.json", [example("@Vel", question, id=key) for key, question in asked.items()])
    for name in ("rows.csv", "rows.xlsx", "rows.jsonl"):
        assert qa_command("predict", "model", "odd.json", "--rows", name).code == 0
    text = (tmp_path / "rows.csv").read_text("utf-8")
    assert text.startswith("\ufeffid,")
    in_csv = {row["id"]: row["question"] for row in csv.DictReader(text[1:].splitlines())}
    assert in_csv == {"-Xy3_a": "'=Wer trägt?", "007": "Où?", "'=cmd|x": "-5"}
    _, *rows = openpyxl.load_workbook(tmp_path / "rows.xlsx").active.rows
    assert {row[0].value: row[-1].value for row in rows} == asked
    assert {cell.data_type for row in rows for cell in (row[0], row[-1])} == {"s"}
    lines = map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())
    assert {row["id"]: row["question"] for row in lines} == asked


def test_rows_keep_an_id_that_several_questions_share(qa_command, tmp_path):
    write_squad(tmp_path / "shared.json", [example(text, "Who?", id="who") for text in ("Vel sank.", "Ona rose.")])
    assert qa_command("predict", "model", "shared.json", "--rows", "rows.jsonl", "--output", "all.json").code == 0
    rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    assert [(row["id"], row["context"]) for row in rows] == [("who", "Vel sank."), ("who", "Ona rose.")]
    assert json.loads(qa_command("score", "shared.json", "all.json").out)["total"] == 2
