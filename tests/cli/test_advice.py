"""The advice on a CP size. Times are written in, so that no choice depends on the machine."""

import json

import pytest

HEADING = "Choosing a CP size"
LLAMA = {"preset": "llama3-8b", "batch": 1, "heads": 4, "kv_heads": 1, "head_dim": 128, "mask": "causal"}
EVO2 = {"preset": "evo2-7b", "batch": 1, "channels": 4096, "groups": 256}
COMM_TYPES = {"ring": "p2p", "all-gather": "all_gather", "all-to-all": "a2a", "hierarchical": "a2a+p2p"}


def row(strategy, cp, milliseconds=10, shape=LLAMA, spread=0.01, **more):
    seconds = milliseconds / 1000
    return {
        "name": f"{strategy}/cp:{cp}",
        "op": "attention",
        "strategy": strategy,
        "cp": cp,
        "seq_len": 6144,
        "shape": {"layout": "zigzag"} | shape,
        "timing": "wall",
        "disturbed": False,
        "seconds": seconds,
        "samples": [seconds * (1 + spread * step) for step in range(-2, 3)],
        "peak_bytes": 1000 // cp,
    } | more


@pytest.fixture
def advise(cplab, night):
    """Returns the summary of some rows, and what the terminal says of them."""

    def run(*rows, **environment):
        report = night()
        report.pop("summary")
        report["results"] = [report["results"][1] | one for one in rows]
        report["environment"] |= environment
        said = cplab("report", cplab.write("in.json", json.dumps(report)), "--json", "out.json").stdout
        summary = cplab.validated((cplab.folder / "out.json").read_text())["summary"]
        return summary, " ".join(said.split())

    return run


@pytest.mark.parametrize("doubt", [{"timing": "compute"}, {"timing": "modelled"}, {"disturbed": True}])
def test_times_that_cannot_be_compared_decide_nothing(advise, doubt):
    (advice,), said = advise(row("ring", 2, 40), row("ring", 4, 20), row("all-gather", 4, 10, **doubt))
    assert (advice["smallest_fit"], advice["fastest"]) == (None, None)
    assert HEADING not in said
    assert "That takes --memory-limit" in said
    assert ("A disturbed time never counts" in said) == ("disturbed" in doubt)


def test_a_refused_strategy_is_named_even_where_nothing_is_decided(advise):
    _, said = advise(row("ring", 4, 20, timing="compute"), row("all-to-all", 4, 10, timing="compute"))
    assert HEADING not in said
    assert "Passed over: attention by all-to-all at CP 4" in said


def test_that_more_ranks_are_faster_is_not_advice(advise):
    (advice,), said = advise(row("ring", 2, 40), row("ring", 4, 20))
    assert advice["fastest"]["cp"] == 4
    assert HEADING not in said
    (advice,), said = advise(row("ring", 2, 40), row("ring", 4, 20), row("ring", 8, 30))
    assert advice["fastest"]["cp"] == 4
    assert "4 ring 250 B 20.0 ms" in said.partition(HEADING)[2]


@pytest.mark.parametrize(
    ("slower", "spread", "is_clear"), [(13, 0.01, True), (10.3, 0, False), (13, 0.3, False)]
)
def test_a_strategy_wins_only_by_more_than_the_noise(advise, slower, spread, is_clear):
    (advice,), said = advise(row("ring", 4, slower, spread=spread), row("all-gather", 4, 10, spread=spread))
    (pick,) = advice["by_cp"]
    assert (pick["strategy"], pick["beats" if is_clear else "tied_with"]) == ("all-gather", ["ring"])
    assert (HEADING in said) == ("1.30x as fast as ring" in said) == is_clear


def test_a_memory_limit_decides_even_with_compute_times(advise):
    rows = [row("ring", 2), row("ring", 4, 20), row("all-gather", 4, 10, peak_bytes=290)]
    (advice,), said = advise(*(one | {"timing": "compute"} for one in rows), memory_limit=300)
    assert [advice["smallest_fit"][key] for key in ("cp", "strategy", "chosen_by")] == [4, "ring", "memory"]
    assert "4 ring or all-gather 250 B smallest that fits" in said


def test_llama_at_tp_8_is_not_told_to_use_all_to_all(advise):
    (advice,), said = advise(row("all-to-all", 4, 5, tp=8), row("ring", 4, 10, tp=8), memory_limit=1000)
    assert advice["smallest_fit"]["strategy"] == advice["fastest"]["strategy"] == "ring"
    assert "Passed over: attention by all-to-all at CP 4, because TransformerEngine's a2a needs" in said


def test_a_preset_is_never_told_to_use_what_its_framework_lacks(advise):
    state, exchange = (
        row(name, 4, ms, EVO2, op="hyena-long") for name, ms in [("state", 5), ("all-to-all", 9)]
    )
    (advice,), _ = advise(state, exchange, memory_limit=1000)
    assert advice["smallest_fit"]["strategy"] == "all-to-all"
    (advice,), said = advise(state, memory_limit=1000)
    assert advice["smallest_fit"] is None
    assert "Evo2 does not have it, and uses all-to-all" in said
    del state["shape"]["preset"], exchange["shape"]["preset"]
    (advice,), _ = advise(state, exchange, memory_limit=1000)
    assert advice["smallest_fit"]["frameworks"] == "not in Evo2, which uses all-to-all"


@pytest.mark.parametrize(
    ("one", "reason"),
    [
        (row("ring", 4, shape=LLAMA | {"layout": "striped"}), "does not take the striped layout"),
        (row("all-to-all", 4, shape=LLAMA | {"layout": "contiguous"}), None),
        (row("all-to-all", 4, shape=LLAMA | {"layout": "contiguous"}, tp=8), "together with TP"),
        (row("all-gather", 4, shape=LLAMA | {"doc_lengths": [5, 6]}, seq_len=11), None),
        (row("halo", 4, shape=EVO2 | {"doc_lengths": [6000, 144]}, op="hyena-short"), "as one sequence"),
        (row("halo", 4, shape=EVO2, op="hyena-short", seq_len=40), "halo of 6 tokens"),
        (row("halo", 4, shape=EVO2, op="hyena-short", seq_len=48), None),
        (row("halo", 4, shape=EVO2, op="hyena-medium", seq_len=1024), "halo of 129 tokens"),
        (row("halo", 4, shape=EVO2, op="hyena-projection", seq_len=16), None),
    ],
)
def test_conditions_that_a_launch_does_not_show(advise, one, reason):
    (advice,), _ = advise(one, memory_limit=1000)
    assert (advice["smallest_fit"] is None) == (reason is not None)
    assert reason is None or reason in advice["passed_over"][0]["reason"]


def megatron(tp, cp, length, *flags):
    sizes = f"--tensor-model-parallel-size {tp} --context-parallel-size {cp} --seq-length {length}"
    return f"torchrun --nproc-per-node {tp * cp} pretrain_gpt.py {sizes} {' '.join(flags)}"


def attention_pairs():
    sizes = [(1, 4, 6144, False), (8, 4, 6144, False), (4, 4, 6144, False), (1, 6, 6144, False)]
    for strategy, comm_type in COMM_TYPES.items():
        for tp, cp, length, windowed in [*sizes, (1, 4, 6146, False), (1, 4, 6144, True)]:
            shape = LLAMA | {"heads": 32 // tp, "kv_heads": 8 // tp}
            flags = ["--num-attention-heads 32 --group-query-attention --num-query-groups 8"]
            flags.append(f"--cp-comm-type {comm_type}")
            more = {"seq_len": length} | ({"tp": tp} if tp > 1 else {})
            if windowed:
                shape |= {"mask": "window", "window": 128}
                flags.append("--window-size 127,0")
            if strategy == "hierarchical":
                more["inner_cp"] = 2
                flags.append(f"--hierarchical-context-parallel-sizes 2 {cp // 2}")
            yield row(strategy, cp, shape=shape, **more), megatron(tp, cp, length, *flags)


def mixer_pairs():
    for heads, groups, cp in [(8, 1, 4), (8, 8, 4), (6, 2, 4), (12, 3, 4), (12, 6, 4), (12, 6, 3)]:
        shape = {"batch": 1, "heads": heads, "groups": groups}
        launch = megatron(1, cp, 6144, f"--mamba-num-heads {heads} --mamba-num-groups {groups}")
        yield row("all-to-all", cp, shape=shape, op="mamba2"), launch
    for size, tp, cp in [("7b", 2, 4), ("7b", 2, 3), ("7b", 8, 64), ("40b", 8, 64)]:
        launch = f"predict_evo2 --model-size {size} --tensor-parallel-size {tp} --context-parallel-size {cp}"
        yield row("halo", cp, shape=EVO2 | {"preset": f"evo2-{size}"}, op="hyena-short", tp=tp), launch


def test_the_advice_passes_over_exactly_what_check_says_will_break(cplab, advise):
    pairs = [*attention_pairs(), *mixer_pairs()]
    # A batch size of its own makes each row a workload, and its copy gives that workload an entry.
    rows = [one | {"shape": one["shape"] | {"batch": i + 1}} for i, (one, _) in enumerate(pairs)]
    summary, _ = advise(*rows, *rows, memory_limit=1000)
    refused = [advice["smallest_fit"] is None for advice in summary]
    assert 10 < sum(refused) < len(pairs) - 10
    for (_, launch), is_refused in zip(pairs, refused, strict=True):
        cplab("check", "--", launch, status=int(is_refused))
