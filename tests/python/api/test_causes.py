"""Errors that name their cause, and advice that is right when it is followed."""

import os
import re
import termios

import numpy as np
import pytest

import pyloader
from pyloader.board.streams import PortStream
from support import DATA, DIGITS, ROOT, need_tool, run
from support.graphs import weighted

INT8 = DATA / "tflite" / "digits_int8.tflite"
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 16\n"


def advice(spec, array):
    from pyloader.runtime.inputs import checked_input

    with pytest.raises(pyloader.InputError) as raised:
        checked_input(spec, array)
    return str(raised.value)


def test_the_advice_for_pixels_classifies_them():
    model, test_set = pyloader.load(INT8), np.load(DIGITS.parent / "test_set.npz")
    pixels = np.round(test_set["images"] * 255).astype(np.uint8)
    text = advice(model.inputs[0], pixels[:1])
    assert "scale 0.00392" in text and "zero point -128" in text and "stand for 0 to 1" in text
    for pattern, x in ((r"np\.clip.*?'int8'\)", pixels / 255), (r"\(x\.astype.*", pixels)):
        images = eval(re.search(pattern, text)[0], {"np": np, "x": x})
        guesses = [model.run(image[None])[0].argmax() for image in images]
        assert (guesses == test_set["labels"]).sum() > 190


@pytest.mark.parametrize(
    ("given", "wanted", "castable"),
    [
        (np.uint8([200]), "int8", False),
        (np.int64([-1]), "uint64", False),
        (np.int64([2**40]), "int32", False),
        (np.float32([0.5]), "int32", False),
        (np.float32([np.nan]), "int32", False),
        (np.float64([1e10]), "float16", False),
        (np.complex64([1j]), "float32", False),
        (np.int64([2]), "bool", False),
        (np.int64([7]), "int32", True),
        (np.float64([0.1]), "float32", True),
    ],
)
def test_a_cast_is_advised_only_if_it_keeps_the_values(given, wanted, castable):
    spec = pyloader.TensorSpec("x", (1,), np.dtype(wanted))
    assert ("astype" in advice(spec, given)) == castable


@pytest.mark.parametrize("name", ["params_shard_0.bin", "tensor-cache.json"])
def test_a_git_lfs_pointer_in_a_tensor_cache(tmp_path, command, name):
    np.savez(tmp_path / "w.npz", w=np.zeros(4, np.float32))
    command("params", "convert", tmp_path / "w.npz", tmp_path / "cache")
    (tmp_path / "cache" / name).write_text(LFS)
    with pytest.raises(pyloader.FormatError, match=f"{name}.* Git LFS pointer"):
        pyloader.load_params(tmp_path / "cache")


def test_a_git_lfs_pointer_is_no_bundle_or_module(tmp_path, command):
    (pointer := tmp_path / "lib.so").write_text(LFS)
    pyloader.pack(INT8, tmp_path / "m.prt")
    for words in (("info", pointer), ("update-kernel", tmp_path / "m.prt", pointer)):
        assert "Git LFS pointer" in command("bundle", *words, status=1).err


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


OPENER = r"""
#include <stdio.h>
#include "packrt/host.h"
int main(int argc, char **argv) {
  char text[512] = "";
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_table system = packrt_system_lib_table(NULL);
  packrt_session_options options = {.graph = argv[1]};
  if (argc > 2 && argv[2][0] == '/') options.library = argv[2];
  else if (argc > 2) options.functions = &system;
  packrt_session *session;
  if (packrt_session_open(&session, &options, &error)) puts(text);
  return 0;
}
"""


def test_an_empty_function_table(tmp_path, static_library):
    (tmp_path / "main.c").write_text(OPENER)
    (graph := tmp_path / "graph.json").write_bytes(weighted())
    run(need_tool("cc"), "main.c", *static_library, "-o", "main", cwd=tmp_path)
    assert re.search("table is empty.*missing functions", run(tmp_path / "main", graph, "system"))
    assert "empty" not in run(tmp_path / "main", graph)


def test_a_library_that_imports_a_hook_under_musl(tmp_path):
    musl, csrc = need_tool("musl-gcc"), ROOT / "csrc"
    (tmp_path / "lib.c").write_text(
        "void TVMAPISetLastError(const char *);\n"
        'int add(void) { TVMAPISetLastError("failed"); return -1; }\n'
    )
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "packrt/host.h"\n'
        "int main(void) {\n"
        '  char text[256] = "";\n'
        "  packrt_error error = packrt_error_init(text, sizeof text);\n"
        "  packrt_library *library;\n"
        '  if (packrt_library_open(&library, "./lib.so", &error)) puts(text);\n'
        "}\n"
    )
    sources = [
        path for part in ("core", "abi", "format", "planner") for path in csrc.glob(f"{part}/*.c")
    ]
    sources += [
        csrc / "host" / name for name in ("library.c", "library_inspect.c", "elf_file.c", "file.c")
    ]
    flags = ["-D_GNU_SOURCE", "-DPACKRT_HOSTED", f"-I{csrc}/include", f"-I{csrc}/abi/include"]
    run(musl, "-shared", "-fPIC", "lib.c", "-o", "lib.so", cwd=tmp_path)
    run(musl, *flags, "main.c", *sources, "-o", "main", cwd=tmp_path)
    assert re.search("'TVMAPISetLastError'.*musl", run(tmp_path / "main", cwd=tmp_path))
