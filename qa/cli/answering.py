"""The commands that ask a model questions, and score its answers."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import qa
from qa.cli import shared
from qa.cli.shared import AllowImport, ColumnAssignments, Language, ModelFolder, Part, Questions
from qa.config.model_info import is_stored_model
from qa.data.partition import read_part
from qa.data.readers import read_predictions
from qa.runtime.errors import MOST_CANDIDATES
from qa.runtime.exported import is_exported
from qa.scoring import calibration, languages
from qa.scoring.metrics import official_scores
from qa.stored import trained_on
from qa.stored.rows import as_official, as_rows, table_writer
from qa.system import console
from qa.system.console import Assignments, Json, Overwrite, argument, option, say, warn
from qa.system.errors import UserError
from qa.system.files import json_bytes
from qa.system.outputs import Output


def evaluate(
    model: ModelFolder,
    file: Questions,
    as_json: Json = False,
    allow_import: AllowImport = None,
    split: Part = None,
    language: Language = None,
    assignments: ColumnAssignments = None,
    listing: Annotated[Path | None, option("PAGE.html", "Write every answer, to browse.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on a file of questions, and show how far its confidence can be trusted."""
    if listing:
        console.require_page("--listing", listing)
    columns, reader = shared.named_columns(assignments), qa.load_model(model, allow_import=allow_import or ())
    scores = reader.evaluate(
        file, split=split, language=language, columns=columns, listing=listing, progress=True, overwrite=overwrite
    )
    shared.show({name: value for name, value in scores.items() if as_json or not name.startswith("sure_")}, as_json)
    if not as_json:
        say("\n".join(["", *calibration.table(scores)]))
    if split == "train":
        warn("These are the training side's scores. They do not say how the model does on new questions.")
    else:
        _say_left_out(reader, model, scores)
    if scores["f1"] < scores["always_abstain_f1"]:
        warn("Always abstaining scores more. `qa calibrate MODEL FILE --threshold` refits when the model abstains.")
    warn_if_uncalibrated(reader, model)
    if not language and reader._scoring == languages.ENGLISH and not (own := reader._corpus.language).startswith("en"):
        warn(f"These scores follow English rules, as this model's training did. For its own, add --language {own}.")


def _say_left_out(reader: "qa.Model", name: str, scores: dict[str, float]) -> None:
    if reader._trained_on is None:
        warn(trained_on.unknown(name))
    elif scores["left_out"]:
        warn(f"{scores['left_out']:,} questions are left out, because {name} was trained on them.")


def calibrate(
    model: ModelFolder,
    file: Questions,
    output: Annotated[Path | None, option("DIR", "Store a copy here, and leave MODEL alone.")] = None,
    allow_import: AllowImport = None,
    split: Part = None,
    language: Language = None,
    assignments: ColumnAssignments = None,
    threshold: Annotated[bool, typer.Option("--threshold", help="Also refit when the model abstains.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model's confidence to questions that it was not trained on. Only --threshold changes answers."""
    columns, reader = shared.named_columns(assignments), qa.load_model(model, allow_import=allow_import or ())
    fit = partial(reader.calibrate, split=split, language=language, columns=columns, progress=True)
    scores = fit(file, output=output, threshold=threshold, overwrite=overwrite)
    _say_left_out(reader, model, scores)
    if threshold and reader._rules.threshold is None:
        say("Each of these questions has an answer, so the model will never abstain.")
    if threshold:
        change = "With the refitted threshold, F1 on these questions goes from {f1_before:.1f} to {f1:.1f}."
        say(f"{change.format(**scores)} Always abstaining scores {scores['always_abstain_f1']:.1f}.")
    fitted = f"{output or model} is now calibrated on {scores['total']:,} questions of {file}."
    say(f"{fitted} To check that, evaluate it on other questions.")


def predict(
    model: ModelFolder,
    file: Annotated[Path | None, argument("[FILE]", "Questions to answer.")] = None,
    output: Annotated[Path | None, option("PREDICTIONS", "Where to write {id: text}.")] = None,
    rows: Annotated[
        Path | None, option("TABLE", "Answers with offsets and confidence: .jsonl, .csv, .xlsx or .parquet.")
    ] = None,
    top_k: Annotated[int | None, option("N", "Candidates for each question.", min=1, max=MOST_CANDIDATES)] = None,
    context: Annotated[list[str] | None, option("TEXT", "A passage; repeat it for several.")] = None,
    question: Annotated[list[str] | None, option("TEXT", "The question about it.")] = None,
    allow_import: AllowImport = None,
    assignments: ColumnAssignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Answer a file of questions, or one question."""
    if len(question or []) > 1:
        raise UserError("--question may be given only once. Put several questions in a FILE.")
    inputs = [file] if file else []
    as_table = table_writer(rows) if rows else None
    table = Output("predict --rows", rows, overwrite, inputs) if rows else None
    if file and (output or rows) and not context and not question:
        if output and rows and output.resolve() == rows.resolve():
            raise UserError("--output and --rows must name different files.")
        if (top_k or 1) > 1 and not rows:
            raise UserError("--output holds one answer for each question. For --top-k, add --rows TABLE.")
        official = Output("predict --output", output, overwrite, inputs) if output else None
        columns, reader = shared.named_columns(assignments), qa.load_model(model, allow_import=allow_import or ())
        found = reader.predict_rows(file, top_k=top_k or 1, columns=columns, progress=True)
        if official:
            answers = as_official(found)
            official.write(json_bytes(answers))
            say(f"{len(answers):,} predictions are in {output}.")
    elif context and question and not file and not output:
        reader = qa.load_model(model, allow_import=allow_import or ())
        replies = reader.candidates(context, question[0], top_k or 1)
        found = [row | {"question": question[0]} for row in as_rows(["1"], [replies], passages=len(context) > 1)]
        if top_k:
            say("\n".join(map(_candidate, found)))
        else:
            say(replies[0].text or f"(no answer; the best span is: {replies[0].best_span})")
    else:
        raise UserError("Give either FILE with --output or --rows, or --context with --question.")
    if table and as_table:
        table.write(as_table(found))
        say(f"{len(found):,} rows are in {rows}.")
    if rows or top_k:
        warn_if_uncalibrated(reader, model)


def _candidate(row: dict[str, Any]) -> str:
    passage = f"passage {row['passage']}, " if "passage" in row else ""
    found = f"{row['answer']}  ({passage}characters {row['start']} to {row['end']})" if row["answer"] else "(no answer)"
    return f"{row['rank']}. {row['confidence']:>6.1%}  {found}"


def warn_if_uncalibrated(reader: "qa.Model", name: str) -> None:
    if not reader.calibrated:
        path = Path(name).expanduser()
        command = f"python -m qa calibrate {shlex.quote(name)} FILE{'' if is_stored_model(path) else ' --output DIR'}"
        remedy = "calibrate the model that it came from, and export again." if is_exported(path) else command
        warn(
            f"{name} is not calibrated, so its confidence may be far off. To mend that, on questions with answers "
            f"that it was not trained on: {remedy}"
        )


def score(
    file: Questions,
    predictions: Annotated[Path, argument("PREDICTIONS")],
    split: Part = None,
    language: Language = None,
    assignments: Assignments = None,
) -> None:
    """Score predictions as SQuAD's official script does, or MLQA's for another language."""
    settings = shared.corpus_settings(assignments, "corpus.")
    examples, scoring = read_part(file, settings, split), languages.language_code(language or settings.language)
    gold = {example.id: [answer.text for answer in example.answers or ()] for example in examples}
    shared.show(official_scores(gold, read_predictions(predictions), scoring), as_json=True)
    texts = [text for example in examples for text in (example.context, example.question)]
    asked_for_english = language and scoring == languages.ENGLISH
    if not asked_for_english and (notice := languages.scoring_notice(texts, scoring, "--language ")):
        warn(notice)
