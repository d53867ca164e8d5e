"""File formats. Private: the public names are exported by `pyloader`."""
