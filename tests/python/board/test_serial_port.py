"""A serial port is taken exclusively."""

import os
import termios

import pytest

import pyloader
from pyloader.board.serial_port import PortStream


def test_a_busy_port_keeps_its_speed():
    near, far = os.openpty()
    first = PortStream(os.ttyname(far), 9600)
    with pytest.raises(pyloader.InputError, match="is busy"):
        PortStream(os.ttyname(far), 115200)
    assert termios.tcgetattr(far)[4] == termios.B9600
    first.write(bytes(range(256)), 5)
    assert os.read(near, 256) == bytes(range(256))
    os.write(near, b"\r\x11\x03")
    assert first.read(5) == b"\r\x11\x03"
    first.close()
    PortStream(os.ttyname(far), 115200).close()
    os.close(near)
    os.close(far)
