"""The byte stream of a serial port."""

import errno
import os
import sys
import time
from contextlib import suppress

from pyloader.base.errors import Error, InputError, quoted
from pyloader.base.files import PathLike

if sys.platform == "win32":
    _OPENING_ERRORS = (OSError, ValueError)
else:
    import fcntl
    import select
    import termios

    _OPENING_ERRORS = (OSError, ValueError, termios.error)

_CHUNK = 65536
_PAUSE_SECONDS = 0.001


def _is_busy(error: Exception) -> bool:
    if sys.platform == "win32":
        # pyserial keeps only the text of the system's error.
        return "PermissionError" in str(error)
    else:
        return getattr(error, "errno", None) in (errno.EBUSY, errno.EWOULDBLOCK)


class PortStream:
    """Eight data bits, no parity, one stop bit and no flow control."""

    def __init__(self, port: PathLike, baud: int) -> None:
        import serial

        self._name = quoted(port)
        # The list of Windows' own class stops at 115200, though its drivers go further.
        if baud not in serial.SerialBase.BAUDRATES:
            raise InputError(f"{baud!r} is not a standard baud rate, such as 115200")
        try:
            # The lock comes before any setting is changed.
            self._port = serial.Serial(os.fspath(port), baud, timeout=0, exclusive=True)
        except _OPENING_ERRORS as error:
            if _is_busy(error):
                raise InputError(f"{self._name} is busy: another program has it open") from None
            code = getattr(error, "errno", None)
            raise InputError(
                f"{self._name} cannot be opened as a serial port: "
                f"{os.strerror(code) if code else error}"
            ) from None
        self._keep_others_out(True)

    def _keep_others_out(self, wanted: bool) -> None:
        """A terminal program may not ask for the lock. Windows never shares a port."""
        if sys.platform != "win32":
            with suppress(OSError):
                fcntl.ioctl(self._port.fileno(), termios.TIOCEXCL if wanted else termios.TIOCNXCL)

    def _wait_for_data(self, seconds: float) -> None:
        if sys.platform == "win32":
            # A port has no descriptor, and drivers differ in how they end a read that timed out.
            deadline = time.monotonic() + seconds
            while not self._port.in_waiting and time.monotonic() < deadline:
                time.sleep(_PAUSE_SECONDS)
        else:
            # On macOS, `poll` does not take devices.
            select.select([self._port], [], [], seconds)

    def read(self, seconds: float) -> bytes:
        try:
            self._wait_for_data(seconds)
            return self._port.read(_CHUNK)
        except OSError:
            raise self._gone() from None

    def write(self, data: bytes, seconds: float) -> None:
        import serial

        try:
            # Setting it sets up the whole port again.
            if self._port.write_timeout != seconds:
                self._port.write_timeout = seconds
            self._port.write(data)
        except serial.SerialTimeoutException:
            raise Error(f"the board did not read its input within {seconds:g} s") from None
        except OSError:
            raise self._gone() from None

    def _gone(self) -> Error:
        return Error(f"the board on {self._name} was disconnected")

    def close(self) -> None:
        self._keep_others_out(False)
        self._port.close()
