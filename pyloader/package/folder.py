"""Which files of a folder a new graph, with its weights and kernels, may replace."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pyloader.base.errors import Error
from pyloader.base.files import PathLike, only_looking, read_file
from pyloader.base.json_text import parse_json

GRAPH = "graph.json"
_KERNEL_NAME = re.compile(r"lib\d*\.so|kernels\d*\.[co]")


def stored_graph(folder: PathLike) -> dict[str, Any]:
    """Empty if the folder has none that can be read."""
    try:
        with only_looking():
            graph = parse_json(read_file(Path(folder, GRAPH)), GRAPH)
    except Error:
        return {}
    return graph if isinstance(graph, dict) else {}


def earlier_model(folder: PathLike, graph_json: bytes, names: Collection[str]) -> Collection[str]:
    """`names`, if the folder holds an earlier result, and none if it holds another tool's model.

    An earlier result has the same graph, or one that packrt built. Then none of its kernels may be
    left behind, without the graph that they belong to.
    """
    if not (old := stored_graph(folder)):
        return ()
    if Path(folder, GRAPH).read_bytes() == graph_json:
        return names
    kernels = {path.name for path in Path(folder).iterdir() if _KERNEL_NAME.fullmatch(path.name)}
    return names if "packrt" in old and kernels <= set(names) else ()
