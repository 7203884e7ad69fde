"""The hardware under a run: which device, at what precision, with how much memory."""

import ctypes
import gc
import os
import platform
import time
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from qa.system.measuring import peak_process_mb

GPU_TOKENS = 25_000  # context tokens that keep a card busy
STATIC = {"cuda", "meta"}  # see `is_static`

_NO_MEMORY = (
    "out of memory",  # CUDA
    "can't allocate memory",  # torch on the host
    "_ALLOC_FAILED",  # cuBLAS, and cuDNN 8
    "_ALLOCATION_FAILED",  # cuDNN 9
    "unable to find an engine",  # torch, when no convolution's workspace fits
    "Unable to find a valid cuDNN algorithm",
)
_KEPT_KERNELS, _KEPT_IN_BF16, _WATCH_SECONDS = 32, 1024, 0.2
_SMALL_PROCESS = 1400 * 2**20
_GLIBC = platform.libc_ver()[0] == "glibc"
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def is_static(device: torch.device) -> bool:
    """Whether a training step's operations must depend on the batch's shape alone, so that a graph can replay them.

    A CPU has nothing to gain from that, and is faster if it pads nothing and skips what it can.
    """
    return device.type in STATIC


def seed_draws(seed: int, device: torch.device) -> None:
    """Also those of a graph's next replay. `torch.manual_seed` walks the call stack, which is slow for every step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed_all(seed)


def clock(device: torch.device) -> float:
    """The time at which the device has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "CPU, 1 thread" if torch.get_num_threads() == 1 else f"CPU, {torch.get_num_threads()} threads"


def idle_cores() -> int:
    """Of those that this process may use. Threads wait for each other, so one that shares a core holds up all."""
    busy = psutil.cpu_percent(_WATCH_SECONDS, percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(busy))
    return max(1, round(sum(1 - share / 100 for core, share in enumerate(busy) if core in allowed)))


def dedicate_process(threads: int | None, precision: str = "auto") -> None:
    """Process-wide settings for speed. Only commands and workers call this, never an import or the Python API."""
    # oneDNN keeps a kernel for each shape that it has met. A thousand of them, strewn over the heap, would keep it from
    # reusing the gaps between them, and a long run's memory would double. In bf16 the shapes are few, and each recurs.
    kept = _KEPT_IN_BF16 if in_bf16_on_cpu(precision, torch.device("cpu")) else _KEPT_KERNELS
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(kept))
    torch.set_flush_denormal(True)  # sharp softmaxes produce them, and each costs a hundred cycles
    torch.set_num_threads(threads or min(torch.get_num_threads(), idle_cores()))
    if _GLIBC:  # keep freed activations for the next step, rather than fault their pages in again
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1), (_M_TOP_PAD, 2**26)):
            ctypes.CDLL(None).mallopt(option, value)


def compute_type(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bf16 on cards that have it, fp16 on older ones, and fp32 on a CPU.

    `fastest` is the same, except that it is bf16 on a CPU that has instructions for it.
    """
    if precision not in ("auto", "fastest"):
        return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    if device.type != "cuda":
        return torch.bfloat16 if precision == "fastest" and cpu_has_bf16() else torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def cpu_has_bf16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def in_bf16_on_cpu(precision: str, device: torch.device) -> bool:
    return device.type == "cpu" and compute_type(precision, device) == torch.bfloat16


def autocast(precision: str, device: torch.device) -> torch.autocast:
    dtype = compute_type(precision, device)
    return torch.autocast(device.type, dtype) if dtype != torch.float32 else torch.autocast(device.type, enabled=False)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(each in str(error) for each in _NO_MEMORY)


def release_heap_gaps() -> None:
    """The many kernels of bf16 leave more and more of them. Taking memory again is slow, so a small heap keeps it."""
    if _GLIBC and psutil.Process().memory_info().rss > _SMALL_PROCESS:
        ctypes.CDLL(None).malloc_trim(0)


def reset_peak_memory(device: torch.device) -> None:
    """Give back what an earlier run in this process left, and measure from here."""
    if device.type == "cuda":
        gc.collect()  # a graph that was freed during a later capture would spoil it
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    elif _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
        with suppress(OSError):  # some sandboxes forbid it; the peak is then the process's own
            Path("/proc/self/clear_refs").write_text("5")


def peak_memory_mb(device: torch.device) -> float:
    """On a GPU, all that torch holds: a graph keeps its memory between replays. On a CPU, the whole process."""
    return torch.cuda.max_memory_reserved(device) / 2**20 if device.type == "cuda" else peak_process_mb()
