"""The limit on answers, the ceiling, and the warnings of `prepare`."""

import json
from dataclasses import replace

import pytest
import torch

from qa import SpanLogits
from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data import report
from qa.data.ceiling import ceiling, with_answer_limit
from qa.data.prepare import prepare
from qa.data.readers import read_examples
from qa.families import settled_family
from qa.families.evaluation import NetworkReader, predict
from qa.scoring import metrics
from tests.qa.data.test_exports import AWKWARD
from tests.support.commands import assert_refused
from tests.support.data import SHARED, example, needs_shared, write_dataset, write_squad

FAST = resolve({"preset": "bidaf_fast"})
TINY = ["--vectors", "none", "--set", "model.width=8", "--set", "budget=32"]
WORDS = [f"w{number}" for number in range(90)]


def spanning(first, length, id="q"):
    return example(" ".join(WORDS), answer=" ".join(WORDS[first : first + length]), id=id)


def corpus_of(tmp_path, train, dev=None):
    return prepare(write_dataset(tmp_path / "data", train, dev or train), "none", CorpusConfig())[0]


@pytest.mark.parametrize(("lengths", "limit"), [([2], 15), ([2, 2, 40], 40), ([2] * 190 + [20] * 9 + [80], 20)])
def test_auto_fits_all_but_the_longest_hundredth_of_the_training_answers(lengths, limit, tmp_path):
    corpus = corpus_of(tmp_path, [spanning(0, length, str(number)) for number, length in enumerate(lengths)])
    assert with_answer_limit(FAST, corpus.train).max_answer == limit
    assert with_answer_limit(resolve({"preset": "bidaf"}), corpus.train).max_answer == 15


class Pointer(torch.nn.Linear):
    """Answers from `shut` to `cover`, the two ends of the answer in long-answer.jsonl."""

    def forward(self, batch):
        first_letters = batch.words.characters[batch.context.tokens][..., :4]
        ends = ((first_letters == torch.tensor([*map(ord, word)])).all(-1) for word in ("shut", "cove"))
        return SpanLogits(*(10.0 * each for each in ends))


def test_a_long_answer_can_be_given_and_the_ceiling_says_when_it_cannot(qa_command, tmp_path):
    [long] = read_examples(AWKWARD / "long-answer.jsonl")
    corpus = corpus_of(tmp_path, [long])
    found = predict(NetworkReader(Pointer(1, 1), settled_family(FAST, corpus)), corpus.dev, corpus.dev, None)
    assert found.spans == [long.answers[0].text]
    command = ["prepare", "--data", tmp_path / "data", "--vectors", "none"]
    assert "ceiling is 100.00 F1 on train, 100.00 F1 on dev" in qa_command(*command).out
    limited = qa_command(*command, "--set", "max_answer=15").out
    assert "100.00" not in limited
    assert "--set max_answer=34" in limited


@pytest.mark.parametrize(
    ("settings", "reachable"), [({"max_answer": 10}, 10), ({"max_answer": 50, "max_context": 45}, 30), ({}, 40)]
)
def test_the_ceiling_counts_the_limit_and_the_windows(settings, reachable, tmp_path):
    corpus = corpus_of(tmp_path, [spanning(20, 40)])  # windows of 45 begin at 0, 30 and 45
    assert ceiling(corpus, "dev", FAST.model_copy(update=settings)) == pytest.approx(200 * reachable / (reachable + 40))


def test_the_ceiling_counts_a_shorter_second_answer_and_a_model_that_cannot_abstain(tmp_path):
    two = replace(spanning(0, 40), answers=spanning(0, 40).answers + spanning(50, 3).answers)
    corpus = corpus_of(tmp_path, [spanning(0, 1)], [two, example("salt", id="none")])
    assert ceiling(corpus, "dev", FAST) == pytest.approx(50)
    assert "1 questions have no answer, but train has no such question" in report.warnings(corpus, FAST)[-1]


def test_prepare_warns_of_what_will_spoil_a_result(tmp_path, monkeypatch):
    corpus = corpus_of(
        tmp_path, [example("a != b", answer="!=", id="sign")], [spanning(0, 1, str(n)) for n in range(4)]
    )
    wordless, dev, train = report.warnings(corpus, FAST)
    assert "only punctuation or articles ('sign')" in wordless
    assert "too few questions (4) to tell models apart" in dev
    assert "start_from" in train
    assert report.warnings(corpus, FAST.model_copy(update={"start_from": "model"})) == [wordless, dev]
    monkeypatch.setattr(report, "FEW_DEV_QUESTIONS", 4)
    monkeypatch.setattr(report, "FEW_TRAINING_QUESTIONS", 1)
    assert report.warnings(corpus, FAST) == [wordless]


def test_convert_evaluate_and_score_use_the_split_that_training_made(qa_command, dataset, tmp_path):
    examples = read_examples(dataset / "dev.json")
    rows = [
        {"id": each.id, "text": each.context, "query": each.question, "answer": [a.text for a in each.answers]}
        for each in examples
    ]
    file, model = tmp_path / "rows.json", tmp_path / "model"
    file.write_text(json.dumps(rows))
    settings = ["--set", "corpus.columns={context: text, question: query}", "--set", "corpus.split_seed=3"]
    assert qa_command("train", "bidaf_fast", "--data", file, "--output", model, *TINY, *settings).code == 0
    corpus = prepare(file, "none", CorpusConfig(split_seed=3, columns={"context": "text", "question": "query"}))[0]
    for name in ("train", "dev"):
        assert qa_command("convert", file, "--output", tmp_path / f"{name}.json", "--split", name, *settings).code == 0
        assert [each.id for each in read_examples(tmp_path / f"{name}.json")] == corpus.split(name).ids
    on_split = json.loads(qa_command("evaluate", model, file, "--split", "dev", "--json").out)
    assert on_split == json.loads(qa_command("evaluate", model, tmp_path / "dev.json", "--json").out)
    assert on_split["nll"] == pytest.approx(json.loads((model / "model.json").read_text())["metrics"][metrics.NLL])
    assert qa_command("predict", model, file, "--output", tmp_path / "answers.json").code == 0
    scored = qa_command("score", file, tmp_path / "answers.json", "--split", "dev", *settings)
    assert json.loads(scored.out).items() <= on_split.items()
    assert_refused(qa_command("evaluate", model, file, "--split", "test"), "Unknown split 'test'")
    assert_refused(qa_command("convert", file, "--output", file), "is an input of this command")


def test_convert_keeps_an_answer_that_it_cannot_place(qa_command, tmp_path):
    file = write_squad(tmp_path / "a.json", [example("salt", answer="wool", start=0, id="lost")])
    assert "'lost'" in qa_command("convert", file, "--output", tmp_path / "b.json").err
    assert [(each.text, each.start) for each in read_examples(tmp_path / "b.json")[0].answers] == [("wool", -1)]


@needs_shared
def test_the_long_answers_of_covid_qa_are_within_reach():
    corpus = prepare(SHARED / "layouts/covid-qa.json", "none", CorpusConfig())[0]
    assert ceiling(corpus, "train", resolve({"preset": "bidaf"})) < 95 < 99 < ceiling(corpus, "train", FAST)
