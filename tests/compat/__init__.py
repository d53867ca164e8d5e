"""Compares the runtime with independent implementations of its formats, and with TVM."""
