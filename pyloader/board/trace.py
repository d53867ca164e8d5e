"""Exact instruction counts on the Linux boards, from QEMU's log of one line for each."""

import os
import queue
import re
import sys
import threading
from dataclasses import replace
from pathlib import Path

from pyloader.base.errors import Error
from pyloader.targets.boards import Board

_CLOCK = re.compile(rb"prt_(resume|pause)_clock")
_CHUNK = 1 << 20


class InstructionTrace:
    """Counts the lines between the agent's two clock functions. The log never reaches a disk."""

    def __init__(self, board: Board, folder: Path) -> None:
        pipe = folder / "trace"
        if sys.platform != "win32":
            os.mkfifo(pipe)
        options = ("-singlestep", "-d", "exec,nochain", "-D", str(pipe))
        self.board = replace(board, emulator=(*board.emulator, *options))
        self._spans: queue.SimpleQueue[int] = queue.SimpleQueue()
        # With a writer of our own, the reader neither waits for the emulator nor ends before it.
        self._writer = open(pipe, "r+b", 0)  # noqa: SIM115
        threading.Thread(target=self._read, args=(os.open(pipe, os.O_RDONLY),), daemon=True).start()

    def _read(self, descriptor: int) -> None:
        lines, resumed, rest = 0, None, b""
        while data := os.read(descriptor, _CHUNK):
            text, newline, rest = (rest + data).rpartition(b"\n")
            at = 0
            for mark in _CLOCK.finditer(text):
                lines += text.count(b"\n", at, mark.start())
                at = mark.start()
                if mark[1] == b"pause" and resumed is not None:
                    self._spans.put(lines - resumed)
                resumed = lines if mark[1] == b"resume" else None
            lines += text.count(b"\n", at) + len(newline)
        os.close(descriptor)

    def take(self, nodes: int) -> list[int]:
        """For a run that has ended. Its first span is empty, and so gives the clock's own cost."""
        try:
            cost, *spans = (self._spans.get(timeout=10) for _ in range(nodes + 1))
        except queue.Empty:
            raise Error("the emulator's trace lacks the agent's symbols") from None
        return [max(0, span - cost) for span in spans]

    def close(self) -> None:
        self._writer.close()
