"""Operators with windows or weights."""
