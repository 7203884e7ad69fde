"""What `tuner doctor` tries on one device. Each test returns what it saw, or raises a `UserError` with the remedy."""

import math
from functools import partial

import torch

from qa.config.resolve import resolve
from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.system.errors import UserError, summary_of
from qa.training import checkpoint
from qa.training.trainer import Trainer
from tuner.scheduling import packing
from tuner.worker import cards

STEPS = 3
LOSS_TOLERANCE, LEAST_COSINE = 0.03, 0.99
CPU = torch.device("cpu")

_NO_DROPOUT = dict.fromkeys(("model.dropout", "model.word_dropout", "model.character_dropout"), 0)
_REPORT = "Try another build of torch, and report this with the output of `python -m tuner doctor --json`."


def _config(preset: str, precision: str = "auto") -> TrainConfig:
    """Without dropout, since a card draws other random numbers than the CPU."""
    return resolve({"preset": preset, "batch_size": 8, "precision": precision, **_NO_DROPOUT})


def _trained(config: TrainConfig, corpus: Corpus, device: torch.device) -> Trainer:
    trainer = Trainer(config, corpus, device)
    for _ in range(STEPS):
        trainer.step(trainer.order[trainer.steps])
    return trainer


def _gradient(config: TrainConfig, corpus: Corpus, device: torch.device) -> torch.Tensor:
    trainer = Trainer(config, corpus, device)
    trainer.backward(trainer.order[0])
    return torch.cat([each.grad.flatten().cpu() for each in trainer.parameters.values() if each.grad is not None])


def steps(device: torch.device, preset: str, corpus: Corpus) -> str:
    """A card trains at its usual precision and is held to the CPU's loss; its gradient is compared in fp32."""
    loss = _trained(_config(preset), corpus, device).loss
    seen = f"{preset} took {STEPS} steps, with a loss of {loss:.3f}"
    if not math.isfinite(loss):
        raise UserError(f"{seen}. {_REPORT}")
    if device == CPU:
        return f"{seen}."
    expected = _trained(_config(preset), corpus, CPU).loss
    ours, theirs = (_gradient(_config(preset, "fp32"), corpus, each) for each in (device, CPU))
    cosine = torch.cosine_similarity(ours, theirs, dim=0).item()
    seen += f" ({expected:.3f} on the CPU); the cosine of the two gradients is {cosine:.4f}."
    if not (math.isclose(loss, expected, rel_tol=LOSS_TOLERANCE) and cosine >= LEAST_COSINE):
        raise UserError(f"{seen} {_REPORT}")
    return seen


def restoring(device: torch.device, preset: str, corpus: Corpus) -> str:
    first, second = _trained(_config(preset), corpus, device), Trainer(_config(preset), corpus, device)
    second.load_state_dict(checkpoint.from_bytes(checkpoint.to_bytes(first.state_dict())))
    stored, restored = first.state_dict(), second.state_dict()
    same = stored.keys() == restored.keys() and all(torch.equal(stored[name], restored[name]) for name in stored)
    for trainer in (first, second):
        trainer.step(trainer.order[trainer.steps])
    if not (same and math.isclose(first.loss, second.loss, rel_tol=1e-3)):
        raise UserError(f"{preset} does not go on from a checkpoint as it would have done. {_REPORT}")
    return f"{preset} goes on from a checkpoint as it would have done."


def memory_cap(device: torch.device) -> str:
    share, free_mb = packing.SHARES[0], torch.cuda.mem_get_info(device)[0] / 2**20
    allowed = packing.allowance_mb(share, cards.cap_memory(device, share, free_mb))
    try:
        fits = [_fits(part * allowed, device) for part in (0.5, 1.5)]
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, device.index)
        torch.cuda.empty_cache()
    if fits != [True, False]:
        remedy = "Unset PYTORCH_CUDA_ALLOC_CONF if it is set, or give each trial a whole card with gpus_per_trial=1."
        raise UserError(f"A cap of {allowed:,.0f} MB {'does not hold' if fits[0] else 'leaves no room'}. {remedy}")
    return f"A trial on an eighth of the card is held to {allowed:,.0f} MB."


def _fits(megabytes: float, device: torch.device) -> bool:
    try:
        torch.empty(int(megabytes * 2**20), dtype=torch.uint8, device=device)
    except torch.OutOfMemoryError:
        return False
    return True


def examine(device: torch.device, corpus: Corpus) -> list[tuple[str, bool, str]]:
    """Each test's name, whether it passed, and what it saw."""
    tests = [("steps", partial(steps, device, preset, corpus)) for preset in cards.PRESETS]
    tests += [("checkpoint", partial(restoring, device, preset, corpus)) for preset in cards.PRESETS]
    tests += [("memory cap", partial(memory_cap, device))] if device != CPU else []
    results = []
    for name, test in tests:
        try:
            results.append((name, True, test()))
        except UserError as error:
            results.append((name, False, str(error)))
        except RuntimeError as error:
            results.append((name, False, f"{summary_of(error)}. {_REPORT}"))
    return results
