"""A conversation with the agent, written from the manual's account of the wire protocol."""

import struct
import subprocess
import zlib

from released import FOLDER
from support import run

END, ESCAPE = b"\xc0", b"\xdb"
CALL, RESULT, ERROR, HELLO, NODE, DATA, DAMAGED = range(1, 8)
_INT, _STRING, _BYTES = 1, 8, 9


def _value(value):
    if isinstance(value, int):
        code, payload = _INT, struct.pack("<q", value)
    elif isinstance(value, str):
        code, payload = _STRING, value.encode() + b"\0"
    else:
        code, payload = _BYTES, value
    return struct.pack("<II", code, len(payload)) + payload + bytes(-len(payload) % 8)


def _call(sequence, values):
    frame = struct.pack("<II", sequence, CALL) + b"".join(map(_value, values))
    frame += struct.pack("<I", zlib.crc32(frame))
    return END + frame.replace(ESCAPE, b"\xdb\xdd").replace(END, b"\xdb\xdc") + END


def requests(image):
    """Calls every function of the agent, and then makes mistakes."""
    calls = [
        ("agent.hello",),
        ("agent.verify",),
        ("agent.select", 0),
        ("agent.write", 0, 0, image[:40]),
        ("agent.write", 0, 40, image[40:]),
        ("agent.run", 1, 0, 1),
        ("agent.read", 0, 0, 10),
        ("agent.stack",),
        ("agent.has", "nothing"),
        ("agent.select", 99),
        ("nothing",),
    ]
    sound = b"".join(_call(sequence, call) for sequence, call in enumerate(calls, 1))
    damaged = _call(98, ("agent.hello",)).replace(b"hello", b"jello")
    return sound + damaged + _call(99, ("agent.stop",))


def frames(stream):
    """The sequence number, kind and values of each frame. A value is its type and its payload."""
    for piece in filter(None, stream.split(END)):
        frame = piece.replace(b"\xdb\xdc", END).replace(b"\xdb\xdd", ESCAPE)
        assert frame[-4:] == struct.pack("<I", zlib.crc32(frame[:-4]))
        values, at = [], 8
        while at < len(frame) - 4:
            code, size = struct.unpack_from("<II", frame, at)
            values.append((code, frame[at + 8 : at + 8 + size]))
            at += 8 + size + -size % 8
        yield *struct.unpack_from("<II", frame), values


def replies(root, library_arguments, bundle, sent, scratch):
    """What the agent of the checkout `root` answers, when it serves the bundle on this machine."""
    agent, program = next(root.glob("csrc/**/agent.h")).parent, scratch / "agent"
    sources = [FOLDER / "serve.c", *agent.glob("*.c")]
    run("cc", f"-I{agent}", *sources, *library_arguments, "-o", program)
    command = [program, bundle]
    return subprocess.run(command, input=sent, capture_output=True, check=True, timeout=60).stdout
