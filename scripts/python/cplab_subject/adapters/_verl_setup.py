"""Lets verl run on a CPU. Import it before verl's engine, which reads the device's name as it is imported."""

from typing import Any

import torch
import torch.distributed as dist
from verl.plugin.platform.platform_cuda import PlatformCUDA
from verl.plugin.platform.platform_manager import set_platform

from ..calls import DEVICE


class PlatformCPU(PlatformCUDA):  # type: ignore[misc]
    device_name = "cpu"
    device_module = torch.cpu

    def current_device(self) -> str:
        return "cpu"


def all_to_all(outputs: list[torch.Tensor], inputs: list[torch.Tensor], group: Any, **_: Any) -> None:
    """Exchanges tensors that all have the same shape."""
    sent = torch.stack(inputs)
    received = torch.empty_like(sent)
    dist.all_to_all_single(received, sent, group=group)
    for output, part in zip(outputs, received, strict=True):
        output.copy_(part)


SHIMS = []
if DEVICE == "cpu":
    set_platform(PlatformCPU())
    dist.all_to_all = all_to_all
    SHIMS = [
        "verl is given a platform whose device is the CPU, since it has only those of accelerators.",
        "all_to_all goes through all_to_all_single, since Gloo lacks it in some releases of PyTorch.",
    ]
