"""Times one step in the way that cplab times its own rows."""

import functools
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist

from .wire import Message

CPU_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")
ASSUMED_CACHE_KIB = 32 * 1024  # For a machine that does not describe its caches.
SCHEDULER_STATISTICS = Path("/proc/thread-self/schedstat")


@functools.cache
def flush_buffer(device: torch.device) -> torch.Tensor:
    """Returns a buffer of twice the size of the device's last-level cache."""
    if device.type == "cuda":
        size = torch.cuda.get_device_properties(device).L2_cache_size
    else:
        sizes = [int(path.read_text().strip().removesuffix("K")) for path in CPU_CACHES.glob("index*/size")]
        size = 1024 * max(sizes, default=ASSUMED_CACHE_KIB)
    return torch.zeros(2 * size, dtype=torch.uint8, device=device)


def flush_cache(device: torch.device) -> None:
    # A CPU may fill a large buffer with stores that bypass its caches, but it cannot add to one that way.
    buffer = flush_buffer(device)
    if device.type == "cuda":
        buffer.zero_()
    else:
        buffer.add_(1)


def queued_seconds() -> float:
    """Returns how long this thread has waited for a core in all, or 0 if the kernel does not say."""
    return int(SCHEDULER_STATISTICS.read_text().split()[1]) / 1e9 if SCHEDULER_STATISTICS.exists() else 0.0


def time_on_cpu(step: Callable[[], object]) -> tuple[float, float]:
    """Returns the step's seconds, and how many of them this thread spent waiting for a core."""
    queued, start = queued_seconds(), time.perf_counter()
    step()
    return time.perf_counter() - start, queued_seconds() - queued


def time_on_gpu(step: Callable[[], object]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    step()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000


def time_steps(step: Callable[[], object], device: torch.device, request: Message) -> Message:
    """Times as many steps as the request asks for, and returns the members of the answer."""
    seconds, queued = [], []
    for _ in range(request.get("repeat", 0)):
        if request.get("cache") == "cold":
            flush_cache(device)
        if request["cp"] > 1:
            dist.barrier()
        own, waited = (time_on_gpu(step), 0.0) if device.type == "cuda" else time_on_cpu(step)
        seconds.append(own)
        queued.append(waited)
    return {"seconds": seconds, "queued_seconds": queued}
