"""Tiny models around Megatron-Core's Gated DeltaNet and Mamba layers."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, NoReturn
from unittest import mock

import torch
import torch.distributed as dist
from megatron.core import parallel_state, tensor_parallel
from torch import Tensor, nn

from .. import Unsupported
from ..calls import DEVICE
from . import _recurrent_kernels as kernels
from ._megatron_steps import DEVICE_SHIM, VOCAB, WIDTH, Shard, on_this_device, summed_loss, upstream

HEADS, HEAD_SIZE = 8, 8

SHIMS = [
    DEVICE_SHIM,
    "The weights are drawn from the CPU's generator, in place of Megatron-Core's tracker of CUDA generators.",
    "The functions that Megatron-Core compiles run without torch.compile.",
]
GATED_DELTA_NET_SHIMS = [
    *SHIMS,
    "Plain PyTorch stands in for FLA's convolution, L2 norm and gated delta rule.",
]
MAMBA_SHIMS = [
    *SHIMS,
    "Plain PyTorch stands in for mamba_ssm's fused convolution and scan, and for its norm.",
]

# The Mamba layer imports this module only for inference, and the module imports Triton.
INFERENCE_KERNELS = "megatron.core.inference.contexts.attention_context.triton.tensor_ops"
LACKS_TRITON = DEVICE == "cpu" and importlib.util.find_spec("triton") is None
if LACKS_TRITON:
    MAMBA_SHIMS.append("Triton is not installed, so the layer is imported without its kernels for inference.")

# These go into each module that defines the layer or one of its bases, since releases move the imports about.
STAND_INS: dict[str, Any] = {
    "get_cuda_rng_tracker": lambda: SimpleNamespace(fork=nullcontext),
    "HAVE_FLA": True,
    "causal_conv1d": kernels.causal_conv1d,
    "l2norm": kernels.l2norm,
    "chunk_gated_delta_rule": kernels.chunk_gated_delta_rule,
    "HAVE_MAMBA_SSM": True,
    "mamba_split_conv1d_scan_combined": kernels.mamba_split_conv1d_scan_combined,
    "ExtendedRMSNorm": kernels.GroupedRMSNorm,
}


def import_gated_delta_net() -> Any:
    return upstream("ssm.gated_delta_net")


def import_mamba() -> Any:
    if LACKS_TRITON:
        sys.modules.setdefault(INFERENCE_KERNELS, mock.Mock())
    return upstream("ssm.mamba_mixer")


@contextmanager
def runnable(layer: type) -> Iterator[None]:
    """Lets a layer of this class be built and run on the chosen device."""
    with ExitStack() as stack:
        if DEVICE == "cpu":
            stack.enter_context(on_this_device())
            stack.enter_context(torch.compiler.set_stance("force_eager"))
            for name in {one.__module__ for one in layer.__mro__ if ".ssm." in one.__module__}:
                stack.enter_context(mock.patch.multiple(sys.modules[name], create=True, **STAND_INS))
        yield


class OneLayerModel(nn.Module):  # type: ignore[misc]
    """Has an embedding, a residual layer and a head. `inputs` gives the layer's other arguments."""

    def __init__(self, layer: nn.Module, inputs: Callable[[Shard], dict[str, Any]]) -> None:
        super().__init__()
        self.inputs = inputs
        self.embedding = nn.Embedding(VOCAB, WIDTH)
        self.layer = layer
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, shard: Shard) -> Tensor:
        hidden = self.embedding(shard.tokens).transpose(0, 1).contiguous()
        with runnable(type(self.layer)):
            mixed, _ = self.layer(hidden, **self.inputs(shard))
        return summed_loss(self.head(hidden + mixed), shard.labels, shard.loss_mask)


def config_of(**settings: Any) -> Any:
    """Returns the configuration for a CP group that is the whole world."""
    if HEADS % (cp := dist.get_world_size()) != 0:
        raise Unsupported(
            f"the layer needs a number of heads that CP {cp} divides, and the model has {HEADS}"
        )
    try:
        return upstream("transformer").TransformerConfig(
            num_layers=1,
            hidden_size=WIDTH,
            num_attention_heads=HEADS,
            context_parallel_size=cp,
            normalization="RMSNorm",
            activation_func=nn.functional.silu,
            init_method_std=WIDTH**-0.5,
            use_cpu_initialization=True,
            **settings,
        )
    except AssertionError as error:
        raise Unsupported(f"this release of Megatron-Core says: {error}") from error


def layer_of(kind: type, config: Any, submodules: Any, **options: Any) -> nn.Module:
    collection = getattr(upstream("process_groups_config"), "ProcessGroupCollection", None)
    if collection is None:
        raise Unsupported(
            "this release of Megatron-Core has no ProcessGroupCollection to build the layer with"
        )
    if not parallel_state.model_parallel_is_initialized():
        parallel_state.initialize_model_parallel(
            context_parallel_size=config.context_parallel_size, create_gloo_process_groups=False
        )
    if DEVICE != "cpu":
        tensor_parallel.model_parallel_cuda_manual_seed(torch.initial_seed())
    with runnable(kind):
        groups = collection.use_mpu_process_groups(required_pgs=["tp", "cp"])
        return kind(config, submodules, layer_number=1, pg_collection=groups, **options)


def projections() -> dict[str, type]:
    return {"in_proj": tensor_parallel.ColumnParallelLinear, "out_proj": tensor_parallel.RowParallelLinear}


def gated_delta_net_model() -> nn.Module:
    module = import_gated_delta_net()
    config = config_of(
        experimental_attention_variant="gated_delta_net",
        linear_attention_freq=[1],
        linear_num_key_heads=HEADS,
        linear_num_value_heads=2 * HEADS,
        linear_key_head_dim=HEAD_SIZE,
        linear_value_head_dim=HEAD_SIZE,
    )
    norm = upstream("transformer.torch_norm").WrappedTorchNorm
    # With the usual rates the state forgets within a token or two, which would hide an error in its order.
    layer = layer_of(
        module.GatedDeltaNet,
        config,
        module.GatedDeltaNetSubmodules(out_norm=norm, **projections()),
        A_init_range=(0.05, 0.5),
    )
    return OneLayerModel(layer, lambda shard: {"attention_mask": None, "packed_seq_params": shard.packing})


def mamba_model() -> nn.Module:
    """With two groups, each rank has its own B and C at CP 2, and shares them with another at CP 4."""
    module = import_mamba()
    config = config_of(mamba_num_heads=HEADS, mamba_head_dim=HEAD_SIZE, mamba_state_dim=8, mamba_num_groups=2)
    layer = layer_of(module.MambaMixer, config, module.MambaMixerSubmodules(**projections()), d_model=WIDTH)
    return OneLayerModel(layer, lambda _: {})


def no_script(*_: Any) -> NoReturn:
    raise Unsupported("the layer's stand-in kernels do not fit in a short script")
