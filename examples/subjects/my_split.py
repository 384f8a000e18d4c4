"""Tests your own batch split. Run: cplab verify --subject examples/subjects/my_split.py"""

import torch
from cplab_subject import Batch, Call, Subject

subject = Subject("my-split")


@subject.sharding(layout="zigzag")
def zigzag(batch: Batch, call: Call) -> Batch:
    chunks = {name: values.chunk(2 * call.cp, dim=1) for name, values in batch.items()}
    if batch["tokens"].size(1) % (2 * call.cp) != 0:
        raise ValueError(f"pad the batch to a multiple of {2 * call.cp}")
    return {name: torch.cat([own[call.rank], own[-1 - call.rank]], dim=1) for name, own in chunks.items()}


subject.serve()
