"""Passes, each of which turns one graph into another."""
