"""Whether graphs can be trusted with this model on this card: they must do what plain steps do, and sooner."""

import math
import warnings
from collections import defaultdict
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from qa.runtime.windows import Windows
from qa.system.device import clock
from qa.training.graphs import Arrays, Graphs, Plain, Work

TOLERANCE = 0.05  # of what the steps change
NOISE = 3  # times the difference between two plain runs, since a card adds up in no fixed order
_SAMPLE = 1024  # values of each tensor


class Subject(Protocol):
    """What the check needs of a trainer."""

    runner: Plain
    steps: int

    def learn(self, windows: Windows) -> None: ...
    def backward(self, windows: Windows) -> Tensor: ...
    def state_dict(self) -> dict[str, Tensor]: ...
    def load_state_dict(self, state: dict[str, Tensor]) -> None: ...


class _Outcome(NamedTuple):
    losses: list[float]  # of one batch and the same weights, under two seeds
    changes: dict[str, Tensor]  # of the weights, their average, and each kind of the optimiser's state
    seconds: float


class _NeedsHostError(Exception):
    pass


class _Watched(Plain):
    """Finds what would break a capture or be frozen by it, at a time when that does no harm."""

    def run(self, work: Work, arrays: Arrays) -> None:
        if self.device.type != "cuda":
            super().run(work, arrays)
            return
        drawn, mode = torch.get_rng_state(), torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(action="ignore"):  # that it is a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            super().run(work, arrays)
        except RuntimeError as error:
            if "synchronizing" not in str(error):
                raise
            raise _NeedsHostError("waits for the GPU within a step, as `.item()` does") from error
        finally:
            torch.cuda.set_sync_debug_mode(mode)
        if not torch.equal(drawn, torch.get_rng_state()):
            raise _NeedsHostError("draws random numbers on the CPU")


def objection(trainer: Subject, graphs: Graphs, longest: Windows, usual: Windows, timed: bool) -> str | None:
    """Why the graphs should not be used, if they should not. The trainer is left as it was.

    The longest batch is recorded first, so that the memory of its graph has room for all others.
    """
    start, before = trainer.state_dict(), trainer.runner

    def outcome(runner: Plain) -> _Outcome:
        trainer.runner = runner
        losses = [_loss(trainer, longest, later) for later in (0, 1)]
        trainer.learn(longest)
        trainer.learn(usual)
        began = clock(runner.device)
        trainer.learn(usual)
        trainer.learn(usual)
        seconds, changes = clock(runner.device) - began, _changes(start, trainer.state_dict())
        trainer.load_state_dict(start)
        return _Outcome(losses, changes, seconds)

    try:
        plain = outcome(Plain(graphs.device))
        outcome(_Watched(graphs.device))
        outcome(graphs)  # it records them
        replayed, again = outcome(graphs), outcome(Plain(graphs.device))
    except _NeedsHostError as error:
        trainer.load_state_dict(start)
        return f"The model {error}, which a CUDA graph cannot replay."
    finally:
        trainer.runner = before
    if math.isclose(*replayed.losses, rel_tol=1e-6) and not math.isclose(*plain.losses, rel_tol=1e-4):
        return "Two replays of a CUDA graph drew the same dropout."
    if _differs(replayed, plain, again):
        return "Steps that were replayed as CUDA graphs gave other results than plain ones."
    if timed and replayed.seconds >= min(plain.seconds, again.seconds):
        return "Steps that were replayed as CUDA graphs were no faster than plain ones."
    return None


def _loss(trainer: Subject, windows: Windows, later: int) -> float:
    trainer.steps += later
    loss = trainer.backward(windows).item()
    trainer.steps -= later
    return loss


def _changes(start: dict[str, Tensor], end: dict[str, Tensor]) -> dict[str, Tensor]:
    kinds = defaultdict(list)
    for name, value in end.items():
        kind, *_, last = name.split("/")
        if kind in ("model", "average", "optimizer"):
            change = value.flatten()[:_SAMPLE].double()
            change = change - start[name].flatten()[:_SAMPLE].double() if name in start else change
            kinds[last if kind == "optimizer" else kind].append(change)
    return {kind: torch.cat(changes) for kind, changes in kinds.items()}


def _differs(replayed: _Outcome, plain: _Outcome, again: _Outcome) -> bool:
    """Where plain steps diverge, there is nothing to compare with."""
    for kind, expected in plain.changes.items():
        allowed = TOLERANCE * expected.norm() + NOISE * (again.changes[kind] - expected).norm()
        if allowed.isfinite() and not (replayed.changes[kind] - expected).norm() <= allowed:
            return True
    pairs = zip(replayed.losses, plain.losses, strict=True)
    return any(math.isfinite(theirs) and not math.isclose(ours, theirs, rel_tol=0.01) for ours, theirs in pairs)
