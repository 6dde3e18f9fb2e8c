"""Times smallnn beside PyTorch and JAX, and checks that they compute the same losses."""
