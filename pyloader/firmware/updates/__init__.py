"""Packing a new model for firmware that is already built: see docs/firmware/updates.md."""
