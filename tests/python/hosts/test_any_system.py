"""Where systems differ. test_windows.py runs these on Windows too."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import graph as g
from pyloader.runtime.native import Outcome, ffi, lib
from support import DATA, DIGITS

TFLITE = DATA / "tflite" / "digits_int8.tflite"


def open_in_c(bundle):
    path, session, outcome = (
        ffi.new("char[]", bytes(bundle)),
        ffi.new("packrt_session **"),
        Outcome(),
    )
    options = ffi.new("packrt_session_options *", {"bundle": path})
    outcome.check(lib.packrt_session_open(session, options, outcome.error))
    return session[0]


def test_c_opens_a_path_in_utf_8_and_lets_it_be_replaced(tmp_path):
    path = tmp_path / "é 模型 🙂.prt"
    pyloader.pack(TFLITE, path)
    session = open_in_c(path)
    pyloader.pack(TFLITE, path, strip_graph=True)
    lib.packrt_session_close(session)
    with pytest.raises(pyloader.Error, match=r"cannot open .*模型.*No such file"):
        open_in_c(tmp_path / "模型")
    with pytest.raises(pyloader.Error, match=r"not a regular file|Is a directory"):
        open_in_c(tmp_path)


def test_a_large_bundle_is_replaced_while_its_model_runs(tmp_path):
    path, size = tmp_path / "large.prt", 5 << 20
    x = np.ones(size, np.float32)

    def packed_and_loaded(addend):
        pyloader.pack(g.Graph(g.add(g.input("x", [size]), g.constant(addend * x))), path)
        return pyloader.load(path)

    old, new = packed_and_loaded(1), packed_and_loaded(2)
    assert path.stat().st_size > 16 << 20
    assert_array_equal([old.run(x)[0], new.run(x)[0]], [2 * x, 3 * x])


def test_a_folder_is_not_taken_for_a_locked_file(command, tmp_path):
    assert "Is a directory" in command("check", tmp_path, status=1).err


def test_tvms_kernels_are_refused_off_linux(command, monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(pyloader.UnsupportedError, match="load only on Linux"):
        pyloader.load(DIGITS)
    assert "image" in command("info", DIGITS).out


def test_emulated_boards_are_refused_on_windows(monkeypatch):
    monkeypatch.setattr("pyloader.toolchain.emulator.sys", SimpleNamespace(platform="win32"))
    with pytest.raises(pyloader.UnsupportedError, match=r"not emulated on Windows.*--port"):
        pyloader.validate(TFLITE, "cortex-m4")
