"""The exceptions, and safe text for their messages."""

from collections.abc import Iterable


class Error(Exception):
    """The base of every error that a bad model or input raises."""

    node: int | None = None
    """The index of the node at fault, if there is one."""
    offset: int | None = None
    """The byte offset of the fault in the file, if there is one."""


class FormatError(Error):
    """A file is damaged, or is another kind of file."""


class InputError(Error):
    """An input, weight or argument has the wrong name, shape or type."""


class UnsupportedError(Error):
    """The model is valid, but needs something that packrt or this machine lacks."""


class KernelError(Error):
    """A kernel or a driver reported a failure."""


def printable(text: object) -> str:
    """Escapes what could steer a terminal. Names come from files."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def quoted(name: object) -> str:
    return f"'{printable(name)}'"


def listing(names: Iterable[object], most: int = 20) -> str:
    items = [quoted(name) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return (", ".join(items[:most]) or "none") + rest


class about:
    """Starts the message of any Error with the file or node that it concerns."""

    def __init__(self, subject: object) -> None:
        self._subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, Error) and error.args:
            prefix = f"{printable(self._subject)}: "
            if not str(error.args[0]).startswith(prefix):
                error.args = (f"{prefix}{error.args[0]}", *error.args[1:])
