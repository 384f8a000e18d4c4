#!/usr/bin/env python3
"""Prints the folder of this Python's torch package, or nothing. pip installs it as cplab-find-torch."""

import importlib.util

spec = importlib.util.find_spec("torch")
if spec is not None and spec.submodule_search_locations:
    print(next(iter(spec.submodule_search_locations)))
