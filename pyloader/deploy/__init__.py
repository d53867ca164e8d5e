"""Building firmware, and running it on boards."""
