"""What a plan looks like and what it costs, worked out without running it."""
