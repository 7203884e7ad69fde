"""Time and peak memory of `qa prepare` on a dataset, and on ten times as much.

    python benchmarks/prepare_scaling.py FOLDER_WITH_SQUAD VECTORS [--times 10]

Each copy has its own ids, titles and passages, and a word of its own in every passage and question.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from qa.data.readers.text import read_text
from qa.data.sources import find_data


def copy_of(article: dict, mark: str) -> dict:
    paragraphs = [
        {
            "context": f"{paragraph['context']} {mark}x{number}",
            "qas": [
                each | {"id": each["id"] + mark, "question": f"{mark} {each['question']}"} for each in paragraph["qas"]
            ],
        }
        for number, paragraph in enumerate(article["paragraphs"])
    ]
    return {"title": article["title"] + mark, "paragraphs": paragraphs}


def write_copies(source: str, folder: Path, times: int) -> None:
    folder.mkdir()
    for split, path in find_data(source).files.items():
        articles = json.loads(read_text(path))["data"]
        copies = (
            json.dumps(copy_of(each, f"copy{copy}"), ensure_ascii=False) for copy in range(times) for each in articles
        )
        with (folder / f"{split}.json").open("w", encoding="utf-8") as file:
            file.write('{"data": [')
            file.writelines("," * bool(number) + text for number, text in enumerate(copies))
            file.write("]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("vectors")
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    for times in (1, arguments.times):
        with tempfile.TemporaryDirectory() as name:
            write_copies(arguments.data, Path(name, "data"), times)
            command = [sys.executable, "-m", "qa", "prepare", "--data", f"{name}/data", "--vectors", arguments.vectors]
            began = time.perf_counter()
            process = subprocess.Popen(command, env=os.environ | {"QA_CACHE": name}, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("qa prepare failed")
            seconds = round(time.perf_counter() - began, 1)
            print(
                json.dumps({"times": times, "seconds": seconds, "peak_memory_mb": usage.ru_maxrss // 1024}), flush=True
            )


if __name__ == "__main__":
    main()
