"""`python -m qa`. Heavy libraries are imported inside the commands, after the cheap checks."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qa import api, console, languages
from qa.config import CorpusConfig
from qa.console import Assignments, Data, Json, Vectors, say, warn
from qa.data.answers import is_repaired, placed
from qa.data.convert import as_squad, read_part
from qa.data.readers import read_predictions
from qa.data.summary import listed
from qa.errors import UserError
from qa.files import json_bytes, write_atomically
from qa.metrics import official_scores
from qa.model_info import read_model_info
from qa.resolve import load_config, resolve
from qa.settings import flatten, parse_assignments
from qa.sizes import refuse_beyond_memory
from qa.start import vectors_for
from qa.training.record import FINGERPRINT, as_begun, read_record

if TYPE_CHECKING:
    from qa.data.corpus import Corpus

app = console.new_app("Train, evaluate and ask BiDAF and QANet.")

Preset = Annotated[str, typer.Argument(metavar="PRESET_OR_FILE", help="A preset, a YAML file, or a stored model.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="The output of `qa train`, or a search's best/.")]
Questions = Annotated[Path, typer.Argument(metavar="FILE", help="Questions with their answers.")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="CPU threads; by default one per core.")]
AllowImport = Annotated[
    list[str] | None, typer.Option(metavar="MODULE", help="Let a stored model import this module of your own.")
]
Part = Annotated[
    str | None, typer.Option(metavar="train|dev", help="Only this side of the split that training makes of FILE.")
]
Language = Annotated[str | None, typer.Option(metavar="CODE", help="Score by this language's rules, such as de or zh.")]
ColumnAssignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Name a column, as in corpus.columns.context=review."),
]


@app.command()
def prepare(data: Data = None, vectors: Vectors = None, assignments: Assignments = None) -> None:
    """Tokenise a dataset into the cache, and report on it."""
    config = load_config("bidaf_fast", parse_assignments(assignments or []))
    corpus = _corpus(data, vectors, config.corpus)
    from qa.data.report import describe

    for line in describe(corpus, config):
        say(line)
    say(f"Prepared corpus: {corpus.folder}")


@app.command()
def convert(
    file: Questions,
    output: Annotated[Path, typer.Option(metavar="SQUAD.json", help="The file to write.")],
    split: Part = None,
    assignments: Assignments = None,
) -> None:
    """Write what was read from a file as SQuAD 2.0, with its offsets repaired."""
    _refuse_overwriting(file, output)
    settings = _corpus_settings(assignments, "corpus.")
    given = read_part(file, settings, split)
    examples = list(map(placed, given))
    write_atomically(output, json_bytes(as_squad(examples)))
    unanswerable, repaired = sum(not each.answers for each in given), sum(map(is_repaired, given))
    say(f"{len(given):,} questions ({unanswerable:,} unanswerable, {repaired:,} offsets repaired) are in {output}.")
    if lost := [each.id for each in examples if any(answer.start is None for answer in each.answers or ())]:
        warn(f"{len(lost):,} questions have an answer that is not in their context ({listed(lost)}). Its offset is -1.")


@app.command()
def train(
    preset: Preset,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder.")],
    data: Data = None,
    vectors: Vectors = None,
    threads: Threads = None,
    assignments: Assignments = None,
) -> None:
    """Train one model, then score all of dev. Repeating the command resumes it."""
    config = load_config(preset, parse_assignments(assignments or []))
    refuse_beyond_memory(config.model)
    begun = read_record(output)
    fingerprint = begun.sources.get(FINGERPRINT) if begun else None
    corpus = _corpus(data, vectors_for(config.start_from, vectors), config.corpus, fingerprint)
    from qa.data.report import warnings

    for line in [
        f"Data: {corpus.info.label}. Vectors: {corpus.info.vectors}.",
        *warnings(corpus, as_begun(config, begun)),
    ]:
        say(line)
    from qa.device import dedicate_process
    from qa.training import run
    from qa.training.trainer import DivergedError

    dedicate_process(threads)
    try:
        run.train(config, corpus, output, say)
    except DivergedError as error:
        console.fail(f"Training diverged. {error} Try a lower optimizer.lr.", 1)


@app.command()
def evaluate(
    model: ModelFolder,
    file: Questions,
    as_json: Json = False,
    allow_import: AllowImport = None,
    split: Part = None,
    language: Language = None,
    assignments: ColumnAssignments = None,
    listing: Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Write every answer, to browse.")] = None,
) -> None:
    """Score a model on a file of questions, with its stored no-answer threshold."""
    if listing:
        console.require_page("--listing", listing)
    columns, reader = _columns(assignments), api.load_model(model, allow_import=allow_import or ())
    _show(reader.evaluate(file, split=split, language=language, columns=columns, listing=listing), as_json)
    info = read_model_info(model)
    if not language and info.scoring == languages.ENGLISH and not (own := info.config.corpus.language).startswith("en"):
        warn(f"These scores follow English rules, as this model's training did. For its own, add --language {own}.")


@app.command()
def predict(
    model: ModelFolder,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Questions to answer.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="PREDICTIONS", help="Where to write {id: text}.")] = None,
    context: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="The passage.")] = None,
    question: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="The question about it.")] = None,
    allow_import: AllowImport = None,
    assignments: ColumnAssignments = None,
) -> None:
    """Answer a file of questions, or one question."""
    for flag, texts in (("--context", context), ("--question", question)):
        if len(texts or []) > 1:
            raise UserError(f"{flag} may be given only once. Put several passages or questions in a FILE.")
    if file and output and not context and not question:
        _refuse_overwriting(file, output)
        columns = _columns(assignments)
        answers = api.load_model(model, allow_import=allow_import or ()).predict(file, columns=columns)
        write_atomically(output, json_bytes(answers))
        say(f"{len(answers):,} predictions are in {output}.")
    elif context and question and not file and not output:
        reply = api.load_model(model, allow_import=allow_import or ()).ask(context[0], question[0])
        say(reply.text or f"(no answer; the best span is: {reply.best_span})")
    else:
        raise UserError("Give either FILE with --output, or --context with --question.")


@app.command()
def score(
    file: Questions,
    predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS")],
    split: Part = None,
    language: Language = None,
    assignments: Assignments = None,
) -> None:
    """Score predictions as SQuAD's official script does, or MLQA's for another language."""
    settings = _corpus_settings(assignments, "corpus.")
    examples, scoring = read_part(file, settings, split), languages.language_code(language or settings.language)
    gold = {example.id: [answer.text for answer in example.answers or ()] for example in examples}
    _show(official_scores(gold, read_predictions(predictions), scoring), as_json=True)
    found = None if language else languages.unspaced_language(example.context for example in examples)
    if found and found != scoring:
        warn(f"{file} seems to be in {languages.UNSPACED_LANGUAGES[found]}. To score it so, add --language {found}.")
    elif scoring not in languages.PUBLISHED_RULES:
        warn(f"MLQA has no rules for scoring {scoring!r}, so no word was counted as an article.")


@app.command()
def bench(
    preset: Preset,
    data: Data = None,
    vectors: Vectors = None,
    threads: Threads = None,
    as_json: Json = False,
    assignments: Assignments = None,
) -> None:
    """Measure speed, latency, size and peak memory, on the data's real lengths."""
    config = load_config(preset, parse_assignments(assignments or []))
    refuse_beyond_memory(config.model)
    corpus = _corpus(data, vectors_for(config.start_from, vectors), config.corpus)
    from qa.bench import bench as measure
    from qa.device import dedicate_process, default_device

    dedicate_process(threads)
    _show(measure(config, corpus, default_device()), as_json)


def _corpus(data: str | None, vectors: str | None, settings: CorpusConfig, resuming: str | None = None) -> "Corpus":
    from qa.data.prepare import prepare as prepare_corpus

    corpus, notices = prepare_corpus(data, vectors, settings, say=warn, resuming=resuming)
    for notice in notices:
        warn(notice)
    return corpus


def _corpus_settings(assignments: list[str] | None, group: str) -> CorpusConfig:
    """`--set` for a command that trains nothing. Each name must begin with `group`."""
    settings = flatten(parse_assignments(assignments or []))
    for name in settings:
        if not name.startswith(group):
            raise UserError(f"{name} does not apply to this command, which takes only {group}* settings.")
    return resolve(settings).corpus


def _columns(assignments: list[str] | None) -> dict[str, str]:
    return _corpus_settings(assignments, "corpus.columns.").columns.model_dump(exclude_none=True)


def _refuse_overwriting(questions: Path, output: Path) -> None:
    if output.is_dir() or output.resolve() == questions.resolve():
        raise UserError(f"--output {output} must name a file other than the questions.")


def _show(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(values, indent=2))
        return
    for name, value in values.items():
        say(f"{name:<22}" + format(value, {float: ",.2f", int: ","}.get(type(value), "")))


def main() -> None:
    console.run(app, "qa")
