"""Drivers for accelerators, written in C or in Python."""
