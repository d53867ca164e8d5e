"""Running models on boards, and validating them there."""
