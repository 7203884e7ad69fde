"""Training, one stretch at a time.

A step's batch and random numbers follow from the seed and the step's number. So a run that is stopped, evaluated or
restored at any point continues exactly as an undisturbed one does.
"""

import math
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qa.config.custom import exit_as_error
from qa.config.schema import TrainConfig
from qa.data.augment import NameSwaps, cropped
from qa.data.batch import to_device
from qa.data.corpus import Corpus
from qa.data.order import BatchOrder, for_training
from qa.data.split import Split
from qa.families import settled_family
from qa.families.evaluation import NetworkReader, predict
from qa.models.recurrent import needs_loss_scaling
from qa.runtime.decoding import CPU_TOKENS
from qa.runtime.windows import Windows
from qa.scoring.predictions import Predictions
from qa.system.device import autocast, compute_type, in_bf16_on_cpu, release_heap_gaps
from qa.system.files import derive_seed
from qa.training.checkpoint import group
from qa.training.lanes import Lanes
from qa.training.optimizers import WeightAverage, build_optimizer, learning_rate

LOSS_HORIZON = 2000  # examples that the running loss looks back on
RELEASE_STEPS = 4  # between two looks at the heap, in bf16 on a CPU


class DivergedError(ArithmeticError):
    """The loss or the model's output is no longer a finite number."""


class Stretch(NamedTuple):
    examples: int
    seconds: float
    cpu_seconds: float  # those in which the training thread, or the lane that it waited for, had a core


class Trainer:
    def __init__(
        self,
        config: TrainConfig,
        corpus: Corpus,
        device: torch.device,
        assets: Mapping[str, bytes] | None = None,
        without: np.ndarray | None = None,
    ) -> None:
        """`without` are training questions to leave out."""
        self.family = settled_family(config, corpus, assets)
        self.config, self.corpus, self.device = self.family.config, corpus, device
        self._train = self.family.prepare(corpus.train)
        windows = for_training(self._train, config.max_context, config.windows, without)
        self.order = BatchOrder(windows, config.batch_size, config.seed, config.empty_windows)
        swapping = config.name_swaps and corpus.info.abstains
        self._swaps = NameSwaps(corpus.train, corpus.vocabulary) if swapping else None
        self.budget = self.budget_of(config)
        torch.manual_seed(derive_seed(config.seed, "weights"))
        self.model = self.family.build().to(device)
        self.parameters = {name: each for name, each in self.model.named_parameters() if each.requires_grad}
        self._cpu_bf16 = in_bf16_on_cpu(config.precision, device)
        self.optimizer = build_optimizer(config.optimizer, self.model, self._cpu_bf16)
        self.average = WeightAverage(self.model, config.average_decay)
        scaled = needs_loss_scaling(self.model, compute_type(config.precision, device), device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=scaled)
        self._lanes = Lanes(self.model, config.lanes) if config.lanes > 1 and device.type == "cpu" else None
        self.steps = self.examples = 0
        self._loss = torch.zeros((), device=device)
        if config.compile:  # the average, copied above, stays eager
            self.family.compile(self.model)

    def budget_of(self, config: TrainConfig) -> int:
        return (config.budget or math.ceil(config.epochs * self.order.epoch_size)) if config.train else 0

    def tokens_between(self, first: int, last: int) -> float:
        """The context tokens that are read, on average, between two counts of examples. Time follows them."""
        lengths = self.order.windows.length
        crops = max(0, min(last, self.config.crops_end(self.budget)) - first)
        return float(crops * lengths.clip(0, self.config.crop).mean() + (last - first - crops) * lengths.mean())

    def start_from(self, weights: bytes, file: object) -> None:
        """Replace the random start with the weights of a stored or pretrained model."""
        for model in (self.model, self.average.model):
            self.family.start(model, weights, file)

    @property
    def loss(self) -> float:
        return self._loss.item()

    def train_until(self, examples: int, seconds: float = math.inf) -> Stretch:
        """Train whole batches until `examples` or the budget is reached, or `seconds` have passed."""
        began, cpu_began, seen = time.perf_counter(), self._cpu_seconds(), self.examples
        self.model.train()
        while self.examples < min(examples, self.budget):
            windows = self.order[self.steps][: self.budget - self.examples]
            self.step(self.cropped(windows) if self.examples < self.config.crops_end(self.budget) else windows)
            if self._cpu_bf16 and self.steps % RELEASE_STEPS == 0:
                release_heap_gaps()
            if time.perf_counter() - began >= seconds:
                break
        if not math.isfinite(self.loss):  # the one place that waits for a GPU
            raise DivergedError(f"The loss is {self.loss} after {self.examples:,} examples.")
        return Stretch(self.examples - seen, time.perf_counter() - began, self._cpu_seconds() - cpu_began)

    def _cpu_seconds(self) -> float:
        return time.thread_time() + (self._lanes.cpu_seconds() if self._lanes else 0)

    def cropped(self, windows: Windows) -> Windows:
        size, seed = self.config.crop, derive_seed(self.config.seed, "crop", self.steps)
        return cropped(self._train, windows, size, seed) if size else windows

    def predict(
        self, split: Split, questions: np.ndarray | None = None, after_batch: Callable[[], None] = lambda: None
    ) -> Predictions:
        """The answers of the averaged weights, which are the ones that get stored."""
        reader = NetworkReader(self.average.model, self.family)
        return predict(reader, split, self.family.prepare(split), questions, lambda done, total: after_batch())

    def step(self, windows: Windows) -> None:
        loss = self.backward(windows)
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters.values(), self.config.optimizer.clip, foreach=True)
        for each in self.optimizer.param_groups:
            each["lr"] = learning_rate(self.config.optimizer, self.examples, len(windows), self.budget)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.average.update(self.steps)
        self.steps += 1
        self.examples += len(windows)
        self._loss.lerp_(loss, min(1.0, len(windows) / min(self.examples, LOSS_HORIZON)))

    def step_on_longest(self) -> None:
        """The step that sets a run's peak memory."""
        windows = self.order.windows
        self.step(windows[np.argsort(-windows.length)[: self.config.batch_size]])

    def backward(self, windows: Windows) -> Tensor:
        """The gradient of one batch's mean loss, gathered in `accumulation` parts or more. Returns that loss."""
        self.optimizer.zero_grad()
        seed = derive_seed(self.config.seed, self.steps)
        torch.manual_seed(seed)
        tokens, swap_seed = self._train, derive_seed(self.config.seed, "swap", self.steps)
        if self._swaps:
            tokens, windows = self._swaps.apply(windows, self.config.name_swaps, swap_seed)
        parts = [windows[rows] for rows in np.array_split(np.arange(len(windows)), self._parts(windows))]

        def loss_of(model: nn.Module, number: int) -> Tensor:
            self.family.seed(model, seed)  # every part skips the same sublayers
            part = parts[number]
            with autocast(self.config.precision, self.device), exit_as_error():
                batch = self.family.batch(tokens, part, self.device)
                output = model(batch)
            start, end = to_device(part.start, self.device), to_device(part.end, self.device)
            return self.family.loss(output, batch, start, end).sum() / len(windows)

        if self._lanes:
            return self._lanes.backward(loss_of, len(parts), seed)
        total = torch.zeros((), device=self.device)
        for number in range(len(parts)):
            loss = loss_of(self.model, number)
            with exit_as_error():
                self.scaler.scale(loss).backward()
            total += loss.detach()
        return total

    def _parts(self, windows: Windows) -> int:
        """A CPU gains nothing from more than `CPU_TOKENS` at once, and long batches would set its peak memory."""
        needed = math.ceil(len(windows) * windows.length.max() / CPU_TOKENS) if self.device.type == "cpu" else 1
        lanes = self.config.lanes if self._lanes else 1
        return min(lanes * math.ceil(max(self.config.accumulation, needed) / lanes), len(windows))

    def state_dict(self) -> dict[str, Tensor]:
        """Everything that training has changed, as flat named tensors on the CPU."""
        groups = {
            "model": self.model.state_dict() if self.config.train else {},
            "average": self.average.model.state_dict(),
            "optimizer": {
                f"{name}/{key}": value
                for name, parameter in self.parameters.items()
                for key, value in self.optimizer.state.get(parameter, {}).items()
            },
            "scaler": {key: torch.tensor(each, dtype=torch.float64) for key, each in self.scaler.state_dict().items()},
            "progress": {
                "steps": torch.tensor(self.steps),
                "examples": torch.tensor(self.examples),
                "loss": self._loss,
            },
        }
        return {
            f"{kind}/{name}": value.detach().to("cpu", copy=True).contiguous()
            for kind, values in groups.items()
            for name, value in values.items()
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.model.load_state_dict(group(state, "model/" if self.config.train else "average/"))
        self.average.model.load_state_dict(group(state, "average/"))
        moments = {}
        for index, name in enumerate(self.parameters):
            if stored := group(state, f"optimizer/{name}/"):
                moments[index] = {key: each.clone() for key, each in stored.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        if self.scaler.is_enabled() and (scaler := group(state, "scaler/")):
            fresh = self.scaler.state_dict()
            self.scaler.load_state_dict({key: type(fresh[key])(value.item()) for key, value in scaler.items()})
        self.steps, self.examples = int(state["progress/steps"]), int(state["progress/examples"])
        self._loss.copy_(state["progress/loss"])
