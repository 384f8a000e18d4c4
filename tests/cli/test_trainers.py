"""The built-in training steps on Hugging Face models, with the releases of tests/frameworks.yml."""

import json
import os
import subprocess

import pytest

ROWS = "cp:2/rows:28/prompt:9"


@pytest.fixture
def verify(cplab, python):
    def run(subject, *flags, **options):
        return cplab.report("verify", "--subject", subject, "--python", python, *flags, **options)

    return run


@pytest.fixture
def confirm(cplab, python):
    """Runs a trial's script without cplab, and checks that it sees the same losses."""

    def run(trial):
        text = (cplab.folder / trial["script"]).read_text()
        assert len(text.splitlines()) < 40
        assert "cplab" not in text
        done = subprocess.run([python, trial["script"]], cwd=cplab.folder, capture_output=True, text=True)
        assert done.returncode == 1
        shown = trial.get("shrunk", trial)
        assert f"Loss: {shown['reference_loss']:.4f}"[:-1] in done.stdout, done.stderr
        assert f"and [{shown['losses'][0]:.4f}"[:-1] in done.stdout

    return run


def test_both_trainer_offers_pass_plain_rows_and_drop_documents_and_left_padding(verify, confirm):
    report = verify("transformers", "--model", "llama", "--save", "scripts", status=1)
    assert len(report["environment"]["subject"]["shims"]) == 5
    for trial in report["results"]:
        name = trial["name"]
        cause = ["documents-ignored"] if trial["packed"] else ["padding-ignored"] if "left" in name else []
        # Under Ulysses, the Trainer averages the microbatches' mean losses, which is not on the list.
        is_wrong = cause or (trial["offer"] == "trainer-sp" and "microbatches" in name)
        verdict = "refused" if "rows:29" in name else "wrong" if is_wrong else "pass"
        assert (trial["verdict"], trial["explanation"]) == (verdict, cause), name
    assert {(trial["offer"], trial["cp"]) for trial in report["results"] if trial["verdict"] == "pass"} == {
        (offer, cp) for offer in ("trainer-cp", "trainer-sp") for cp in (2, 4)
    }
    for offer in ("trainer-cp", "trainer-sp"):
        confirm(next(trial for trial in report["results"] if trial["offer"] == offer and trial["packed"]))


def test_gated_delta_net_restarts_under_bare_pytorch(verify, confirm):
    flags = ("--model", "qwen3_5", "--trial", ROWS, "--save", "scripts", "--no-shrink")
    (trial,) = verify("torch", *flags, status=1)["results"]
    assert trial["explanation"] == ["state-restarts"]
    assert trial["modules"] == [f"model.layers.{layer}.linear_attn" for layer in range(3)]
    confirm(trial)


def test_a_gathered_loss_multiplies_deepspeeds_gradients(verify, confirm):
    flags = ("--offer", "step,gathered-loss", "--trial", ROWS, "--save", "scripts", "--no-shrink")
    right, gathered = verify("deepspeed", *flags, status=1)["results"]
    assert (right["verdict"], gathered["explanation"]) == ("pass", ["gradients-times-cp"])
    assert "the loss is right" in gathered["message"]
    confirm(gathered)


def test_a_released_subject_runs_its_step_only_on_request(verify):
    report = verify("torch", "--trial", "cp:2/rows:32")
    assert "step" not in {trial["op"] for trial in report["results"]}
    assert "shims" not in report["environment"]["subject"]


SHRINK = """
import json, sys
from cplab_subject.models import sources, tiny
for name in sys.argv[1:]:
    try:
        model = tiny.TinyModel(name, tiny.shrunk(sources.read_config(name)))
        config = model.build().config
        print(json.dumps(config.to_dict() | {"size": model.build().num_parameters()}))
    except sources.BadModelError as error:
        print(json.dumps(f"{error} {error.remedy}"))
"""

# The sizes of Qwen2.5-7B, in a file as an older transformers wrote it.
QWEN = {
    "model_type": "qwen2",
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "num_hidden_layers": 28,
    "vocab_size": 152064,
    "eos_token_id": 151643,
    "attention_dropout": 0.1,
    "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768},
    "torch_dtype": "bfloat16",
}


def test_models_shrink_and_keep_their_kinds_of_layer_windows_and_head_ratios(cplab, python):
    (cplab.folder / "checkpoint").mkdir()
    files = {
        "checkpoint/config.json": json.dumps(QWEN).encode(),
        "bom.json": json.dumps(QWEN, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        "wide.json": json.dumps(QWEN).encode("utf-16"),
        "cut.json": json.dumps(QWEN).encode()[:40],
        "adapter.json": b'{"peft_type": "LORA"}',
        "remote.json": b'{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}',
    }
    for name, contents in files.items():
        cplab.write(name, contents)
    names = ["checkpoint", *list(files)[1:], "absent.json", "t5", "gemma3", "deepseek_v3", "jamba", "llama4"]
    environment = os.environ | {"PYTHONPATH": str(cplab.root / "scripts/python"), "HF_HUB_OFFLINE": "1"}
    command = [python, "-B", "-c", SHRINK, *names, "lama"]
    done = subprocess.run(
        command, cwd=cplab.folder, env=environment, capture_output=True, text=True, check=True
    )
    found = dict(zip([*names, "lama"], map(json.loads, done.stdout.splitlines()), strict=True))

    qwen = found["checkpoint"]
    assert qwen == found["bom.json"] == found["wide.json"]
    assert (qwen["num_attention_heads"], qwen["num_key_value_heads"], qwen["num_hidden_layers"]) == (28, 4, 2)
    assert (qwen["attention_dropout"], qwen["rope_parameters"]["rope_type"]) == (0, "yarn")
    assert found["gemma3"]["layer_types"] == ["sliding_attention"] * 5 + ["full_attention"]
    assert found["gemma3"]["sliding_window"] == 6
    assert found["deepseek_v3"]["num_hidden_layers"] == found["deepseek_v3"]["first_k_dense_replace"] + 1
    assert found["jamba"]["num_hidden_layers"] == found["jamba"]["attn_layer_offset"] + 1
    assert set(found["llama4"]["layer_types"]) == {"chunked_attention", "full_attention"}
    assert all(config["size"] < 2_000_000 for config in found.values() if isinstance(config, dict))
    problems = {
        "cut.json": "is not JSON",
        "adapter.json": "has no model_type",
        "remote.json": "needs code of its own",
        "absent.json": "No such file",
        "t5": "not a causal language model",
        "lama": "Did you mean llama?",
    }
    for name, problem in problems.items():
        assert problem in found[name]


def test_a_bad_model_is_bad_input(cplab, python):
    flags = ("--subject", "torch", "--python", python, "--model", "absent.json")
    assert "cannot read absent.json" in cplab.refuses("verify", *flags)
