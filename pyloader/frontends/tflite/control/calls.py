"""Which subgraphs an operator calls."""

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.tflite.file import File, Operator, Subgraph
from pyloader.frontends.tflite.records import INT32
from pyloader.frontends.tflite.schema import Options

DEEPEST_NESTING = 16
CALLS = {
    "CALL_ONCE": Options("CallOnceOptions", 103, init_subgraph_index=INT32),
    "IF": Options("IfOptions", 92, then_subgraph_index=INT32, else_subgraph_index=INT32),
    "WHILE": Options("WhileOptions", 93, cond_subgraph_index=INT32, body_subgraph_index=INT32),
}


def called_by(op: Operator, file: File) -> list[Subgraph]:
    """In the order of the operator's options."""
    if op.is_custom or op.name not in CALLS:
        return []
    options = op.options(CALLS[op.name])
    return [file.subgraph(getattr(options, field)) for field in CALLS[op.name].fields]


def reachable(main: Subgraph, file: File) -> list[Subgraph]:
    """`main`, and every subgraph that it may call."""
    found: dict[Subgraph, None] = {}
    depths: dict[Subgraph, int] = {}

    def depth_below(subgraph: Subgraph, callers: list[int]) -> int:
        path = [*callers, subgraph.index]
        if subgraph.index in callers:
            raise FormatError(f"the subgraphs {path} call each other in a circle")
        if len(callers) + depths.get(subgraph, 0) > DEEPEST_NESTING:
            raise UnsupportedError(f"subgraphs are nested more than {DEEPEST_NESTING} deep")
        if subgraph not in depths:
            found[subgraph] = None
            called = [each for op in subgraph.operators for each in called_by(op, file)]
            depths[subgraph] = max((1 + depth_below(each, path) for each in called), default=0)
        return depths[subgraph]

    depth_below(main, [])
    return list(found)
