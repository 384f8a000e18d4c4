"""Reads the configuration that `--model` names. No weights are read, and no code from a model is run."""

import difflib
import json
import tempfile
from pathlib import Path
from typing import Any

import transformers
from transformers import AutoConfig
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

CHOICES = "Give a config.json or its folder, a model type such as llama, or a name on the Hugging Face Hub."


class BadModelError(Exception):
    def __init__(self, problem: str, remedy: str = CHOICES) -> None:
        super().__init__(problem)
        self.remedy = remedy


def first_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")


def unknown_type(kind: str) -> BadModelError:
    near = difflib.get_close_matches(kind.lower(), MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, n=1)
    return BadModelError(
        f"transformers {transformers.__version__} has no model type {kind!r}.",
        f"Did you mean {near[0]}? {CHOICES}" if near else f"Upgrade transformers. {CHOICES}",
    )


def from_settings(settings: Any, name: str) -> Any:
    if not isinstance(settings, dict) or not isinstance(settings.get("model_type"), str):
        raise BadModelError(f"{name} has no model_type, so it is not a Hugging Face model's config.json.")
    if settings["model_type"] not in CONFIG_MAPPING_NAMES:
        if "auto_map" in settings:
            raise BadModelError(
                f"{name} needs code of its own, which cplab does not run.",
                "Build the model in a subject of your own, with subject.step.",
            )
        raise unknown_type(settings["model_type"])
    # Only from_pretrained understands every older form of the file.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(settings))
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def from_file(path: Path) -> Any:
    try:
        return from_settings(json.loads(path.read_bytes()), str(path))
    except OSError as error:
        raise BadModelError(f"cannot read {path}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise BadModelError(f"{path} is not JSON: {error}.") from error


def from_hub(name: str) -> Any:
    try:
        settings, _ = transformers.PretrainedConfig.get_config_dict(name)
    except (OSError, ValueError) as error:
        if "/" not in name:
            raise unknown_type(name) from error
        raise BadModelError(
            f"{name!r} is no file, and the Hub did not give its config.json: {first_line(error)}."
        ) from error
    return from_settings(settings, name)


def read_config(name: str) -> Any:
    """Returns the configuration of a causal language model, or of a multimodal model's language model."""
    path = Path(name).expanduser()
    try:
        if (path / "config.json").exists():
            config = from_file(path / "config.json")
        elif name in CONFIG_MAPPING_NAMES and not path.is_file():
            config = AutoConfig.for_model(name)
        elif path.exists() or path.suffix == ".json":
            config = from_file(path / "config.json" if path.is_dir() else path)
        else:
            config = from_hub(name)
    except BadModelError:
        raise
    except Exception as error:
        raise BadModelError(f"transformers rejects {name}: {first_line(error)}.") from error
    for one in (config.get_text_config(), config):
        if one.model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return one
    raise BadModelError(
        f"{name} has the model type {config.model_type}, which is not a causal language model."
    )
