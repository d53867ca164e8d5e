"""The cffi layer. Private: its public names are exported by `pyloader`."""
