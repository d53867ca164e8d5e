"""The C library, and its errors as exceptions."""

import itertools

from pyloader._native import ffi as ffi
from pyloader._native import lib as lib
from pyloader.base.errors import Error, FormatError, InputError, KernelError, UnsupportedError
from pyloader.base.files import Buffer
from pyloader.runtime.callbacks import CData as CData
from pyloader.runtime.callbacks import held, hold, raise_held, take_held
from pyloader.runtime.memory import pointer_to

_EXCEPTIONS: dict[int, type[Error]] = {
    lib.PACKRT_WRONG_FILE: FormatError,
    lib.PACKRT_TRUNCATED: FormatError,
    lib.PACKRT_MALFORMED: FormatError,
    lib.PACKRT_TOO_LARGE: FormatError,
    lib.PACKRT_UNSUPPORTED: UnsupportedError,
    lib.PACKRT_MISMATCH: InputError,
    lib.PACKRT_CALL_FAILED: KernelError,
}

# Exceptions on their way through C, by a ticket that travels in the error's `expected`. C may drop
# one, as when two threads fail at once, so only the latest are kept.
_IN_FLIGHT: dict[int, BaseException] = {}
_MOST_IN_FLIGHT = 1024
_AS_CAUSE = 1 << 30
_tickets = itertools.count(1 << 30)


def encode(text: str) -> bytes:
    if "\0" in text:
        raise InputError(f"{text!r} cannot be passed to C: it holds a NUL")
    return text.encode(errors="surrogateescape")


def decode(pointer: CData) -> str:
    return str(ffi.string(pointer).decode(errors="surrogateescape"))


def identify(data: Buffer) -> str:
    return decode(lib.packrt_identify(pointer_to(data), len(data)))


def send_through_c(exception: BaseException, error: CData) -> int:
    """Reports a callback's exception, which `Outcome.check` raises again as the same object."""
    if not isinstance(exception, Exception):
        # Ctrl-C must arrive even if C drops this failure for an earlier one.
        hold(exception)
    ticket = next(_tickets)
    _IN_FLIGHT[ticket] = exception
    _IN_FLIGHT.pop(ticket - _MOST_IN_FLIGHT, None)
    lib.packrt_error_set(error, lib.PACKRT_CALL_FAILED)
    name = ffi.new("char[]", type(exception).__name__.encode())
    lib.packrt_error_append(error, b"a Python function raised %s", name)
    error.expected = ticket
    return int(lib.PACKRT_CALL_FAILED)


def send_cause_through_c(exception: Exception, error: CData) -> int:
    """As `send_through_c`, but the exception becomes the cause of an Error that names the node."""
    send_through_c(exception, error)
    lib.packrt_error_append(
        error, b": %s", ffi.new("char[]", str(exception).encode(errors="backslashreplace"))
    )
    error.found = _AS_CAUSE
    if isinstance(exception, UnsupportedError):
        error.status = lib.PACKRT_UNSUPPORTED
    return int(error.status)


class Outcome:
    """A packrt_error with its buffer. Pass `error` to C, and the status to `check`."""

    def __init__(self, capacity: int = 4096) -> None:
        self._text = ffi.new("char[]", capacity)
        self.error = ffi.new("packrt_error *", lib.packrt_error_init(self._text, capacity))

    def check(self, status: int) -> None:
        if status != lib.PACKRT_OK:
            raise self.exception(status)
        if held:
            raise_held()

    def exception(self, status: int) -> BaseException:
        reported, interruption = self._reported(status), take_held()
        return reported if interruption is None else interruption

    def _reported(self, status: int) -> BaseException:
        error = self.error
        cause = _IN_FLIGHT.pop(error.expected, None) if error.found == _AS_CAUSE else None
        if status == lib.PACKRT_CALL_FAILED and error.expected in _IN_FLIGHT:
            return _IN_FLIGHT.pop(error.expected)
        kind = _EXCEPTIONS.get(status, Error)
        exception = kind(ffi.string(self._text).decode(errors="backslashreplace"))
        exception.__cause__ = cause
        exception.node = error.node if error.node >= 0 else None
        exception.offset = error.offset if kind is FormatError else None
        return exception
