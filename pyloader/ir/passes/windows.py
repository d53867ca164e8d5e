"""Sliding windows: a variable that keeps the latest frames is shifted where it is."""

from collections.abc import Mapping

import numpy as np

from pyloader.ir.operator import is_view
from pyloader.ir.ops import concatenate, constant, reinterpret, variable
from pyloader.ir.ops.control import shift_window
from pyloader.ir.values import Graph, Value


def _source(value: Value) -> Value:
    """Looks through views that keep the shape."""
    while is_view(value) and value.inputs[0].shape == value.shape:
        value = value.inputs[0]
    return value


def _only_feeds(graph: Graph, source: Value, user: Value) -> bool:
    """Whether nothing but `user` reads `source`, and only as its first input."""
    while len(graph.users[user.inputs[0]]) == 1:
        if user.inputs[0] is source:
            return True
        user = user.inputs[0]
    return False


def _tail_of(value: Value, axis: int) -> Value | None:
    """What `value` is the end of, along this axis."""
    if value.op != "strided_slice" or set(value.attrs["strides"]) != {1}:
        return None
    whole = value.inputs[0]
    dropped = tuple(old - new for old, new in zip(whole.shape, value.shape, strict=True))
    is_tail = value.attrs["begin"] == dropped and sum(dropped) == dropped[axis]
    return _source(whole) if is_tail else None


def _is_join(value: Value) -> bool:
    return value.op == "concatenate" and len(value.inputs) > 1


def _window_after_join(graph: Graph, state: Value, following: Value) -> Value | None:
    """For `window = concatenate(state, new)`, whose end is the next state."""
    window = _source(following.inputs[0]) if following.op == "strided_slice" else following
    fits = (
        _is_join(window)
        and _tail_of(following, window.attrs["axis"]) is window
        and _source(window.inputs[0]) is state
        and _only_feeds(graph, state, window)
        and state.inputs[0].data is not None
    )
    return window if fits else None


def _is_window_after_slice(state: Value, following: Value) -> bool:
    """Whether the next state is `concatenate(the end of state, new)`."""
    if not _is_join(following):
        return False
    return _tail_of(_source(following.inputs[0]), following.attrs["axis"]) is state


def _widened(state: Value, window: Value) -> Value:
    """A variable as long as the window. The first shift drops what it has in addition."""
    data = state.inputs[0].data
    assert data is not None
    widths = [(long - short, 0) for long, short in zip(window.shape, state.shape, strict=True)]
    initial = np.pad(data, widths, "edge" if data.size else "constant")
    return variable(constant(initial, window.quantization)).named(state.name)


def _shifted(state: Value, window: Value) -> Value:
    (_, *added), axis = window.inputs, window.attrs["axis"]
    newest = added[0] if len(added) == 1 else concatenate(*added, axis=axis)
    if state.type != window.type:
        state = reinterpret(state, window.quantization)
    return shift_window(state, newest, axis).named(window.name)


def shift_windows(graph: Graph) -> Graph:
    """Makes each whole window a variable, so that a run moves it once and keeps no second copy."""
    widened: dict[Value, Value] = {}
    states: dict[Value, Value] = {}
    updates = {}
    for state, value in graph.updates.items():
        following = _source(value)
        if window := _window_after_join(graph, state, following):
            widened[window] = _widened(state, window)
            continue
        if _is_window_after_slice(state, following):
            states[following] = state
        updates[state] = value
    if not widened and not states:
        return graph

    shifts: dict[Value, Value] = {}

    def change(old: Value, current: Value, new: Mapping[Value, Value]) -> Value:
        if old in widened:
            shifts[widened[old]] = _shifted(widened[old], current)
            return shifts[widened[old]]
        return _shifted(new[states[old]], current) if old in states else current

    # The windows stay outputs until they are updates, in case nothing else uses one.
    changed = Graph([*graph.outputs, *widened], graph.inputs, updates=updates)._transformed(change)
    return graph._with_results(changed.outputs[: len(graph.outputs)], changed.updates | shifts)
