"""What an export offers beyond starting and running: see docs/firmware/control.md."""
