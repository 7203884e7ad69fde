import csv
import gzip
import io
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa import UserError
from qa.config.schema import CorpusConfig
from qa.config.settings import read_yaml
from qa.data.answers import placed
from qa.data.example import Answer, Example
from qa.data.identity import question_key
from qa.data.prepare import prepare
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.system import limits
from tests.support.data import SHARED, example, needs_shared, squad

EXAMPLES = [
    example('Café "Vel"; rope, salt\tand\nrope.', "What, again?", "rope", 27, id="1"),
    example('Café "Vel"; rope, salt\tand\nrope.', "Who?", id="2"),
    example("  It sank in 1802 [3].", "When?", "1802", id="3"),
    example("  It sank in 1802 [3].", "Which note?", "[3]", id="4"),
]


def as_rows(examples):
    return [
        {
            "id": each.id,
            "context": each.context,
            "question": each.question,
            "answers": {"text": [a.text for a in each.answers], "answer_start": [a.start for a in each.answers]},
            "extra": 0.5,
        }
        for each in examples
    ]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def as_mrqa(examples):
    def question(each):
        spans = [{"text": a.text, "char_spans": [[a.start, a.start + len(a.text) - 1]]} for a in each.answers]
        return {
            "qid": each.id,
            "question": each.question,
            "answers": [a.text for a in each.answers],
            "detected_answers": spans,
        }

    return as_lines([{"header": {}}, *({"context": each.context, "qas": [question(each)]} for each in examples)])


def as_parquet(examples):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(as_rows(examples)), sink)
    return sink.getvalue()


def as_table(examples, delimiter=",", header=("id", "question", "context", "answer", "answer_start"), above=""):
    text = io.StringIO()
    rows = [
        [
            each.id,
            each.question,
            each.context,
            *((each.answers[0].text, each.answers[0].start) if each.answers else ("", "")),
        ]
        for each in examples
    ]
    csv.writer(text, delimiter=delimiter).writerows([header, *rows])
    return (above + text.getvalue()).encode()


def as_printed_table(examples):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(as_rows(examples)[0]))
    writer.writeheader()
    writer.writerows(as_rows(examples))
    return text.getvalue().encode()


LAYOUTS = {
    "squad.json": lambda examples: json.dumps(squad(examples), indent=1).encode(),
    "rows.jsonl": lambda examples: as_lines(as_rows(examples)),
    "lines.json": lambda examples: as_lines(as_rows(examples)),
    "array.JSON": lambda examples: json.dumps(as_rows(examples)).encode(),
    "mrqa.jsonl": as_mrqa,
    "rows.parquet": as_parquet,
    "plain.csv": as_table,
    "plain.tsv": lambda examples: as_table(examples, "\t"),
    "printed.csv": as_printed_table,
    "excel.csv": lambda examples: (
        b"\xef\xbb\xbf"
        + as_table(
            examples, ";", (" ID", "Question", "CONTEXT", "Answer Text", "Answer-Start"), "My questions;;\r\n\r\n"
        )
        + b";;;;\r\n\r\n"
    ),
    "windows.jsonl": lambda examples: b"\xef\xbb\xbf" + as_lines(as_rows(examples)).replace(b"\n", b"\r\n\r\n"),
}


def read(tmp_path, name, data, **options):
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_examples(tmp_path / name, Reading(**options))


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_examples(name, tmp_path):
    assert read(tmp_path, name, LAYOUTS[name](EXAMPLES)) == EXAMPLES
    assert read(tmp_path, f"{name}.gz", gzip.compress(LAYOUTS[name](EXAMPLES))) == EXAMPLES


def test_every_layout_gives_the_same_prepared_corpus(tmp_path):
    prepared = set()
    for name, write in LAYOUTS.items():
        (tmp_path / name).write_bytes(write(EXAMPLES))
        folder = prepare(tmp_path / name, "none", CorpusConfig())[0].folder
        prepared.add(tuple(path.read_bytes() for path in sorted(folder.iterdir()) if path.name != "corpus.json"))
    assert len(prepared) == 1


@given(st.text(), st.text().filter(str.strip), st.text(), st.sampled_from(list(LAYOUTS)))
def test_any_text_survives_any_layout(tmp_path_factory, before, question, after, name):
    examples = [example(f"{before}rope{after}", question, "rope", len(before), id="1")]
    assert read(tmp_path_factory.mktemp("any"), name, LAYOUTS[name](examples)) == examples


def test_rows_without_ids_offsets_or_answers(tmp_path):
    assert read(tmp_path, "a.csv", "context,question,answer\nsalt 12,How many?,12\n") == [
        Example(question_key("salt 12", "How many?"), "salt 12", "How many?", (Answer("12"),))
    ]
    assert read(tmp_path, "b.csv", "context,question\nsalt,What?\n", labelled=False)[0].answers is None
    assert read(tmp_path, "c.jsonl", '{"id": 7, "context": "salt", "question": "?", "answers": ["salt"]}')[0].id == "7"
    repeated = "id,context,question,answer,answer_start\n1,sea salt,What?,salt,4.0\n1,sea salt,What?,sea salt,0.0\n"
    assert [each.answers for each in read(tmp_path, "d.csv", repeated)] == [(Answer("salt", 4), Answer("sea salt", 0))]


@pytest.mark.parametrize("given_id", ["", "70"])
def test_an_id_that_is_missing_or_shared_follows_from_the_question_and_its_passage(given_id, tmp_path):
    rows = ["sea salt,What?,salt", "rope,What?,rope", "sea salt,Whence?,sea", "Sea salt ,what?,sea salt"]

    def answers_by_id(rows):
        found = read(
            tmp_path, "a.csv", "\n".join(["id,context,question,answer", *(f"{given_id},{row}" for row in rows)])
        )
        assert {each.file_id for each in found} == {given_id}
        return {each.id: {answer.text for answer in each.answers} for each in found}

    assert list(answers_by_id(rows).values()) == [{"salt", "sea salt"}, {"rope"}, {"sea"}]
    assert answers_by_id(rows) == answers_by_id(rows[::-1])
    assert all(key.startswith(given_id) for key in answers_by_id(rows))


def test_a_table_typed_with_spaces_after_its_commas(tmp_path):
    [found] = read(tmp_path, "a.csv", 'question, context, answer\nWhat?, "salt, rope", rope')
    assert (found.context, found.answers) == ("salt, rope", (Answer("rope"),))


def test_mrqa_answers_spelled_otherwise_than_the_passage(tmp_path):
    question = {"qid": "1", "question": "?", "answers": ["Old Town"], "detected_answers": [{"char_spans": [[3, 10]]}]}
    [found] = read(tmp_path, "a.jsonl", as_lines([{"context": "in OLD TOWN", "qas": [question]}]))
    assert found.answers == (Answer("OLD TOWN", 3), Answer("Old Town"))


def test_mrqa_spans_that_miss_their_text(tmp_path):
    question = {"qid": "1", "question": "?", "detected_answers": [{"text": "Old Town", "char_spans": [[3, 10]]}]}
    [found] = read(tmp_path, "a.jsonl", as_lines([{"context": " in Old Town", "qas": [question]}]))
    assert placed(found).answers == (Answer("Old Town", 4),)


def test_a_row_of_units_or_totals_is_no_question(tmp_path):
    rows = "id,context,question,answer,answer_start\n,,,,characters\n1,sea salt,What?,salt,4\nTotal,,,,4\n"
    assert read(tmp_path, "a.csv", rows) == [Example("1", "sea salt", "What?", (Answer("salt", 4),))]


HEAD = "question,context,answer\n"
ROW = '{"id": "a", "context": "x", "question": "%s", "answers": []}\n'


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.xls", "", "name ends in"),
        ("a.xlsx", "PK", "not a readable .xlsx workbook"),
        ("a.json", "", "has no questions"),
        ("a.json", '{"data": [\n{]}', "line 2, column 2: not JSON"),
        ("a.json", '{"data": [3]}', r"data\[0\]: expected an article or a question"),
        ("a.json", '{"data": [{"paragraphs": [{"qas": []}]}]}', r"data\[0\]: paragraphs\[0\].context is missing"),
        ("a.json", "[" * 100_000, "nested past the limit"),
        ("a.json.gz", b"not gzip", "cannot be read"),
        ("a.json.gz", gzip.compress(b"[]", mtime=0)[:-5], "cannot be read"),
        ("a.jsonl", ROW % "a" + '{"context": "x"}', "line 2: no column holds the question"),
        ("a.jsonl", ROW % "\\ud800", "line 1: question is"),
        ("a.jsonl", ROW % ("why " * 30_000), "limit of 100,000 characters"),
        ("a.parquet", "PAR1", "not a readable Parquet file"),
        ("a.csv", "q,c,a\n1,2,3", "line 1: no column holds the context .* The columns are 'q', 'c', 'a'"),
        (
            "a.csv",
            "question,context,label\nWhat?,salt,salt",
            "no column holds the answer.*corpus.columns.answer=COLUMN",
        ),
        ("a.csv", "question,context,answer,is_impossible\nWhat?,salt,,false", r"'What\?' has no answers"),
        ("a.csv", "id," + HEAD + "1,What?,salt,salt\n1,What?,salt,", "an answer in one row and none in another"),
        ("a.csv", HEAD + "What?," + "x" * 10_000_001 + ",x", "line 2: a cell is over the limit of 10,000,000"),
        ("a.csv", "question,context,passage,answer\n1,2,3,4", "both 'context' and 'passage'"),
        ("a.csv", "question,context,answer,answer\n1,2,3,4", "names a column twice"),
        ("a.csv", HEAD + "What?,salt, rope,rope", "line 2 has 4 cells"),
        ("a.csv", HEAD + 'What?,"a\nb",a\nWhat?,salt', "line 4 has 2 cells"),
        ("a.csv", HEAD + 'What?,"salt,salt\n', "line 2: unexpected end of data"),
        ("a.csv", HEAD + "What?,,salt", "line 2: the context is empty"),
        ("a.csv", HEAD + "What?,salt,['a' 'b' ... 'z']", "Export JSON Lines"),
        ("a.csv", (HEAD + "What?,café,café").encode("cp1252"), "line 2 is not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_are_named_with_their_line_and_cause(name, data, message, tmp_path):
    with pytest.raises(UserError, match=message) as refusal:
        read(tmp_path, name, data)
    assert str(refusal.value).startswith(str(tmp_path / name))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_the_size_limit_counts_decompressed_bytes(name, tmp_path, monkeypatch):
    examples = [replace(EXAMPLES[0], context="rope " * 5000)]
    data = as_parquet(examples) if name.endswith("parquet") else as_table(examples)
    monkeypatch.setattr(limits, "FILE_BYTES", 20_000)
    with pytest.raises(UserError, match="over the limit"):
        read(tmp_path, name, gzip.compress(data) if name.endswith("gz") else data)


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12)),
        "a: &a [*a]",
        "a: " + "[" * 5000,
        "#" * 2**21,
    ],
    ids=["aliases", "cycle", "nesting", "size"],
)
def test_yaml_limits(text, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match="the limit of"):
        read_yaml(tmp_path / "a.yaml")


def test_ordinary_yaml_aliases_work(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &base {x: 1}\nb: {<<: *base, y: 2}")
    assert read_yaml(tmp_path / "a.yaml")["b"] == {"x": 1, "y": 2}


def test_a_context_of_a_million_characters(tmp_path):
    long = example("It carried salt. " * 60_000 + "!?" * 5000 + " Rope", answer="Rope", id="long")
    (tmp_path / "a.csv").write_bytes(as_table([long, *EXAMPLES]))
    splits = prepare(tmp_path / "a.csv", "none", CorpusConfig())[0].info.splits.values()
    assert max(split.longest_tokens for split in splits) > 240_000
    assert [split.ceiling_f1 for split in splits] == [100, 100]


@needs_shared
def test_the_shifted_answers_of_covid_qa_are_recovered():
    splits = prepare(SHARED / "layouts/covid-qa.json", "none", CorpusConfig())[0].info.splits.values()
    assert sum(split.questions for split in splits) == 99
    assert sum(split.repaired for split in splits) == 14
    assert [split.not_found for split in splits] == [[], []]
