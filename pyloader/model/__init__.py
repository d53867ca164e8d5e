"""Models that are ready to run."""
