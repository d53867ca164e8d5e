"""The views of a model's steps: a row for each, the edges between them, and charts across them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyloader.analysis.layers import LayerError
from pyloader.inspection.lanes import lanes
from pyloader.inspection.outline import Step
from pyloader.inspection.overview import LayerCost, Overview
from pyloader.ir.kernels import BUILT_IN_PREFIX
from pyloader.package.graph_json import VIEW

ROW_HEIGHT = 26
_LANE_WIDTH = 8
_ALL_LANES_WIDTH = 96
_GUTTER_MARGIN = 12


@dataclass(frozen=True)
class Row:
    index: int
    step: Step
    cost: LayerCost | None
    instructions: int | None
    error: LayerError | None

    @property
    def kernel(self) -> str:
        if self.step.node is None:
            return self.step.kind
        function = self.step.node.function
        return "view" if function == VIEW else function.removeprefix(BUILT_IN_PREFIX)

    @property
    def measures(self) -> dict[str, float | None]:
        """By the names that the page's columns and charts use."""
        cost, error = self.cost, self.error
        return {
            "macs": cost.macs if cost else None,
            "weights": cost.weight_bytes if cost else None,
            "ram": cost.ram_bytes if cost else None,
            "instructions": self.instructions,
            "added": error.added_error if error else None,
            "error": error.error if error else None,
            "saturation": error.saturation if error else None,
        }


def rows_of(
    overview: Overview, instructions: Mapping[int, int | None], errors: Sequence[LayerError]
) -> list[Row]:
    costs = {cost.node: cost for cost in overview.layers}
    # Of a node's several outputs, the worst comes last and stays.
    by_place = {
        error.name if error.node is None else error.node: error
        for error in sorted(errors, key=lambda error: -error.rank)
    }
    rows = []
    for index, step in enumerate(overview.steps):
        if node := step.node:
            measured = costs[node.index], instructions.get(node.index), by_place.get(node.index)
            rows.append(Row(index, step, *measured))
        else:
            error = by_place.get(step.name) if step.kind == "input" else None
            rows.append(Row(index, step, None, None, error))
    return rows


def greatest_rows(rows: Sequence[Row]) -> dict[str, Row]:
    """For each measure that is above 0 anywhere, the first row that has the most."""
    best: dict[str, tuple[float, Row]] = {}
    for row in rows:
        for name, value in row.measures.items():
            if value and value > best.get(name, (0, row))[0]:
                best[name] = value, row
    return {name: row for name, (_, row) in best.items()}


class Edge(NamedTuple):
    source: int
    target: int
    path: str


class Gutter(NamedTuple):
    """The graph beside the rows. An edge that skips rows runs down a lane on the left."""

    width: int
    x: int
    """Of the steps' dots."""
    edges: list[Edge]


def gutter_of(overview: Overview) -> Gutter:
    lane_of = lanes({first: (first, last) for first, last in overview.edges if last > first + 1})
    count = max(lane_of.values(), default=-1) + 1
    spacing = min(_LANE_WIDTH, _ALL_LANES_WIDTH / max(count, 1))
    x, half = round(_GUTTER_MARGIN + 4 + count * spacing), ROW_HEIGHT // 2
    edges = []
    for first, last in overview.edges:
        top, bottom = (row * ROW_HEIGHT + half for row in (first, last))
        path = f"M{x} {top}V{bottom}"
        if last > first + 1:
            lane = round(x - 4 - (lane_of[first] + 1) * spacing, 1)
            path = f"M{x} {top}Q{lane} {top} {lane} {top + half}V{bottom - half}"
            path += f"Q{lane} {bottom} {x} {bottom}"
        edges.append(Edge(first, last, path))
    return Gutter(x + _GUTTER_MARGIN, x, edges)
