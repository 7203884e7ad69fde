"""Comparing an export with its original, before it is given its name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from qa.data import practice
from qa.runtime.answering import Answerer
from qa.runtime.decoding import Logits
from qa.runtime.exported import open_session
from qa.runtime.windows import Encoding, Tokenized, Windows, cut
from qa.system.errors import UserError, summary_of

Pairs = Sequence[tuple[str, str]]  # (context, question)

# Of probability, how much may move between tokens: in any one row of the graph alone, and on average once rounded.
GRAPH_TOLERANCE, ROUNDED_TOLERANCE = 0.005, 0.15
MOST_CHANGED, TIE = 0.25, 0.05  # the share of answers that may change, but for those whose margins are as close as this
SAMPLE = 48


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
        session, gaps = open_session(file), []
        for windows in batches:
            arrays = original._encoding.arrays(tokens, windows)
            logits = session.run(None, {each.name: arrays[each.name] for each in session.get_inputs()})
            gaps.append(_moved(original._run(tokens, windows), Logits(*logits), windows))
    if not np.concatenate(gaps).max() <= GRAPH_TOLERANCE:
        raise UserError(
            "The model cannot be exported: its graph gives other scores than the model does. That happens where "
            "Python code depends on a tensor's size or values, as `len(x)`, `int(x)` and `if x` do."
        )


def check_reader(original: Answerer, exported: Answerer, pairs: Pairs, int8: bool) -> int:
    """From text to answer, with the vectors and weights as they were rounded."""
    contexts, questions = [each[0] for each in pairs[:SAMPLE]], [each[1] for each in pairs[:SAMPLE]]
    ours, theirs = (
        each._encoding.encode(contexts, questions, np.arange(len(contexts))) for each in (original, exported)
    )
    windows = cut(ours, np.arange(len(contexts)), original._rules.max_context)[:SAMPLE]
    rows = [windows[row : row + 1] for row in range(len(windows))]
    with _running():
        moved = np.mean([_moved(original._run(ours, row), exported._run(theirs, row), row) for row in rows])
    replies = list(zip(original.ask_all(pairs), exported.ask_all(pairs), strict=True))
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


def _moved(original: Logits, exported: Logits, windows: Windows) -> np.ndarray:
    """For each row, the most probability that moves: between starts, between ends, or to and from answering."""
    if [each.shape for each in original] != [each.shape for each in exported]:
        return np.ones(len(windows))
    real = np.arange(original.start.shape[1]) <= windows.length[:, None]
    gaps = [np.abs(expit(original.answerable) - expit(exported.answerable))]
    for pair in zip(original[:2], exported[:2], strict=True):
        one, other = (softmax(np.where(real, each, -np.inf), axis=1) for each in pair)
        gaps.append(np.abs(one - other).sum(1) / 2)
    return np.max(gaps, axis=0)
