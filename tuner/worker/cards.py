"""A worker's GPUs: whether torch can drive them, which build would, and holding a trial to its share of one."""

import os

import psutil
import torch

from qa.config.resolve import resolve
from qa.data.vocabulary import Inputs
from qa.models.factory import blank_batch, build_model
from qa.models.spans import training_loss
from qa.system import device as devices
from qa.system.errors import UserError, summary_of
from qa.training.optimizers import build_optimizer
from tuner.scheduling import packing
from tuner.scheduling.packing import Card
from tuner.spec import labels

PRESETS = ("bidaf_fast", "qanet_fast")  # between them: LSTMs, convolutions, attention and products


def try_cards(count: int) -> tuple[list[Card], float]:
    """Train on each kind of card. Returns the cards, and the GB of host memory that a process holds for one."""
    if (seen := torch.cuda.device_count() if torch.cuda.is_available() else 0) < count:
        raise UserError(unseen_cards(count, seen))
    ids = os.environ["CUDA_VISIBLE_DEVICES"].split(",") if os.environ.get("CUDA_VISIBLE_DEVICES") else range(count)
    cards: list[Card] = []
    worker_gb = 0.0
    for number in range(count):
        properties = torch.cuda.get_device_properties(number)
        capability = f"{properties.major}.{properties.minor}"
        try:
            free, total = torch.cuda.mem_get_info(number)
            if all(card.name != properties.name for card in cards):
                with torch.cuda.device(number):
                    real_step(torch.device("cuda", number))
        except RuntimeError as error:
            remedy = "Free it: `nvidia-smi` shows what holds its memory."
            remedy = remedy if devices.is_out_of_memory(error) else build_advice(float(capability))
            raise UserError(
                f"torch {torch.__version__} cannot train on its {properties.name} ({summary_of(error)}). {remedy}"
            ) from error
        worker_gb = worker_gb or psutil.Process().memory_info().rss / 2**30
        cards.append(Card(number, str(ids[number]), properties.name, capability, total / 2**20, free / 2**20))
    return cards, worker_gb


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


def cap_memory(device: torch.device, share: float, free_mb: float | None) -> float:
    """To Ray, a share of a card is only bookkeeping. Returns the memory that the share is a share of.

    `free_mb` is what this card had free when the search started, if it was there then.
    """
    total_mb = torch.cuda.get_device_properties(device).total_memory / 2**20
    free_mb = min(free_mb or total_mb, total_mb)
    torch.cuda.set_per_process_memory_fraction(packing.allowance_mb(share, free_mb) / total_mb, device.index)
    return free_mb
