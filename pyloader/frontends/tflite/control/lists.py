"""The lists in which a loop gathers a result from each step.

TFLite's converter sets an item by joining the slice before it, the item, and the slice after it.
Those slices change size from step to step, but the three operators together are one update.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.frontends.tflite.file import Operator, Subgraph
from pyloader.ir import ops
from pyloader.ir.values import Value

SET_ITEM = "SLICE and CONCATENATION"
"""Its inputs are the list, the item, and the begin and size of each slice."""


def with_items_set(body: Subgraph) -> Sequence[Operator]:
    """The operators, with a SET_ITEM in place of each such three."""
    slices = {
        op.outputs[0]: op
        for op in body.operators
        if op.name == "SLICE" and not op.is_custom and (len(op.inputs), len(op.outputs)) == (3, 1)
    }
    if not slices:
        return body.operators
    uses = Counter([*body.outputs, *(tensor for op in body.operators for tensor in op.inputs)])
    operators = {op.index: op for op in body.operators}
    for op in body.operators:
        if op.name != "CONCATENATION" or op.is_custom or len(op.inputs) != 3:
            continue
        head, tail = (slices.get(end) if end and uses[end] == 1 else None for end in op.inputs[::2])
        if not head or not tail or head.inputs[0] is not tail.inputs[0]:
            continue
        if (head_size := head.inputs[2]) and not head_size.is_stored:
            inputs = (head.inputs[0], op.inputs[1], *head.inputs[1:], *tail.inputs[1:])
            operators[op.index] = replace(op, name=SET_ITEM, inputs=inputs)
            del operators[head.index], operators[tail.index]
    return list(operators.values())


@dataclass(frozen=True)
class ItemUpdate:
    items: Value
    item: Value
    bounds: Sequence[Value]
    """The begin and size of the slice before the item, and of the slice after it."""

    def result(self) -> Value:
        # The first slice's size is where the item starts, once it is held within the list.
        return ops.update_slice(self.items, self.item, self.bounds[1])

    def check(self, bounds: Sequence[Array]) -> None:
        """Whether, with the bounds of one step, the slices leave just the item's place."""
        length, *rest = self.items.shape
        head_begin, head_size, tail_begin, tail_size = (each.tolist() for each in bounds)
        after = head_size[0] + self.item.shape[0]
        whole = all(
            size in (-1, dim)
            for sizes in (head_size, tail_size)
            for size, dim in zip(sizes[1:], rest, strict=True)
        )
        from_start = not any(head_begin) and not any(tail_begin[1:]) and head_size[0] >= 0
        to_end = tail_begin[0] == after <= length and tail_size[0] in (-1, length - after)
        if not (whole and from_start and to_end):
            raise UnsupportedError("the sizes of its slices change from step to step")


def item_update(inputs: Sequence[Value], axis: int) -> ItemUpdate:
    items, item, *bounds = inputs
    fits = items.shape and len(item.shape) == len(items.shape) and item.shape[1:] == items.shape[1:]
    is_index = (each.shape == (len(items.shape),) and each.dtype.kind == "i" for each in bounds)
    if axis != 0 or not fits or not all(is_index):
        raise UnsupportedError("the sizes of its slices must be constant")
    return ItemUpdate(items, item, bounds)
