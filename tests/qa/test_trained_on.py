"""No score, threshold or calibration rests on questions that the model was trained on."""

import json
import shutil
from dataclasses import replace

import pytest

import qa
from qa.config.model_info import TRAINED_ON, read_model_info
from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data.partition import read_part
from qa.data.prepare import prepare
from qa.data.readers import read_examples
from qa.scoring import metrics
from qa.stored import trained_on
from qa.training.folds import trainer_for
from tests.support.commands import assert_refused
from tests.support.data import CPU, write_dataset, write_squad

TUNE = ["train", "bidaf_fast", "--set", "budget=16", "--set", "start_from=model", "--data", "data", "--output", "new"]


@pytest.fixture(autouse=True)
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(trained("bidaf"), tmp_path / "model")


@pytest.fixture(scope="module")
def seen(dataset):
    """Training questions as another export of the same file might spell them."""
    return [
        replace(each, id=f"again-{each.id}", context=f"{each.context} ", question=each.question.upper())
        for each in read_examples(dataset / "train.json")[:30]
    ]


@pytest.fixture(scope="module")
def fresh(dataset):
    return read_examples(dataset / "dev.json")


def edit(model, **changes):
    manifest = model / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def test_evaluate_and_calibrate_leave_them_out_and_count_them(qa_command, seen, fresh, dataset, tmp_path):
    mixed = write_squad(tmp_path / "mixed.json", seen + fresh)
    result = qa_command("evaluate", "model", mixed, "--json")
    expected = qa.load_model("model").evaluate(dataset / "dev.json")
    assert json.loads(result.out) == expected | {"left_out": 30} and "30 questions are left out" in result.err
    assert expected["always_abstain_f1"] == pytest.approx(100 * sum(not each.answers for each in fresh) / 90)
    result = qa_command("calibrate", "model", mixed, "--threshold", "--output", "copy")
    assert "30 questions are left out" in result.err and "on 90 questions" in result.out
    ours, copy = read_model_info(tmp_path / "model"), read_model_info(tmp_path / "copy")
    assert (copy.calibration, copy.threshold) == (ours.calibration, pytest.approx(ours.threshold))
    for command in ("evaluate", "calibrate"):
        assert_refused(qa_command(command, "copy", dataset / "train.json"), "was trained on all 500")
    assert_refused(qa_command("calibrate", "model", write_squad(mixed, seen + fresh[:13])), "mixed.json gives 13")


def test_the_dev_side_of_a_file_that_grew_has_no_training_question(fresh, dataset, tmp_path):
    old = read_examples(dataset / "train.json")
    grown = write_squad(tmp_path / "grown.json", [replace(each, title="new") for each in old + fresh])
    dev = {each.id for each in read_part(grown, CorpusConfig(), "dev")}
    scores = qa.load_model("model").evaluate(grown, split="dev")
    assert scores["left_out"] == len(dev & {each.id for each in old}) == len(dev) - scores["total"] > 0


def test_they_pass_through_start_from_and_leave_its_dev_and_test(qa_command, seen, fresh, dataset, tmp_path):
    write_dataset(tmp_path / "data", fresh[:30], seen[:20] + fresh[28:60])
    write_squad(tmp_path / "data/test.json", seen[20:] + fresh[60:])
    said = qa_command(*TUNE).out
    assert "dev: 22 of 52 questions are left out" in said and "test: 10 of 40 questions are left out" in said
    new = qa.load_model("new")
    dev, test = new.evaluate("data/dev.json"), new.evaluate("data/test.json")
    assert (dev["left_out"], test["left_out"]) == (22, 10)
    assert read_model_info(tmp_path / "new").metrics[metrics.NLL] == pytest.approx(dev["nll"])
    assert (
        f"All 30 test questions, as the stored model answers them: F1 {test['f1']:.1f}  EM {test['exact']:.1f}" in said
    )
    write_dataset(tmp_path / "data", fresh, seen)
    assert "None of the 30 dev questions can be scored" in qa_command(*TUNE, "--overwrite").err


def test_folds_score_only_what_the_start_never_saw(seen, fresh, tmp_path):
    config = resolve({"preset": "bidaf_fast", "start_from": "model", "budget": 16})
    whole = prepare(write_squad(tmp_path / "few.json", seen + fresh), "model", CorpusConfig(folds=3))[0]
    corpus, _ = trained_on.unseen(whole, [config])
    trainer = trainer_for(config, corpus, CPU)
    assert len(corpus.train) == 120 and {*trainer.predict(corpus.dev).ids} == {each.id for each in fresh}
    for number, fold in enumerate(trainer.folds):
        answered = {key for key, own in zip(corpus.dev.ids, trainer._fold_of, strict=True) if own == number}
        assert not answered & {corpus.train.ids[each] for each in fold.order.windows.question}


def test_a_model_without_fingerprints_has_them_from_its_corpus_or_says_so(qa_command, model, dataset, monkeypatch):
    checksums = read_model_info(model).checksums
    edit(model, checksums={name: each for name, each in checksums.items() if name != TRAINED_ON})
    assert_refused(qa_command("calibrate", model, dataset / "train.json"), "was trained on all 500")
    monkeypatch.setenv("QA_CACHE", "emptied")
    edit(model, data="train.json")
    assert "does not record which questions" in qa_command("evaluate", model, dataset / "dev.json").err
    assert_refused(qa_command("calibrate", model, dataset / "train.json"), "does not record on which")
    earlier = read_part(dataset / "train.json", CorpusConfig(), "dev", earlier=True)
    its_dev = qa.load_model(model).evaluate(write_squad(model / "its-dev.json", earlier))
    assert qa.load_model(model).evaluate(dataset / "train.json", split="dev") == its_dev


@pytest.mark.parametrize("threshold", [None, -99.0])
def test_the_threshold_is_refitted_only_on_request(threshold, qa_command, model, fresh, dataset, tmp_path):
    dev, fitted = dataset / "dev.json", read_model_info(model).threshold
    edit(model, threshold=threshold)
    assert "Always abstaining scores more" in qa_command("evaluate", model, dev).err
    assert qa_command("calibrate", model, dev).code == 0 and read_model_info(model).threshold == threshold
    said, scores = qa_command("calibrate", model, dev, "--threshold").out, qa.load_model(model).evaluate(dev)
    assert read_model_info(model).threshold == pytest.approx(fitted)
    assert f"to {scores['f1']:.1f}" in said and scores["f1"] >= scores["always_abstain_f1"]
    answerable = write_squad(tmp_path / "answerable.json", [each for each in fresh if each.answers])
    assert "will never abstain" in qa_command("calibrate", model, answerable, "--threshold").out
    assert read_model_info(model).threshold is None
