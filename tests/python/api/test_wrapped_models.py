"""A TFLite model loads from an array in C, a compressed file or a zip archive."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

import pyloader
from support import DATA, shared

PLAIN = DATA / "tflite" / "digits_int8.tflite"
MODEL = PLAIN.read_bytes()


def numbers(form, values=MODEL):
    return ", ".join(form % value for value in values)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stored := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stored.getvalue()


def string(form):
    return "\n".join(
        '"' + "".join(form % byte for byte in MODEL[at : at + 16]) + '"'
        for at in range(0, len(MODEL), 16)
    )


HEX = numbers("0x%02x")
XXD = f"unsigned char model[] = {{\n{HEX}\n}};\nunsigned int model_len = {len(MODEL)};\n"
WORDS = np.frombuffer(MODEL + bytes(-len(MODEL) % 4), "<u4")
FORMS = {
    "xxd.cc": XXD,
    "decimal.h": f"/* it's {{1}} */\nconst int other[] = {{1, 2}};\n"
    f"alignas(16) const uint8_t m[{len(MODEL)}] PROGMEM =\r\n{{ // }}\n{numbers('%d')},}};",
    "signed.c": f"signed char m[] = {{{numbers('%d', np.frombuffer(MODEL, np.int8))}}};",
    "octal.c": f"char m[] __attribute__((aligned(8))) = {{{numbers('(char)0%oU')}}};",
    "array.hpp": f"constexpr std::array<uint8_t, {len(MODEL)}> m{{{{{numbers('0X%X')}}}}};",
    "characters.c": "char m[] = {" + numbers(r"'\x%02x'") + "};",
    "string.cc": "const char m[] =\n" + string(r"\x%02x") + ";",
    "octal_string.cc": "const char *m = " + string(r"\%03o") + ";",
    "words.c": f"const uint32_t m[] = {{{numbers('0x%08xu', WORDS)}}};",
    "bare.inc": HEX,
    "powershell.cc": XXD.encode("utf-16"),
    "m.tflite.gz": gzip.compress(MODEL),
    "m.tflite.xz": lzma.compress(MODEL),
    "m.tflite.bz2": bz2.compress(MODEL),
    "m.cc.gz": gzip.compress(XXD.encode()),
    "m.zip": zipped({"labels.txt": "0", "a/m.tflite": MODEL, "__MACOSX/a/._m.tflite": "x"}),
    "arduino.zip": zipped({"src/model.cpp": XXD, "src/main.cpp": "int main() {}"}),
    "m.task": b"\0\0" + zipped({"detector": MODEL}, zipfile.ZIP_STORED),
}


def written(path, data):
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


@pytest.mark.parametrize("name", FORMS)
def test_a_wrapped_model_is_the_plain_one(tmp_path, command, name):
    path = written(tmp_path / name, FORMS[name])
    image = np.arange(-128, 128, 4, dtype=np.int8).reshape(1, 8, 8, 1)
    wanted = pyloader.load(PLAIN).run(image)
    command("convert", path, "-o", tmp_path / "converted")
    for source in (path, tmp_path, tmp_path / "converted", pyloader.from_tflite(path)):
        np.testing.assert_array_equal(pyloader.load(source).run(image), wanted)


def test_an_array_from_xxd():
    assert pyloader.load(shared("made", "keras", "conv1d_as_array.cc")).inputs


@pytest.mark.parametrize(
    ("data", "saying"),
    [
        (zipped({"a.tflite": MODEL, "b.tflite": MODEL}), "several models: 'a.tflite', 'b.tflite'"),
        (XXD + XXD.replace("model", "second"), "several models: 'model', 'second'"),
        (XXD[:2000], "'model': it is truncated"),
        (XXD.replace("\n}", ", 256}"), "256 does not fit"),
        (XXD.replace("\n}", ", ...}"), "'...' is not a number"),
        (gzip.compress(MODEL)[:-20], "compressed file is truncated"),
        (zipped({"m.tflite": MODEL})[:-30], "zip archive is truncated"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("read", [pyloader.load, pyloader.from_tflite])
def test_a_bad_wrapper_is_explained(tmp_path, read, data, saying):
    with pytest.raises(pyloader.FormatError, match=saying):
        read(written(tmp_path / "model", data))


@pytest.mark.parametrize("wrap", [gzip.compress, lambda data: zipped({"m": data})])
def test_expansion_is_limited(tmp_path, monkeypatch, wrap):
    monkeypatch.setattr("pyloader.archives.reading._FREE_BYTES", 1 << 20)
    with pytest.raises(pyloader.FormatError, match="expands"):
        pyloader.load(written(tmp_path / "model", wrap(MODEL + bytes(8 << 20))))
