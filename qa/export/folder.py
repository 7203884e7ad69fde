"""Writing the exported folder: whole and checked against its original, or not at all."""

import importlib.metadata
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from qa import runtime
from qa.config.model_info import TRAINED_ON
from qa.data import practice
from qa.export import graph
from qa.runtime import exported
from qa.runtime.answering import Answerer
from qa.runtime.decoding import Logits
from qa.runtime.windows import Encoding, Tokenized, Windows, cut
from qa.stored import trained_on
from qa.stored.model import Model
from qa.system.errors import UserError, summary_of
from qa.system.files import write_manifest
from qa.system.outputs import Output

Pairs = Sequence[tuple[str, str]]  # (context, question)

# Of probability, how much may move between tokens: in any one row of the graph alone, and on average once rounded.
GRAPH_TOLERANCE, ROUNDED_TOLERANCE = 0.005, 0.15
MOST_CHANGED, TIE = 0.25, 0.05  # the share of answers that may change, but for those whose margins are as close as this
SAMPLE = 48


def export(model: Model, output: Output, int8: bool, pairs: Pairs) -> int:
    """Returns how many of the `pairs` get the model's own answer from it. It leaves the model on the CPU."""
    family, network, rules = model._family, model._network, model._rules
    model._on_cpu()
    with output.filled() as folder:
        tokens, batches = shapes(family.encoding, rules.max_context)
        graph.write_graph(network, family, family.encoding.arrays(tokens, batches[0]), folder / exported.NETWORK)
        check_graph(folder / exported.NETWORK, model, tokens, batches)
        if int8:
            graph.quantise(folder / exported.NETWORK)
        for name, data in family.exported(network).items():
            (folder / name).write_bytes(data)
        if model._trained_on is not None:
            (folder / TRAINED_ON).write_bytes(trained_on.to_bytes(model._trained_on))
        manifest = {
            "format_version": exported.FORMAT_VERSION,
            "rules": rules._asdict(),
            "int8": int8,
            "model": family.config.model.model_dump(),
            "corpus": model._corpus.model_dump(),
            "earlier_data": model._earlier_data,
            "scoring": model._scoring,
        }
        write_manifest(folder / exported.MANIFEST, manifest)
        shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copyfile(Path(__file__).with_name("reader.py"), folder / "reader.py")
        # The tokeniser's version is pinned, since another might split text differently.
        pinned = [f"{name}=={importlib.metadata.version(name)}" for name in family.config.tokeniser_packages]
        (folder / "requirements.txt").write_text("\n".join(["numpy", "onnxruntime", *pinned, ""]))
        return check_reader(model, exported.Reader(folder), pairs, int8)


def shapes(encoding: Encoding, max_context: int) -> tuple[Tokenized, list[Windows]]:
    """A padded batch to trace, and then others: one short row, a full window, and more rows of other lengths."""
    pairs = practice.pairs(SAMPLE)
    long = " ".join(context for context, _ in pairs)
    pairs = [("Rope, 9 m.", "What?"), *pairs[:6], (long, " ".join(question for _, question in pairs[:3]))]
    tokens = encoding.encode([each[0] for each in pairs], [each[1] for each in pairs], np.arange(len(pairs)))
    windows = cut(tokens, np.arange(len(pairs)), min(max_context, 600))
    return tokens, [windows[np.array(rows)] for rows in ([0, 1, 2], [0], [-1], [3, 4, -1, 0, 5])]


def check_graph(file: Path, original: Answerer, tokens: Tokenized, batches: list[Windows]) -> None:
    with _running():
        session, gaps = exported.open_session(file), []
        for windows in batches:
            arrays = original._encoding.arrays(tokens, windows)
            logits = session.run(None, {each.name: arrays[each.name] for each in session.get_inputs()})
            gaps.append(_moved(original._run(tokens, windows), Logits(*logits), windows))
    if not np.concatenate(gaps).max() <= GRAPH_TOLERANCE:
        raise UserError(
            "The model cannot be exported: its graph gives other scores than the model does. That happens where "
            "Python code depends on a tensor's size or values, as `len(x)`, `int(x)` and `if x` do."
        )


def check_reader(original: Answerer, copy: Answerer, pairs: Pairs, int8: bool) -> int:
    """From text to answer, with the vectors and weights as they were rounded."""
    contexts, questions = [each[0] for each in pairs[:SAMPLE]], [each[1] for each in pairs[:SAMPLE]]
    numbers = np.arange(len(contexts))
    ours, theirs = (each._encoding.encode(contexts, questions, numbers) for each in (original, copy))
    windows = cut(ours, numbers, original._rules.max_context)[:SAMPLE]
    rows = [windows[row : row + 1] for row in range(len(windows))]
    with _running():
        moved = np.mean([_moved(original._run(ours, row), copy._run(theirs, row), row) for row in rows])
    replies = list(zip(original.ask_all(pairs), copy.ask_all(pairs), strict=True))
    same = sum(one.text == other.text for one, other in replies)  # abstentions included
    changed = np.mean([one.text != other.text and abs(one.margin - other.margin) > TIE for one, other in replies])
    if not moved <= ROUNDED_TOLERANCE or (changed > MOST_CHANGED and len(pairs) >= SAMPLE):
        remedy = " Leave --int8 out." if int8 else ""
        raise UserError(
            f"The export differs too much from the model: it gives the same answer to {same:,} of "
            f"{len(pairs):,} questions, and {moved:.0%} of the probability moves.{remedy}"
        )
    return same


@contextmanager
def _running() -> Iterator[None]:
    """onnxruntime's errors share no class. Their text names the operation."""
    try:
        yield
    except Exception as error:
        raise UserError(f"The model cannot be exported: its graph does not run. {summary_of(error)}") from error


def _moved(original: Logits, copy: Logits, windows: Windows) -> np.ndarray:
    """For each row, the most probability that moves: between starts, between ends, or to and from answering."""
    if [each.shape for each in original] != [each.shape for each in copy]:
        return np.ones(len(windows))
    real = np.arange(original.start.shape[1]) <= windows.length[:, None]
    gaps = [np.abs(expit(original.answerable) - expit(copy.answerable))]
    for pair in zip(original[:2], copy[:2], strict=True):
        one, other = (softmax(np.where(real, each, -np.inf), axis=1) for each in pair)
        gaps.append(np.abs(one - other).sum(1) / 2)
    return np.max(gaps, axis=0)
