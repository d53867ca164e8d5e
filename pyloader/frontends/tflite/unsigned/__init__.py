"""Operators on quantized uint8 tensors, computed by the int8 kernels."""
