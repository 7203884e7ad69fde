"""Training, one stretch at a time.

A step's batch and random numbers follow from the seed and the step's number. So a run that is stopped, evaluated or
restored at any point continues as an undisturbed one does: exactly on a CPU, and on a GPU up to rounding.

On a GPU a step is static (see `is_static`). It is then two pieces of work for the `runner`, which may replay each as a
graph: `_add_gradient` for each part of the batch, and `_update`.
"""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qa.config.custom import exit_as_error
from qa.config.schema import TrainConfig
from qa.data.augment import NameSwaps, cropped
from qa.data.corpus import Corpus
from qa.data.order import BatchOrder, for_training
from qa.data.split import Split
from qa.families import settled_family
from qa.families.evaluation import NetworkReader, predict
from qa.models.recurrent import needs_loss_scaling
from qa.runtime.decoding import CPU_TOKENS
from qa.runtime.windows import Windows
from qa.scoring.predictions import Predictions
from qa.system.device import autocast, compute_type, in_bf16_on_cpu, is_static, release_heap_gaps, seed_draws
from qa.system.errors import UserError
from qa.system.files import derive_seed
from qa.training import graph_check, graphs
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
        self._static = is_static(device)
        self._lanes = Lanes(self.model, config.lanes) if config.lanes > 1 and not self._static else None
        self._gradients = [torch.zeros_like(each) for each in self.parameters.values()] if self._static else []
        self.runner = graphs.Plain(device)
        self._wants_graphs = bool(config.graphs) and config.train
        self._without_graphs: str | None = None
        self.steps = self.examples = 0
        self._loss, self._batch_loss = torch.zeros((), device=device), torch.zeros((), device=device)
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
        self.try_graphs()
        began, cpu_began, seen = self._seconds(), self._cpu_seconds(), self.examples
        self.model.train()
        while self.examples < min(examples, self.budget):
            self.step(self._due(self.order[self.steps][: self.budget - self.examples]))
            if self._cpu_bf16 and self.steps % RELEASE_STEPS == 0:
                release_heap_gaps()
            if self._seconds() - began >= seconds:
                break
        if not math.isfinite(self.loss):  # the one place that waits for a GPU
            raise DivergedError(f"The loss is {self.loss} after {self.examples:,} examples.")
        return Stretch(self.examples - seen, self._seconds() - began, self._cpu_seconds() - cpu_began)

    def _seconds(self) -> float:
        """A clock that stands still while graphs are recorded, which would make a short run look slow."""
        return time.perf_counter() - self.runner.recording_seconds

    def _cpu_seconds(self) -> float:
        return time.thread_time() + (self._lanes.cpu_seconds() if self._lanes else 0)

    def _due(self, windows: Windows) -> Windows:
        return self.cropped(windows) if self.examples < self.config.crops_end(self.budget) else windows

    def cropped(self, windows: Windows) -> Windows:
        size, seed = self.config.crop, derive_seed(self.config.seed, "crop", self.steps)
        return cropped(self._train, windows, size, seed) if size else windows

    def predict(
        self, split: Split, questions: np.ndarray | None = None, after_batch: Callable[[], None] = lambda: None
    ) -> Predictions:
        """The answers of the averaged weights, which are the ones that get stored."""
        reader = NetworkReader(self.average.model, self.family)
        return predict(reader, split, self.family.prepare(split), questions, lambda done, total: after_batch())

    def try_graphs(self) -> str | None:
        """Turn to graphs, if they are wanted and pass their check. If they fail it, this says why, at every call."""
        wanted, required = self._wants_graphs, self.config.graphs is True
        if wanted and self.device.type in graphs.DEVICES:
            self.model.train()
            runner, usual = graphs.Graphs(self.device, required), self._due(self.order[self.steps])
            problem = graph_check.objection(self, runner, self._longest(), usual, timed=not required)
            if problem and required:
                raise graphs.refusal(problem)
            self.runner, self._without_graphs = (self.runner, graphs.going_on(problem)) if problem else (runner, None)
        elif wanted and required:
            raise UserError("graphs is true, and only a GPU has CUDA graphs. Add --set graphs=auto.")
        self._wants_graphs = False
        return self._without_graphs

    def step(self, windows: Windows) -> None:
        self.try_graphs()
        self.learn(windows)

    def step_on_longest(self) -> None:
        """The step that sets a run's peak memory."""
        self.step(self._longest())

    def _longest(self) -> Windows:
        windows = self.order.windows
        return windows[np.argsort(-windows.length)[: self.config.batch_size]]

    def learn(self, windows: Windows) -> None:
        """One step, by the present `runner`."""
        self.backward(windows)
        size = len(windows)
        numbers = {
            "rate": learning_rate(self.config.optimizer, self.examples, size, self.budget),
            "to_average": self.average.share_at(self.steps),
            "to_loss": min(1.0, size / min(self.examples + size, LOSS_HORIZON)),
        }
        if self._static and not self.scaler.is_enabled():  # the scaler waits for the device, to see if it overflowed
            self.runner.run(self._update, {name: np.array(each, np.float32) for name, each in numbers.items()})
        else:
            self._update(numbers)
        self.steps += 1
        self.examples += size

    def _update(self, numbers: Mapping[str, Any]) -> None:
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters.values(), self.config.optimizer.clip, foreach=True)
        for each in self.optimizer.param_groups:
            each["lr"] = numbers["rate"]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.average.update(numbers["to_average"])
        self._loss.lerp_(self._batch_loss, numbers["to_loss"])

    def backward(self, windows: Windows) -> Tensor:
        """The gradient of one batch's mean loss, gathered in `accumulation` parts or more. Returns that loss."""
        seed = derive_seed(self.config.seed, self.steps)
        seed_draws(seed, self.device)
        tokens, swap_seed = self._train, derive_seed(self.config.seed, "swap", self.steps)
        if self._swaps:
            tokens, windows = self._swaps.apply(windows, self.config.name_swaps, swap_seed)
        parts = [windows[rows] for rows in np.array_split(np.arange(len(windows)), self._parts(windows))]

        def loss_of(model: nn.Module, number: int) -> Tensor:
            self.family.seed(model, seed)  # on a CPU, every part skips the same sublayers
            part = parts[number]
            with autocast(self.config.precision, self.device):
                batch = self.family.batch(tokens, part, self.device)
            return self._loss_of(model, batch, torch.from_numpy(part.start), torch.from_numpy(part.end)) / len(windows)

        self._batch_loss.zero_()
        if self._static:
            torch._foreach_zero_(self._gradients)
            for part in parts:
                labels = {"start": part.start, "end": part.end, "examples": np.array(len(windows), np.float32)}
                self.runner.run(self._add_gradient, self.family.static_arrays(tokens, part) | labels)
        elif self._lanes:
            self.optimizer.zero_grad()
            self._batch_loss += self._lanes.backward(loss_of, len(parts), seed)
        else:
            self.optimizer.zero_grad()
            for number in range(len(parts)):
                self._propagate(loss_of(self.model, number))
        return self._batch_loss.clone()

    def _loss_of(self, model: nn.Module, batch: object, start: Tensor, end: Tensor) -> Tensor:
        with autocast(self.config.precision, self.device), exit_as_error():
            output = model(batch)
        return self.family.loss(output, batch, start, end).sum()

    def _propagate(self, loss: Tensor) -> None:
        with exit_as_error():
            self.scaler.scale(loss).backward()
        self._batch_loss += loss.detach()

    def _add_gradient(self, tensors: Mapping[str, Tensor]) -> None:
        """Into `_gradients`, which stay in one place. Autograd could add there too, but with a kernel for each."""
        self.optimizer.zero_grad()
        loss = self._loss_of(self.model, self.family.assemble(tensors), tensors["start"], tensors["end"])
        self._propagate(loss / tensors["examples"])
        pairs = list(zip(self.parameters.values(), self._gradients, strict=True))
        added = [torch.zeros_like(total) if each.grad is None else each.grad for each, total in pairs]
        torch._foreach_add_(self._gradients, added)
        for parameter, total in pairs:
            parameter.grad = total

    def _parts(self, windows: Windows) -> int:
        """A CPU gains nothing from more than `CPU_TOKENS` at once, and long batches would set its peak memory."""
        needed = math.ceil(len(windows) * windows.length.max() / CPU_TOKENS) if not self._static else 1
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
        """In place, since graphs go on reading the tensors that they were recorded with."""
        self.model.load_state_dict(group(state, "model/" if self.config.train else "average/"))
        self.average.model.load_state_dict(group(state, "average/"))
        for name, parameter in self.parameters.items():
            held, stored = self.optimizer.state[parameter], group(state, f"optimizer/{name}/")
            for key, value in held.items():
                value.copy_(stored.pop(key, torch.zeros(())))  # every optimiser begins with zeros
            held |= {key: value.to(self.device, copy=True) for key, value in stored.items()}
        if self.scaler.is_enabled() and (scaler := group(state, "scaler/")):
            fresh = self.scaler.state_dict()
            self.scaler.load_state_dict({key: type(fresh[key])(value.item()) for key, value in scaler.items()})
        self.steps, self.examples = int(state["progress/steps"]), int(state["progress/examples"])
        self._loss.copy_(state["progress/loss"])
