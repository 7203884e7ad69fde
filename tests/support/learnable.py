"""A search that the trivial model wins in a second, since each question is its own answer."""

from dataclasses import replace

from qa.data import practice
from tests.support import inline
from tests.support.data import write_dataset
from tests.support.searches import write_search

SEARCH = inline.SEARCH | {"objective": "tradeoff", "rungs": 2, "eta": 2, "trials": 5, "race": 2, "optimizer.lr": 0.05}


def inputs(path):
    """The search file, and the data's folder."""
    answerable = [each for each in practice.generate("dev")[:600] if each.answers]
    echoed = [replace(each, question=each.answers[0].text) for each in answerable]
    dev = [replace(each, title=f"article {number // 25}") for number, each in enumerate(echoed[-150:])]
    path.mkdir(exist_ok=True)
    return write_search(path / "search.yaml", SEARCH), write_dataset(path / "data", echoed[:-150], dev)
