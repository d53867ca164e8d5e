"""Packed calls to an agent, over a byte stream that may be slow, noisy or dead."""

import random
import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pyloader.base.errors import Error, InputError, KernelError, UnsupportedError, printable, quoted
from pyloader.board.protocol import END, VERSION, Frame, Kind, delimited, packed, unpacked
from pyloader.runtime.native import decode, lib

_QUIET_SECONDS = 1.0
_LONGEST_FRAME = 1 << 24
_SMALLEST_BUFFER = 128
_TEXT_SHOWN = 120
_FIELDS: dict[Kind, tuple[type, ...]] = {
    Kind.ERROR: (int, int, int, int, str),
    Kind.HELLO: (int, int, int, int, int),
    Kind.NODE: (int, int),
    Kind.DATA: (bytes,),
}
_EXCEPTIONS: dict[int, type[Error]] = {
    lib.PACKRT_UNSUPPORTED: UnsupportedError,
    lib.PACKRT_MISMATCH: InputError,
    lib.PACKRT_CALL_FAILED: KernelError,
}


class Stream(Protocol):
    """Both directions raise an Error once the other end has gone."""

    def read(self, seconds: float) -> bytes:
        """Empty if nothing came in time."""

    def write(self, data: bytes, seconds: float) -> None: ...

    def close(self) -> None: ...


class LostFrameError(Error):
    """Noise spoilt an exchange, and the board still answers."""


@dataclass(frozen=True)
class Greeting:
    frame_bytes: int
    bundle_id: int | None
    arena_bytes: int
    has_counter: bool


@dataclass(frozen=True)
class Answer:
    result: Any
    tensors: tuple[Any, ...]
    """The tensor arguments, as the function left them."""
    events: list[Frame]

    def data(self) -> bytes:
        return b"".join(event.values[0] for event in self.events if event.kind == Kind.DATA)


def _failure(
    status: int, node: int, expected: int, found: int, message: str, *, names: Sequence[str]
) -> Error:
    if not message:
        # The firmware was built without message text.
        message = decode(lib.packrt_status_name(status & 0xFF))
        if expected != found:
            message += f": expected {expected}, found {found}"
        if node >= 0:
            message += f" (at node {node})"
    if 0 <= node < len(names):
        # Firmware seldom has the names of nodes.
        unnamed = rf"\(at node {node}(?=\)|, which)"
        message = re.sub(unnamed, lambda found: f"{found[0]}, {quoted(names[node])}", message)
    error = _EXCEPTIONS.get(status, Error)(f"the board reports: {printable(message)}")
    error.node = node if node >= 0 else None
    return error


class Channel:
    """Owns the stream, and closes it when the board stops answering."""

    def __init__(self, stream: Stream, timeout: float, *, just_started: bool) -> None:
        self._stream: Stream | None = stream
        self.timeout = timeout
        self.node_names: Sequence[str] = ()
        """Of the stage that the board has selected, for its errors."""
        # An earlier program's answers may still be on the line.
        self._sequence = random.SystemRandom().randrange(1, 1 << 30)
        self._frames: deque[Frame] = deque()
        self._partial = bytearray()
        self._noise = b""
        try:
            self.greeting = self._greet(just_started)
        except BaseException:
            self.close()
            raise

    def _greet(self, just_started: bool) -> Greeting:
        """Bytes that are sent before a board has set up its receiver can jam it."""
        deadline = time.monotonic() + (self.timeout if just_started else _QUIET_SECONDS / 4)
        while time.monotonic() < deadline and not self._next_frame(deadline):
            pass
        if just_started and time.monotonic() >= deadline:
            raise self._silence("start")
        self._frames.clear()
        _, events = self._exchange("agent.hello", (), True, self.timeout)
        hello = next((event.values for event in events if event.kind == Kind.HELLO), None)
        if hello is None:
            raise LostFrameError("the board's greeting was lost in noise")
        version, frame_bytes, bundle_id, arena_bytes, has_counter = hello
        if version != VERSION or frame_bytes < _SMALLEST_BUFFER:
            raise UnsupportedError(
                f"the board speaks protocol {version} with frames of {frame_bytes} bytes, and this "
                f"packrt needs protocol {VERSION} and {_SMALLEST_BUFFER} bytes"
            )
        return Greeting(
            frame_bytes, None if bundle_id < 0 else bundle_id, arena_bytes, bool(has_counter)
        )

    def _open(self) -> Stream:
        if self._stream is None:
            raise Error("the board is closed")
        return self._stream

    def _next_frame(self, deadline: float) -> Frame | None:
        """None at the deadline, or once the line has been quiet for a while."""
        while not self._frames:
            left = deadline - time.monotonic()
            if left <= 0 or not (data := self._open().read(min(left, _QUIET_SECONDS))):
                return None
            self._partial += data
            if END not in data and len(self._partial) < _LONGEST_FRAME:
                continue
            *pieces, self._partial = (self._partial + END * (END not in data)).split(END)
            for piece in map(bytes, filter(None, pieces)):
                if frame := unpacked(piece):
                    self._frames.append(frame)
                else:
                    self._noise = (self._noise + piece)[-_TEXT_SHOWN:]
        frame = self._frames.popleft()
        types = tuple(map(type, frame.values))
        if types != _FIELDS.get(frame.kind, types) or (frame.kind == Kind.RESULT and not types):
            raise UnsupportedError(f"the board does not speak protocol {VERSION}")
        return frame

    def _silence(self, task: str) -> Error:
        noise = (self._noise + self._partial)[-_TEXT_SHOWN:].decode("latin-1")
        sent = f"; it sent noise, ending in {quoted(noise)}" if noise else ""
        return Error(f"the board did not {task} within {self.timeout:g} s{sent}")

    def _exchange(
        self, name: str, args: tuple[object, ...], repeatable: bool, seconds: float
    ) -> tuple[Frame, list[Frame]]:
        deadline = time.monotonic() + seconds
        attempts: dict[int, list[Frame]] = {}
        frame, refused = None, False
        while time.monotonic() < deadline:
            if frame is None and (repeatable or not attempts):
                self._sequence += 1
                attempts[self._sequence] = []
                request = delimited(packed(self._sequence, Kind.CALL, (name, *args)))
                self._open().write(request, self.timeout)
            elif frame is None and refused and not attempts[self._sequence]:
                raise LostFrameError(f"noise on the line spoilt the call of {quoted(name)}")
            if (frame := self._next_frame(deadline)) is None:
                continue
            refused |= frame.kind == Kind.DAMAGED
            if frame.kind == Kind.HELLO and not frame.sequence and name != "agent.hello":
                raise Error(f"the board restarted during {quoted(name)}")
            if (events := attempts.get(frame.sequence)) is None:
                continue
            if frame.kind in (Kind.RESULT, Kind.ERROR):
                self._noise = b""
                return frame, events
            events.append(frame)
        done = sum(event.kind == Kind.NODE for event in attempts.get(self._sequence, ()))
        raise self._silence(
            f"end its run ({done} nodes are known to be done)"
            if name == "agent.run"
            else f"answer {quoted(name)}"
        )

    def call(
        self, name: str, *args: object, repeatable: bool = False, extra_seconds: float = 0
    ) -> Answer:
        """A repeatable call is sent again whenever the line falls quiet."""
        size = len(packed(0, Kind.CALL, (name, *args)))
        if size > self.greeting.frame_bytes:
            raise InputError(
                f"the call of {quoted(name)} takes {size} bytes, and the board's buffer has "
                f"{self.greeting.frame_bytes}: define PACKRT_AGENT_FRAME_BYTES for more"
            )
        try:
            last, events = self._exchange(name, args, repeatable, self.timeout + extra_seconds)
        except LostFrameError:
            raise
        except BaseException:
            self.close()
            raise
        if last.kind == Kind.ERROR:
            raise _failure(*last.values, names=self.node_names)
        return Answer(last.values[0], last.values[1:], events)

    def room(self, name: str, *args: object) -> int:
        """The longest bytes argument that may follow these."""
        return (self.greeting.frame_bytes - len(packed(0, Kind.CALL, (name, *args, b"")))) // 8 * 8

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()
