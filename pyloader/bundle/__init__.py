"""Bundles: planned models in one file."""
