"""F1 against latency for several readers, on the same questions and one core, one question at a time.

    python benchmarks/readers.py DEV.json NAME=MODEL... [--chart FILE.png]

A MODEL is a stored model, an exported folder or a name on the hub. Each has its own process.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

Ask = Callable[[str, str], str]


def open_reader(kind: str, model: str) -> Ask:
    if kind == "export":
        sys.modules["torch"] = None
        sys.path.insert(0, model)
        reader = __import__("reader").Reader(model, threads=1)
    else:
        reader = __import__("qa").load_model(model)
    return lambda context, question: reader.ask(context, question).text


def answer(kind: str, model: str) -> None:
    """The fresh process. It reads the questions, and prints each answer with its milliseconds."""
    import psutil

    from qa.system.measuring import answer_times

    pairs, ask, texts = json.load(sys.stdin), open_reader(kind, model), []
    ask("The first answer loads the tokeniser.", "What does it load?")
    times = answer_times(lambda pair: texts.append(ask(*pair)), pairs, passes=1)
    print(json.dumps([texts, times, psutil.Process().memory_info().rss / 2**20]))


def measure(name: str, kind: str, model: str, examples: list) -> dict:
    from qa.scoring.intervals import over_questions
    from qa.scoring.metrics import match

    single = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
    printed = subprocess.check_output(
        [sys.executable, __file__, "--answer", kind, model],
        input=json.dumps([(each.context, each.question) for each in examples]).encode(),
        env=os.environ | single | {"USE_HUB_KERNELS": "0"},
    )
    texts, times, memory = json.loads(printed)
    gold = [[answer.text for answer in each.answers] for each in examples]
    f1 = 100 * np.array([match(*pair)[1] for pair in zip(texts, gold, strict=True)])
    row = {
        "name": name,
        "kind": kind,
        "f1": f1.mean(),
        "f1_error": over_questions(f1, np.array([each.context for each in examples])),
        "answerable_f1": f1[[bool(each) for each in gold]].mean(),
        "floor": 100 * np.mean([not each for each in gold]),
        "median_ms": np.median(times),
        "p95_ms": np.percentile(times, 95),
        "seconds": sum(times) / 1000,
        "memory_mb": memory,
    }
    print(json.dumps({key: each if isinstance(each, str) else round(each, 2) for key, each in row.items()}), flush=True)
    return row


def draw(rows: list[dict], questions: int, file: Path) -> None:
    from matplotlib.figure import Figure

    axes = (figure := Figure(figsize=(8, 4), layout="constrained")).subplots()
    colours: dict[str, str] = {}
    first = {(row["name"].partition(",")[0], row["kind"] == "export"): row for row in reversed(rows)}
    for (reader, exported), row in reversed(first.items()):  # a reader's second export would hide its first
        colour = colours.setdefault(reader, f"C{len(colours)}")
        place = row["median_ms"], row["f1"]
        axes.errorbar(*place, row["f1_error"], fmt="o", color=colour, mfc="white" if exported else colour, capsize=3)
        label = f"{row['name'].replace(', ', ',' + chr(10))}\n{row['median_ms']:.3g} ms"
        side = {"xytext": (-8, 0), "ha": "right"} if exported else {"xytext": (8, 0)}
        axes.annotate(label, place, textcoords="offset points", va="center", fontsize=9, **side)
    axes.axhline(rows[0]["floor"], color="grey", linestyle=":", label="always abstaining")
    times = [row["median_ms"] for row in rows]
    axes.set(xscale="log", xlim=(min(times) / 3.5, max(times) * 4), ylabel=f"F1 on {questions} dev questions")
    axes.set_xlabel("milliseconds from text to answer on one core (median)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(file, dpi=110)


def main() -> None:
    from qa.data.readers import read_examples
    from qa.runtime.exported import is_exported
    from qa.system.files import stable_hash

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dev", type=Path)
    parser.add_argument("readers", nargs="+", metavar="NAME=MODEL")
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--chart", type=Path)
    asked = parser.parse_args()
    examples = sorted(read_examples(asked.dev), key=lambda each: stable_hash("sample", each.id))[: asked.questions]
    readers = [each.split("=", 1) for each in asked.readers]
    rows = [
        measure(name, "export" if is_exported(Path(model)) else "model", model, examples) for name, model in readers
    ]
    if asked.chart:
        draw(rows, len(examples), asked.chart)


if __name__ == "__main__":
    answer(*sys.argv[2:]) if sys.argv[1:2] == ["--answer"] else main()
