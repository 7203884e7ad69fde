"""How long a stored or exported model takes from text to answer, one question at a time."""

import time
from collections.abc import Sequence

import numpy as np

from qa.runtime.answering import Answerer

SECONDS, FEWEST, MOST = 20.0, 20, 1000


def time_answers(reader: Answerer, pairs: Sequence[tuple[str, str]], seconds: float = SECONDS) -> dict[str, float]:
    """On a fixed shuffle of the (context, question) pairs, until they or the `seconds` run out."""
    reader.ask("The first answer loads the tokeniser.", "What does it load?")
    times, end = [], time.perf_counter() + seconds
    for index in np.random.RandomState(0).permutation(len(pairs))[:MOST]:
        began = time.perf_counter()
        reader.ask(*pairs[index])
        times.append(1000 * (time.perf_counter() - began))
        if began > end and len(times) >= FEWEST:
            break
    return {"questions": len(times), "median_ms": float(np.median(times)), "p95_ms": float(np.percentile(times, 95))}
