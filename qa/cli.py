"""`python -m qa`. Heavy libraries are imported inside the commands, after the cheap checks."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qa import api, console
from qa.config import CorpusConfig
from qa.console import Assignments, Data, Json, Vectors, say, warn
from qa.data.readers import read_examples, read_predictions
from qa.errors import UserError
from qa.files import json_bytes, write_atomically
from qa.metrics import official_scores
from qa.resolve import load_config
from qa.settings import parse_assignments
from qa.start import vectors_for

if TYPE_CHECKING:
    from qa.data.corpus import Corpus

app = console.new_app("Train, evaluate and ask BiDAF and QANet.")

Preset = Annotated[str, typer.Argument(metavar="PRESET_OR_FILE", help="A preset's name, or a YAML file of settings.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="The output of `qa train`, or a search's best/.")]
Questions = Annotated[Path, typer.Argument(metavar="FILE", help="Questions with their answers.")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="CPU threads; by default one per core.")]
AllowImport = Annotated[
    list[str] | None, typer.Option(metavar="MODULE", help="Let a stored model import this module of your own.")
]


@app.command()
def prepare(data: Data = None, vectors: Vectors = None, assignments: Assignments = None) -> None:
    """Tokenise a dataset into the cache, and report on it."""
    corpus = _corpus(data, vectors, load_config("bidaf", parse_assignments(assignments or [])).corpus)
    for line in corpus.info.describe():
        say(line)
    say(f"Prepared corpus: {corpus.folder}")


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
    corpus = _corpus(data, vectors_for(config.start_from, vectors), config.corpus)
    for line in [f"Data: {corpus.info.label}. Vectors: {corpus.info.vectors}.", *corpus.info.warnings()]:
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
def evaluate(model: ModelFolder, file: Questions, as_json: Json = False, allow_import: AllowImport = None) -> None:
    """Score a model on a file of questions, with its stored no-answer threshold."""
    _show(api.load_model(model, allow_import=allow_import or ()).evaluate(file), as_json)


@app.command()
def predict(
    model: ModelFolder,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Questions to answer.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="PREDICTIONS", help="Where to write {id: text}.")] = None,
    context: Annotated[str | None, typer.Option(metavar="TEXT", help="The passage.")] = None,
    question: Annotated[str | None, typer.Option(metavar="TEXT", help="The question about it.")] = None,
    allow_import: AllowImport = None,
) -> None:
    """Answer a file of questions, or one question."""
    if file and output and context is None and question is None:
        if output.is_dir() or output.resolve() == file.resolve():
            raise UserError(f"--output {output} must name a file other than the questions.")
        answers = api.load_model(model, allow_import=allow_import or ()).predict(file)
        write_atomically(output, json_bytes(answers))
        say(f"{len(answers):,} predictions are in {output}.")
    elif context is not None and question is not None and not file and not output:
        reply = api.load_model(model, allow_import=allow_import or ()).ask(context, question)
        say(reply.text or f"(no answer; the best span is: {reply.best_span})")
    else:
        raise UserError("Give either FILE with --output, or --context with --question.")


@app.command()
def score(file: Questions, predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS")]) -> None:
    """Score predictions as SQuAD's official script does."""
    gold = {example.id: [answer.text for answer in example.answers or ()] for example in read_examples(file)}
    _show(official_scores(gold, read_predictions(predictions)), as_json=True)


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
    corpus = _corpus(data, vectors_for(config.start_from, vectors), config.corpus)
    from qa.bench import bench as measure
    from qa.device import dedicate_process, default_device

    dedicate_process(threads)
    _show(measure(config, corpus, default_device()), as_json)


def _corpus(data: str | None, vectors: str | None, settings: CorpusConfig) -> "Corpus":
    from qa.data.prepare import prepare as prepare_corpus

    corpus, notices = prepare_corpus(data, vectors, settings, say=warn)
    for notice in notices:
        warn(notice)
    return corpus


def _show(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(values, indent=2))
        return
    for name, value in values.items():
        say(f"{name:<22}" + format(value, {float: ",.2f", int: ","}.get(type(value), "")))


def main() -> None:
    console.run(app, "qa")
