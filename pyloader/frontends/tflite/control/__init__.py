"""Operators that call other subgraphs, or keep state."""
