"""The CPUs and boards that a model can be packed and built for."""
