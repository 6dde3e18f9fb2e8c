"""A check of the CUDA back end that travels to a machine with a GPU; see docs/gpu-check.md."""
