"""TransformerEngine's packed partition, `get_batch_on_this_cp_rank`."""

import transformer_engine
from transformer_engine.pytorch.attention.dot_product_attention import context_parallel as upstream

from .. import Batch, Call, Subject, Unsupported

subject = Subject("transformer-engine", {"transformer-engine": transformer_engine.__version__})


@subject.sharding(layout="zigzag", features=["packs"])
def thd(batch: Batch, call: Call) -> Batch:
    if not call.packed:
        raise Unsupported("it takes packs only")
    shards: Batch = {}
    # It takes three tensors at a time, and treats them alike.
    for names in (("tokens", "labels", "position_ids"), ("tokens", "labels", "loss_mask")):
        own = upstream.get_batch_on_this_cp_rank(
            batch["cu_seqlens_padded"], *(batch[name] for name in names), call.group
        )
        shards.update(zip(names, own, strict=True))
    return shards
