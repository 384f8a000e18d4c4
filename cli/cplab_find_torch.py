"""Tells a cplab that pip installed where its PyTorch is. pip installs `main` as cplab-find-torch."""

import importlib.util


def main() -> None:
    """Prints the folder of this Python's torch package, or nothing. It does not import it, which is slow."""
    spec = importlib.util.find_spec("torch")
    if spec is not None and spec.submodule_search_locations:
        print(next(iter(spec.submodule_search_locations)))
