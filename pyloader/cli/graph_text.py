"""A graph as a listing, and in Graphviz's DOT language."""

from collections.abc import Iterable, Iterator

from pyloader.base.errors import printable
from pyloader.inspection.outline import COLOURS, Outline, described, shortened, type_of

_DOT_LINE_LENGTH = 80
_DOT_LINES = 12


def graph_lines(outline: Outline) -> Iterator[str]:
    """Node N's result is %N, or %N.0, %N.1 and so on, since names need not be unique."""
    names: dict[int, str] = {}
    for step in outline.steps:
        arguments = ", ".join(names.get(t) or described(outline.spec(t)) for t in step.reads)
        if step.node:
            result = f"%{step.node.index}"
            for position, tensor in enumerate(step.writes):
                names[tensor] = f"{result}.{position}" if len(step.writes) > 1 else result
            around = [loop for loop in reversed(outline.loops) if step.node.index in loop.nodes]
            for depth, loop in enumerate(around):
                if loop.nodes.start == step.node.index:
                    yield f"{'  ' * depth}{loop.count} times:"
            result = "  " * len(around) + result
            yield f"{result} = {printable(step.node.function)}({arguments}) -> {step.types}"
        elif step.kind == "input":
            names[step.writes[0]] = step.name
            yield f"{step.title} {step.types}"
        else:
            yield f"{step.title} {step.types} = {arguments}"


def _dot_label(lines: Iterable[str]) -> str:
    # Graphviz expands entities even in a plain string.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    shown = (shortened(line, _DOT_LINE_LENGTH).translate(escapes) for line in lines)
    return '"' + "\\n".join(shown) + '"'


def draw_dot(outline: Outline) -> str:
    lines = [
        "digraph model {",
        '  node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11];',
        '  edge [fontname="sans-serif", fontsize=9];',
    ]
    for row, step in enumerate(outline.steps):
        label = [step.title, *(step.weights[:_DOT_LINES] if step.node else [step.types])]
        if len(step.weights) > _DOT_LINES:
            label.append(f"and {len(step.weights) - _DOT_LINES} more")
        lines.append(f'  n{row} [label={_dot_label(label)}, fillcolor="{COLOURS[step.kind]}"];')
        for tensor in step.reads:
            if tensor in outline.writer:
                text = _dot_label([f" {type_of(outline.spec(tensor))}"])
                lines.append(f"  n{outline.writer[tensor]} -> n{row} [label={text}];")
    return "\n".join([*lines, "}", ""])
