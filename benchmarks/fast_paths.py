"""Do the shortcuts that change a run's random draws cost any quality? Dev NLL with and without them.

    python benchmarks/fast_paths.py CORPUS [--seeds N] [--set KEY=VALUE]...

They are batches of similar length, dropout masks from raw bits, and one dropout mask for each distinct word. The other
fast paths compute the same numbers, which the tests check.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import torch
import torch.nn.functional as F

from qa.data import batch, order
from qa.data.corpus import Corpus
from qa.data.subsets import sample_of
from qa.device import dedicate_process, default_device
from qa.families import words as word_family
from qa.models.dropout import Dropout
from qa.resolve import load_config
from qa.settings import parse_assignments
from qa.training import trainer as training

SETTINGS = {"budget": 16_000, "model.dropout": 0.1, "model.word_dropout": 0.1}


def stock_dropout(self: Dropout, x: torch.Tensor, onto: torch.Tensor | None = None, scale: float = 1) -> torch.Tensor:
    x = F.dropout(x, self.rate, self.training)
    return x if onto is None else onto + scale * x


def every_token_its_own_word(*arguments: object) -> batch.Batch:
    whole = batch.collate(*arguments)
    tokens = torch.cat([whole.context.tokens, whole.question.tokens], dim=1)
    words = batch.Words(*(values[tokens.flatten()] for values in vars(whole.words).values()))
    places = torch.arange(tokens.numel(), device=tokens.device).view(tokens.shape)
    texts = zip((whole.context, whole.question), places.tensor_split([whole.context.tokens.shape[1]], 1), strict=True)
    return batch.Batch(words, *(batch.Text(own, text.mask, text.features) for text, own in texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    dedicate_process(1)
    corpus = Corpus(options.corpus)
    questions = sample_of(corpus.dev, range(len(corpus.dev)), 3000)
    # `overlap` finds equal words by their shared row, which the plain run does not have.
    settings = SETTINGS | parse_assignments(options.set) | {"model.overlap": False}
    for seed in range(options.seeds):
        config = load_config("qanet_fast", settings | {"seed": seed})
        for plain in (False, True):
            with ExitStack() as stack:
                if plain:
                    stack.enter_context(patch.object(order, "POOL", 1))
                    stack.enter_context(patch.object(Dropout, "forward", stock_dropout))
                    stack.enter_context(patch.object(word_family, "collate", every_token_its_own_word))
                trainer = training.Trainer(config, corpus, default_device())
                trainer.train_until(trainer.budget)
            nll = trainer.predict(corpus.dev, questions).scores(0.0)["nll"]
            print(f"seed {seed}, {'plain' if plain else 'fast'}: dev NLL {nll:.3f}", flush=True)


if __name__ == "__main__":
    main()
