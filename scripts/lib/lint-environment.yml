# The linters, kept apart from environment.yml so that running cplab never downloads them.
name: cplab-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-format=22.1
  - clang-tools=22.1
  - clangxx=22.1
  - shellcheck=0.11
  - python=3.12
  - ruff
  - mypy
