"""Opening anything that holds a model; loading, packing and checking it."""
