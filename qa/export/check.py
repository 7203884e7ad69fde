"""Comparing an export with its original, before it is given its name."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qa.data import practice
from qa.runtime.answering import Answerer
from qa.runtime.decoding import Logits
from qa.runtime.exported import open_session
from qa.runtime.windows import Encoding, Tokenized, Windows, cut
from qa.system.errors import UserError, summary_of

Pairs = Sequence[tuple[str, str]]  # (context, question)
Run = Callable[[Tokenized, Windows], Logits]

# Of probability, how much may move between tokens: in any one row of the graph alone, and on average once rounded.
GRAPH_TOLERANCE, ROUNDED_TOLERANCE = 0.005, 0.15
MOST_CHANGED, TIE = 0.25, 0.05  # the share of answers that may change, but for those whose margins are as close as this
SAMPLE = 48


class Agreement(NamedTuple):
    questions: int
    same: int  # answers, abstentions included


def built_in_pairs() -> list[tuple[str, str]]:
    examples = practice.generate("dev")
    return [(each.context, each.question) for each in examples[:: len(examples) // SAMPLE][:SAMPLE]]


def shapes(encoding: Encoding, max_context: int) -> tuple[Tokenized, list[Windows]]:
    """A padded batch to trace, and then others: one short row, a full window, and more rows of other lengths."""
    pairs = built_in_pairs()
    long = " ".join(context for context, _ in pairs)
    pairs = [("Rope, 9 m.", "What?"), *pairs[:6], (long, " ".join(question for _, question in pairs[:3]))]
    tokens = encoding.encode([each[0] for each in pairs], [each[1] for each in pairs], np.arange(len(pairs)))
    windows = cut(tokens, np.arange(len(pairs)), min(max_context, 600))
    return tokens, [windows[np.array(rows)] for rows in ([0, 1, 2], [0], [-1], [3, 4, -1, 0, 5])]


def check_graph(file: Path, encoding: Encoding, tokens: Tokenized, batches: list[Windows], original: Run) -> None:
    with _running():
        session = open_session(file)
        inputs = [encoding.arrays(tokens, windows) for windows in batches]
        outputs = [session.run(None, {each.name: own[each.name] for each in session.get_inputs()}) for own in inputs]
        gaps = [_moved(original(tokens, own), Logits(*each), own) for own, each in zip(batches, outputs, strict=True)]
    if not np.concatenate(gaps).max() <= GRAPH_TOLERANCE:
        raise UserError(
            "The model cannot be exported: its graph gives other scores than the model does. That happens where "
            "Python code depends on a tensor's size or values, as `len(x)`, `int(x)` and `if x` do."
        )


def check_reader(original: Answerer, exported: Answerer, pairs: Pairs, int8: bool) -> Agreement:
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
    agreement = Agreement(len(pairs), sum(one.text == other.text for one, other in replies))
    changed = np.mean([one.text != other.text and abs(one.margin - other.margin) > TIE for one, other in replies])
    if not moved <= ROUNDED_TOLERANCE or (changed > MOST_CHANGED and len(pairs) >= SAMPLE):
        remedy = " Leave --int8 out." if int8 else ""
        raise UserError(
            f"The export differs too much from the model: it gives the same answer to {agreement.same:,} of "
            f"{len(pairs):,} questions, and {moved:.0%} of the probability moves.{remedy}"
        )
    return agreement


@contextmanager
def _running() -> Iterator[None]:
    """onnxruntime's errors share no class. Their text names the operation."""
    try:
        yield
    except Exception as error:
        raise UserError(f"The model cannot be exported: its graph does not run. {summary_of(error)}") from error


def _moved(original: Logits, exported: Logits, windows: Windows) -> np.ndarray:
    """For each row, the most probability that moves: between starts, between ends, or to and from answering."""
    from scipy.special import expit, softmax

    if [each.shape for each in original] != [each.shape for each in exported]:
        return np.ones(len(windows))
    real = np.arange(original.start.shape[1]) <= windows.length[:, None]
    gaps = [np.abs(expit(original.answerable) - expit(exported.answerable))]
    for pair in zip(original[:2], exported[:2], strict=True):
        one, other = (softmax(np.where(real, each, -np.inf), axis=1) for each in pair)
        gaps.append(np.abs(one - other).sum(1) / 2)
    return np.max(gaps, axis=0)
