"""The commands that prepare data and train on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from qa.cli.shared import Part, Preset, Questions, Threads, corpus_settings
from qa.config.model_info import FINGERPRINT, REVISION, as_begun, read_record
from qa.config.resolve import load_config
from qa.config.schema import CorpusConfig, TrainConfig
from qa.config.settings import parse_assignments
from qa.config.sizes import refuse_beyond_memory
from qa.data.answers import is_guessed, is_repaired, placed
from qa.data.corpus import Corpus, listed
from qa.data.partition import read_part
from qa.data.prepare import prepare as prepare_corpus
from qa.data.readers.squad import as_squad
from qa.data.report import describe, warnings
from qa.pretrained.start import assets_of, refuse_nothing_to_score, refuse_unfit, start_folder, vectors_for
from qa.system import console
from qa.system.console import Assignments, Data, Overwrite, Vectors, option, say, warn
from qa.system.files import json_bytes
from qa.system.outputs import Output


def prepare(data: Data = None, vectors: Vectors = None, assignments: Assignments = None) -> None:
    """Tokenise a dataset into the cache, and report on it."""
    config = load_config("bidaf_fast", parse_assignments(assignments or []))
    corpus = _corpus(data, vectors, config.corpus)
    say("\n".join([*describe(corpus, config), f"Prepared corpus: {corpus.folder}"]))


def convert(
    file: Questions,
    output: Annotated[Path, option("SQUAD.json", "The file to write.")],
    split: Part = None,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Write what was read from a file as SQuAD 2.0, with its offsets repaired."""
    converted = Output("convert --output", output, overwrite, [file])
    settings = corpus_settings(assignments, "corpus.")
    given = read_part(file, settings, split)
    examples = list(map(placed, given))
    converted.write(json_bytes(as_squad(examples)))
    unanswerable, repaired = sum(not each.answers for each in given), sum(map(is_repaired, given))
    guessed = sum(map(is_guessed, given))
    counts = f"{unanswerable:,} unanswerable, {repaired:,} offsets repaired, {guessed:,} places guessed"
    say(f"{len(given):,} questions ({counts}) are in {output}.")
    if lost := [each.id for each in examples if any(answer.start is None for answer in each.answers or ())]:
        warn(f"{len(lost):,} questions have an answer that is not in their context ({listed(lost)}). Its offset is -1.")


def train(
    preset: Preset,
    output: Annotated[Path, option("DIR", "The model's folder.")],
    data: Data = None,
    vectors: Vectors = None,
    threads: Threads = None,
    assignments: Assignments = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Start again, and replace the model in DIR.")] = False,
) -> None:
    """Train one model, then score all of dev and any test file. Repeating the command resumes it."""
    config = load_config(preset, parse_assignments(assignments or []), warn)
    refuse_nothing_to_score(config)
    begun = None if overwrite else read_record(output)
    corpus = corpus_to_train(config, data, vectors, begun.sources if begun else {})
    say("\n".join([corpus.info.headline, *warnings(corpus, as_begun(config, begun))]))
    from qa.system.device import dedicate_process
    from qa.training import run
    from qa.training.trainer import DivergedError

    dedicate_process(threads, config.precision)
    try:
        with restarted_if_graphs_fail(config):
            run.train(config, corpus, output, say, overwrite)
    except DivergedError as error:
        console.fail(f"Training diverged. {error} Try a lower optimizer.lr.", 1)


@contextmanager
def restarted_if_graphs_fail(config: TrainConfig) -> Iterator[None]:
    """The command then begins again in a sound process, without graphs. Training resumes from its last checkpoint."""
    from qa.system.device import default_device
    from qa.training.graphs import reason_to_restart

    try:
        yield
    except RuntimeError as error:
        if not (why := reason_to_restart(error, config, default_device())):
            raise
        warn(why)
        again = [word for word in sys.argv[1:] if word != "--overwrite"]
        os.execv(sys.executable, [sys.executable, "-m", "qa", *again, "--set", "graphs=false"])


def corpus_to_train(config: TrainConfig, data: str | None, vectors: str | None, begun: dict[str, str]) -> Corpus:
    """Prepared only once the cheap checks have passed. `begun` are the sources that a run began with, if it has."""
    refuse_beyond_memory(config.model)
    refuse_unfit(config, assets_of(config, start_folder(config, begun.get(REVISION))))
    return _corpus(data, vectors_for([config], vectors), config.corpus, begun.get(FINGERPRINT))


def _corpus(data: str | None, vectors: str | None, settings: CorpusConfig, resuming: str | None = None) -> Corpus:
    corpus, notices = prepare_corpus(data, vectors, settings, say=warn, resuming=resuming)
    for notice in notices:
        warn(notice)
    return corpus
