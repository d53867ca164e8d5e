"""What a user states about data, since packrt guesses none of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from pyloader.base.arrays import dtype_named
from pyloader.base.errors import InputError, listing

Resize: TypeAlias = Literal["stretch", "crop", "pad", "split"]
RESIZES: tuple[str, ...] = get_args(Resize)
Factors: TypeAlias = float | Sequence[float] | None
"""One number, or one for each channel."""


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """As `pyloader.evaluate` describes them."""

    scale: Factors = None
    mean: Factors = None
    std: Factors = None
    resize: Resize | None = None
    bgr: bool = False
    sample_rate: int | None = None
    dtype: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        for name in ("scale", "mean", "std"):
            given = getattr(self, name)
            if given is not None and not all(map(math.isfinite, np.ravel(given))):
                raise InputError(f"{name} must be finite, not {given}")
        if self.std is not None and not np.all(self.std):
            raise InputError("std must not be 0")
        if self.resize not in (None, *RESIZES):
            raise InputError(f"resize is one of {listing(RESIZES)}, not {self.resize!r}")
        if self.dtype is not None and dtype_named(self.dtype).kind in "OSUMm":
            raise InputError(f"{self.dtype} is not a type of numbers")

    @property
    def rescales(self) -> bool:
        return any(factors is not None for factors in (self.scale, self.mean, self.std))
