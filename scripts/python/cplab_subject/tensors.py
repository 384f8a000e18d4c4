"""Reads and writes the part of safetensors that the protocol uses, so that a subject needs only PyTorch."""

import ctypes
import json
from pathlib import Path

import torch

TYPES = {
    "BOOL": torch.bool,
    "U8": torch.uint8,
    "I8": torch.int8,
    "I16": torch.int16,
    "I32": torch.int32,
    "I64": torch.int64,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F32": torch.float32,
    "F64": torch.float64,
}
SPELLINGS = {dtype: spelling for spelling, dtype in TYPES.items()}


def load(path: str, device: torch.device) -> dict[str, torch.Tensor]:
    """Reads a file that cplab has written. Such a file never holds an empty tensor."""
    contents = memoryview(Path(path).read_bytes())
    start = 8 + int.from_bytes(contents[:8], "little")
    tensors = {}
    for name, entry in json.loads(bytes(contents[8:start])).items():
        first, last = entry["data_offsets"]
        flat = torch.frombuffer(
            bytearray(contents[start + first : start + last]), dtype=TYPES[entry["dtype"]]
        )
        tensors[name] = flat.view(entry["shape"]).to(device, copy=True)
    return tensors


def save(path: str, tensors: dict[str, torch.Tensor]) -> None:
    header, data = {}, bytearray()
    for name, tensor in tensors.items():
        # A copy also waits for a tensor that is still on its way from a collective.
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
        offsets = [len(data), len(data) + dense.nbytes]
        header[name] = {"dtype": SPELLINGS[dense.dtype], "shape": list(dense.shape), "data_offsets": offsets}
        data += ctypes.string_at(dense.data_ptr(), dense.nbytes)
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)
