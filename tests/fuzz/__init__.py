"""Fuzz targets. `python -m fuzz TARGET SECONDS`, in `tests`, runs one."""
