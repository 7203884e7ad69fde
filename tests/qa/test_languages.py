"""Scoring and training in other languages than English."""

import json
import random
import sys

import pytest

import qa
from qa.config.resolve import load_config
from qa.config.schema import CorpusConfig
from qa.config.settings import parse_assignments
from qa.data.prepare import prepare
from qa.runtime.tokens import Tokenizer
from qa.scoring import metrics
from qa.scoring.languages import language_code, scoring_notice, unspaced_language
from tests.qa.data.test_exports import AWKWARD
from tests.support.commands import assert_refused
from tests.support.data import example, write_dataset, write_squad

JAPANESE = "青石橋は二〇一五年に建てられました。橋の費用は港の商会が支払いました。"


@pytest.mark.parametrize(
    ("language", "prediction", "answer", "expected"),
    [
        ("de", "die Brücke", "„Brücke“", (1, 1)),
        ("en", "die Brücke", "Brücke", (0, 2 / 3)),
        ("en", "“bridge”", "bridge", (0, 0)),
        ("de", "an der Brücke", "Brücke", (0, 2 / 3)),
        ("de", "das", "der", (1, 0)),
        ("es", "¿los puentes?", "unos puentes", (1, 1)),
        ("vi", "chiếc cầu", "cầu", (1, 1)),
        ("ar", "الجسر", "جسر", (1, 1)),
        ("hi", "पुल।", "पुल", (1, 1)),
        ("zh", "2015年。", "2015 年", (1, 1)),
        ("zh", "NBA球队", "球队", (0, 0.8)),
        ("ja", "港のギルド", "ギルド", (0, 0.75)),
        ("fr", "« a pont »", "pont", (0, 2 / 3)),
        ("zh", "", None, (1, 1)),
    ],
)
def test_each_language_is_scored_by_its_own_rules(language, prediction, answer, expected):
    assert metrics.match(prediction, [answer] if answer else [], language) == pytest.approx(expected)


def test_score_takes_a_language_and_says_when_it_needs_one(qa_command):
    command = ["score", AWKWARD / "chinese.jsonl", AWKWARD / "chinese-predictions.json"]
    chinese, english = qa_command(*command, "--language", "zh"), qa_command(*command)
    assert (json.loads(chinese.out)["f1"], chinese.err) == (pytest.approx(94.44, abs=0.01), "")
    assert json.loads(english.out)["f1"] == 50
    assert "add --language zh" in english.err
    assert_refused(qa_command(*command, "--language", "Chinese"), "Give its code")


@pytest.mark.parametrize(
    ("typed", "code"),
    [*((each, "nb") for each in ("no", "NO", "nor", "nob", "nb-NO")), ("nno", "nn"), ("deu", "de"), ("ger", "de"),
     ("de_CH", "de"), ("eng", "en"), ("vie", "vi"), ("cmn-Hans", "zh")],
)  # fmt: skip
def test_every_code_of_a_language_gives_its_tokeniser_and_its_rules(typed, code, tmp_path):
    (tmp_path / "a.yaml").write_text(f"preset: bidaf\ncorpus:\n  language: {typed}\n")
    config = load_config("bidaf", parse_assignments([f"corpus.language={typed}"]))
    assert config == load_config(tmp_path / "a.yaml")
    assert language_code(typed) == language_code(config.corpus.language) == code
    if code != "vi":  # its tokeniser is not installed
        assert Tokenizer(config.corpus.language).language == code


def test_english_rules_on_other_text_are_named():
    german = ["Das Auto steht in der Garage.", "Was steht dort?"]
    assert "SQuAD's English rules" in scoring_notice(german, "en", "--language ")
    assert scoring_notice(german, "de", "--language ") is None
    assert scoring_notice(["A car stands in a garage.", "What stands there?"], "en", "--language ") is None


def test_unspaced_text_is_refused_under_a_language_that_splits_at_spaces(qa_command, tmp_path):
    japanese = write_squad(tmp_path / "japanese.json", [example(JAPANESE, answer="港の商会")])
    for file, code in [(AWKWARD / "chinese.jsonl", "zh"), (japanese, "ja")]:
        result = qa_command("prepare", "--data", file, "--vectors", "none")
        assert result.code == 2
        assert f"--set corpus.language={code}" in result.err
    assert (
        unspaced_language(["青石桥 建于 二零一五 年 。", "The university (中国科学技术大学) was founded in 1958."])
        is None
    )


def test_a_tokenisers_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sudachipy", None)
    with pytest.raises(qa.UserError, match="pip install sudachipy sudachidict_core"):
        Tokenizer("ja")


def test_japanese_answers_lie_on_token_boundaries(tmp_path):
    pytest.importorskip("sudachipy", reason="needs the extra `ja`")
    examples = [example(JAPANESE, "誰が支払いましたか。", "港の商会")]
    corpus = prepare(write_dataset(tmp_path, examples, examples), "none", CorpusConfig(language="ja"))[0]
    assert (corpus.info.splits["dev"].ceiling_f1, corpus.dev.scoring) == (100, "ja")


def chinese_questions(count):
    """Each passage tells who paid for two bridges."""
    draw = random.Random(0)
    for number in range(count):
        letters = draw.sample("青石白云金水东山红木南江长安永宁平乐清河", 8)
        bridges, payers = ([f"{letters.pop()}{letters.pop()}{end}" for _ in range(2)] for end in ("桥", "商会"))
        context = "".join(f"{bridge}由{payer}出钱修建。" for bridge, payer in zip(bridges, payers, strict=True))
        yield example(context, f"谁出钱修建{bridges[number % 2]}？", payers[number % 2], id=str(number))


def test_a_model_learns_chinese_questions_and_is_scored_as_chinese(qa_command, tmp_path):
    file, model = write_squad(tmp_path / "chinese.json", list(chinese_questions(400))), tmp_path / "model"
    settings = ["corpus.language=zh", "model.width=16", "budget=1600", "optimizer.warmup=100"]
    flags = [word for each in settings for word in ("--set", each)]
    assert qa_command("train", "bidaf_fast", "--data", file, "--vectors", "none", "--output", model, *flags).code == 0
    reader = qa.load_model(model)
    assert reader.evaluate(file, split="dev")["exact"] > 90  # choosing a payer blindly scores 50
    longer = example("青石桥由白云商会出钱修建。金水桥由东山商会出钱修建。", "谁出钱修建青石桥？", "由白云商会")
    write_squad(file, [longer])
    assert (reader.evaluate(file)["f1"], reader.evaluate(file, language="en")["f1"]) == (pytest.approx(800 / 9), 0)
