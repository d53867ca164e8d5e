"""What a bundle and a bmodel have in common. Each format subclasses Stage and Container."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, Literal, TypeAlias

from pyloader.base.arrays import Shape

Progress: TypeAlias = Callable[[int, int], object]
"""Called with the bytes done and the total."""
ModuleRole: TypeAlias = Literal["kernel", "custom"]


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: Shape
    nbytes: int
    """As reference data holds it."""
    scale: float | None = None
    zero_point: int | None = None


@dataclass(frozen=True, eq=False)
class Module:
    name: str
    """For display. It comes from a file, so it is never used as a path unchecked."""
    data: memoryview


@dataclass(frozen=True, eq=False)
class Weight:
    name: str
    offset: int
    """As `tpu_model --weight` shows it, and as an update selects by."""
    data: memoryview
    dtype: str | None = None
    shape: Shape | None = None


class Stage(ABC):
    """One network, built for one set of input shapes. Its data are views of its mapped file."""

    network: str
    dynamic: bool
    inputs: Sequence[Port]
    outputs: Sequence[Port]

    @abstractmethod
    def weights(self) -> Sequence[Weight]: ...

    @abstractmethod
    def module(self, role: ModuleRole) -> Module | None: ...

    @abstractmethod
    def conflict(self, other: Any) -> str | None:
        """Why this format, beyond the shared rules, cannot hold both stages under one name."""


class Container(ABC):
    """Immutable: each change gives a new container, which nothing has written yet."""

    suffix: ClassVar[str]
    target: str
    """The chip or the board."""
    stages: Sequence[Stage]
    """By network, then in the order in which they were added."""
    payload: memoryview
    """What a dumped byte range is taken from."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Plain data for a brief listing, about the file as a whole, beyond its stages."""

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """All the metadata, as plain data."""

    @abstractmethod
    def holding(self, stages: Sequence[Any], sources: Sequence[Any]) -> "Container":
        """These stages, which the shared rules have checked and ordered, from these containers.

        `self` is the first of `sources`. Raises if the format cannot keep all that they hold.
        """

    @abstractmethod
    def with_module(self, role: ModuleRole, module: Module, stages: Sequence[Any]) -> "Container":
        """Raises if the format cannot change the module for just these stages."""

    @abstractmethod
    def with_weight(self, weight: Weight, data: memoryview, stages: Sequence[Any]) -> "Container":
        """Replaces a weight of the first of `stages` in each of them that holds that same
        weight."""

    @abstractmethod
    def write(self, file: BinaryIO, progress: Progress | None = None) -> None:
        """Streams the file, holding no more than a few megabytes of it."""
