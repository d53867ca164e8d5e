"""TVM's params format."""
