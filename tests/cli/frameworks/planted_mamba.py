"""The Megatron adapter, with a Mamba layer that scans its tokens in the zigzag order in which they arrive."""

from cplab_subject.adapters import megatron
from megatron.core.ssm import mamba_context_parallel

for name in ("_undo_attention_load_balancing", "_redo_attention_load_balancing"):
    setattr(mamba_context_parallel, name, lambda tensor, *_: tensor)

megatron.subject.serve()
