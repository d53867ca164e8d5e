"""Sophgo's container."""
