"""Label Studio's exports: JSON, with each task's data and annotations, and the flat JSON-MIN and CSV."""

import re
from dataclasses import replace
from typing import Any

from qa.data.example import Example
from qa.data.readers import columns
from qa.data.readers.columns import Reading
from qa.data.readers.records import AnswerRecord, Offset, Record, answers_of, parse
from qa.system.errors import UserError, located

_ADDRESS = re.compile(r"/data/.+|[a-z][\w-]*://\S+|\S*/\S+\.(txt|html?)")


class _Value(Record):
    start: Offset = None
    end: Offset = None
    text: str | list[str] | None = None  # a list is what was typed into a text area


class _Result(Record):
    value: _Value = _Value()


class _Annotation(Record):
    result: list[_Result] = []
    was_cancelled: bool = False


class _Task(Record):
    id: str | None = None
    title: str | None = None
    context: str
    question: str
    annotations: list[_Annotation] = []


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and "annotations" in record


def read_task(record: dict[str, Any], reading: Reading, where: str) -> Example:
    """The spans that annotators marked are the answers. An annotation that marks none says that there is none."""
    data = record["data"]
    with located(where):
        chosen = columns.choose(tuple(data), replace(reading, labelled=False), text_is="context")
    fields = {field: data[column] for field, column in chosen.items()}
    task = parse(_Task, {"id": record.get("id")} | fields | {"annotations": record["annotations"]}, where)
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    values = [result.value for annotation in submitted for result in annotation.result]
    spans = [_span(value, task.context) for value in values if value.start is not None or isinstance(value.text, str)]
    with located(where):
        _refuse_unusable(record.get("id"), task.context, bool(submitted), reading)
    if reading.labelled and not spans and any(value.text for value in values):
        raise UserError(f"{where}: task {record.get('id')} has typed text and no marked span. Mark the answer.")
    answers = answers_of(spans if submitted else None, None)
    return Example(task.id or "", task.context, task.question, answers, task.title or "")


def fill_flat_rows(rows: list[Any]) -> None:
    """JSON-MIN leaves out of a row what CSV leaves empty."""
    annotated = [row for row in rows if isinstance(row, dict) and "annotation_id" in row]
    if empty := dict.fromkeys(name for row in annotated for name in row):
        rows[:] = [empty | row if isinstance(row, dict) else row for row in rows]


def flat_task(fields: dict[str, Any], annotation_id: Any, reading: Reading) -> dict[str, Any]:
    """The fields of a row of a flat export, with its marked spans as answers."""
    context = str(fields["context"])
    _refuse_unusable(fields.get("id"), context, annotation_id is not None and str(annotation_id).strip() != "", reading)
    if "answer" not in fields:
        return fields
    spans = [_span(parse(_Value, each, "a span"), context) if "start" in each else each for each in fields["answer"]]
    return fields | {"answer": spans}


def _refuse_unusable(task: object, context: str, is_annotated: bool, reading: Reading) -> None:
    if _ADDRESS.fullmatch(context.strip()):
        raise UserError(
            f"task {task} holds the address of a file, {context.strip()[:80]!r}, in place of its text. "
            "Put that file's text there."
        )
    if reading.labelled and not is_annotated:
        raise UserError(
            f"task {task} was skipped or has not been annotated, so it may or may not have an answer. "
            "Export only the annotated tasks."
        )


def _span(value: _Value, context: str) -> AnswerRecord:
    """The export may leave a span's text out, or spell its line breaks with a backslash."""
    text = value.text if isinstance(value.text, str) else ""
    spelled = text if text in context else text.replace("\\n", "\n")
    return AnswerRecord(text=spelled, answer_start=value.start, marked_end=None if value.start is None else value.end)
