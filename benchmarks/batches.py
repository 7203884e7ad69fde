"""The batches that a GPU is sent: how many shapes they have, how much is padding, and how soon the host builds one.

    python -m benchmarks.batches [--data SRC] [--vectors SRC]

It needs no GPU, and trains nothing. The time is that of one core, for all the parts of a batch.

On the reassembled SQuAD 2.0, `qanet_original` meets 20 shapes and `bidaf` 26. Padding is 11% and 14% of their context
tokens, and 20% and 22% of all tokens. Lowering that to 15% takes over 30 shapes. One AMD EPYC core builds a batch of 64
in 1.0 ms, or 1.8 with crops.
"""

import argparse
import time

import numpy as np
import torch

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data.batch import pack
from qa.data.corpus import Corpus
from qa.data.prepare import prepare
from qa.training.trainer import Trainer

STEPS, CPU = 1000, torch.device("cpu")
RECIPES = {
    "qanet_original": {"preset": "qanet_original"},
    "bidaf": {"preset": "bidaf"},
    "qanet_steady": {"preset": "qanet_steady"},
    "qanet_steady, whole": {"preset": "qanet_steady", "crop": None},
}


def measure(settings: dict, corpus: Corpus) -> str:
    trainer, layouts, seconds = Trainer(resolve(settings), corpus, CPU), set(), 0.0
    padding, sizes = np.zeros(2), np.zeros(2)  # of contexts and of questions
    for trainer.steps in range(STEPS):
        began = time.process_time()
        windows = trainer.cropped(trainer.order[trainer.steps])
        for rows in np.array_split(np.arange(len(windows)), trainer.config.accumulation):
            arrays = trainer.family.static_arrays(corpus.train, windows[rows])
            layouts.add(pack(arrays, CPU)[1])
            masks = arrays["context_mask"], arrays["question_mask"]
            padding += [each.size - np.count_nonzero(each) for each in masks]
            sizes += [each.size for each in masks]
        seconds += time.process_time() - began
    return (
        f"batches of {trainer.config.batch_size}: {len(layouts)} shapes; padding is {padding[0] / sizes[0]:.0%} of "
        f"context tokens and {padding.sum() / sizes.sum():.0%} of all; {1000 * seconds / STEPS:.2f} ms a batch"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data")
    parser.add_argument("--vectors")
    options = parser.parse_args()
    corpus = prepare(options.data, options.vectors, CorpusConfig())[0]
    for name, settings in RECIPES.items():
        print(f"{name}, {measure(settings, corpus)}")
