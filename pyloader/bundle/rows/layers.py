"""How a kernel's work is cut into bands of rows: the same kernel, on parts of its tensors."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from pyloader.base.arrays import Array
from pyloader.bundle.rows.calls import KernelCall, Part, Storage, whole
from pyloader.runtime.attributes import pack_attributes, unpack_attributes
from pyloader.runtime.native import ffi, lib

BUILT_IN = "packrt."
MOVE = "move"
"""In place of a kernel, for a step that copies bytes."""


@dataclass(frozen=True)
class Step:
    function: str
    args: list[Part]
    """The last is the output."""
    scratch_bytes: int = 0


@cache
def _small_constant(data: bytes) -> Storage:
    words = np.frombuffer(data, np.int32)
    return Storage("", words.dtype, words.shape, data=words)


def constant(words: Array) -> Part:
    """Equal ones are the same storage."""
    return whole(_small_constant(words.tobytes()))


def words_of(part: Part) -> Array:
    assert part.storage.data is not None
    return part.storage.data.astype(np.int32).reshape(-1)


class Layer(ABC):
    """Its work is `rows` equal pieces, which it does in order."""

    rows: int
    width: int
    """The pixels in a row."""
    instructions: float
    """A rough count for all of it, on a Cortex-M4."""
    reduces: ClassVar[bool] = False
    """Whether its rows are those of its input, and its output is written at the end."""
    is_elementwise: ClassVar[bool] = False

    def __init__(self, call: KernelCall) -> None:
        self.call, self.output = call, call.outputs[0]

    @abstractmethod
    def steps(self, first: int, count: int) -> list[Step]:
        """The calls that do these rows."""

    @abstractmethod
    def reads(self, first: int, count: int) -> list[Part]:
        """What those calls read of the inputs that may arrive in bands."""

    def overhead(self, count: int) -> float:
        """The instructions that a band of so many rows adds, apart from the cost of its calls."""
        return 0

    @property
    def row_bytes(self) -> int:
        return self.output.end // self.rows

    def _step(self, *args: Part) -> list[Step]:
        return [Step(self.call.function, list(args), self.call.scratch_bytes)]


def _rows_of(part: Part) -> int:
    """The length of the first axis that is longer than 1, unless that is the last."""
    return next((length for length in part.shape[:-1] if length > 1), 1)


class Window(Layer):
    """A convolution or a pool. An image of one row is cut along its width."""

    def __init__(self, call: KernelCall) -> None:
        super().__init__(call)
        self.input, self._attrs = call.inputs[0], words_of(call.inputs[-1])
        self._is_pool, self._is_transposed = "pool2d" in call.function, "transpose" in call.function
        self._is_depthwise = "depthwise" in call.function
        is_image = len(self.input.shape) == 4 and self.input.shape[0] == 1
        self._axis = 0 if not is_image else 1 if self.input.shape[1] > 1 else 2
        self.rows = self.output.shape[self._axis]
        self.width = math.prod(self.output.shape[self._axis + 1 : -1])
        self._taps, self._stride, self._dilation, self._padding = 1, 1, 1, 0
        struct = "prt_pool_geometry" if self._is_pool else "prt_conv_geometry"
        geometry = ffi.new(f"{struct} *")
        ffi.memmove(geometry, self._attrs.tobytes(), ffi.sizeof(struct))
        # The rows of a matrix take the geometry of the width, which a band would have to follow.
        self._is_odd_matrix = len(self.input.shape) == 2 and (
            geometry.strides[1] != 1 or geometry.padding[1] != 0
        )
        if self._axis:
            pair = self._axis - 1
            self._padding_word = ffi.offsetof(struct, "padding") // 4 + pair
            self._stride, self._padding = geometry.strides[pair], geometry.padding[pair]
            if self._is_pool:
                self._taps = geometry.window[pair]
            else:
                self._taps = call.inputs[1].shape[self._axis]
                self._dilation = geometry.dilations[pair]
        if self._is_pool:
            self._products = 3.0 * math.prod(geometry.window)
        else:
            self._products = call.inputs[1].size / self.output.shape[-1]
            self._products /= math.prod(geometry.strides) if self._is_transposed else 1
        each = 3.5 if self._is_depthwise or self._is_transposed else 1.2
        self.instructions = self.output.size * (each * self._products + 12)

    def can_be_cut(self) -> bool:
        """Not if some row reads only padding."""
        outer = math.prod(self.output.shape[: self._axis])
        ends = (self._span(row, 1) for row in (0, self.rows - 1))
        return outer == 1 and not self._is_odd_matrix and all(low < high for low, high, _ in ends)

    def _span(self, first: int, count: int) -> tuple[int, int, int]:
        """The first input row, the end, and the padding that goes with them."""
        length, last = self.input.shape[self._axis], first + count - 1
        if self._is_transposed and self._axis:
            spread = first + self._padding
            low = min(-((self._taps - 1 - spread) // self._stride), spread // self._stride)
            low = max(0, min(low, length - 1))
            high = min(length, (last + self._padding) // self._stride + 1)
            return low, high, spread - low * self._stride
        low = first * self._stride - self._padding
        high = last * self._stride - self._padding + (self._taps - 1) * self._dilation + 1
        return max(low, 0), min(high, length), max(-low, 0)

    def _band(self, part: Part, first: int, count: int) -> Part:
        before, after = part.shape[: self._axis], part.shape[self._axis + 1 :]
        return part.cut(first * math.prod(after), (*before, count, *after))

    def reads(self, first: int, count: int) -> list[Part]:
        low, high, _ = self._span(first, count)
        return [self._band(self.input, low, high - low)]

    def steps(self, first: int, count: int) -> list[Step]:
        attrs = self._attrs.copy()
        if self._axis:
            attrs[self._padding_word] = self._span(first, count)[2]
        return self._step(
            *self.reads(first, count),
            *self.call.inputs[1:-1],
            constant(attrs),
            self._band(self.output, first, count),
        )

    def overhead(self, count: int) -> float:
        if self._is_pool or self.input.dtype != np.int8:
            return 0
        if self._is_depthwise:
            return self.output.shape[-1] * (25 + 5 * self._products)
        # The loops take pixels in pairs.
        return count * self.width % 2 * self.instructions / (self.rows * self.width)


class Elementwise(Layer):
    """A function of each element of its first input."""

    is_elementwise = True

    def __init__(self, call: KernelCall) -> None:
        super().__init__(call)
        self.rows = _rows_of(self.output)
        self._row_size = self.output.size // self.rows
        self.width = self._row_size // math.prod(self.output.shape[-1:])
        self.instructions = 8.0 * self.output.size

    def _band(self, part: Part, first: int, count: int) -> Part:
        row_size = part.size // self.rows
        return part.cut(first * row_size, (count * row_size,))

    def reads(self, first: int, count: int) -> list[Part]:
        return [self._band(self.call.inputs[0], first, count)]

    def steps(self, first: int, count: int) -> list[Step]:
        output = self._band(self.output, first, count)
        return self._step(*self.reads(first, count), *self.call.inputs[1:], output)


class Concatenation(Elementwise):
    """Along an axis after that of the rows."""

    is_elementwise = False

    def can_be_cut(self) -> bool:
        return int(words_of(self.call.inputs[-1])[0]) % self.rows == 0

    def reads(self, first: int, count: int) -> list[Part]:
        return [self._band(part, first, count) for part in self.call.inputs[:-1]]

    def steps(self, first: int, count: int) -> list[Step]:
        pieces = int(words_of(self.call.inputs[-1])[0]) // self.rows * count
        attrs = constant(pack_attributes("concatenate", rows=pieces))
        return self._step(*self.reads(first, count), attrs, self._band(self.output, first, count))


class Broadcast(Elementwise):
    """A function of two inputs. A band is some turns of the outermost loop of its walk."""

    def __init__(self, call: KernelCall) -> None:
        super().__init__(call)
        self._walk = words_of(call.inputs[2]).reshape(-1, 3)
        self._loops: list[list[int]] = self._walk[1:].tolist()
        self.rows = math.gcd(self.rows, self._loops[0][0])
        self.instructions *= 4

    def can_be_cut(self) -> bool:
        return bool(self._walk.min() >= 0 and not self._walk[0].any())

    def reads(self, first: int, count: int) -> list[Part]:
        outer, *inner = self._loops
        turns, parts = outer[0] // self.rows, []
        for side, part in enumerate(self.call.inputs[:2], 1):
            reach = sum((loop[0] - 1) * loop[side] for loop in inner)
            size = (count * turns - 1) * outer[side] + reach + 1
            parts.append(part.cut(first * turns * outer[side], (size,)))
        return parts

    def steps(self, first: int, count: int) -> list[Step]:
        walk = self._walk.copy()
        walk[1, 0] = self._loops[0][0] // self.rows * count
        output = self._band(self.output, first, count)
        return self._step(*self.reads(first, count), constant(walk), *self.call.inputs[3:], output)


class Copy(Elementwise):
    """Padding, slicing or repeating. Each turn of the walk's outermost loop writes within a piece
    of the output of its own, and other pieces are only filled."""

    is_elementwise = False

    def __init__(self, call: KernelCall) -> None:
        super().__init__(call)
        self._walk = words_of(call.inputs[1]).reshape(-1, 3)
        (_, self._start, output_start), outer, *inner = self._walk.tolist()
        self._turns, self._stride, self._piece = outer[0], outer[1], max(outer[2], 1)
        self._first_piece, self._indent = divmod(output_start, self._piece)
        self._reaches = [sum((loop[0] - 1) * loop[side] for loop in inner) + 1 for side in (1, 2)]
        self.rows = math.gcd(self.rows, self.output.size // self._piece)
        self._pieces_in_row = self.output.size // self._piece // self.rows

    def can_be_cut(self) -> bool:
        return bool(
            self._walk.min() >= 0
            and self._walk[1:, 0].all()
            and self._walk[1, 2] > 0
            and self.output.size % self._piece == 0
            and self._indent + self._reaches[1] <= self._piece
        )

    def _turn_at(self, row: int) -> int:
        return int(min(max(row * self._pieces_in_row - self._first_piece, 0), self._turns))

    def reads(self, first: int, count: int) -> list[Part]:
        turn, source = self._turn_at(first), self.call.inputs[0]
        turns = self._turn_at(first + count) - turn
        size = (turns - 1) * self._stride + self._reaches[0] if turns else 0
        return [source.cut(min(self._start + turn * self._stride, source.size), (size,))]

    def steps(self, first: int, count: int) -> list[Step]:
        (source,), fill, turn = self.reads(first, count), self.call.inputs[2], self._turn_at(first)
        output = self._band(self.output, first, count)
        if not source.size:
            no_steps = np.array([[0, 0, 0], [0, 1, 1]], np.int32)
            return self._step(fill, constant(no_steps), fill, output)
        pieces_before = self._first_piece + turn - first * self._pieces_in_row
        walk = self._walk.copy()
        walk[0, 1:] = 0, pieces_before * self._piece + self._indent
        walk[1, 0] = self._turn_at(first + count) - turn
        return self._step(source, constant(walk), fill, output)


class Reduction(Layer):
    """It keeps a sum for each element of its output."""

    reduces = True

    def __init__(self, call: KernelCall) -> None:
        super().__init__(call)
        self.input = call.inputs[0]
        self.rows = _rows_of(whole(self.input.storage))
        self._row_size = self.input.size // self.rows
        self.width = self._row_size // math.prod(self.input.storage.shape[-1:])
        self._is_float = self.input.dtype == np.float32
        self.sums = self._new_sums()

    def _new_sums(self) -> Part:
        dtype = np.dtype(np.float32 if self._is_float else np.int32)
        return whole(Storage("", dtype, self.output.shape))

    def reads(self, first: int, count: int) -> list[Part]:
        return [self.input.cut(first * self._row_size, (1, count * self._row_size))]


class Average(Reduction):
    """A pool or a mean of the whole image. `finish` goes from the sums to the output."""

    def __init__(self, call: KernelCall, finish: str, *constants: Array) -> None:
        super().__init__(call)
        self._finish = Step(BUILT_IN + finish, [self.sums, *map(constant, constants), self.output])
        self.instructions = 5.0 * self.input.size

    def can_be_cut(self) -> bool:
        return self._row_size % self.output.size == 0

    def steps(self, first: int, count: int) -> list[Step]:
        kernel = BUILT_IN + ("accumulate_f32" if self._is_float else "accumulate_s8")
        attrs = constant(pack_attributes("accumulate", starts=first == 0))
        add = Step(kernel, [*self.reads(first, count), attrs, self.sums])
        return [add, self._finish] if first + count == self.rows else [add]


class Dense(Reduction):
    """A dense layer on a flattened image. The sums of one row are the bias of the next, and the
    weights are stored row by row."""

    def __init__(self, call: KernelCall) -> None:
        super().__init__(call)
        self.instructions = 1.6 * call.inputs[1].size
        self._next_sums = self._new_sums()
        self.weights = call.inputs[1]
        assert self.weights.storage.data is not None
        shape = (self.rows, self.output.size, self._row_size)
        by_row = self.weights.storage.data.reshape(shape[1], shape[0], shape[2]).swapaxes(0, 1)
        self._by_row = whole(
            ByRows(self.weights.storage.name, self.weights.dtype, shape, data=by_row)
        )
        if self._is_float:
            unbounded = unpack_attributes("conv_f32", words_of(call.inputs[-1]))
            assert unbounded is not None
            unbounded.bounds = {"low": -math.inf, "high": math.inf}
            self._unfinished = [constant(np.frombuffer(ffi.buffer(unbounded), np.int32))]
        else:
            self._unfinished = [constant(np.empty(0, np.int32)), call.inputs[-1]]

    def overhead(self, count: int) -> float:
        # Bare sums take a slower loop.
        return count * self.output.size * (2.5 * self._row_size + 30)

    def steps(self, first: int, count: int) -> list[Step]:
        steps, channels = [], self.output.size
        for row in range(first, first + count):
            weights = self._by_row.cut(row * channels * self._row_size, (channels, self._row_size))
            operands = [*self.reads(row, 1), weights, self.sums if row else self.call.inputs[2]]
            if row == self.rows - 1:
                steps.append(
                    Step(self.call.function, [*operands, *self.call.inputs[3:], self.output])
                )
            else:
                steps.append(
                    Step(self.call.function, [*operands, *self._unfinished, self._next_sums])
                )
                steps.append(Step(MOVE, [self._next_sums, self.sums]))
        return steps


class ByRows(Storage):
    """A dense layer's weights as [rows, outputs, the inputs in a row]."""


def _names(pattern: str, names: str) -> set[str]:
    return {pattern.format(name) for name in names.split()}


_CONVOLUTIONS = {
    f"{kind}conv2d_{suffix}"
    for kind in ("", "depthwise_", "transpose_")
    for suffix in ("s8", "s8_folded", "s8_asymmetric", "s16", "f32", "f32_compact")
}
_POOLS = _names("pool2d_{}", "s8 s16 f32") | {"average_pool2d_s8_halves_up"}
_DENSE = _names("conv2d_{}", "s8 s8_folded f32")
_OF_ONE = (
    _names("{}", "lookup quantize quantize_to_even dequantize requantize rescale cast_integers")
    | _names("{}_s16", "quantize dequantize interpolate logistic tanh ramp")
    | _names(
        "{}_f32", "unary absolute sign floor ceil round_to_even sqrt rsqrt exp log erf sin cos"
    )
    | _names("{}_f32", "elu silu softplus gelu gelu_tanh cast_to cast_from")
)
_OF_TWO = (
    _names("{}_s8", "add binary divide squared_difference")
    | _names("{}_s16", "add subtract multiply divide maximum minimum prelu squared_difference")
    | _names("{}_f32", "binary divide power squared_difference")
    | {"binary_s32"}
)


def _whole_image_pool(call: KernelCall, kernel: str) -> Average | None:
    attrs = unpack_attributes(kernel.replace("2d", ""), words_of(call.inputs[1]))
    batches, height, width, channels = call.inputs[0].shape
    if attrs is None or attrs.geometry.kind == lib.PRT_POOL_MAX:
        return None
    reach = [attrs.geometry.window[i] - attrs.geometry.padding[i] for i in range(2)]
    if batches != 1 or call.outputs[0].size != channels or reach[0] < height or reach[1] < width:
        return None
    bounds = {"low": attrs.bounds.low, "high": attrs.bounds.high}
    if kernel == "pool2d_f32":
        finish = pack_attributes("average_f32", count=height * width, bounds=bounds)
        return Average(call, "average_f32", finish)
    finish = pack_attributes("average_s8", count=height * width, range=bounds)
    return Average(call, "average_s8", finish)


def _mean(call: KernelCall, kernel: str) -> Average | None:
    attrs = unpack_attributes("reduce", words_of(call.inputs[1]))
    if attrs is None or attrs.outer != 1 or attrs.kind > lib.PRT_REDUCE_MEAN:
        return None
    if kernel == "reduce_f32":
        count = attrs.length if attrs.kind == lib.PRT_REDUCE_MEAN else 1
        bounds = {"low": -math.inf, "high": math.inf}
        return Average(
            call, "average_f32", pack_attributes("average_f32", count=count, bounds=bounds)
        )
    scale = np.array([attrs.scale.multiplier, attrs.scale.shift], np.int32)
    zero_points = int(np.int64(attrs.input_zero_point * attrs.length).astype(np.int32))
    finish = pack_attributes("requantize", input_zero_point=zero_points, range=attrs.range)
    return Average(call, "requantize", scale, finish)


def _is_dense_on_image(call: KernelCall) -> bool:
    vector, weights = call.inputs[:2]
    return (
        vector.shape == (1, vector.size)
        and vector.size == weights.shape[-1] == math.prod(vector.storage.shape)
        and weights.storage.data is not None
        and len(weights.storage.readers) == 1
        and call.outputs[0].shape[0] == 1
    )


def layer_of(call: KernelCall) -> Layer | None:
    """None if the call cannot be part of a chain."""
    kernel = call.function.removeprefix(BUILT_IN)
    if kernel == call.function or not call.may_fuse or len(call.inputs) >= lib.PRT_CHAIN_MOST_ARGS:
        return None
    if not call.inputs or not call.inputs[0].size:
        return None
    layer: Window | Average | Concatenation | Broadcast | Copy | None = None
    if kernel in _OF_ONE:
        return Elementwise(call)
    if kernel in _DENSE and _is_dense_on_image(call):
        return Dense(call)
    if kernel in ("pool2d_s8", "pool2d_f32"):
        layer = _whole_image_pool(call, kernel) or Window(call)
    elif kernel in _CONVOLUTIONS | _POOLS:
        layer = Window(call)
    elif kernel in ("reduce_s8", "reduce_f32"):
        layer = _mean(call, kernel)
    elif kernel in _OF_TWO:
        layer = Broadcast(call)
    elif kernel == "copy" and call.inputs[2].storage.data is not None:
        layer = Copy(call)
    elif kernel == "concatenate":
        layer = Concatenation(call)
    return layer if layer and layer.can_be_cut() else None
