"""Row by row: chains of layers become single calls, so that their large tensors never exist."""
