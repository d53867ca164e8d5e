"""An arena in two parts, for a small fast RAM and a large slow one."""
