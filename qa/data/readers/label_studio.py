"""Label Studio's JSON export: a list of tasks, each with its data and its annotations."""

from dataclasses import replace
from typing import Any

from qa.data.example import Example
from qa.data.readers import columns
from qa.data.readers.columns import Reading
from qa.data.readers.records import AnswerRecord, Offset, Record, answers_of, parse
from qa.errors import UserError, located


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
        chosen = columns.choose(data, replace(reading, labelled=False), text_is="context")
    fields = {field: data[column] for field, column in chosen.items()}
    task = parse(_Task, {"id": record.get("id")} | fields | {"annotations": record["annotations"]}, where)
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    values = [result.value for annotation in submitted for result in annotation.result]
    spans = [_span(value, task.context) for value in values if value.start is not None or isinstance(value.text, str)]
    if reading.labelled and not submitted:
        raise UserError(
            f"{where}: task {record.get('id')} was skipped or has not been annotated, so it may or may not have an "
            "answer. Export only the annotated tasks."
        )
    if reading.labelled and not spans and any(value.text for value in values):
        raise UserError(f"{where}: task {record.get('id')} has typed text and no marked span. Mark the answer.")
    answers = answers_of(spans if submitted else None, None)
    return Example(task.id or "", task.context, task.question, answers, task.title or "")


def flat_span(span: dict[str, Any], context: Any) -> dict[str, Any]:
    """A marked span of the JSON-MIN or CSV export, as a row's answer."""
    if "start" not in span or not isinstance(context, str):
        return span
    return _span(parse(_Value, span, "a marked span"), context).model_dump()


def _span(value: _Value, context: str) -> AnswerRecord:
    """The export may leave a span's text out, or spell its line breaks with a backslash."""
    marked = context[value.start : value.end]
    is_marked = not isinstance(value.text, str) or value.text.replace("\\n", "\n") == marked
    return AnswerRecord(text=marked if is_marked else str(value.text), answer_start=value.start)
