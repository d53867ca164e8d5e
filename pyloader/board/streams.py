"""The byte streams that lead to an agent: an emulator's pipes, or a serial port."""

import errno
import fcntl
import os
import select
import selectors
import signal
import subprocess
import termios
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from pyloader.base.errors import Error, InputError, printable, quoted
from pyloader.base.files import PathLike
from pyloader.targets.boards import FAULT_EXIT, STACK_OVERFLOW_EXIT, Board
from pyloader.toolchain.emulator import emulate

_CHUNK = 65536
_PRINTED_KEPT = 400
_ENDINGS = {FAULT_EXIT: "faulted", STACK_OVERFLOW_EXIT: "overflowed its stack"}


def _write(descriptor: int, data: bytes, seconds: float) -> None:
    deadline, writable = time.monotonic() + seconds, select.poll()
    writable.register(descriptor, select.POLLOUT)
    while data:
        if not writable.poll(max(0, deadline - time.monotonic()) * 1000):
            raise Error(f"the board did not read its input within {seconds:g} s")
        data = data[os.write(descriptor, data) :]


class EmulatorStream:
    def __init__(self, board: Board, program: Path) -> None:
        self._cleanup = ExitStack()
        self._process = process = self._cleanup.enter_context(emulate(board, program))
        assert process.stdin and process.stdout and process.stderr
        self._input, self._output = process.stdin.fileno(), process.stdout.fileno()
        self._pipes = self._cleanup.enter_context(selectors.DefaultSelector())
        for pipe in (process.stdout, process.stderr):
            self._pipes.register(pipe, selectors.EVENT_READ)
        os.set_blocking(self._input, False)
        self._printed = b""

    def read(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while self._pipes.get_map() and (left := deadline - time.monotonic()) > 0:
            for pipe, _ in self._pipes.select(left):
                if not (data := os.read(pipe.fd, _CHUNK)):
                    self._pipes.unregister(pipe.fd)
                elif pipe.fd == self._output:
                    return data
                else:
                    self._printed = (self._printed + data)[-_PRINTED_KEPT:]
        if self._pipes.get_map():
            return b""
        raise self._ending()

    def write(self, data: bytes, seconds: float) -> None:
        try:
            _write(self._input, data, seconds)
        except BrokenPipeError:
            # The next read finds out why.
            return

    def _ending(self) -> Error:
        try:
            code = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return Error("the board closed its output")
        how = _ENDINGS.get(code, f"exited with status {code}")
        if code < 0:
            how = f"faulted ({signal.strsignal(-code)})"
        lines = self._printed.decode(errors="replace").splitlines()
        said = "; ".join(line for line in lines if line and "has no peer" not in line)
        return Error(f"the board {how}: {printable(said)}" if said else f"the board {how}")

    def close(self) -> None:
        self._cleanup.close()


class PortStream:
    """Eight data bits, no parity, one stop bit and no flow control."""

    def __init__(self, port: PathLike, baud: int) -> None:
        import serial

        self._name = quoted(port)
        if baud not in serial.Serial.BAUDRATES:
            raise InputError(f"{baud!r} is not a standard baud rate, such as 115200")
        try:
            # The lock comes before any setting is changed.
            self._port = serial.Serial(os.fspath(port), baud, timeout=0, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            code = getattr(error, "errno", None)
            if code in (errno.EBUSY, errno.EWOULDBLOCK):
                raise InputError(f"{self._name} is busy: another program has it open") from None
            raise InputError(
                f"{self._name} cannot be opened as a serial port: "
                f"{os.strerror(code) if code else error}"
            ) from None
        # A terminal program may not ask for the lock, so the system turns it away too.
        with suppress(OSError):
            fcntl.ioctl(self._port.fileno(), termios.TIOCEXCL)
        self._readable = select.poll()
        self._readable.register(self._port.fileno(), select.POLLIN)

    def read(self, seconds: float) -> bytes:
        if not self._readable.poll(seconds * 1000):
            return b""
        try:
            return self._port.read(_CHUNK)
        except OSError:
            raise self._gone() from None

    def write(self, data: bytes, seconds: float) -> None:
        try:
            _write(self._port.fileno(), data, seconds)
        except OSError:
            raise self._gone() from None

    def _gone(self) -> Error:
        return Error(f"the board on {self._name} was disconnected")

    def close(self) -> None:
        with suppress(OSError):
            fcntl.ioctl(self._port.fileno(), termios.TIOCNXCL)
        self._port.close()
