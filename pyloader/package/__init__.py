"""A model as data: graph JSON, weights and kernels."""
