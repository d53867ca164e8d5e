"""Running a program under QEMU, which never outlives its user."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pyloader.base.errors import UnsupportedError
from pyloader.targets.boards import Board, Serial

_PR_SET_PDEATHSIG = 1


def require_emulation() -> None:
    if sys.platform == "win32":
        raise UnsupportedError(
            "boards are not emulated on Windows: use a board on a serial port (--port), or WSL"
        )


def _tie_to_this_process() -> Callable[[], None] | None:
    """What a child calls so that it dies even if this process is killed. Only Linux has a way."""
    if sys.platform == "linux":
        prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

        def die_with_parent() -> None:
            prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            if os.getppid() != parent:
                os._exit(1)

        return die_with_parent
    return None


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    pipe, tie = subprocess.PIPE, _tie_to_this_process()
    try:
        return subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, preexec_fn=tie
        )
    except OSError as error:
        raise UnsupportedError(f"{command[0]} did not start: {error.strerror}") from error


@contextmanager
def emulate(
    board: Board,
    program: Path | str,
    arguments: Sequence[Path | str] = (),
    *,
    serial: Serial = "stdio",
    cpu: str | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Yields the emulator, with unbuffered pipes, and kills it afterwards.

    The board's byte stream is stdin and stdout, and what it prints is on stderr. With a pty, the
    first line of stdout names the device.
    """
    require_emulation()
    command = board.emulator_command(program, arguments, serial=serial, cpu=cpu)
    # Linux sends the signal when the starting thread ends, and the caller's thread may end first.
    with ThreadPoolExecutor(1) as starter, starter.submit(_start, command).result() as process:
        try:
            yield process
        finally:
            process.kill()
