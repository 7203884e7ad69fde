"""The commands that export a model and time it."""

import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from qa import api
from qa.cli.answering import warn_if_uncalibrated
from qa.cli.shared import AllowImport, ColumnAssignments, ModelFolder, Threads, named_columns, show
from qa.cli.training import corpus_to_train, restarted_if_graphs_fail
from qa.config.model_info import is_stored_model, read_model_info
from qa.config.presets import PRESETS
from qa.config.resolve import load_config
from qa.config.schema import ColumnsConfig, TrainConfig
from qa.config.settings import parse_assignments
from qa.data import practice
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.pretrained.fetch import is_pretrained
from qa.runtime.answering import Answerer
from qa.runtime.exported import Reader, is_exported
from qa.system.console import Assignments, Data, Json, Overwrite, Vectors, argument, option, say, warn
from qa.system.errors import UserError, require_extra
from qa.system.measuring import answer_times, peak_process_mb
from qa.system.outputs import Output

SECONDS, MOST_QUESTIONS = 20.0, 1000  # of timing a model's answers


def export(
    model: ModelFolder,
    output: Annotated[Path, option("DIR", "The folder to write.")],
    int8: Annotated[bool, typer.Option("--int8", help="Round the weights to 8 bits.")] = False,
    check: Annotated[
        Path | None, option("FILE", "Compare it with MODEL on these questions, not generated ones.")
    ] = None,
    allow_import: AllowImport = None,
    assignments: ColumnAssignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as a folder that answers under onnxruntime, without torch or this package."""
    require_extra("Exporting", "export", "onnx", "onnxruntime")
    folder = Output("export --output", output, overwrite, [model], folder=True)
    pairs = _pairs(model, check, assignments)
    from qa.export.folder import export as write
    from qa.stored.model import Model

    reader = Model(model, allow_import or ())
    same = write(reader, folder, int8, pairs)
    megabytes = sum(path.stat().st_size for path in output.rglob("*") if path.is_file()) / 1e6
    asked = f"questions of {check}" if check else "generated questions"
    say(f"The export gives the model's own answer to {same:,} of {len(pairs):,} {asked}.")
    say(f"It is in {output}, and takes {megabytes:,.1f} MB. Its reader.py says how to use it.")
    warn_if_uncalibrated(reader, model)


def bench(
    subject: Annotated[str, argument("MODEL_OR_PRESET", "A stored or exported model, a preset or a YAML file.")],
    file: Annotated[Path | None, argument("[FILE]", "Questions to time a model on.")] = None,
    data: Data = None,
    vectors: Vectors = None,
    threads: Threads = None,
    as_json: Json = False,
    assignments: Assignments = None,
    allow_import: AllowImport = None,
) -> None:
    """Measure speed and peak memory: a model's as it answers FILE, or a preset's as it trains on --data."""
    path = Path(subject).expanduser()
    is_settings = subject in PRESETS or path.suffix in (".yaml", ".yml")
    is_model = not is_settings and (is_exported(path) or is_stored_model(path) or is_pretrained(subject))
    if is_model and (data or vectors):
        raise UserError(f"{subject} is a model, which is timed on a FILE of questions, and not on --data or --vectors.")
    if file and not is_model:
        raise UserError(f"{subject} is not a model, so it takes no FILE. To time its training, give --data.")
    if is_model:
        measured = _answering(subject, _pairs(subject, file, assignments), threads, allow_import or [])
        measured["data"] = file.name if file else "generated passages; give a FILE to time your own"
    else:
        measured = _training(load_config(subject, parse_assignments(assignments or []), warn), data, vectors, threads)
    show(measured, as_json)


def _training(config: TrainConfig, data: str | None, vectors: str | None, threads: int | None) -> dict[str, Any]:
    corpus = corpus_to_train(config, data, vectors, {})
    from qa.system.device import dedicate_process, default_device
    from qa.training.bench import bench

    dedicate_process(threads, config.precision)
    with restarted_if_graphs_fail(config):
        return bench(config, corpus, default_device())


def _answering(model: str, pairs: list[tuple[str, str]], threads: int | None, allowed: list[str]) -> dict[str, Any]:
    """From text to answer, one question at a time, on a fixed shuffle of the pairs."""
    reader: Answerer
    if is_exported(Path(model).expanduser()):
        require_extra("Timing an export", "export", "onnxruntime")
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # spaCy would import it, and it would count
        reader, device = Reader(model, threads), f"CPU, onnxruntime, threads: {threads or 'all'}"
    else:
        from qa.system.device import dedicate_process, default_device, describe

        dedicate_process(threads)
        reader, device = api.load_model(model, allow_import=allowed), describe(default_device())
    reader.ask("The first answer loads the tokeniser.", "What does it load?")
    order = np.random.RandomState(0).permutation(len(pairs))[:MOST_QUESTIONS]
    times = answer_times(lambda index: reader.ask(*pairs[index]), order, passes=1, seconds=SECONDS)
    speed = {"questions": len(times), "median_ms": float(np.median(times)), "p95_ms": float(np.percentile(times, 95))}
    return speed | {"peak_memory_mb": peak_process_mb(), "device": device}


def _pairs(model: str, file: Path | None, assignments: list[str] | None) -> list[tuple[str, str]]:
    if not file:
        return practice.pairs()
    named, folder = named_columns(assignments), Path(model).expanduser()
    remembered = not named and is_stored_model(folder)
    columns = read_model_info(folder).config.corpus.columns if remembered else ColumnsConfig(**named)
    return [(each.context, each.question) for each in read_examples(file, Reading(columns, remembered, labelled=False))]
