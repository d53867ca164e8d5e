"""Running a program under QEMU, which never outlives its user."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pyloader.base.errors import UnsupportedError
from pyloader.targets.boards import Board, Serial

_PR_SET_PDEATHSIG = 1


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, preexec_fn=die_with_parent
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
    command = board.emulator_command(program, arguments, serial=serial, cpu=cpu)
    # Linux sends the signal when the starting thread ends, and the caller's thread may end first.
    with ThreadPoolExecutor(1) as starter, starter.submit(_start, command).result() as process:
        try:
            yield process
        finally:
            process.kill()
