"""Files as other tools export them, and as Windows and spreadsheets save them again."""

import csv
import datetime
import io
import json
import math
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa import UserError
from qa.config.schema import ColumnsConfig
from qa.data.answers import placed
from qa.data.identity import question_key
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from tests.support.commands import assert_refused

AWKWARD = Path(__file__).with_name("awkward")
EXPECTED = json.loads((AWKWARD / "expected.json").read_text())
EXPORTS = AWKWARD.with_name("exports")
EXPORTED = json.loads((EXPORTS / "expected.json").read_text())
BRIDGE = "The Orlin bridge opened in 2015. It has 5 arches, and the Harbour Guild paid for it."
GUILD = ["Harbour Guild", 58]
BOTH = {"Who paid?": GUILD, "Who painted?": None}
HEADER = ["context", "question", "answer"]


def answers_in(path, **columns):
    examples = map(placed, read_examples(path, Reading(ColumnsConfig(**columns))))
    return {each.question: [each.answers[0].text, each.answers[0].start] if each.answers else None for each in examples}


def write_csv(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def write_workbook(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Questions")
    for row in rows:
        sheet.append(row)
    change(sheet)
    book.save(path)
    return path


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.mark.parametrize("name", EXPECTED)
def test_convert_writes_the_right_answers_of_each_awkward_file(name, qa_command, tmp_path):
    assert qa_command("convert", AWKWARD / name, "--output", tmp_path / "squad.json").code == 0
    [article] = json.loads((tmp_path / "squad.json").read_text())["data"]
    written = {
        each["question"]: None if each["is_impossible"] else list(each["answers"][0].values())
        for paragraph in article["paragraphs"]
        for each in paragraph["qas"]
    }
    assert written == EXPECTED[name] == answers_in(tmp_path / "squad.json")


@pytest.mark.parametrize("name", EXPECTED)
def test_each_awkward_file_as_windows_and_spreadsheets_save_it(name, tmp_path):
    text = (AWKWARD / name).read_text()
    if name.endswith(".csv"):
        rows = [["Our questions"], [], *csv.reader(io.StringIO(text)), ["", "", ""]]
        saved = [write_csv(tmp_path / name, rows, ";"), write_workbook(tmp_path / "saved.xlsx", rows)]
    else:
        saved = [tmp_path / name]
        saved[0].write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert [answers_in(path) for path in saved] == [EXPECTED[name]] * len(saved)


@pytest.mark.parametrize("name", EXPORTED)
def test_convert_writes_the_right_answers_of_each_tools_export(name, qa_command, tmp_path):
    result = qa_command("convert", EXPORTS / name, "--output", tmp_path / "squad.json")
    if EXPORTED[name] == "refused":
        assert_refused(result, "holds the address of a file")
        return
    written = [
        [each["question"], *(each["answers"][0].values() if each["answers"] else [None, None])]
        for paragraph in json.loads((tmp_path / "squad.json").read_text())["data"][0]["paragraphs"]
        for each in paragraph["qas"]
    ]
    assert written == EXPORTED[name]


COUNTINGS = {
    "characters": len,
    "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
    "composed letters": lambda text: len(text.replace("e\u0301", "é")),
    "bytes": lambda text: len(text.encode()),
    "a line end as one": lambda text: len(text.replace("\r\n", "\n")),
    "a line end as two": lambda text: len(text) + text.count("\n") - text.count("\r\n"),
    "UTF-16 units, and a line end as one": lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
}


@pytest.mark.parametrize("counting", COUNTINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_files_other_offsets_tell_which_of_several_places_was_marked(counting, line_end, tmp_path):
    context = "e\u0301e\u0301🎉🎉🎉" + line_end * 2 + "5 5 5 5 5 5 5 5 5 5 5 5 5 5 5 5 rope"
    marked = {"Which?": ["5", len(context) - 22], "What?": ["rope", len(context) - 4]}
    rows = [
        {"context": context, "question": question, "answer": text, "answer_start": COUNTINGS[counting](context[:at])}
        for question, (text, at) in marked.items()
    ]
    assert answers_in(write_json(tmp_path / "a.json", rows)) == marked


def test_other_column_names_are_listed_and_can_be_mapped(qa_command, tmp_path):
    command = ["convert", AWKWARD / "other-columns.csv", "--output", tmp_path / "squad.json"]
    refusal = qa_command(*command)
    assert_refused(refusal, "The columns are 'item', 'review', 'query', 'reply'.")
    shown = refusal.err[refusal.err.index("--set") :]
    for column in ("review", "Query", "reply"):
        shown = shown.replace("COLUMN", column, 1)
    assert qa_command(*command, *shown.split()).code == 0
    assert answers_in(tmp_path / "squad.json") == {"How is the lid?": ["flimsy", 38]}
    assert_refused(qa_command(*command, *shown.split(), "--set", "corpus.columns.id=itme"), "id is 'itme', and there")
    assert_refused(qa_command(*command, "--set", "seed=1"), "seed does not apply")


@pytest.mark.parametrize("method", ["to_csv", "to_json", "to_parquet", "to_excel"])
def test_a_named_column_wins_over_one_with_the_usual_name(method, tmp_path):
    frame = pd.DataFrame({"context": ["a topic"], "评论": [BRIDGE], "Q 1": ["Who paid?"], "answer": ["Harbour Guild"]})
    path = tmp_path / f"a.{method[3:].replace('excel', 'xlsx')}"
    getattr(frame, method)(path)
    assert answers_in(path, context="评论", question="Q 1") == {"Who paid?": GUILD}


def hugging_face_frame():
    answers = [
        {"text": np.array(texts, object), "answer_start": np.array([58] * len(texts), np.int32)}
        for texts in (["Harbour Guild"] * 9, [])
    ]
    return pd.DataFrame(
        {"id": ["a", "b"], "title": math.nan, "context": BRIDGE, "question": BOTH.keys(), "answers": answers}
    )


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_a_data_set_that_pandas_saved_as_json(orient, tmp_path):
    hugging_face_frame().to_json(tmp_path / "a.json", orient=orient)
    assert answers_in(tmp_path / "a.json") == BOTH


def test_a_data_set_as_lists_of_columns_and_as_flattened_columns(tmp_path):
    columns = {"context": [BRIDGE] * 2, "question": list(BOTH), "answer": ["Harbour Guild", math.nan]}
    assert answers_in(write_json(tmp_path / "a.json", columns)) == BOTH
    pd.json_normalize(hugging_face_frame().to_dict("records")).to_csv(tmp_path / "a.csv")
    assert answers_in(tmp_path / "a.csv") == BOTH


@given(st.lists(st.tuples(st.text("a '\"\\\né,[", min_size=1).filter(str.strip), st.integers(-1, 999)), max_size=30))
def test_numpys_spellings_of_any_list_of_answers(tmp_path_factory, pairs):
    texts, starts = np.array([text for text, _ in pairs], object), np.array([at for _, at in pairs], np.int32)
    records = np.array([{"text": text, "answer_start": at} for text, at in pairs], object)
    spellings = [
        ({"text": texts, "answer_start": starts}, ""),
        (texts, starts),
        (repr(texts.astype(str)), starts.astype(float)),
        (list(texts.astype(str)), list(starts)),
        (records, ""),
    ]
    rows = [[*HEADER, "answer_start"], *(["none", number, *cells] for number, cells in enumerate(spellings))]
    for example in read_examples(write_csv(tmp_path_factory.mktemp("numpy") / "a.csv", rows)):
        assert [(answer.text, answer.start) for answer in example.answers] == pairs


@pytest.mark.parametrize(
    ("cell", "offset"),
    [
        *((cell, 58) for cell in ("58.0", "58,0", "58.000", "5.80E+01", "5,80E+01", " 58 ")),
        *((cell, 1234) for cell in ("1,234", "1.234", "1\u00a0234")),
        *((cell, None) for cell in ("NaN", "nan", "#N/A", "<NA>", "[nan]")),
    ],
)
def test_offsets_as_spreadsheets_write_them(cell, offset, tmp_path):
    path = write_csv(tmp_path / "a.csv", [[*HEADER, "answer_start"], [BRIDGE, "?", "Guild", cell]])
    assert read_examples(path)[0].answers[0].start == offset


def test_an_offset_that_is_no_whole_number_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 2: .*answer_start is 58\.5"):
        read_examples(write_csv(tmp_path / "a.csv", [[*HEADER, "answer_start"], [BRIDGE, "?", "Guild", "58.5"]]))


def test_marks_of_no_answer_in_every_layout(tmp_path):
    asked = [
        {"question": "Who paid?", "answers": [{"text": "CANNOTANSWER"}, {"text": "Harbour Guild"}]},
        {"question": "Who painted?", "answers": [{"text": "CANNOTANSWER", "answer_start": 85}], "is_impossible": False},
    ]
    assert answers_in(write_json(tmp_path / "a.json", {"context": f"{BRIDGE} CANNOTANSWER", "qas": asked})) == BOTH
    rows = [HEADER, ["A banana.", "missing", "nan"], ["It gives NaN.", "real", "NaN"]]
    assert answers_in(write_csv(tmp_path / "a.csv", rows)) == {"missing": None, "real": ["NaN", 9]}
    row = {"context": "It gives nan.", "question": "missing", "answer": math.nan, "id": math.nan}
    assert answers_in(write_json(tmp_path / "b.json", [row, row])) == {"missing": None}


def test_haystacks_question_that_is_asked_of_several_documents(tmp_path):
    rows = [
        ["answer_id", "document_id", "question_id", "text", "answer_start", "answer_category", "question", "context"],
        [1, 3, 11, "Harbour Guild", 58, "SHORT", "Who paid?", BRIDGE],
        [2, 4, 11, "", "", "NOT_GIVEN", "Who paid?", "Nobody knows."],
        [3, 3, 11, "Guild", 66, "SHORT", "Who paid?", BRIDGE],
    ]
    found = read_examples(write_csv(tmp_path / "a.csv", rows))
    assert [len(each.answers) for each in found] == [2, 0]
    assert [each.id for each in found] == [f"11-{question_key(each.context, each.question)}" for each in found]


def task(number, question, *annotations):
    return {"id": number, "data": {"text": BRIDGE, "question": question}, "annotations": list(annotations)}


def marked(**value):
    return {"result": [{"value": value}]}


def test_label_studios_tasks(tmp_path):
    skipped = marked(start=0, end=3) | {"was_cancelled": True}
    tasks = [task(1, "Who paid?", skipped, marked(start=58, end=71)), task(2, "Who painted?", {"result": []})]
    assert answers_in(write_json(tmp_path / "a.json", tasks)) == BOTH
    assert answers_in(write_json(tmp_path / "a.json", task(1, "?", marked(text="Harbour Guild")))) == {"?": GUILD}
    for unclear, cause in [
        ([skipped], "task 3 was skipped"),
        ([], "not been annotated"),
        ([marked(text=["x"])], "typed"),
    ]:
        path = write_json(tmp_path / "a.json", [*tasks, task(3, "Why?", *unclear)])
        with pytest.raises(UserError, match=cause):
            read_examples(path)
        assert len(read_examples(path, Reading(labelled=False))) == 3


def test_label_studios_flat_exports(tmp_path):
    row = {"id": 1, "text": "a\nb, a\nb", "question": "?", "annotator": 1, "annotation_id": 7}
    spans = [{"start": 5, "end": 8, "text": "a\\nb", "labels": ["Answer"]}]
    as_json = write_json(tmp_path / "a.json", [row | {"answer": spans}])
    as_csv = write_csv(tmp_path / "a.csv", [[*row, "answer"], [*row.values(), json.dumps(spans)]])
    assert answers_in(as_json) == answers_in(as_csv) == {"?": ["a\nb", 5]}


@pytest.mark.parametrize("start", [22, 19], ids=["UTF-16 units", "characters"])
def test_label_studios_span_without_text_after_emoji(start, tmp_path):
    data = {"text": "🎉🎉🎉 It is covered. two years by law.", "question": "?"}
    span = {"start": start, "end": start + 9}
    whole = write_json(tmp_path / "a.json", [{"data": data, "annotations": [marked(**span)]}])
    flat = write_json(tmp_path / "b.json", [data | {"answer": [span], "annotator": 1, "annotation_id": 1}])
    assert answers_in(whole) == answers_in(flat) == {"?": ["two years", 19]}


def test_label_studios_span_beyond_its_text_is_refused(tmp_path):
    with pytest.raises(UserError, match="its span holds no text"):
        read_examples(write_json(tmp_path / "a.json", [task(1, "?", marked(start=80, end=431))]))


@pytest.mark.parametrize("method", ["to_csv", "to_json", "to_parquet", None])
def test_label_studios_flat_task_that_nobody_annotated_can_only_be_predicted(method, tmp_path):
    path = tmp_path / f"a.{(method or 'to_json')[3:]}"
    annotated = {"id": 1, "text": BRIDGE, "question": "Who?", "answer": "Guild", "annotator": 1, "annotation_id": 1}
    rows = [{"id": 2, "text": BRIDGE, "question": "Why?"}, annotated]
    getattr(pd.DataFrame(rows), method)(path) if method else write_json(path, rows)
    with pytest.raises(UserError, match="task 2 was skipped or has not been annotated"):
        read_examples(path)
    assert len(read_examples(path, Reading(labelled=False))) == 2


@pytest.mark.parametrize("address", ["/data/local-files/?d=my page.txt", "s3://bucket/page", "upload/3/page.txt"])
def test_label_studios_address_is_not_a_passage_without_an_answer(address, tmp_path):
    whole = [{"data": {"text": address, "question": "?"}, "annotations": [{"result": []}]}]
    flat = [["text", "question", "answer", "annotator", "annotation_id"], [address, "?", "", 1, 1]]
    for path in (write_json(tmp_path / "a.json", whole), write_csv(tmp_path / "a.csv", flat)):
        with pytest.raises(UserError, match="holds the address of a file"):
            read_examples(path, Reading(labelled=False))


def test_a_workbook_with_numbers_merged_cells_and_windows_line_breaks(tmp_path):
    rows = [HEADER, [f"A_x000D_\n{BRIDGE}", "When?", 2015], [None, "How many?", 5.0], [None, "Who painted?"]]
    path = write_workbook(tmp_path / "a.xlsx", rows, lambda sheet: sheet.merge_cells("A2:A4"))
    assert answers_in(path) == {"When?": ["2015", 30], "How many?": ["5", 43], "Who painted?": None}


@pytest.mark.parametrize(
    ("value", "shown_as", "cause"),
    [
        (datetime.date(2015, 5, 1), "mmm-yy", "stored as a date"),
        (0.5, "0%", "stored as the number 0.5"),
        ("#NAME?", "General", "the error #NAME"),
        ("=B2", "General", "a formula without a stored result"),
    ],
)
def test_an_answer_whose_spelling_a_spreadsheet_has_lost_is_refused(value, shown_as, cause, tmp_path):
    rows = [HEADER, [BRIDGE, "When?", value]]
    path = write_workbook(tmp_path / "a.xlsx", rows, lambda sheet: setattr(sheet["C2"], "number_format", shown_as))
    with pytest.raises(UserError, match=f"sheet 'Questions', cell C2: the answer is {cause}"):
        read_examples(path)


def test_a_workbook_with_two_sheets_of_questions_is_refused(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", [HEADER], lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(UserError, match="several sheets have questions: 'Questions', 'Questions Copy'"):
        read_examples(path)
