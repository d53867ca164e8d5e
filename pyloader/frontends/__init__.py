"""Importers: each turns another tool's model into a Package."""
