"""Random choices for generated models."""

from dataclasses import replace

import numpy as np

from support.tflite_builder import Tensor, run_micro


def integers(values, dtype="int32"):
    data = np.array(values, dtype)
    return Tensor(data.shape, dtype, data=data)


def reshaped(tensor, shape):
    """A computed tensor of the same dtype and quantization."""
    return replace(tensor, shape=tuple(shape), data=None)


class Draw:
    """One case's choices. A case sets `reference` if it needs what TFLite Micro lacks."""

    def __init__(self, seed, dtype):
        self.random = np.random.default_rng(seed)
        self.dtype = dtype
        self.reference = run_micro

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def one_of(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def shape(self, least_rank=1, most_rank=4, largest=5):
        return [self.between(1, largest) for _ in range(self.between(least_rank, most_rank))]

    def spelling(self, axis, rank):
        """An axis, counted from either end."""
        return axis - rank * self.chance()

    def activation(self):
        """None, RELU, RELU_N1_TO_1 or RELU6."""
        return self.one_of(0, 0, 1, 2, 3)

    def scale(self, near=0.05):
        """Some are far off, and some are powers of two, which make ties in rounding."""
        exponent = np.log2(near) + self.random.uniform(-1, 1) * self.one_of(1, 1, 2, 5)
        return float(np.float32(2.0 ** (round(exponent) if self.chance(0.2) else exponent)))

    def tensor(self, shape, near=0.05, dtype=None):
        """An int16 tensor covers about the same real numbers as an 8-bit one, in finer steps."""
        dtype = dtype or self.dtype
        if dtype == "int16":
            return Tensor(tuple(shape), dtype, (self.scale(near / 256),), 0)
        if dtype not in ("int8", "uint8"):
            return Tensor(tuple(shape), dtype)
        zero_point = self.one_of(-128, 127, 0, self.between(-128, 127), self.between(-20, 20))
        return Tensor(
            tuple(shape), dtype, (self.scale(near),), zero_point + 128 * (dtype == "uint8")
        )

    def result(self, shape, unit, gain=1.0, dtype=None):
        """A tensor with a scale near unit * gain. Some make the factor almost a simple fraction,
        where rounding shows whether it was worked out in float32 or in double."""
        finer = 256 if (dtype or self.dtype) == "int16" else 1
        tensor = self.tensor(shape, unit * gain * finer, dtype)
        if tensor.scales and self.chance(0.3):
            fraction = self.one_of(0.75, 1.25, 1.5) / 2 ** round(np.log2(gain))
            tensor.scales = (float(np.float32(unit / fraction)),)
        return tensor

    def values(self, tensor):
        """An 8-bit tensor of 256 elements gets every value."""
        if tensor.dtype.startswith("float"):
            # Eighths of a step of 1/16 include ties for QUANTIZE.
            steps = np.round(self.random.normal(0, self.one_of(64, 256, 512), tensor.shape))
            return np.asarray(steps / 128, tensor.dtype)
        count = int(np.prod(tensor.shape))
        if tensor.dtype == "int16":
            return self._int16_values(count).reshape(tensor.shape)
        stored = self.random.permutation(max(count, 256))[:count] - 128
        return stored.astype(tensor.dtype).reshape(tensor.shape)

    def _int16_values(self, count):
        """Over the whole range. Some are small, and some are the extremes."""
        anywhere = self.random.integers(-32768, 32768, count)
        small = anywhere >> self.random.integers(1, 15, count)
        edges = self.random.choice([-32768, -32767, -1, 0, 1, 32767], count)
        kinds = self.random.choice(3, count, p=[0.6, 0.25, 0.15])
        return np.choose(kinds, [anywhere, small, edges]).astype(np.int16)

    def constant(self, tensor):
        return replace(tensor, data=self.values(tensor))

    def maybe_constant(self, tensor):
        return self.constant(tensor) if self.chance(0.4) else tensor


def first_scale(tensor):
    return tensor.scales[0] if tensor.scales else 1.0
