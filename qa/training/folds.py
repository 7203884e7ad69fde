"""Cross-validation by article, for a corpus that is too small to spare a dev set.

One model is trained on all questions, and is the one that is stored. Beside it, and as long, one model is trained for
each fold, without that fold. They answer the dev questions, each those that it has not seen.
"""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.data.partition import folds_of
from qa.data.split import Split
from qa.runtime.windows import Windows
from qa.scoring.predictions import Predictions
from qa.training.checkpoint import group
from qa.training.trainer import Trainer


def trainer_for(
    config: TrainConfig, corpus: Corpus, device: torch.device, assets: Mapping[str, bytes] | None = None
) -> Trainer:
    return (CrossValidated if corpus.info.folds and config.train else Trainer)(config, corpus, device, assets)


class CrossValidated(Trainer):
    def __init__(
        self, config: TrainConfig, corpus: Corpus, device: torch.device, assets: Mapping[str, bytes] | None = None
    ) -> None:
        super().__init__(config, corpus, device, assets)
        as_long = self.config.model_copy(update={"budget": self.budget})
        fold_of = folds_of(corpus.train, corpus.info.folds)
        self._fold_of = fold_of[np.isin(corpus.train.ids, corpus.dev.ids)]  # dev lacks what a start was trained on
        self.folds = [
            Trainer(as_long, corpus, device, assets, without=np.flatnonzero(fold_of == fold))
            for fold in np.unique(fold_of)
        ]

    def start_from(self, weights: bytes, file: object) -> None:
        super().start_from(weights, file)
        for fold in self.folds:
            fold.start_from(weights, file)

    def try_graphs(self) -> str | None:
        return next(filter(None, [super().try_graphs(), *(fold.try_graphs() for fold in self.folds)]), None)

    def _seconds(self) -> float:
        return super()._seconds() - sum(fold.runner.recording_seconds for fold in self.folds)

    def step(self, windows: Windows) -> None:
        super().step(windows)
        for fold in self.folds:
            fold.train_until(self.examples)

    def predict(
        self, split: Split, questions: np.ndarray | None = None, after_batch: Callable[[], None] = lambda: None
    ) -> Predictions:
        assert split is self.corpus.dev
        questions = np.arange(len(split)) if questions is None else questions
        fold_of = self._fold_of[questions]
        parts = [
            self.folds[each].predict(split, questions[fold_of == each], after_batch) for each in np.unique(fold_of)
        ]
        return Predictions.joined(parts)[np.argsort(np.argsort(fold_of, kind="stable"))]

    def state_dict(self) -> dict[str, Tensor]:
        state = super().state_dict()
        for number, fold in enumerate(self.folds):
            state |= {f"fold{number}/{name}": value for name, value in fold.state_dict().items()}
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        for number, fold in enumerate(self.folds):
            fold.load_state_dict(group(state, f"fold{number}/"))
