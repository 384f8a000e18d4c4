"""Run by the frameworks' interpreter. Dumps losses and gradients as trainers hold them, each job in a folder.

A job's folder has cp1.* and then a file for each rank. Nothing is taken from cplab.
"""

import zipfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import distributed
from torch.distributed.tensor import DeviceMesh, DTensor, Shard
from torch.nn import functional
from torch.testing._internal.distributed.fake_pg import FakeStore

CP, TOKENS, WIDTH, VOCABULARY = 4, 64, 16, 50


def dump(name, reference, shards, suffix=".pt"):
    Path(name).mkdir()
    for stem, values in {"cp1": reference, **{f"rank{r}": shard for r, shard in enumerate(shards)}}.items():
        path = f"{name}/{stem}{suffix}"
        if suffix == ".npy":
            np.save(path, values)
        elif suffix == ".safetensors":
            safetensors.torch.save_file({key: x.contiguous() for key, x in values.items()}, path)
        else:
            torch.save(values, path)


def zigzag(x, axis=0):
    chunks = x.chunk(2 * CP, axis)
    return [torch.cat([chunks[rank], chunks[-1 - rank]], axis) for rank in range(CP)]


def step(dtype=torch.float32, weights=None, noise=0):
    """A float32 loss, weighted by token, and the gradients. `noise` makes the step round differently."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(WIDTH, 30), torch.nn.GELU(), torch.nn.Linear(30, VOCABULARY)
    model = torch.nn.Sequential(*layers).bfloat16().to(dtype)
    x, labels = 8 * torch.randn(TOKENS, WIDTH).bfloat16().float(), torch.randint(VOCABULARY, (TOKENS,))
    logits = model((x * (1 + noise * torch.randn_like(x))).to(dtype))
    losses = functional.cross_entropy(logits.float(), labels, reduction="none")
    loss = (losses * (1 / TOKENS if weights is None else weights)).sum()
    loss.backward()
    return {"loss": loss.detach()} | {f"grad.{name}": p.grad for name, p in model.named_parameters()}


def with_gradients(values, change):
    return {name: change(x) if name.startswith("grad.") else x for name, x in values.items()}


def conclusions():
    whole = step()
    own_tokens = [torch.zeros(TOKENS).index_fill(0, own, 1 / TOKENS) for own in zigzag(torch.arange(TOKENS))]
    terms = [step(weights=weights) for weights in own_tokens]
    for name, ranks in {
        "right": [whole] * CP,
        "times-cp": [with_gradients(whole, lambda x: x * CP)] * CP,
        "over-cp": [with_gradients(whole, lambda x: x / CP)] * CP,
        "unreduced": terms,
        "unreduced-means": [
            with_gradients(term, lambda x: x * CP) | {"loss": whole["loss"]} for term in terms
        ],
        "loss-terms": [whole | {"loss": term["loss"]} for term in terms],
        "reweighted": [step(weights=torch.linspace(0, 2 / TOKENS, TOKENS)) | {"loss": whole["loss"]}] * CP,
        "first-layer": [whole | {name: terms[0][name] for name in ("grad.0.weight", "grad.0.bias")}] * CP,
        "mixed": [with_gradients(whole, lambda x: x * CP) | {"grad.0.bias": terms[0]["grad.0.bias"]}] * CP,
    }.items():
        dump(name, whole, ranks)


def losses():
    whole = step(torch.bfloat16)
    # The luck of rounding decides how far the loss moves, so take a run in which it moves visibly.
    splits = (step(torch.bfloat16, noise=2**-9 * (1 + attempt / 50)) for attempt in range(50))
    split = next(own for own in splits if 2**-13 < abs(own["loss"] / whole["loss"] - 1) < 2**-10)
    # This control's loss happens to be very close to the reference's.
    torch.save(step() | {"loss": whole["loss"] * (1 + 1e-6)}, "control.pt")
    dump("bfloat16", whole, [split] * CP)
    dump("bfloat16-wrong", whole, [split | {"loss": split["loss"] * 1.005}] * CP)
    dump("float32-wrong", step(), [step() | {"loss": step()["loss"] * 1.0003}] * CP)

    def numbers(rank, cp, factor):
        tokens = [0.25 + token for token in range(TOKENS)]
        return {
            "loss": 2.5 * factor,
            "metrics": {"aux": np.float32(0.125 * factor), "history": [1.5 * factor, 3 * factor]},
            "correct": 7 * factor,
            "scores": tokens if cp == 1 else zigzag(torch.tensor(tokens))[rank].tolist(),
            "tokens": TOKENS // cp,
            "rank": rank,
            "step_time": 1 / cp,
            "cu_seqlens": None,
        }

    dump("numbers", numbers(0, 1, 1), [numbers(rank, CP, 2) for rank in range(CP)])


def sharded_gradients():
    torch.manual_seed(1)
    hidden = torch.randn(1, TOKENS, WIDTH)
    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=CP)
    mesh = DeviceMesh("cpu", list(range(CP)))

    def padded(x):
        return functional.pad(x, (0, 0) * (x.dim() - 1) + (0, -len(x) % CP)).chunk(CP)

    def as_fsdp2(x):
        return [*x.chunk(CP), *[x[:0]] * CP][:CP]

    cuts = {
        "grad.wq": ((16, 4), as_fsdp2),
        "grad.as_long_as_the_sequence": ((TOKENS, 4), as_fsdp2),
        "grad.uneven.weight": ((5, 3), as_fsdp2),
        "grad.padded.weight": ((10, 3), padded),
        "grad.flat": ((7, 5), lambda x: padded(x.flatten())),
        "grad.wide": ((300, 1501), lambda x: padded(x.flatten())),
        "grad.partial": ((6, 5), lambda x: [None, *x.flatten().split([13, 17]), torch.empty(0)]),
        "grad.hybrid": ((8, 3), lambda x: x.chunk(2) * 2),
        "grad.dtensor": (
            (3, 8),
            lambda x: [DTensor.from_local(part.clone(), mesh, [Shard(1)]) for part in x.chunk(CP, 1)],
        ),
    }
    whole = {name: torch.randn(shape) for name, (shape, _) in cuts.items()}
    for job, factor in (("fsdp", 1), ("fsdp-times-cp", CP)):
        parts = {name: cut(whole[name] * factor) for name, (_, cut) in cuts.items()}
        parts["hidden"] = zigzag(hidden, 1)
        dump(
            job,
            whole | {"hidden": hidden},
            [{name: parts[name][rank] for name in parts} for rank in range(CP)],
        )
    tokens_first = {"grad.input": hidden[0], "grad.mixer": hidden[0]}
    shards = zip(hidden[0].chunk(CP), zigzag(hidden[0]), strict=True)
    dump("token-gradients", tokens_first, [dict(zip(tokens_first, own, strict=True)) for own in shards])


def missing_gradients():
    x = torch.randn(4, 4)
    reference = {
        "grad.kept": x,
        "grad.lost": x,
        "grad.on_some": x,
        "grad.new": None,
        "grad.unused": None,
        "grad.zero": 0 * x,
    }
    ranks = [reference | {"grad.lost": None, "grad.new": x, "grad.zero": None} for _ in range(CP)]
    ranks[2]["grad.on_some"] = None
    dump("none.pt", reference, ranks)
    reference, *ranks = (
        {name: x.clone() for name, x in own.items() if x is not None} for own in [reference, *ranks]
    )
    dump("none.safetensors", reference, ranks, ".safetensors")


def rebuild(data, kind, scale):
    """Stands for the function with which TransformerEngine unpickles a tensor."""


class Float8Tensor:
    """Pickles as TransformerEngine's does: through a function, through a method of its class, or plainly."""

    def __init__(self, maker=None):
        self.codes, self.scale, self.maker = torch.ones(4, 4, dtype=torch.uint8), torch.ones(1), maker

    @classmethod
    def make(cls, data, kind, scale):
        pass

    def __reduce_ex__(self, protocol):
        return (self.maker, (self.codes, 7, self.scale)) if self.maker else super().__reduce_ex__(protocol)


def other_types():
    codes = torch.ones(4, 4, dtype=torch.uint8)
    scaled = codes.clone()
    scaled._scale_inv = torch.ones(1)
    forms = {
        "function": Float8Tensor(rebuild),
        "method": Float8Tensor(Float8Tensor.make),
        "object": Float8Tensor(),
        "attribute": scaled,
        "dictionary": {"data": codes, "scale_inv": torch.ones(1)},
    }
    dump("fp8", forms | {"mask": codes}, [forms | {"mask": codes}])

    kinds = [getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
    reference, off = (
        {
            str(kind): torch.tensor(
                [torch.iinfo(kind).max - 2 * i - last * (i == 5) for i in range(8)], dtype=kind
            )
            for kind in kinds
        }
        for last in (0, 1)
    )
    dump("integers", reference, [reference])
    safetensors.torch.save_file(off, "integers/rank1.safetensors")
    dump("integers.npy", reference["torch.uint16"].numpy(), [off["torch.uint16"].numpy()], ".npy")

    with (
        zipfile.ZipFile("right/cp1.pt") as plain,
        zipfile.ZipFile("deflated.pt", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))


def small_errors():
    """Errors of half a percent in float32, which bfloat16's tolerance would hide."""
    torch.manual_seed(2)
    x, weight = torch.randn(TOKENS, WIDTH), torch.randn(32, WIDTH)
    for name, first in (("everywhere", 0), ("from-an-edge", TOKENS // (2 * CP))):
        spoilt = x + 0.005 * torch.randn_like(x) * (torch.arange(TOKENS) >= first)[:, None]
        gradient = {"grad.weight": weight + 0.005 * torch.randn_like(weight)}
        dump(
            name, {"hidden": x, "grad.weight": weight}, [{"hidden": own} | gradient for own in zigzag(spoilt)]
        )


def key_bias():
    """Softmax ignores what is added to every key, so this bias's gradient is nothing but rounding error."""
    torch.manual_seed(3)
    x, layer = torch.randn(TOKENS, WIDTH), torch.nn.Linear(WIDTH, WIDTH)
    reference, reordered = (
        torch.autograd.grad(
            ((own @ layer(own).T).softmax(-1) @ own).square().sum(), [layer.weight, layer.bias]
        )
        for own in (x, torch.cat(zigzag(x)))
    )
    names = "grad.k.weight", "grad.k.bias", "grad.spoilt.weight", "grad.spoilt.bias"
    spoilt = reordered[0], reordered[1] + 1e-3 * reordered[0][0]
    dump(
        "key-bias",
        dict(zip(names, reference * 2, strict=True)),
        [dict(zip(names, reordered + spoilt, strict=True))] * CP,
    )


def large():
    """Each tensor has 32 MiB and spans many tiles, and one element in each is wrong."""
    ranks, reference = [{} for _ in range(CP)], {}
    for name, shape, axis, place in (
        ("tall", (2**20, 8), 0, (2**20 - 5, 3)),
        ("wide", (3, 8, 349_527), 1, (2, 3, 349_000)),
    ):
        x = torch.rand(shape) + 1
        reference[name] = x.clone()
        x[place] = -1
        for own, shard in zip(ranks, zigzag(x, axis), strict=True):
            own[name] = shard
    dump("large", reference, ranks)


conclusions()
losses()
sharded_gradients()
missing_gradients()
other_types()
small_errors()
key_bias()
large()
