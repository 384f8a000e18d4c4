"""Run by the frameworks' interpreter. Dumps what small CP jobs compute, each into a folder of its own here.

One process plays all the ranks. Nothing is taken from cplab, and the faults are in the arithmetic.
"""

import pickle
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

CP, TOKENS, WIDTH, HEADS, TAPS = 4, 256, 64, 4, 4


def zigzag(cp=CP, documents=(TOKENS,)):
    """Each rank's tokens. What does not divide is left over."""
    ranks, first = [[] for _ in range(cp)], 0
    for length in documents:
        chunks = torch.arange(length - length % (2 * cp)).view(2 * cp, -1) + first
        for rank in range(cp):
            ranks[rank] += [chunks[rank], chunks[-1 - rank]]
        first += length
    return [torch.cat(own) for own in ranks]


def dump(name, reference, shards, suffix=".pt"):
    Path(name).mkdir()
    for stem, tensors in {"cp1": reference, **{f"rank{r}": shard for r, shard in enumerate(shards)}}.items():
        path = f"{name}/{stem}{suffix}"
        if suffix == ".npy":
            np.save(path, tensors.detach().float().numpy())
        elif suffix == ".safetensors":
            safetensors.torch.save_file({key: x.detach().contiguous() for key, x in tensors.items()}, path)
        else:
            torch.save(tensors, path)


def ring(q, k, v, ranks):
    """Merges a block of keys at a time, and rounds after each as a ring in the model's type does."""
    outputs = []
    for rank, own in enumerate(ranks):
        out = lse = None
        for other in ranks[rank:] + ranks[:rank]:
            scores = q[:, :, own].float() @ k[:, :, other].float().mT / q.size(-1) ** 0.5
            scores = scores.masked_fill(own[:, None] < other, -1e30)
            block = scores.softmax(-1).to(q.dtype) @ v[:, :, other]
            own_lse = scores.logsumexp(-1, keepdim=True)
            if out is not None:
                share = torch.sigmoid(own_lse - lse)
                block, own_lse = (out + share * (block - out)).to(q.dtype), torch.logaddexp(lse, own_lse)
            out, lse = block, own_lse
        outputs.append(out)
    return torch.cat(outputs, 2)[:, :, torch.cat(ranks).argsort()]


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv = torch.nn.LayerNorm(WIDTH), torch.nn.Linear(WIDTH, 3 * WIDTH)
        layers = torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.GELU(), torch.nn.Linear(4 * WIDTH, WIDTH)
        self.mlp = torch.nn.Sequential(*layers)

    def forward(self, x, ranks):
        q, k, v = (3 * self.qkv(self.norm(x))).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = (
            ring(q, k, v, ranks)
            if ranks
            else functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        )
        x = x + mixed.transpose(1, 2).flatten(2)
        return x + self.mlp(x)


def step(dtype, ranks=None, depth=2):
    """The tensors with tokens, and each rank's term of a weight's gradient."""
    torch.manual_seed(0)
    blocks = torch.nn.ModuleList([Block() for _ in range(depth)]).bfloat16().to(dtype)
    x = hidden = torch.randn(2, TOKENS, WIDTH).bfloat16().to(dtype).requires_grad_()
    for block in blocks:
        hidden = block(hidden, ranks)
    losses = (hidden.float() * torch.randn(hidden.shape)).sum(-1)
    weight = blocks[0].qkv.weight
    terms = [torch.autograd.grad(losses[:, own].sum(), weight, retain_graph=True)[0] for own in ranks or []]
    losses.sum().backward()
    return {"hidden": hidden.detach(), "grad.input": x.grad}, terms or [weight.grad]


def cut(tensors, ranks):
    return [{name: x[:, own] for name, x in tensors.items()} for own in ranks]


def honest_runs():
    for dtype in ("float32", "float16", "bfloat16"):
        whole, (weight,) = step(getattr(torch, dtype))
        split, terms = step(getattr(torch, dtype), zigzag())
        shards = [own | {"grad.weight": sum(terms)} for own in cut(split, zigzag())]
        for suffix in (".pt", ".safetensors"):
            dump(dtype + suffix, whole | {"grad.weight": weight}, shards, suffix)
        dump(dtype + ".npy", whole["hidden"], [own["hidden"] for own in shards], ".npy")


def faults(dtype):
    whole, (weight,) = step(getattr(torch, dtype))
    split, terms = step(getattr(torch, dtype), zigzag())
    hidden = split["hidden"]

    def put(name, values, ranks=None, reference=whole["hidden"]):
        dump(f"{name}-{dtype}", {"hidden": reference}, cut({"hidden": values}, ranks or zigzag()))

    put("contiguous", hidden, list(torch.arange(TOKENS).chunk(CP)))
    put("striped", hidden, [torch.arange(rank, TOKENS, CP) for rank in range(CP)])
    put("swapped", hidden, [zigzag()[rank] for rank in (0, 2, 1, 3)])
    put("shifted", hidden.roll(-1, 1))
    put("gathered", hidden, [torch.cat(zigzag())])
    put("times-cp", hidden * CP)
    put("over-cp", hidden / CP)
    put("slightly", hidden * 1.03)
    put("zeroed", hidden.index_fill(1, torch.arange(70, 75), 0))
    put("zeroed-row", torch.stack([hidden[0], hidden[1].index_fill(0, torch.arange(70, 75), 0)]))
    put("contiguous-times-cp", hidden * CP, list(torch.arange(TOKENS).chunk(CP)))
    put("nan", hidden.index_fill(1, torch.tensor([200, 201]), torch.nan))
    put("dropped", hidden, zigzag(documents=[250]), whole["hidden"][:, :250])
    put("noise", hidden + torch.randn_like(hidden) * (torch.arange(TOKENS) >= 101)[:, None])
    dump(f"unreduced-{dtype}", {"weight": weight}, [{"weight": term} for term in terms])
    dump(f"averaged-{dtype}", {"weight": weight}, [{"weight": sum(terms) / CP}] * CP)


def outliers(dtype):
    """Values that are large, few or nearly alike, beside which a bug can hide."""
    torch.manual_seed(3)
    x = torch.randn(1, TOKENS, WIDTH)
    spoilt = x.index_copy(1, torch.arange(70, 75), torch.randn(1, 5, WIDTH))

    def put(name, reference, values):
        kind = getattr(torch, dtype)
        dump(f"{name}-{dtype}", {"x": reference.to(kind)}, cut({"x": values.to(kind)}, zigzag()))

    for name, axis in (("masked-channels", 2), ("massive-tokens", 1)):
        put(name, *(values.index_fill(axis, torch.arange(8), -1e9) for values in (x, spoilt)))
    losses = 10 + torch.rand(1, TOKENS) / 2
    put("alike", losses, losses.roll(1, 1))
    loss = torch.tensor(10.5, dtype=getattr(torch, dtype))
    dump(f"loss-{dtype}", {"loss": loss}, [{"loss": loss + 1}] * CP)


def awkward_cuts():
    """Right, and cut or described in the other ways that people do."""
    torch.manual_seed(4)
    x = torch.randn(1, 93, WIDTH)
    chunks = torch.arange(93).tensor_split(2 * CP)
    ranks = [torch.cat([chunks[rank], chunks[-1 - rank]]) for rank in range(CP)]
    dump("tensor-split", {"x": x, "loss": 2.5}, cut({"x": x}, ranks))

    real, padded = torch.tensor([0, 13, 93]), torch.tensor([0, 32, 128])
    pack = torch.cat([x[:, :13], torch.ones(1, 19, WIDTH), x[:, 13:], torch.ones(1, 16, WIDTH)], 1)
    batch = {"batch": {"cu_seqlens": real, "cu_seqlens_padded": padded}}
    shards = [own | batch for own in cut({"x": pack}, zigzag(documents=[32, 96]))]
    dump("padded-pack", {"x": x, "batch": {"cu_seqlens": real}}, shards)


def amplified():
    """Sharp attention, layer on layer, makes much of rounding."""
    depth = 5
    whole, _ = step(torch.bfloat16, depth=depth)
    split, _ = step(torch.bfloat16, zigzag(), depth)
    torch.save(step(torch.float32, depth=depth)[0], "control.pt")
    gradient = split["grad.input"]
    for name, values, ranks in (
        ("deep", gradient, zigzag()),
        ("deep-contiguous", gradient, list(torch.arange(TOKENS).chunk(CP))),
        ("deep-over-cp", gradient / CP, zigzag()),
        ("deep-bug", gradient + 0.4 * gradient.flip(-1), zigzag()),
    ):
        dump(name, {"grad.input": whole["grad.input"]}, cut({"grad.input": values}, ranks))


def convolutions(dtype):
    torch.manual_seed(1)
    x, taps = (
        torch.randn(shape).to(getattr(torch, dtype)) for shape in ((1, WIDTH, TOKENS), (WIDTH, 1, TAPS))
    )

    def each_of(lengths):
        pieces = (functional.pad(piece, (TAPS - 1, 0)) for piece in x.split(lengths, -1))
        return torch.cat([functional.conv1d(piece, taps, groups=WIDTH) for piece in pieces], -1)

    no_halo = each_of(TOKENS // (2 * CP))
    dump(f"halo-{dtype}", {"y": each_of(TOKENS)}, [{"y": no_halo[..., own]} for own in zigzag()])
    documents, pack = [80, 48, 128], {"cu_seqlens": torch.tensor([0, 80, 128, 256], dtype=torch.int32)}
    for name, values, ranks in (
        ("leak", each_of(TOKENS), zigzag(documents=documents)),
        ("whole-pack", each_of(documents), zigzag()),
    ):
        dump(
            f"{name}-{dtype}",
            {"y": each_of(documents)} | pack,
            [{"y": values[..., own]} | pack for own in ranks],
        )


class Hostile:
    def __reduce__(self):
        return Path.touch, (Path("code-ran").resolve(),)


def containers():
    """The same values, once plainly and once in what else people save."""
    torch.manual_seed(2)
    x, layer = torch.randn(6, 5, 4), torch.nn.Linear(3, 2)
    plain = {
        "model.weight": layer.weight,
        "model.bias": layer.bias,
        "parameter": layer.bias,
        "layers.0": x.permute(2, 0, 1),
        "layers.1.0": x[1:, ::2, 3],
        "layers.1.1": x[0, 0].expand(3, 4),
        "mask": x > 0,
        "loss": x.sum(),
        "none": x[:0],
    }
    nested = {name: plain[name] for name in ("parameter", "mask", "loss", "none")} | {
        "model": layer.state_dict(),
        "layers": [plain["layers.0"], (plain["layers.1.0"], plain["layers.1.1"])],
        "step": 12,
        "note": "no tensor",
        "object": Hostile(),
    }
    safetensors.torch.save_file(
        {name: x.detach().clone().contiguous() for name, x in plain.items()}, "plain.safetensors"
    )
    for protocol in (2, 4, 5):
        torch.save(nested, f"nested-{protocol}.pt", pickle_protocol=protocol)
    torch.save(x, "lone.pt")
    np.save("fortran.npy", np.asfortranarray(x.numpy()))
    np.save("big-endian.npy", x.numpy().astype(">f4"))
    np.save("objects.npy", np.array([Hostile()]), allow_pickle=True)
    np.savez("arrays.npz", x=x.numpy())
    torch.save(x, "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save(x.to(torch.float8_e4m3fn), "fp8.pt")
    torch.save(x.to_sparse(), "sparse.pt")
    Path("bare.pkl").write_bytes(pickle.dumps(x))


honest_runs()
for name in ("float32", "bfloat16"):
    faults(name)
    convolutions(name)
    outliers(name)
awkward_cuts()
amplified()
containers()
