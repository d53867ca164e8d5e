"""The byte stream of an emulator's pipes."""

import os
import selectors
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from pyloader.base.errors import Error, printable
from pyloader.targets.boards import FAULT_EXIT, STACK_OVERFLOW_EXIT, Board
from pyloader.toolchain.emulator import emulate

_CHUNK = 65536
_PRINTED_KEPT = 400
_ENDINGS = {FAULT_EXIT: "faulted", STACK_OVERFLOW_EXIT: "overflowed its stack"}


def _write(descriptor: int, data: bytes, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with selectors.DefaultSelector() as writable:
        writable.register(descriptor, selectors.EVENT_WRITE)
        while data:
            if not writable.select(deadline - time.monotonic()):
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
        if sys.platform != "win32":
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
