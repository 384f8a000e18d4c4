"""Turns `--model` into a tiny Hugging Face model. This package needs transformers."""

from .tiny import VOCAB, TinyModel, chosen_model, model_inputs, plain_step

__all__ = ["VOCAB", "TinyModel", "chosen_model", "model_inputs", "plain_step"]
