"""Exporting models as C, and building that."""
