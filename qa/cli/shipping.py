"""The commands that export a model and time it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from qa import api
from qa.cli.answering import warn_if_uncalibrated
from qa.cli.shared import AllowImport, ColumnAssignments, ModelFolder, Threads, named_columns, show
from qa.cli.training import bench_training
from qa.config.model_info import is_stored_model, read_model_info
from qa.config.presets import PRESETS
from qa.config.schema import ColumnsConfig
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.pretrained.fetch import is_pretrained
from qa.system.console import Assignments, Data, Json, Overwrite, Vectors, say
from qa.system.errors import UserError, require_export_extra
from qa.system.memory import peak_process_mb
from qa.system.outputs import Output


def export(
    model: ModelFolder,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    int8: Annotated[bool, typer.Option("--int8", help="Round the weights to 8 bits.")] = False,
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare it with MODEL on these questions, not generated ones.")
    ] = None,
    allow_import: AllowImport = None,
    assignments: ColumnAssignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as a folder that answers under onnxruntime, without torch or this package."""
    require_export_extra("Exporting", "onnx", "onnxruntime")
    folder = Output("export --output", output, overwrite, [model], folder=True)
    pairs = _pairs(model, check, assignments) if check else None
    from qa.export.folder import export as write
    from qa.stored.model import Model

    reader = Model(model, allow_import or ())
    agreement = write(reader, folder, int8, pairs)
    megabytes = sum(path.stat().st_size for path in output.rglob("*") if path.is_file()) / 1e6
    asked = f"questions of {check}" if check else "generated questions"
    say(f"The export gives the model's own answer to {agreement.same:,} of {agreement.questions:,} {asked}.")
    say(f"It is in {output}, and takes {megabytes:,.1f} MB. Its reader.py says how to use it.")
    warn_if_uncalibrated(reader, model)


def bench(
    preset: Annotated[
        str, typer.Argument(metavar="MODEL_OR_PRESET", help="A stored or exported model, a preset or a YAML file.")
    ],
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Questions to time a model on.")] = None,
    data: Data = None,
    vectors: Vectors = None,
    threads: Threads = None,
    as_json: Json = False,
    assignments: Assignments = None,
    allow_import: AllowImport = None,
) -> None:
    """Time a model from text to answer, or a preset's training. Both give the peak memory."""
    from qa.runtime.exported import is_exported

    path = Path(preset).expanduser()
    is_settings = preset in PRESETS or path.suffix in (".yaml", ".yml")
    if is_settings or not (is_exported(path) or is_stored_model(path) or is_pretrained(preset)):
        if file:
            raise UserError(f"{preset} is not a model, so it takes no FILE. To time its training, give --data.")
        show(bench_training(preset, data, vectors, threads, assignments), as_json)
    elif data or vectors:
        raise UserError(f"{preset} is a model, which is timed on a FILE of questions, and not on --data or --vectors.")
    else:
        show(_bench_answers(preset, file, threads, assignments, allow_import or []), as_json)


def _bench_answers(
    model: str, file: Path | None, threads: int | None, assignments: list[str] | None, allow_import: list[str]
) -> dict[str, object]:
    from qa.export.answer_speed import time_answers
    from qa.export.check import built_in_pairs
    from qa.runtime.answering import Answerer
    from qa.runtime.exported import Reader, is_exported

    pairs = _pairs(model, file, assignments) if file else built_in_pairs()
    reader: Answerer
    if is_exported(Path(model).expanduser()):
        require_export_extra("Timing an export", "onnxruntime")
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # spaCy would import it, and it would count
        reader, device = Reader(model, threads), f"CPU, onnxruntime, threads: {threads or 'all'}"
    else:
        from qa.system.device import dedicate_process, default_device, describe

        dedicate_process(threads)
        reader, device = api.load_model(model, allow_import=allow_import), describe(default_device())
    data = file.name if file else "generated passages; give a FILE to time your own"
    return {**time_answers(reader, pairs), "peak_memory_mb": peak_process_mb(), "device": device, "data": data}


def _pairs(model: str, file: Path, assignments: list[str] | None) -> list[tuple[str, str]]:
    named, folder = named_columns(assignments), Path(model).expanduser()
    remembered = not named and is_stored_model(folder)
    columns = read_model_info(folder).config.corpus.columns if remembered else ColumnsConfig(**named)
    return [(each.context, each.question) for each in read_examples(file, Reading(columns, remembered, labelled=False))]
