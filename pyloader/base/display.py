"""Showing objects in a notebook, without the folders that define them knowing how."""

from collections.abc import Callable
from typing import Any, ClassVar


class Displayed:
    _render: ClassVar[Callable[[Any], str | None]]
    """The package sets it, since what draws pages stands above every object that has one."""

    def _repr_html_(self) -> str | None:
        return Displayed._render(self)
