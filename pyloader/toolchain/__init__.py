"""Compilers, their outputs, and emulators."""
