"""A graph and its memory plan as SVG. They share their rows: one for each step, in running
order."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from pyloader.inspection.lanes import lanes
from pyloader.inspection.outline import (
    COLOURS,
    Block,
    Kind,
    Outline,
    Step,
    described,
    live_bytes,
    shortened,
)
from pyloader.runtime.native import lib

_MARGIN = 16
_TOP = 92
_ROW = 50
_BOX_HEIGHT = 36
_CHARACTER = 6.7  # The width of a character of an 11-pixel monospaced font.
_MOST_CHARACTERS = 76
_LANE = 12
_ALL_LANES = 240
_ARENA_WIDTH = 480
_PANEL_WIDTH = _ARENA_WIDTH + 150
_PEAK = "#c62828"
_GREY = "#555"
_EDGE_COLOURS = ("#1f6fb5", "#b3591b", "#2e7d32", "#8e44ad", "#00838f")
_LEGEND: dict[Kind, str] = {
    "variable": "variable",
    "input": "input",
    "call": "intermediate",
    "output": "output",
    "scratch": "scratch",
    "weight": "copied weight",
}


def _element(tag: str, content: str = "", /, **attributes: object) -> str:
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{round(v, 2) if isinstance(v, float) else v}"'
        for key, v in attributes.items()
    )
    return f"<{tag}{''.join(pairs)}>{content}</{tag}>"


def _text(x: float, y: float, text: str, **attributes: object) -> str:
    return _element("text", escape(text), x=x, y=y, **attributes)


def _rect(x: float, y: float, width: float, height: float, fill: str, **attributes: object) -> str:
    return _element("rect", x=x, y=y, width=width, height=height, fill=fill, **attributes)


def _group(kind: str, tooltip: Iterable[str], *parts: str) -> str:
    return _element(
        "g", _element("title", escape("\n".join(tooltip))) + "".join(parts), class_=kind
    )


def _top(row: int) -> int:
    return _TOP + row * _ROW


def _middle(row: int) -> int:
    return _top(row) + _ROW // 2


def _label(step: Step) -> list[str]:
    """Two lines. The second has the types, and as many whole weights as fit."""
    line, count = step.types, len(step.weights)
    for index, weight in enumerate(step.weights):
        longer = f"{line}{',' if index else ' with'} {weight}"
        rest = f" and {count - index - 1} more" if index + 1 < count else ""
        if len(longer + rest) > _MOST_CHARACTERS:
            plural = "s" if count > 1 else ""
            line += f" and {count - index} more" if index else f" with {count} weight{plural}"
            break
        line = longer
    return [shortened(text, _MOST_CHARACTERS) for text in (step.title, line)]


class _Graph:
    """A column of boxes. An edge that skips rows runs down a lane on the left."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._edges = [
            (tensor, outline.writer[tensor], row)
            for row, step in enumerate(outline.steps)
            for tensor in dict.fromkeys(step.reads)
            if tensor in outline.writer
        ]
        self._lanes = lanes(
            {t: (first, last) for t, first, last in self._edges if last > first + 1}
        )
        lane_count = max(self._lanes.values(), default=0) + 1
        self._lane_width = min(_LANE, _ALL_LANES / lane_count)
        self._left = _MARGIN + _LANE + lane_count * self._lane_width
        self._labels = [_label(step) for step in outline.steps]
        longest = max((len(line) for lines in self._labels for line in lines), default=0)
        self._width = longest * _CHARACTER + 16
        self.right = self._left + self._width

    def _edge(self, tensor: int, first: int, last: int) -> str:
        if last == first + 1:
            colour, x, y = _GREY, self._left + 40, _middle(last) - _BOX_HEIGHT // 2
            line, head = f"M{x:.1f} {_middle(first) + _BOX_HEIGHT // 2}V{y - 6}", "l-4 -7h8z"
        else:
            lane = self._lanes[tensor]
            colour, x, y = _EDGE_COLOURS[lane % len(_EDGE_COLOURS)], self._left, _middle(last)
            y -= 2 + lane % 3 * 6
            turn = x - _LANE - (lane + 1) * self._lane_width
            start = _middle(first) + 6 + lane % 3 * 4
            line, head = f"M{x:.1f} {start}H{turn:.1f}V{y}H{x - 6:.1f}", "l-7 -4v8z"
        return _group(
            "edge",
            [described(self._outline.spec(tensor))],
            _element("path", d=line, fill="none", stroke=colour, stroke_width=1.4),
            _element("path", d=f"M{x:.1f} {y}{head}", fill=colour),
        )

    def parts(self) -> Iterator[str]:
        yield _text(self._left, 28, "Graph, in running order", font_size=13, font_weight="bold")
        for edge in self._edges:
            yield self._edge(*edge)
        for row, step in enumerate(self._outline.steps):
            (title, types), x, y = self._labels[row], self._left, _middle(row) - _BOX_HEIGHT // 2
            yield _group(
                "step",
                step.details,
                _rect(x, y, self._width, _BOX_HEIGHT, COLOURS[step.kind], rx=5, stroke="#888"),
                _text(x + 8, y + 15, title, font_weight="bold"),
                _text(x + 8, y + 29, types, fill="#333"),
            )


def _block(block: Block, left: float, scale: float) -> str:
    x, y, width = left + block.offset * scale, _top(block.first) + 2, max(block.size * scale, 1.0)
    height = (block.last - block.first + 1) * _ROW - 4
    room, size = int((width - 6) / _CHARACTER), f"{block.size:,}"
    parts = [_rect(x, y, width, height, COLOURS[block.kind], stroke=_GREY, stroke_width=0.6)]
    if room >= min(len(block.label), 6):
        parts.append(_text(x + 4, y + 19, shortened(block.label, room)))
        if room >= len(size):
            parts.append(_text(x + 4, y + 33, size, fill=_GREY))
    return _group("block", [*block.contents, f"{size} bytes at offset {block.offset:,}"], *parts)


def _arena(outline: Outline, device: int, blocks: Sequence[Block], left: float) -> Iterator[str]:
    size, rows = outline.plan.arenas[device], len(outline.steps)
    scale, right = _ARENA_WIDTH / max(size, 1), left + _ARENA_WIDTH
    on_cpu = device == lib.PACKRT_DEVICE_CPU
    title = f"{'Arena' if on_cpu else f'Arena of device type {device}'}: {size:,} bytes"
    if on_cpu and any(node.scratch_bytes is None for node in outline.plan.nodes):
        title += ", without unknown scratch"
    yield _text(left, 28, title, font_size=13, font_weight="bold")
    x, kinds = left, {block.kind for block in blocks}
    for kind, name in _LEGEND.items():
        if kind in kinds:
            yield _rect(x, 41, 10, 10, COLOURS[kind], stroke=_GREY, stroke_width=0.6)
            yield _text(x + 14, 50, name)
            x += 28 + len(name) * _CHARACTER
    # A power of two that gives two to four intervals.
    for offset in range(0, size + 1, 1 << max((size - 1).bit_length() - 2, 0)):
        x = left + offset * scale
        yield _rect(x, _TOP - 6, 0.6, rows * _ROW + 6, "#bbb")
        yield _text(x, _TOP - 10, f"{offset:,}" if offset else "offset 0", text_anchor="middle")
    yield _rect(left, _TOP, _ARENA_WIDTH, rows * _ROW, "none", stroke="#888")
    yield from (_block(block, left, scale) for block in blocks)
    yield _text(right + 90, _TOP - 10, "in use", text_anchor="end")
    live = live_bytes(blocks, rows)
    nodes = [row for row, step in enumerate(outline.steps) if step.node]
    peak = max(nodes, key=live.__getitem__, default=None)
    for row in nodes:
        colour = _PEAK if row == peak else _GREY
        yield _text(right + 90, _middle(row) + 4, f"{live[row]:,}", text_anchor="end", fill=colour)
    if peak is not None:
        yield _group(
            "peak",
            [f"peak: {live[peak]:,} bytes in use at {outline.steps[peak].title}"],
            _rect(left - 4, _top(peak), _ARENA_WIDTH + 100, _ROW, "none", stroke=_PEAK),
            _text(right + 90, _middle(peak) - 9, "peak", text_anchor="end", fill=_PEAK),
        )


def draw_svg(outline: Outline) -> str:
    graph, blocks, rows = _Graph(outline), outline.blocks(), len(outline.steps)
    left, devices = max(graph.right, 220) + 40, list(outline.plan.arenas)
    width, height = round(left + len(devices) * _PANEL_WIDTH), _top(rows) + _MARGIN
    parts = [_rect(0, 0, width, height, "white")]
    parts += (_rect(0, _top(row), width, _ROW, "#f6f7f9") for row in range(0, rows, 2))
    parts += graph.parts()
    for index, device in enumerate(devices):
        own = [block for block in blocks if block.device == device]
        parts += _arena(outline, device, own, left + index * _PANEL_WIDTH)
    svg = _element(
        "svg",
        "\n".join(["", *parts, ""]),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family="monospace",
        font_size=11,
    )
    return f"{svg}\n"
