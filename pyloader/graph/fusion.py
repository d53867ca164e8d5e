from pyloader.graph.values import Graph


def fuse(graph: Graph, *, merge: bool = True) -> Graph:
    raise NotImplementedError
