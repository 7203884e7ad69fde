"""A worker's GPUs: whether torch can drive them, which build would, and holding a trial to its share of one.

`examine` has the longer tests of `tuner doctor`. Each returns what it saw, or raises a `UserError` with the remedy.
"""

import math
import os
from functools import partial

import psutil
import torch

from qa.config.resolve import resolve
from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.data.vocabulary import Inputs
from qa.models.factory import blank_batch, build_model
from qa.models.spans import training_loss
from qa.system import device as devices
from qa.system.errors import UserError, summary_of
from qa.training import checkpoint
from qa.training.optimizers import build_optimizer
from qa.training.trainer import Trainer
from tuner.scheduling import packing
from tuner.scheduling.packing import Card
from tuner.spec import labels

PRESETS = ("bidaf_fast", "qanet_fast")  # between them: LSTMs, convolutions, attention and products
STEPS = 3
LARGEST_CONTEXT_MB = 1500.0  # a bound for a card that other programs use, where a context cannot be told from them
LOSS_TOLERANCE, LEAST_COSINE = 0.03, 0.99
CPU = torch.device("cpu")

_NO_DROPOUT = dict.fromkeys(("model.dropout", "model.word_dropout", "model.character_dropout"), 0)
_REPORT = "Try another build of torch, and report this with the output of `python -m tuner doctor --json`."


def try_cards(count: int) -> tuple[list[Card], float]:
    """Train on each kind of card. Returns the cards, and the GB of host memory that a process holds for one."""
    if (seen := torch.cuda.device_count() if torch.cuda.is_available() else 0) < count:
        raise UserError(unseen_cards(count, seen))
    ids = os.environ["CUDA_VISIBLE_DEVICES"].split(",") if os.environ.get("CUDA_VISIBLE_DEVICES") else range(count)
    cards: list[Card] = []
    contexts: dict[str, float] = {}  # by kind of card
    worker_gb = 0.0
    for number in range(count):
        properties = torch.cuda.get_device_properties(number)
        try:
            free_mb = torch.cuda.mem_get_info(number)[0] / 2**20
            if properties.name not in contexts:
                with torch.cuda.device(number):
                    real_step(torch.device("cuda", number))
                contexts[properties.name] = _context_mb(number)
        except RuntimeError as error:
            remedy = "Free it: `nvidia-smi` shows what holds its memory."
            capability = float(f"{properties.major}.{properties.minor}")
            remedy = remedy if devices.is_out_of_memory(error) else build_advice(capability)
            problem = f"torch {torch.__version__} cannot train on its {properties.name} ({summary_of(error)})."
            raise UserError(f"{problem} {remedy}") from error
        worker_gb = worker_gb or psutil.Process().memory_info().rss / 2**30
        cards.append(_card(number, str(ids[number]), free_mb, contexts[properties.name]))
    return cards, worker_gb


def _card(number: int, ray_id: str, free_mb: float, context_mb: float) -> Card:
    found = torch.cuda.get_device_properties(number)
    kind = found.name, f"{found.major}.{found.minor}", found.total_memory / 2**20
    uuid = ray_id if ray_id.startswith("MIG-") else f"GPU-{found.uuid}"
    return Card(number, ray_id, *kind, free_mb, context_mb, uuid)


def _context_mb(number: int) -> float:
    """What is in use besides this process's tensors. That is its context, unless other programs hold memory too."""
    free, total = torch.cuda.mem_get_info(number)
    return min(LARGEST_CONTEXT_MB, (total - free - torch.cuda.memory_reserved(number)) / 2**20)


def latecomer(device: torch.device) -> Card:
    """A card that joined the cluster after the search had started. It is taken to hold nothing but trials."""
    number = device.index or 0
    return _card(number, "", torch.cuda.get_device_properties(number).total_memory / 2**20, _context_mb(number))


def real_step(device: torch.device) -> None:
    """Only a launched kernel shows that this build of torch has code for the card."""
    inputs = Inputs(vocabulary_size=100, vector_width=16)
    with device:
        batch, label = blank_batch(inputs, 2, 32, 16), torch.ones(2, dtype=torch.long)
    for preset in PRESETS:
        config = resolve({"preset": preset})
        model = build_model(config.model, inputs).to(device)
        optimizer = build_optimizer(config.optimizer, model)
        with devices.autocast(config.precision, device):
            logits = model(batch)
        loss = training_loss(logits, batch.context.mask, label, label).mean()
        loss.backward()
        optimizer.step()
        loss.item()  # waits for the card, which reports a failed kernel only now


def unseen_cards(count: int, seen: int) -> str:
    advice = build_advice(None)
    if torch.version.cuda:
        advice = f"Check `nvidia-smi` there: this build needs a driver for CUDA {torch.version.cuda}. {advice}"
    return (
        f"Ray counts {labels.count(count, 'GPU')} there, but torch {torch.__version__} sees {seen or 'none'}. "
        f"{advice} To try out a search on GPUs that are only declared, add --set simulate_gpus=true."
    )


def build_advice(capability: float | None) -> str:
    """CUDA 13 builds begin at capability 7.5 (Turing). CUDA 12.6 builds suit older drivers, and end at 9.0."""
    old_card, new_card = capability is not None and capability < 7.5, capability is not None and capability > 9.0
    build = "cu126" if old_card or (not new_card and (torch.version.cuda or "").startswith("13")) else "cu130"
    release = torch.__version__.partition("+")[0]
    index = f"https://download.pytorch.org/whl/{build}"
    return f"Install another build: `pip install torch=={release}+{build} --index-url {index}`."


def cap_memory(device: torch.device, share: float, card: Card) -> float:
    """To Ray, a share of a card is only bookkeeping. Returns the MB that this process is held to."""
    allowed = packing.allowance_mb(share, card)
    torch.cuda.set_per_process_memory_fraction(min(1.0, allowed / card.total_mb), device.index)
    return allowed


def _config(preset: str, precision: str = "auto") -> TrainConfig:
    """Without dropout, since a card draws other random numbers than the CPU."""
    return resolve({"preset": preset, "batch_size": 8, "precision": precision, "graphs": False, **_NO_DROPOUT})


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
    card = latecomer(device)._replace(free_mb=torch.cuda.mem_get_info(device)[0] / 2**20)
    allowed = cap_memory(device, packing.SHARES[0], card)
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
    tests = [("steps", partial(steps, device, preset, corpus)) for preset in PRESETS]
    tests += [("checkpoint", partial(restoring, device, preset, corpus)) for preset in PRESETS]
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
