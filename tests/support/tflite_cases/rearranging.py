"""Operators that repeat, fill, mirror or pick elements, and more types of those in movement.py."""

from dataclasses import replace

import numpy as np

from support.tflite_builder import Operator, Tensor, run_litert
from support.tflite_cases import movement
from support.tflite_cases.draw import integers, reshaped


def _fed(values, dtype="int32"):
    """Integers that are an input of the model."""
    return replace(integers(values, dtype), data=None, fed=np.array(values, dtype))


def _indices(draw, values):
    return draw.one_of(integers, _fed)(values)


def _micro_has(draw, *dtypes):
    if draw.dtype not in dtypes:
        draw.reference = run_litert


def broadcast_to(draw, name):
    shape = draw.shape(1, 5)
    x = draw.tensor([draw.one_of(1, dim) for dim in shape[draw.between(0, len(shape) - 1) :]])
    return Operator(name, [x, integers(shape)], [reshaped(x, shape)])


def broadcast_args(draw, name):
    shape = draw.shape(1, 5, 9)
    a, b = ([draw.one_of(1, dim, dim) for dim in shape[draw.between(0, 2) :]] or [1] for _ in "ab")
    operands = [integers(a, draw.dtype), integers(b, draw.dtype)]
    return Operator(name, operands, [Tensor((max(len(a), len(b)),), draw.dtype)])


def tile(draw, name):
    draw.reference = run_litert
    x = draw.tensor(draw.shape())
    repeats = [draw.between(1, 3) for _ in x.shape]
    y = reshaped(x, np.multiply(x.shape, repeats))
    return Operator(name, [x, integers(repeats, draw.one_of("int32", "int64"))], [y])


def fill(draw, name):
    value, shape = draw.maybe_constant(draw.tensor([])), draw.shape(1, 4, 9)
    return Operator(name, [integers(shape), value], [reshaped(value, shape)])


def zeros_like(draw, name):
    x = draw.tensor(draw.shape(1, 4, 9))
    return Operator(name, [x], [reshaped(x, x.shape)])


def rank(draw, name):
    draw.reference = run_litert
    return Operator(name, [draw.tensor(draw.shape(0, 5, 3))], [Tensor((), "int32")])


def range_(draw, name):
    draw.reference = run_litert
    unit = 0.1 if draw.dtype == "float32" else 1
    start, delta = draw.between(-50, 50), draw.between(1, 9) * draw.one_of(1, -1)
    limit = start + np.sign(delta) * draw.between(1, 60)
    operands = [integers(each * unit, draw.dtype) for each in (start, limit, delta)]
    return Operator(name, operands, [Tensor((1,), draw.dtype)])


def one_hot(draw, name):
    draw.reference = run_litert
    shape, depth = draw.shape(0, 3), draw.between(1, 6)
    indices = _fed(draw.random.integers(-1, depth + 1, shape), draw.one_of("int32", "int64"))
    axis = draw.between(0, len(shape))
    y = draw.tensor([*shape[:axis], depth, *shape[axis:]])
    on, off = (draw.maybe_constant(reshaped(y, [])) for _ in range(2))
    options = {"Axis": -1 if axis == len(shape) else axis}
    return Operator(name, [indices, integers(depth), on, off], [y], "OneHot", options)


def reverse(draw, name):
    x = draw.tensor(draw.shape(1, 5))
    first = draw.between(0, len(x.shape) - 1)
    axes = range(first, draw.between(first + 1, len(x.shape)))
    axes = [draw.spelling(axis, len(x.shape)) for axis in axes]
    return Operator(name, [x, integers(axes)], [reshaped(x, x.shape)])


def mirror_pad(draw, name):
    _micro_has(draw, "int8", "float32")
    x, symmetric = draw.tensor(draw.shape()), draw.between(0, 1)
    widths = [[draw.between(0, dim - 1 + symmetric) for _ in range(2)] for dim in x.shape]
    y = reshaped(x, np.pad(np.zeros(x.shape), widths).shape)
    operands = [x, integers(widths, draw.one_of("int32", "int64"))]
    return Operator(name, operands, [y], "MirrorPad", {"Mode": symmetric})


def space_and_depth(draw, name):
    _micro_has(draw, "int8", "float32")
    block, (batch, rows, columns, channels) = draw.between(1, 3), draw.shape(4, 4, 3)
    space = draw.tensor([batch, rows * block, columns * block, channels])
    deep = reshaped(space, [batch, rows, columns, channels * block**2])
    x, y = (space, deep) if name == "SPACE_TO_DEPTH" else (deep, space)
    return Operator(name, [x], [y], name.title().replace("_", ""), {"BlockSize": block})


def gather_nd(draw, name):
    _micro_has(draw, "int8", "float32")
    x, picked = draw.tensor(draw.shape()), draw.shape(0, 2, 3)
    count = draw.between(1, len(x.shape))
    indices = _indices(draw, draw.random.integers(0, x.shape[:count], [*picked, count]))
    return Operator(name, [x, indices], [reshaped(x, [*picked, *x.shape[count:]])])


def embedding_lookup(draw, name):
    table = draw.tensor(draw.shape(2, 3, 7))
    rows = _fed(draw.random.integers(0, table.shape[0], draw.between(1, 6)))
    y = reshaped(table, [*rows.shape, *table.shape[1:]])
    if draw.dtype == "int8":
        table.zero_point = y.zero_point = 0
        if draw.chance(0.7):
            y = Tensor(y.shape, "float32")
        if y.dtype == "float32" and draw.chance():
            draw.reference = run_litert
            table.scales = tuple(draw.scale() for _ in range(table.shape[0]))
    return Operator(name, [rows, draw.constant(table)], [y])


def dynamic_update_slice(draw, name):
    x = draw.tensor(draw.shape())
    update = reshaped(x, [draw.between(1, dim) for dim in x.shape])
    starts = _indices(draw, [draw.between(-1, dim) for dim in x.shape])
    return Operator(name, [x, update, starts], [reshaped(x, x.shape)])


def computed_slice(draw, name):
    x = draw.tensor(draw.shape(1, 5))
    begin = [draw.between(0, dim - 1) for dim in x.shape]
    shape = [draw.between(1, most) for most in np.subtract(x.shape, begin)]
    sizes = [-1 if size == dim else size for size, dim in zip(shape, x.shape, strict=True)]
    return Operator(name, [x, _fed(begin), integers(sizes)], [reshaped(x, shape)])


def _on_litert(generator):
    def generate(draw, name):
        draw.reference = run_litert
        return generator(draw, name)

    return generate


_MOVERS = (
    *("PAD", "PADV2", "CONCATENATION", "SPLIT", "SPLIT_V", "PACK", "UNPACK", "STRIDED_SLICE"),
    *("TRANSPOSE", "RESHAPE"),
)
GENERATORS = {
    **{name: movement.GENERATORS[name] for name in _MOVERS},
    "GATHER": _on_litert(movement.gather),
    "SLICE": computed_slice,
    "BROADCAST_TO": broadcast_to,
    "BROADCAST_ARGS": broadcast_args,
    "TILE": tile,
    "FILL": fill,
    "ZEROS_LIKE": zeros_like,
    "RANK": rank,
    "RANGE": range_,
    "ONE_HOT": one_hot,
    "REVERSE_V2": reverse,
    "MIRROR_PAD": mirror_pad,
    "SPACE_TO_DEPTH": space_and_depth,
    "DEPTH_TO_SPACE": space_and_depth,
    "GATHER_ND": gather_nd,
    "EMBEDDING_LOOKUP": embedding_lookup,
    "DYNAMIC_UPDATE_SLICE": dynamic_update_slice,
}
DTYPES = {
    **dict.fromkeys([*_MOVERS, "GATHER"], ("int16",)),
    "SLICE": ("int16", "int32"),
    **dict.fromkeys(
        ["BROADCAST_TO", "REVERSE_V2", "MIRROR_PAD", "GATHER_ND", "DYNAMIC_UPDATE_SLICE"],
        ("int8", "int16", "float32"),
    ),
    "TILE": ("int8", "float32", "int64"),
    "FILL": ("int8", "int32", "float32"),
    "BROADCAST_ARGS": ("int32", "int64"),
    "RANK": ("float32",),
    "RANGE": ("int32", "int64", "float32"),
    "ONE_HOT": ("int8", "int32", "float32"),
}
