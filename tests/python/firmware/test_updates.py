"""New models for firmware that is already built: docs/firmware/updates.md."""

import json
import shutil
import threading

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.firmware.build import build
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, ROOT, need_tool, run, stateful
from support import DIGITS as TVM_DIGITS
from support.exported import Exported, Memory
from support.references import arrays
from support.tflite_editing import edited

DIGITS = DATA / "tflite" / "digits_int8.tflite"
M4 = "cortex-m4"


def retrained_digits():
    """It takes pixels that are twice as large, and has its classes in reverse order."""

    def change(model):
        (graph,) = model.subgraphs
        first, last = (graph.operators[index].inputs for index in (0, -2))
        graph.tensors[first[0]].quantization.scale = graph.tensors[first[0]].quantization.scale * 2
        graph.tensors[first[1]].quantization.scale = graph.tensors[first[1]].quantization.scale / 2
        for index in last[1:]:
            buffer = model.buffers[graph.tensors[index].buffer]
            buffer.data = buffer.data.reshape(10, -1)[::-1].ravel()

    return edited(DIGITS.read_bytes(), change)


def network(seed=0, filters=4, side=6, outputs=4, scale=0.25, after=lambda x: x, name="x"):
    random = np.random.default_rng(seed)

    def weights(*shape):
        return g.constant(random.integers(-99, 99, shape, np.int8), g.Quantization(0.01))

    x = g.input(name, (1, side, side, 1), "int8", g.Quantization(scale, seed))
    x = after(g.requantize(g.conv2d(x, weights(filters, 3, 3, 1)), g.Quantization(0.5)))
    x = g.reshape(x, (1, int(np.prod(x.shape))))
    y = g.requantize(g.dense(x, weights(outputs, x.shape[1])), g.Quantization(4 * scale, -seed))
    return g.build(g.Graph(y))


def pooled(x):
    return g.max_pool2d(x, (2, 2), strides=2)


def real_input():
    return np.random.default_rng(1).normal(0, 4, (1, 6, 6, 1)).astype(np.float32)


def assert_runs(model, source):
    (wanted,) = pyloader.load(source).predict(real_input()).values()
    assert len(np.unique(wanted)) > 1
    np.testing.assert_array_equal(model.predict(real_input()), wanted)


def packed(source, export, tmp_path, **options):
    return pyloader.pack_update(
        source, tmp_path / "new.prt", export=export, **options
    ).path.read_bytes()


class Uart:
    """The host's side of examples/field_update."""

    def __init__(self, emulator):
        self.line = open(emulator.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115
        self.send = emulator.stdin.write
        assert self.line.readline() == b"ready\n"

    def scores(self, image):
        self.send(b"R" + image.astype(np.float32).tobytes())
        return np.frombuffer(self.line.read(40), np.float32)

    def update(self, data):
        self.send(b"U" + len(data).to_bytes(4, "little") + data)
        return self.line.readline().decode().strip()


def hungry_digits():
    """It has the ports of the digits model, and needs a larger arena."""
    x = g.input("image", (1, 8, 8, 1), "int8", g.Quantization(1 / 255, -128))
    filters, rows = (np.ones(shape, np.int8) for shape in ((64, 3, 3, 1), (10, 64)))
    x = g.requantize(g.conv2d(x, g.constant(filters, g.Quantization(0.1))), g.Quantization(0.1))
    x = g.reshape(g.max_pool2d(x, (6, 6)), (1, 64))
    y = g.requantize(g.dense(x, g.constant(rows, g.Quantization(0.1))), g.Quantization(0.1))
    return g.build(g.Graph(y))


def test_running_firmware_takes_a_retrained_model_and_keeps_it(tmp_path, command):
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    folder, roomy = tmp_path / "firmware", tmp_path / "roomy"
    command("export", f"classifier={DIGITS}", "--target", M4, "--slot", "6K", "-o", folder)
    shutil.copy(ROOT / "examples" / "field_update" / "main.c", folder)
    program = build(folder).elf

    (tmp_path / "new.tflite").write_bytes(retrained_digits())
    path = tmp_path / "update.prt"
    told = command("update", tmp_path / "new.tflite", "--export", folder, "-o", path, "--json").out
    update = path.read_bytes()
    assert json.loads(told)["bytes"] == len(update)
    # Only another export can pack one that is too large for this.
    pyloader.export(
        {"classifier": DIGITS}, roomy, target=M4, spare_arena=8192, extra_kernels=["conv2d_s8"]
    )
    refused = {
        "fail their checksum": update[:3000] + bytes([update[3000] ^ 4]) + update[3001:],
        "the bundle is truncated": update[:-100],
        "bytes of arena, and the firmware has": packed(hungry_digits(), roomy, tmp_path),
        "larger than a slot": update + bytes(2000),
    }

    recorded = arrays(DIGITS.with_suffix(".npz"))
    image = (recorded["input0"][0].astype(np.float32) + 128) / 255
    scores = (recorded["output0"][0, 0].astype(np.float32) + 128) / 256
    with emulate(board_named(M4), program) as emulator:
        (watchdog := threading.Timer(120, emulator.kill)).start()
        try:
            board = Uart(emulator)
            assert "truncated" in board.update(update[:200])
            np.testing.assert_array_equal(board.scores(image), scores)
            assert board.update(update) == "accepted"
            np.testing.assert_array_equal(board.scores(2 * image), scores[::-1])
            for reason, data in refused.items():
                assert reason in board.update(data)
                np.testing.assert_array_equal(board.scores(2 * image), scores[::-1])
        finally:
            watchdog.cancel()


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    options = {"spare_arena": 400, "extra_kernels": ["pool2d_s8"], "fast_ram": 200}
    return Exported({"net": network()}, folder, self_test=True, **options)


@pytest.mark.parametrize("start", ["start", "start_in_two_parts"])
def test_an_update_uses_what_was_reserved_and_its_own_quantization(firmware, tmp_path, start):
    model, new = firmware.model("net"), network(3, filters=16, scale=0.125, after=pooled)
    assert_runs(getattr(model, start)(), network())
    made = pyloader.pack_update(new, tmp_path / "new.prt", export=firmware.folder / "models.h")
    model.accept(slot := Memory(made.path.read_bytes(), skew=made.alignment))
    assert_runs(model, network())
    assert_runs(getattr(model, start)(), new)
    assert (model.quantization("input0"), model.quantization("output0")) == ((0.125, 3), (0.5, -3))
    assert firmware.call("packrt_update_id", model.update) % 2**32 == made.id
    model.do("self_test")
    slot.check_guards()
    assert pyloader.load(made.path).inputs[0].scale == 0.125


def test_no_cut_or_changed_bit_is_accepted_and_none_disturbs_the_run(firmware, tmp_path):
    update, model = packed(network(1), firmware.folder, tmp_path), firmware.model("net")
    model.accept(good := Memory(update))
    model.start().do("input0_quantize", real_input())
    assert not model.step()
    arena, slot = model.memories[0].bytes.copy(), Memory(update)
    for at in range(len(update)):
        with pytest.raises(pyloader.Error):
            model.accept(slot, size=at)
        slot.bytes[at] ^= 1 << at % 8
        with pytest.raises(pyloader.Error):
            model.accept(slot)
        slot.bytes[at] ^= 1 << at % 8
    with pytest.raises(pyloader.Error, match="a multiple of 8"):
        model.accept(Memory(update, skew=4))
    np.testing.assert_array_equal(model.memories[0].bytes, arena)
    while not model.step():
        pass
    assert_runs(model.start(), network(1))

    good.bytes[:] = 0xFF
    with pytest.raises(pyloader.Error, match="overwritten after it was accepted"):
        model.start()
    with pytest.raises(pyloader.Error, match="expected a packrt bundle"):
        model.accept(good)
    assert_runs(model.start(), network())


MISFITS = {
    "kernels": (
        {"after": g.softmax},
        "kernels: the export lacks 'softmax_s8' .*--extra-kernel softmax_s8",
        "missing functions: 'packrt.softmax_s8'",
    ),
    "loops": (
        {"filters": 1},
        "loops: .*no loop of 'conv2d_s8'.*--all-loops",
        None,  # This machine runs other loops.
    ),
    "arena": (
        {"filters": 64},
        r"arena: it needs [\d,]+ bytes.*more of --spare-arena",
        r"the update needs \d+ bytes of arena",
    ),
    "ports": (
        {"outputs": 5},
        r"ports: output 0, .* int8\[1, 5\], and the export's is quantized int8\[1, 4\]",
        "other types or shapes",
    ),
}


@pytest.mark.parametrize("kind", MISFITS)
def test_the_host_says_why_a_model_does_not_fit_and_the_device_agrees(firmware, tmp_path, kind):
    changes, on_the_host, on_the_device = MISFITS[kind]
    with pytest.raises(pyloader.UnsupportedError, match=on_the_host) as refusal:
        packed(network(**changes), firmware.folder, tmp_path)
    assert len(str(refusal.value).splitlines()) == 2 and not (tmp_path / "new.prt").exists()
    if on_the_device:
        pyloader.export({"net": network(**changes)}, tmp_path / "own", target=M4)
        with pytest.raises(pyloader.Error, match=on_the_device):
            firmware.model("net").accept(
                Memory(packed(network(**changes), tmp_path / "own", tmp_path))
            )


def test_the_advice_makes_it_fit(tmp_path, command):
    for name, source in ("old", network()), ("new", network(filters=1, side=6, after=g.softmax)):
        pyloader.pack(source, tmp_path / f"{name}.prt")
    export = ["export", f"net={tmp_path / 'old.prt'}", "--target", M4, "-o", tmp_path / "firmware"]
    update = ["update", tmp_path / "new.prt", "--export", tmp_path / "firmware"]
    update += ["-o", tmp_path / "update.prt"]
    command(*export, "--slot", "100")
    reasons = command(*update, status=1).err
    assert all(f"\n  {kind}: " in reasons for kind in ("kernels", "loops", "slot"))
    command(*export, "--all-loops", "--extra-kernel", "softmax_s8", "--spare-arena", "64")
    assert "for 'net'" in command(*update).out
    size = (tmp_path / "update.prt").stat().st_size
    command(*update, "--slot", size)
    assert f"slot: it takes {size:,} bytes" in command(*update, "--slot", size - 1, status=1).err


def test_the_device_refuses_a_bundle_that_was_not_packed_for_it(firmware, tmp_path):
    model = firmware.model("net")
    for options, message in (
        ({"name": "net", "target": M4, "bare": True}, "lacks its quantization"),
        ({"name": "other", "target": M4}, "has no network 'net'"),
        ({"name": "net", "target": "rv32"}, "is for rv32, but the export is for cortex-m4"),
    ):
        pyloader.pack(network(), tmp_path / "plain.prt", **options)
        with pytest.raises(pyloader.Error, match=message):
            model.accept(Memory((tmp_path / "plain.prt").read_bytes()))
    model.accept(slot := Memory(packed(network(), firmware.folder, tmp_path, self_test=False)))
    with pytest.raises(pyloader.Error, match="no stored sample"):
        model.start().do("self_test")
    slot.check_guards()


def summing(initial):
    x, total = g.input("x", [3]), stateful.ops.variable(stateful.floats(*initial))
    following = g.add(
        total, g.reshape(x, [3]) if len(initial) == 3 else g.concatenate(x, x, axis=0)
    )
    return g.build(g.Graph(g.strided_slice(following, [0], [3]), updates={total: following}))


def test_models_with_state_and_chains_are_updated_one_at_a_time(tmp_path):
    unet = DATA / "tflite" / "unet_int8.tflite"
    models = {"total": summing([0, 0, 0]), "unet": unet, "tvm": TVM_DIGITS}
    firmware = Exported(models, tmp_path / "firmware", optimize="ram")
    arena, x = Memory(firmware.macro("models_arena_bytes")), np.float32([1, 2, 3])
    total, image, tvm = map(firmware.model, models)
    total.start(arena).run(x)

    new = {"total": summing([10, 20, 30]), "unet": unet, "tvm": TVM_DIGITS}
    slot = Memory(packed(new, firmware.folder, tmp_path))
    image.accept(slot), total.accept(slot), tvm.accept(slot)
    recorded = arrays(unet.with_suffix(".npz"))
    found = image.start(arena).run_in_steps(recorded["input0"][0], recorded["input1"][0])
    np.testing.assert_array_equal(found[0], recorded["output0"][0])
    assert total.start(arena, resume=True).run(x)[0].tolist() == [2, 4, 6]
    assert total.start(arena).run(x)[0].tolist() == [11, 22, 33]

    total.update = image.update
    with pytest.raises(pyloader.Error, match="accepted for another model"):
        total.start(arena)
    for source, error, message in (
        (unet, pyloader.InputError, "say which model this replaces"),
        ({"net": unet}, pyloader.InputError, "the export has no model 'net'"),
        ({"total": summing([0] * 6)}, pyloader.UnsupportedError, "its variables take 24 bytes"),
        (
            {"tvm": DATA / "tflite/digits_float32.tflite"},
            pyloader.Error,
            "compiled kernels are not",
        ),
    ):
        with pytest.raises(error, match=message):
            packed(source, firmware.folder, tmp_path)


TWO_FILES_MAIN = """
#include <stdio.h>
#include "plain.h"
#include "split.h"

static uint8_t fast[MODEL_SPLIT_FAST_BYTES], slow[MODEL_SPLIT_SLOW_BYTES];
static uint8_t slot[8192] __attribute__((aligned(SPLIT_MODELS_UPDATE_ALIGNMENT)));
static model_state state;
static packrt_update update;

int main() {
  if (model_split_accept_update(&update, slot, fread(slot, 1, sizeof slot, stdin), NULL)) return 1;
  const packrt_start_options options = {slow, sizeof slow, fast, sizeof fast, &update, false};
  if (model_split_start_with(&state, &options, NULL)) return 2;
  if (model_split_self_test(&state, NULL)) return 2;
  packrt_tensor output;
  if (packrt_get_output(&state.executor, 0, &output, NULL)) return 3;
  if (output.data != model_split_output0(&state)) return 4;
  printf("%g", model_split_input0_quantization(&state).scale * 255.0);
}
"""


def test_two_files_take_an_update_beside_another_export(tmp_path):
    options = {"target": "any", "layout": "single"}
    pyloader.export({"plain": network()}, tmp_path, sections={"arena": ".other"}, **options)
    pyloader.export({"split": DIGITS}, tmp_path, fast_ram=512, self_test=True, **options)
    (tmp_path / "new.tflite").write_bytes(retrained_digits())
    packed(tmp_path / "new.tflite", tmp_path / "split.h", tmp_path)
    (tmp_path / "main.cpp").write_text(TWO_FILES_MAIN)
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "plain.c", "split.c", cwd=tmp_path)
    run(need_tool("c++"), "-Wall", "-Werror", "main.cpp", "plain.o", "split.o", cwd=tmp_path)
    with open(tmp_path / "new.prt", "rb") as update:
        assert run(tmp_path / "a.out", stdin=update) == "2"


@pytest.mark.parametrize("layout", ["arduino", "platformio", "zephyr", "esp-idf"])
def test_every_layout_carries_what_an_update_needs(tmp_path, layout):
    pyloader.export({"net": network()}, tmp_path / "library", target=M4, layout=layout)
    assert packed(network(1), tmp_path / "library", tmp_path)


def test_outputs_that_have_changed_places_are_refused(tmp_path):
    x = g.input("x", [3])
    outputs = [g.tanh(x).named("left"), g.add(x, x).named("right")]
    pyloader.export(g.build(g.Graph(outputs)), tmp_path / "firmware", target=M4)
    with pytest.raises(
        pyloader.UnsupportedError, match="output 0, 'right', is the export's output 1"
    ):
        packed(g.build(g.Graph(outputs[::-1])), tmp_path / "firmware", tmp_path)


def test_what_is_no_export_is_refused(tmp_path):
    with pytest.raises(pyloader.InputError, match="not the folder or the header of an export"):
        packed(DIGITS, tmp_path, tmp_path)
    pyloader.export(DIGITS, tmp_path / "json", target=M4, from_json=True)
    with pytest.raises(pyloader.UnsupportedError, match="from JSON"):
        packed(DIGITS, tmp_path / "json", tmp_path)
    pyloader.export(DIGITS, tmp_path / "plain", target=M4)
    with pytest.raises(pyloader.InputError, match="several exports"):
        packed(DIGITS, tmp_path, tmp_path)
    header = tmp_path / "plain" / "models.h"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert packed(DIGITS, header, tmp_path)
    header.write_bytes(header.read_bytes().replace(b"packrt-update: e", b"packrt-update: x"))
    with pytest.raises(pyloader.FormatError, match="are damaged"):
        packed(DIGITS, header, tmp_path)
