"""The host-side graph: values, operators and passes. `pyloader.graph` is its public face."""
