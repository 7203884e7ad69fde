"""Small datasets for tests."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from qa.data.batch import collate
from qa.data.example import Answer, Example
from qa.data.split import TokenizedSplit
from qa.runtime.windows import cut

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "data"
CPU = torch.device("cpu")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared/data")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def example(context, question="What?", answer=None, start=None, id="q"):
    answers = () if answer is None else (Answer(answer, context.index(answer) if start is None else start),)
    return Example(id, context, question, answers)


def squad(examples):
    articles = {}
    for each in examples:
        answers = [{"text": answer.text, "answer_start": answer.start} for answer in each.answers]
        question = {"id": each.id, "question": each.question, "answers": answers, "is_impossible": not answers}
        articles.setdefault(each.title, {}).setdefault(each.context, []).append(question)
    return {
        "version": "v2.0",
        "data": [
            {"title": title, "paragraphs": [{"context": text, "qas": qas} for text, qas in paragraphs.items()]}
            for title, paragraphs in articles.items()
        ],
    }


def write_squad(path, examples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(squad(examples)))
    return path


def write_dataset(folder, train, dev):
    write_squad(folder / "train.json", train)
    write_squad(folder / "dev.json", dev)
    return folder


def encode(examples, tokenizer, vocabulary):
    return TokenizedSplit(examples, tokenizer).encode(vocabulary)


def batch_of(split, vocabulary, questions, device=CPU):
    windows = cut(split, np.array(questions), 1000)
    return collate(split, vocabulary, windows, device), torch.tensor(windows.start), torch.tensor(windows.end)
