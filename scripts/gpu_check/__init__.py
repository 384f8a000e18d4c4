"""The steps of `scripts/gpu-check`, their runner, and the bundle that carries both to a GPU machine."""
