"""Makes a configuration's sizes tiny. Model types share no schema, so each setting is known by its name."""

import math
import re
from typing import Any

Settings = dict[str, Any]

VOCAB = 128
WINDOW = 6  # Short enough to matter in the shortest of the usual rows.

DROPPED = {
    "architectures",
    "auto_map",
    "dtype",
    "quantization_config",
    "torch_dtype",
    "transformers_version",
    "_name_or_path",
}
HIDDEN = ("hidden_size", "d_model", "n_embd", "emb_dim")
HEADS = (
    "num_attention_heads",
    "n_head",
    "n_heads",
    "attention_heads",
    "decoder_attention_heads",
    "num_heads",
)
HEAD_SIZE = re.compile(
    r"head_?(dim|size)$|^(mamba_)?d_head$|^dim_head$|^kv_channels$|^query_pre_attn_scalar$"
)
HEAD_COUNT = re.compile(r"(^|_)(heads?|num_query_groups)(_per_layer)?$")
OWN_HEADS = re.compile(
    r"linear|mamba|index|swa|ssm|^encoder"
)  # These mark the heads of another kind of layer.

# The most that a setting may be. The first pattern that matches its name counts.
LIMITS = [
    (r"vocab", VOCAB),
    (r"window|^attention_chunk_size$|^local_attention$|^index_topk$", WINDOW),
    (r"^indexer_budget$", 8),
    (r"per_tok|top_?k|^moe_k$", 2),
    (r"shared_experts?$", 1),
    (r"^(n_group|num_expert_groups?)$", 2),
    (r"(num|n)_\w*experts$|expert_num$", 8),
    (r"rank$|state(_size)?$|chunk_?size$", 16),
    (r"intermediate|ffn|^(n|d)_inner$|^dff$|_ff$|feed_forward|per_layer_input$|embed\w*_(size|dim)$", 64),
]


def first_key(settings: Settings, keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if type(settings.get(key)) is int), None)


def family_of(key: str) -> str:
    return found[0] if (found := OWN_HEADS.search(key)) else ""


def fewer_heads(settings: Settings) -> Settings:
    """Divides the head counts of each kind of layer by one number, which keeps their ratios.

    It also keeps whether 2, 3 and 4 divide them, since an all-to-all depends on that.
    """
    counts = {
        key: value if isinstance(value, list) else [value]
        for key, value in settings.items()
        if HEAD_COUNT.search(key) and type(value) in (int, list) and value
    }
    fewer = {}
    for key, values in counts.items():
        common = math.gcd(
            *(one for other in counts if family_of(other) == family_of(key) for one in counts[other])
        )
        divided = [one * math.gcd(common, 12) // common for one in values]
        fewer[key] = divided if isinstance(settings[key], list) else divided[0]
    return fewer


def narrowed_value(key: str, value: Any, hidden: tuple[int, int], head_size: int) -> Any:
    """`hidden` is the model's width, before and after."""
    if isinstance(value, dict):
        return {name: narrowed_value(str(name), one, hidden, head_size) for name, one in value.items()}
    if re.search(r"token_(id|index)$", key) and value is not None:
        return {"bos_token_id": 1, "eos_token_id": 2}.get(key, 0)
    if isinstance(value, list):
        return [narrowed_value(key, one, hidden, head_size) for one in value]
    if re.search(r"drop|jitter|noise", key) and type(value) is float:
        return 0.0
    if type(value) is not int:
        return value
    if HEAD_SIZE.search(key):
        return 2 * head_size if key == "qk_head_dim" else head_size
    if key == "rotary_dim":
        return head_size // 2
    if (
        value in (hidden[0], 2 * hidden[0])
        and re.search(r"hidden_size|embed|width|d_model|n_embd|emb_dim", key)
        and not re.search("ffn|position|window", key)
    ):
        return value // hidden[0] * hidden[1]
    return next((min(value, most) for pattern, most in LIMITS if re.search(pattern, key)), value)


def fit_mamba(settings: Settings, hidden: int, head_size: int) -> None:
    """Mamba-2's heads must fill its inner width, and its groups must divide them."""
    expand = settings.get("mamba_expand", settings.get("expand"))
    if not expand:
        return
    inner = int(expand * hidden)
    own = ("num_heads",) if "expand" in settings else ()
    if key := first_key(settings, ("mamba_n_heads", "mamba_num_heads", "n_mamba_heads", *own)):
        settings[key] = inner // head_size
    for key in ("mamba_n_groups", "mamba_ngroups", "n_groups"):
        if key in settings:
            settings[key] = math.gcd(settings[key], inner // head_size, 2)
    for key in ("mamba_d_ssm", *(["intermediate_size"] if "state_size" in settings else [])):
        if settings.get(key):
            settings[key] = inner


def fit_rope(rope: Any, head_size: int, share: float) -> None:
    """Some kinds of RoPE have a number for each pair of dimensions."""
    if not isinstance(rope, dict):
        return
    pairs = int(head_size * rope.get("partial_rotary_factor", share)) // 2
    for key in ("short_factor", "long_factor"):
        if key in rope:
            rope[key] = rope[key][:pairs]
    if "mrope_section" in rope:
        count = len(rope["mrope_section"])
        rope["mrope_section"] = [(pairs + count - 1 - index) // count for index in range(count)]
    for inner in rope.values():
        fit_rope(inner, head_size, share)


def completed(settings: Settings) -> Settings:
    """Fills in the sizes that a few model types need and have no default for."""
    heads = settings.get("num_attention_heads")
    usual = {"num_key_value_heads": heads, "head_dim": heads and settings.get("hidden_size", 0) // heads}
    usual |= {"n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2}
    return settings | {key: value for key, value in usual.items() if settings.get(key, 0) is None}


def narrowed(original: Settings, head_size: int) -> Settings:
    """Returns the settings of a model with heads of this size, and with all its layers."""
    settings: Settings = {key: value for key, value in original.items() if key not in DROPPED}
    settings |= fewer_heads(settings)
    hidden_key, heads_key = first_key(settings, HIDDEN), first_key(settings, HEADS)
    heads = settings[heads_key] if heads_key else 4
    width = settings[hidden_key] if hidden_key else 0
    # Where the heads need not fill the model's width, a model with many of them can stay narrow.
    is_free = (
        heads_key
        and type(original.get("head_dim")) is int
        and original["head_dim"] * original[heads_key] != width
    )
    hidden = (
        width,
        math.lcm(heads, 32) if is_free and math.lcm(heads, 32) < heads * head_size else heads * head_size,
    )
    settings = {key: narrowed_value(key, value, hidden, head_size) for key, value in settings.items()}
    fit_mamba(settings, hidden[1], head_size)
    for key in ("rope_parameters", "rope_scaling"):
        fit_rope(settings.get(key), head_size, settings.get("partial_rotary_factor") or 1)
    if settings.get("topk_group"):
        settings["topk_group"] = 1
    # A model without RoPE has a table, or even a mask, of this size.
    if "rope_parameters" not in settings:
        settings |= {
            key: min(settings[key], 1024)
            for key in ("n_positions", "max_position_embeddings")
            if settings.get(key)
        }
    return settings | {key: True for key in ("is_decoder",) if key in settings}
