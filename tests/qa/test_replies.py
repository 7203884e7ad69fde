"""Offsets, candidates, several passages and confidence, in Python and on the command line."""

import copy
import csv
import dataclasses
import functools
import json
import pickle
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import qa
from qa.config.resolve import resolve
from qa.data.readers import read_examples
from qa.families import family_of
from qa.pyfunc import Served
from qa.runtime.windows import cut
from qa.scoring import calibration
from qa.scoring.metrics import match
from qa.scoring.predictions import Predictions
from tests.support.data import CPU, ROOT

opened = functools.cache(qa.load_model)
PIECES = [
    "rope",
    " ",
    " ",
    "\n",
    "Vel",
    ".",
    "😀",
    "👩‍👩‍👧",
    "e\u0301",
    "\u0301",
    "İß",
    "文",
    "\u200b",
    "\xa0",
    "[SEP]",
    "<s>",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=200).map("".join).filter(str.strip)


@pytest.mark.parametrize("kind", ["bidaf", "bert", "roberta"])
@settings(max_examples=30)
@given(st.lists(TEXTS, min_size=1, max_size=3), st.integers(1, 12))
def test_every_reply_is_a_slice_of_its_passage(trained, kind, passages, repeats):
    model, passages = opened(trained(kind)), [passages[0] + " Vel 😀 rope." * repeats**2, *passages[1:]]
    replies = model.candidates(passages, "What did Vel carry?", top_k=6)
    spans = [reply for reply in replies if reply.text]
    assert spans and replies[-len(spans) :] == spans and len(replies) - len(spans) < 2
    for reply in spans:
        assert passages[reply.passage][reply.start : reply.end] == reply.text == reply.text.strip()
    assert len({reply.text.casefold() for reply in spans}) == len(spans)
    chances = [reply.confidence for reply in replies]
    assert chances == sorted(chances, reverse=True) and 0 <= chances[-1] <= chances[0] <= 1


def test_a_reply_is_frozen_and_all_its_fields_count():
    reply = qa.Reply("rope", "rope", 1.0, 4, 8, 0.9, 0)
    assert pickle.loads(pickle.dumps(reply)) == copy.deepcopy(reply) == reply != dataclasses.replace(reply, start=5)
    assert dataclasses.asdict(reply)["confidence"] == 0.9
    with pytest.raises(dataclasses.FrozenInstanceError):
        reply.text = "tar"


def test_of_several_passages_the_surest_answers(trained, dataset):
    model, examples = opened(trained("bidaf")), read_examples(dataset / "dev.json")
    passages = list(dict.fromkeys(each.context for each in examples))[:4]
    for example in examples[:5]:
        alone = model.ask_all((passage, example.question) for passage in passages)
        best = max(alone, key=lambda reply: reply.margin)
        first = next(reply for reply in model.candidates(passages, example.question) if reply.text)
        assert (first.text, first.passage) == (best.best_span, alone.index(best))


@pytest.mark.parametrize("arguments", [([], "Why?"), (["Rope.", " "], "Why?"), (None, "Why?"), ("Rope.", "Why?", 0)])
def test_what_cannot_be_asked_is_refused(trained, arguments):
    with pytest.raises(qa.UserError, match=r"context is empty|top_k is 0"):
        opened(trained("bidaf")).candidates(*arguments)


def test_a_passage_without_a_token_has_no_answer(trained):
    for kind in ("bidaf", "bert"):
        reply = opened(trained(kind)).ask("\u200b", "Why?")
        assert (reply.text, reply.start, reply.end) == ("", None, None)


@pytest.mark.parametrize("preset", ["bidaf", "qanet_small"])
def test_a_shared_passage_is_encoded_once_where_it_does_not_depend_on_the_question(preset, corpus):
    family = family_of(resolve({"preset": preset, "model.width": 8}), corpus.vocabulary)
    network, windows, rows = family.build().eval(), cut(corpus.dev, np.arange(12), 400), []
    network.encoders[0].register_forward_hook(lambda module, inputs, output: rows.append(len(output)))
    with torch.no_grad():
        shared = network(batch := family.batch(corpus.dev, windows, CPU))
        each = network(qa.Batch(batch.words, batch.context, batch.question))
    assert rows[0] == len(set(corpus.dev.passage_of[:12])) < rows[2] == 12
    torch.testing.assert_close(shared.start, each.start)


def test_rows_agree_in_every_format_and_with_the_official_file(trained, dataset, qa_command, tmp_path):
    asked = ["predict", trained("bidaf"), dataset / "dev.json", "--top-k", "3", "--output", tmp_path / "answers.json"]
    for suffix in ("jsonl", "csv", "parquet"):
        assert qa_command(*asked, "--rows", tmp_path / f"rows.{suffix}").code == 0
    rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    contexts = {each.id: each.context for each in read_examples(dataset / "dev.json")}
    assert list(rows[0]) == ["id", "rank", "answer", "start", "end", "confidence", "question"]
    assert [(row["id"], row["rank"]) for row in rows] == [(key, rank) for key in contexts for rank in (1, 2, 3)]
    assert {row["answer"] == "" for row in rows} == {True, False}
    for row in rows:
        assert row["answer"] == ("" if row["start"] is None else contexts[row["id"]][row["start"] : row["end"]])
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == rows
    as_text = [{name: "" if value is None else str(value) for name, value in row.items()} for row in rows]
    assert list(csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines())) == as_text
    assert json.loads((tmp_path / "answers.json").read_text()) == {row["id"]: row["answer"] for row in rows[::3]}


def test_one_question_over_two_passages_on_the_command_line(trained, qa_command):
    asked = ["predict", trained("bidaf"), "--context", "Vel carried rope.", "--context", "Figs.", "--question", "What?"]
    lines = qa_command(*asked, "--top-k", "3").out.splitlines()
    assert [line[0] for line in lines] == ["1", "2", "3"] and "(passage " in lines[-1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--rows", "x.txt"], "ends in .jsonl"), (["--output", "x.json", "--top-k", "2"], "add --rows"), ([], "--rows")],
)
def test_a_mistake_in_predict_is_named(flags, message, dataset, qa_command):
    result = qa_command("predict", "model", dataset / "dev.json", *flags)
    assert result.code == 2 and message in result.err


def test_the_served_model_gives_texts_unless_its_params_ask_for_more(trained):
    served, rows = (
        Served(str(trained("bidaf"))),
        {"context": ["Vel had rope.", "Ona had figs."], "question": ["Who?"] * 2},
    )
    detailed = served.predict(rows, {"top_k": 2})
    assert served.predict(rows) == [row["answer"] for row in detailed if row["rank"] == 1]
    assert [row["id"] for row in detailed] == ["0", "0", "1", "1"]
    merged = served.predict(rows, {"top_k": 9, "merge_passages": True})
    assert {row["id"] for row in merged} == {"0"} and {0, 1} <= {row["passage"] for row in merged}


def overconfident(seed, abstains, count=4000):
    """A network whose odds are three times what they should be."""
    rng = np.random.RandomState(seed)
    answering, sharing = rng.randn(count) * 1.5, rng.randn(count) * 1.5
    answerable = (rng.logistic(size=count) < answering) | (not abstains)
    spans = ["right" if right else "wrong" for right in rng.logistic(size=count) < sharing]
    gold, margins = [["right"] * int(each) for each in answerable], 3 * answering - np.logaddexp(0, -3 * sharing)
    return Predictions([*map(str, range(count))], gold, spans, margins, np.zeros(count), True, evidence=3 * answering)


@pytest.mark.parametrize("threshold", [0.0, None])
def test_calibration_holds_on_other_questions(threshold):
    fitted, other = calibration.fit(overconfident(0, threshold == 0)), overconfident(1, threshold == 0)
    scores = calibration.scores(other, threshold, fitted)
    assert scores["calibration_error"] < 0.03 and calibration.scores(other, threshold, None)["calibration_error"] > 0.1
    assert scores["sure_80_precision"] > 80 and 0 < scores["sure_80_coverage"] < scores["sure_50_coverage"]


def test_calibration_error_by_hand():
    confidence, right = np.array([0.95, 0.95, 0.15, 1.0]), np.array([1, 0, 0, 1])
    assert calibration.expected_error(confidence, right) == pytest.approx((0.9 + 0.15) / 4)


@pytest.mark.parametrize("threshold", [None, 99.0])
def test_evaluate_measures_the_confidence_that_replies_have(threshold, trained, dataset, qa_command, tmp_path):
    manifest = shutil.copytree(trained("bidaf"), tmp_path / "model") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"threshold": threshold}))
    model, examples = qa.load_model(manifest.parent), read_examples(dataset / "dev.json")
    replies = model.ask_all((each.context, each.question) for each in examples)
    right = [
        match(reply.text, [one.text for one in each.answers])[0] for reply, each in zip(replies, examples, strict=True)
    ]
    expected = calibration.expected_error(np.array([reply.confidence for reply in replies]), np.array(right))
    assert model.evaluate(dataset / "dev.json")["calibration_error"] == pytest.approx(expected, abs=1e-5)
    shown = qa_command("evaluate", trained("bidaf"), dataset / "dev.json")
    assert "calibration_error" in shown.out and "90% sure" in shown.out and "not calibrated" not in shown.err


def test_a_model_of_the_first_release_says_that_it_is_not_calibrated_until_it_is(qa_command, tmp_path):
    folder, dev = (
        shutil.copytree(ROOT / "tests/fixtures/v1/model", tmp_path / "old"),
        ROOT / "tests/fixtures/v1/dev.json",
    )
    before, manifest = qa.load_model(folder), (folder / "model.json").read_bytes()
    assert not before.calibrated and "is not calibrated" in qa_command("evaluate", folder, dev).err
    assert qa_command("calibrate", folder, dev, "--output", tmp_path / "copy").code == 0
    assert (folder / "model.json").read_bytes() == manifest
    assert qa_command("calibrate", folder, dev).code == 0
    for after in map(qa.load_model, (folder, tmp_path / "copy")):
        assert after.calibrated and after.predict(dev) == before.predict(dev)
        assert after.evaluate(dev)["calibration_error"] < before.evaluate(dev)["calibration_error"]
