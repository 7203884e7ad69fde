"""Simulated training runs whose truth is known. The truths and the noise are fitted to recorded runs.

short_search.csv gives what width, BiDAF and the rung do, and what a run costs. shared_seeds.csv, in which 24
configurations of `qanet_fast` at width 64 share each of two seeds, gives the other settings' effects, the noise, and
the luck of a shared seed. A recorded score is taken as that at the best learning rate, and `FALL` is what a rate that
is three times too low lost in recorded tuning runs. Where the best rate lies is each world's own choice.
"""

import csv
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from curves import UNRECORDED

from qa.config.schema import TrainConfig
from qa.config.settings import Settings, parse_yaml
from qa.scoring import metrics
from qa.scoring.predictions import GROUPS
from tuner.history.events import Evaluated
from tuner.history.record import QuestionSet

CURVES, SEARCHED = (Path(__file__).with_name(name) for name in ("shared_seeds.csv", "short_search.csv"))
SCORES = {"f1": metrics.F1, "fitted_f1": metrics.FITTED_F1, "nll": metrics.NLL}
WIDTHS = (8, 16, 32, 64)
FALL = np.array([-1.5, -1.5, 0.2])  # in each score, with the square of the distance from the best rate
STEEPER, DIVERGES = 1.5, 3.0  # above the best rate: how much faster scores fall, and from what distance a run diverges
EAGER = 0.5  # the first rung likes a rate that is so much higher, as it did in the short search on SQuAD
OWN = 0.7  # of a run's spread between groups of paragraphs, the part that other runs do not share (short_curves.csv)
Rows = list[Settings]


def read(table: Path) -> Rows:
    with table.open(newline="") as file:
        return [{name: parse_yaml(text, table) for name, text in row.items()} for row in csv.DictReader(file)]


def sizes(own: Settings) -> np.ndarray:
    """A column for each width of QANet, and one for BiDAF."""
    qanet = own["model.name"] == "qanet"
    return np.array([*(qanet and own["model.width"] == width for width in WIDTHS), not qanet], float)


def others(own: Settings) -> np.ndarray:
    """Heads, blocks, layer dropout and batch size, each from 0 to 1."""
    if own.get("model.name") == "bidaf":
        return np.zeros(4)
    heads, blocks = np.log2(own["model.heads"]) / 2, (own["model.blocks"] - 1) / 2
    return np.array([heads, blocks, own["model.layer_dropout"] / 0.1, own["batch_size"] / 16 - 1])


def _centred(own: Settings) -> np.ndarray:
    """A level, and the other settings as distances from the middle of the space."""
    return np.r_[1, (others(own) - 0.5) * (own.get("model.name") != "bidaf")]


def _columns(rows: Rows, of: Callable[[Settings], object]) -> np.ndarray:
    return np.array([of(row) for row in rows])


def _scores(row: Settings) -> list[float]:
    return [row[name] for name in SCORES]


@dataclass(frozen=True)
class Rung:
    """Each array has a column for each score."""

    by_size: np.ndarray
    by_setting: np.ndarray
    on_seed_0: np.ndarray  # `by_setting`, as fitted within that seed alone
    luck: np.ndarray  # one standard deviation of a seed's own level and its own `by_setting`
    residuals: np.ndarray  # of the recorded runs, within their seeds
    questions: QuestionSet
    spread: float  # of a run's gain over the floor, between groups of paragraphs

    @classmethod
    def fit(cls, curves: Rows, searched: Rows) -> "Rung":
        fits, residuals = [], []
        for seed in (0, 1):
            rows = [row for row in curves if row["seed"] == seed]
            x, y = _columns(rows, _centred), _columns(rows, _scores)
            fits.append(np.linalg.lstsq(x, y)[0])
            residuals.append((y - x @ fits[-1]) * np.sqrt(len(x) / (len(x) - x.shape[1])))
        by_setting = np.mean(fits, axis=0)[1:]
        rest = _columns(searched, _scores) - _columns(searched, others) @ by_setting
        by_size = np.linalg.lstsq(_columns(searched, sizes), rest)[0]
        questions = QuestionSet(count=searched[0]["questions"], floor=searched[0]["floor"])
        luck, spread = (fits[0] - fits[1]) / np.sqrt(2), float(np.mean([row["gain_sd"] for row in searched]))
        return cls(by_size, by_setting, fits[0][1:], luck, np.concatenate(residuals), questions, spread)

    def truth(self, own: Settings) -> np.ndarray:
        return sizes(own) @ self.by_size + others(own) @ self.by_setting


@dataclass(frozen=True)
class World:
    first: Rung
    last: Rung
    log_costs: np.ndarray  # FLOPs and seconds an example, by size and blocks
    best_rate: Callable[[Settings], float] = lambda own: 0.01

    def costs(self, own: Settings) -> np.ndarray:
        return np.exp(_cost_columns(own) @ self.log_costs)

    def run(self, trial: int, config: TrainConfig, stop: int) -> Evaluated | None:
        """The same configuration on the same seed always gives the same result. None if it diverges."""
        own, last = config.settings(), stop == config.budget
        rung, place = (self.last if last else self.first), np.r_[sizes(own), others(own)]
        if (distance := math.log(config.optimizer.lr / self.best_rate(own), 3)) > DIVERGES:
            return None
        distance -= 0 if last else EAGER
        of_seed = np.random.default_rng([config.seed, 0]).standard_normal(len(rung.luck))
        rng = np.random.default_rng([config.seed, round(1e7 * config.optimizer.lr), *(8 * place + 8).astype(int)])
        # The same recorded run lends its residuals to both rungs, so they are correlated as the recorded ones are.
        noise = rng.choice([-1, 1]) * rung.residuals[rng.integers(len(rung.residuals))]
        scores = rung.truth(own) + (_centred(own) * of_seed) @ rung.luck + noise
        scores += FALL * distance**2 * (STEEPER if distance > 0 else 1)
        scores[:2] = scores[:2].clip(min=rung.questions.floor - 2)
        flops, seconds = self.costs(own)
        measured = dict(zip(SCORES.values(), scores.tolist(), strict=True))
        shared = np.random.default_rng(0).standard_normal(GROUPS)
        groups = rung.spread * (OWN * rng.standard_normal(GROUPS) + math.sqrt(1 - OWN**2) * shared / shared.std(ddof=1))
        return Evaluated(
            trial=trial,
            stop=stop,
            examples=stop,
            questions="selection" if last else "sample",
            metrics=measured | UNRECORDED | {metrics.FLOPS: flops, metrics.TRAIN_SPEED: 1 / seconds},
            gains=(measured[metrics.FITTED_F1] - rung.questions.floor + groups - groups.mean()).tolist(),
            threshold=0,
            accumulation=1,
        )


def _cost_columns(own: Settings) -> np.ndarray:
    return np.r_[sizes(own), others(own)[1]]


def _by_width(own: Settings) -> float:
    """The preset's rate suits the narrowest model, and the widest wants a quarter of it."""
    return 0.01 * (own["model.width"] / WIDTHS[0]) ** (-2 / 3)


def _by_batch_size(own: Settings) -> float:
    """In proportion to it, and a little under the preset's for the larger batch."""
    return 0.008 * own["batch_size"] / 32


def worlds() -> dict[str, World]:
    curves, searched = read(CURVES), read(SEARCHED)

    def at(rows: Rows, share: float) -> Rows:
        return [row for row in rows if row["examples"] == share * max(each["examples"] for each in rows)]

    first, last = (Rung.fit(at(curves, share), at(searched, share)) for share in (1 / 4, 1))
    costs = _columns(searched, lambda row: np.log([row["flops"], 1 / row["examples_per_s"]]))
    recorded = World(first, last, np.linalg.lstsq(_columns(searched, _cost_columns), costs)[0])

    def changed(change: Callable[[Rung], Rung]) -> World:
        return replace(recorded, first=change(first), last=change(last))

    def level(rung: Rung) -> Rung:
        widest = rung.by_size[[len(WIDTHS) - 1] * len(rung.by_size)]
        return replace(rung, by_size=widest, by_setting=0 * rung.by_setting)

    def any_batch(rung: Rung) -> Rung:
        return replace(rung, by_setting=rung.by_setting * np.array([1, 1, 1, 0])[:, None])

    return {
        "recorded": recorded,
        # Within seed 0, more blocks look worse at the first rung and end better. Here that is the truth.
        "crossing": changed(lambda rung: replace(rung, by_setting=rung.on_seed_0)),
        "nothing matters": changed(level),
        "rate follows width": replace(changed(level), best_rate=_by_width),
        "rate follows batch size": replace(changed(any_batch), best_rate=_by_batch_size),
    }
