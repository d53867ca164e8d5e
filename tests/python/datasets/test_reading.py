"""Data as people have it. The models return their input, so `run` shows what was read."""

import json
import sys
import tracemalloc
import wave
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import pyloader
from pyloader import graph as ops
from support import DATA

ROWS = np.float32([[0.5, -1.25, 3], [4, 5.5, 6], [7, 8, 9.75], [1, 0, 2]])
CLEAN = "0.5,-1.25,3\n4,5.5,6\n7,8,9.75\n1,0,2\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def echo(shape, dtype="float32", quantization=None):
    x = ops.input("x", shape, dtype, quantization)
    pyloader.pack(ops.Graph(ops.reshape(x, shape)), "echo.prt", name="echo")
    return "echo.prt"


@pytest.fixture
def read(command):
    def run(model, *arguments):
        command("run", model, "-o", "out.npy", "-i", *arguments)
        return np.load("out.npy")

    return run


def write_wav(path, frames, rate=8000):
    frames = np.asarray(frames, "<i2")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1] if frames.ndim > 1 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes(frames.tobytes())


def test_arrays_in_every_container(read):
    model, many = echo([1, 3]), np.random.default_rng(0).normal(size=(1500, 3)).astype("f")
    np.save("rows.npy", many)
    np.save("columns.npy", np.asfortranarray(many.astype(">f8")))
    np.savez_compressed("set.npz", data=many, labels=np.arange(1500), notes=np.array([{}]))
    np.savez("split.npz", train=many[:9], test=np.asfortranarray(many))
    many.tofile("raw.bin")
    for given in ("rows.npy", "columns.npy", "set.npz", "x=split.npz:test", "raw.bin"):
        assert_array_equal(read(model, given), many)
    np.save("stacked.npy", many[:, None])
    assert_array_equal(read(model, "stacked.npy"), many[:, None])


def test_rows_fill_a_batch_and_the_last_may_be_short(read):
    np.save("rows.npy", ROWS)
    assert_array_equal(read(echo([3, 3]), "rows.npy"), ROWS)


def test_real_values_are_quantized_and_stored_ones_are_kept(read, command):
    model = echo([1, 3], "int8", ops.Quantization(0.25, -3))
    stored = (ROWS * 4 - 3).astype(np.int8)
    np.save("real.npy", ROWS)
    np.save("stored.npy", stored)
    np.savetxt("stored.csv", stored, "%d", ",")
    for arguments in (["real.npy"], ["stored.npy"], ["stored.csv", "--dtype", "int8"]):
        assert_array_equal(read(model, *arguments), stored)
    assert "saturate" in command("run", model, "-i", "real.npy", "--scale", 100).err


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "a,b,c\n" + CLEAN,
        "Readings, 2024\n\n# a,b,c\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "sep=;\nMessung;;\nä;b;c\n" + GERMAN,
        GERMAN.replace(";", "\t"),
        '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , ").replace("\n", ",\n"),
        "a,b,c,label\n" + CLEAN.replace("\n", ",cat\n"),
        ",0,1,2\n" + "".join(f"{i},{line}\n" for i, line in enumerate(CLEAN.split())),
    ],
)
def test_a_csv_reads_as_a_clean_one(read, text):
    Path("a.csv").write_bytes(text.encode())
    assert_array_equal(read(echo([1, 3]), "a.csv"), ROWS)


def test_columns_are_chosen_and_rows_may_be_steps(read):
    Path("a.csv").write_text("a,b,c\n" + CLEAN)
    assert_array_equal(read(echo([1, 2]), "a.csv:c,1"), ROWS[:, [2, 0]])
    assert_array_equal(read(echo([1, 2]), "a.csv", "--labels", "a"), ROWS[:, 1:])
    assert_array_equal(read(echo([1, 2, 3]), "a.csv"), ROWS.reshape(2, 2, 3))
    Path("a.csv").write_text("0,1,2\n" + CLEAN)
    assert_array_equal(read(echo([1, 3]), "a.csv", "--header"), ROWS)
    assert len(read(echo([1, 3]), "a.csv", "--no-header")) == 5


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "a.csv: it has no rows"),
        (b"a,b,c\n", "a.csv: it has no rows"),
        (b"1,2,3\n\n4,5\n6,7,8\n", "a.csv, line 3: it has 2 values"),
        (b"1,x,3\n4,5,6\n", "a.csv, line 1: column 2 has 'x'"),
        (b"1,2,3\n4,,6\n", "a.csv, line 2: column 2 is empty"),
        (b"a,b,c\n1,2,3\n\n4,nan,6\n", "a.csv, line 4: it has a NaN"),
        (b"1,2,3,4\n", "a.csv, line 1: it has 4 values"),
        (b"1,2,1e300\n", "line 1: float32 cannot hold 1e+300"),
        (b"0,1,2\n4,5,6\n", "--header or --no-header"),
        (b'"1,234",2,3\n', "may be decimal or mark thousands"),
        (b"1.234;2,5;3\n", "both points and commas"),
        ("1,2,3\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_csv_names_the_line(command, data, words):
    Path("a.csv").write_bytes(data)
    assert words in command("run", echo([1, 3]), "-i", "a.csv", "-o", "o.npy", status=1).err
    assert not Path("o.npy").exists()


def test_bad_arrays_name_the_file_and_the_row(command):
    many = np.zeros((900, 2, 3))
    many[700, 1, 1] = np.nan
    np.savez("a.npz", nan=many, none=many[:0], turned=np.zeros((9, 3, 2)), fine=many[:2])
    Path("a.bin").write_bytes(bytes(50))
    np.savez("flipped.npz", x=np.ones((900, 2, 3)))
    damaged = bytearray(Path("flipped.npz").read_bytes())
    damaged[9000] ^= 1
    Path("flipped.npz").write_bytes(damaged)
    for given, words in {
        "a.npz:nan": "a.npz, array 'nan', row 700: it has a NaN",
        "a.npz:none": "the set is empty",
        "a.npz:turned": "axes are in another order",
        "a.npz:absent": "none is 'absent'",
        "a.npz": "several suit it",
        "a.bin": "a.bin, row 2: it is cut short",
        "flipped.npz": "damaged",
    }.items():
        assert words in command("run", echo([1, 2, 3]), "-i", given, "-o", "o.npz", status=1).err


def test_a_nan_of_the_inputs_own_type_still_runs(command):
    np.save("a.npy", np.float32([[1, np.nan, 3]]))
    done = command("run", echo([1, 3]), "-i", "a.npy")
    assert "1 nan 3" in done.out and "warning: a.npy, row 0: it has a NaN" in done.err


def test_images(read, command):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).save("a.png")
    assert_array_equal(read(echo([1, 6, 8, 3], "uint8"), "a.png", "--bgr")[0], pixels[..., ::-1])
    found = read(echo([1, 3, 6, 8]), "a.png", "--scale", "1/255", "--mean", "0,.5,1", "--std", 2)
    assert_allclose(found[0], ((pixels / 255 - [0, 0.5, 1]) / 2).transpose(2, 0, 1), atol=1e-7)
    assert "from 0 to 255" in command("run", "echo.prt", "-i", "a.png").err
    square = echo([1, 6, 6, 3], "uint8")
    assert "a.png: it is 8x6" in command("run", square, "-i", "a.png", status=1).err
    assert_array_equal(read(square, "a.png", "--resize", "crop")[0], pixels[:, 1:7])
    stretched = Image.fromarray(pixels).resize((6, 6), Image.Resampling.BILINEAR)
    assert_array_equal(read(square, "a.png", "--resize", "stretch")[0], stretched)
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:90])
    assert "cannot be read as an image" in command("run", square, "-i", "a.png", status=1).err


def test_sounds(read, command):
    frames = np.arange(-5, 5) * 3000
    write_wav("a.wav", frames)
    assert_array_equal(read(echo([1, 10]), "a.wav")[0], frames / 32768)
    assert_array_equal(read(echo([1, 12], "int16"), "a.wav", "--resize", "pad")[0], [*frames, 0, 0])
    model = echo([1, 4], "int16")
    assert_array_equal(read(model, "a.wav", "--resize", "split"), frames[:8].reshape(2, 4))
    assert "a.wav: it has 10 frames" in command("run", model, "-i", "a.wav", status=1).err
    done = command("run", model, "-i", "a.wav", "--sample-rate", 16000, status=1)
    assert "a.wav: its sample rate is 8000 Hz" in done.err
    write_wav("stereo.wav", frames.reshape(5, 2))
    assert_array_equal(read(echo([1, 2, 5], "int16"), "stereo.wav")[0], frames.reshape(5, 2).T)


def test_a_sound_is_not_taken_for_a_spectrogram_in_silence(command):
    write_wav("a.wav", np.arange(10))
    assert "may be a spectrogram" in command("run", echo([1, 5, 2, 1]), "-i", "a.wav").err
    assert not command("run", echo([1, 10, 1]), "-i", "a.wav").err


def test_a_folder(read, command):
    model = echo([1, 2], "int16")
    Path("set").mkdir()
    assert "the set is empty" in command("run", model, "-i", "set", status=1).err
    for number, name in enumerate(["no/a", "no/b", "yes/a"]):
        write_wav(f"set/{name}.wav", [number, 7])
    Path("set/no/.DS_Store").touch()
    assert_array_equal(read(model, "set"), [[0, 7], [1, 7], [2, 7]])
    write_wav("set/yes/b.wav", [0, 0], rate=44100)
    assert "b.wav: its sample rate is 44100" in command("run", model, "-i", "set", status=1).err


def test_a_folder_of_splits_and_a_spreadsheet_are_told_from_empty_sets(command):
    model = echo([1, 2])
    Path("set/test/yes").mkdir(parents=True)
    assert f"such as '{Path('set/test')}'" in command("run", model, "-i", "set", status=1).err
    with zipfile.ZipFile("set.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert "save a spreadsheet as CSV" in command("run", model, "-i", "set.xlsx", status=1).err


def test_bench_and_progress(command, monkeypatch):
    Path("a.csv").write_text(CLEAN)
    model = echo([1, 3])
    assert (
        json.loads(command("bench", model, "-i", "a.csv", "--runs", 9, "--json").out)["runs"] == 9
    )
    assert not command("run", model, "-i", "a.csv", "-o", "o.npy").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("pyloader.cli.progress._SECONDS_BETWEEN_COUNTS", 0)
    assert "3 of 4 samples" in command("run", model, "-i", "a.csv", "-o", "o.npy").err


def test_a_recording_runs_as_the_reference_did(read):
    path = DATA / "tflite" / "digits_int8.npz"
    assert_array_equal(read(path.with_suffix(".tflite"), path), np.load(path)["output0"])


def test_a_compressed_set_is_never_whole_in_memory(command):
    x = ops.input("x", [1, 4096])
    pyloader.pack(ops.Graph(ops.reduce_sum(x, [1])), "sum.prt", name="sum")
    np.savez_compressed("a.npz", x=np.ones((2000, 4096), "f"))
    tracemalloc.start()
    command("run", "sum.prt", "-i", "a.npz", "-o", "out.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20 and np.load("out.npy").tolist() == [4096] * 2000
