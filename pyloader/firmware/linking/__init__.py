"""Choosing the kernels and loops that firmware links."""
