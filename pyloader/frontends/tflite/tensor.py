"""A tensor as a TFLite file stores it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import FormatError, InputError, UnsupportedError, about, quoted
from pyloader.frontends.tflite import packed, schema
from pyloader.frontends.tflite.records import Record
from pyloader.ir.ops.elementwise.signs import shifted
from pyloader.ir.values import Quantization, TensorType, Value, frozen

_QUANTIZED_TYPES = ("int8", "uint8", "int16")
_NARROW_BITS = {"int4": 4, "int2": 2}
_SMALLEST_SCALE = float(np.finfo(np.float32).tiny)


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    stored_shape: Shape
    """Right for weights, and the default for inputs. For any other tensor it may be stale."""
    data: memoryview
    stored_quantization: Record
    is_variable: bool
    unsupported_storage: str
    bits: int | None = None
    """For weights that count as int8, but are stored with fewer bits."""
    sparsity: Record | None = None
    _quantization: Quantization | None = None

    @property
    def quantization(self) -> Quantization | None:
        """None for a bias, whose scale follows from the operator's other arguments."""
        if self._quantization is None and self.dtype in _QUANTIZED_TYPES:
            self._quantization = self.stated_quantization()
        return self._quantization

    def stated_quantization(self) -> Quantization | None:
        """What the file says, for any dtype. QUANTIZE needs it for int32."""
        stored = self.stored_quantization
        if not any(stored.scale):
            return None
        if len(set(stored.zero_point)) > 1:
            raise UnsupportedError(f"{quoted(self.name)} has a zero point for each channel")
        # A channel whose weights are all zero may have the scale 0.
        scales = [scale or _SMALLEST_SCALE for scale in stored.scale]
        axis = 0 if len(self.stored_shape) == 1 else stored.quantized_dimension
        try:
            return Quantization(scales, stored.zero_point[0] if stored.zero_point else 0, axis)
        except InputError as error:
            raise FormatError(f"{quoted(self.name)}: {error}") from None

    def as_int8(self) -> "Tensor":
        """What a quantized uint8 tensor's type becomes when its sign is flipped."""
        quantization = self.quantization and shifted(self.quantization, -128)
        return replace(self, dtype="int8", _quantization=quantization)

    def type(self, shape: Sequence[int] | None = None) -> TensorType:
        if shape is None:
            shape = [1 if dim == -1 else dim for dim in self.stored_shape]
        return TensorType(tuple(shape), np.dtype(self.dtype), self.quantization)

    @property
    def is_stored(self) -> bool:
        return len(self.data) > 0 or 0 in self.stored_shape

    @property
    def is_packed(self) -> bool:
        """Whether its values take more room than they do in the file."""
        return bool(self.bits or self.sparsity)

    def _stored_values(self, stored: TensorType, count: int) -> Array:
        needed = (count * (self.bits or 8 * stored.dtype.itemsize) + 7) // 8
        if needed != len(self.data):
            raise FormatError(
                f"{quoted(self.name)} is {stored}, which takes {needed} bytes, but has "
                f"{len(self.data)}"
            )
        if self.bits:
            return packed.widened(self.data, self.bits)[:count]
        return np.ndarray(count, stored.dtype.newbyteorder("<"), self.data)

    def constant(self) -> Value:
        """A view of the file's bytes, unless they are packed or could change."""
        stored = self.type()
        count = math.prod(stored.shape)
        if self.sparsity:
            with about(quoted(self.name)):
                places = packed.sparse_places(stored.shape, self.sparsity)
            array = np.zeros(count, stored.dtype)
            array[places] = self._stored_values(stored, len(places))
        else:
            array = self._stored_values(stored, count)
        data = frozen(array.reshape(stored.shape))
        return Value("constant", (), stored, name=self.name, data=data)


def _unsupported_storage(tensor: Record, data: memoryview) -> str:
    if tensor.sparsity is not None and not len(data):
        return "computed sparse"
    if tensor.external_buffer:
        return "externally stored"
    return "specially quantized" if tensor.quantization.details_type else ""


def read_tensor(stored: Record, name: str, data: memoryview) -> Tensor:
    dtype = schema.TYPE_NAMES.get(stored.type) or f"type {stored.type}"
    bits = _NARROW_BITS.get(dtype) if len(data) else None
    return Tensor(
        name,
        "int8" if bits else dtype,
        stored.shape,
        data,
        stored.quantization,
        stored.is_variable,
        _unsupported_storage(stored, data),
        bits,
        stored.sparsity,
    )
