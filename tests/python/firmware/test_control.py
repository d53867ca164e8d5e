"""What firmware can do with a model beyond running it: docs/firmware/control.md."""

import ctypes
import re
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.bundle.stored_plan import StoredPlan
from pyloader.firmware.build import build
from pyloader.runtime.native import ffi, lib
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, need_tool, run, shared, stateful
from support.exported import Exported, Memory
from support.references import arrays

TFLITE = DATA / "tflite"
DIGITS = TFLITE / "digits_int8.tflite"
M4 = "cortex-m4"
RECORDED = ["digits_int8", "unet_int8", "upsampler_dynamic_batch_int8", "sensor_float32"]


def recorded(name):
    """The inputs, and then the first output."""
    found = arrays(TFLITE / f"{name}.npz")
    inputs = [found[key][0] for key in sorted(found) if re.fullmatch(r"input\d", key)]
    return *inputs, found["output0"][0]


def passing(dtype, scale, zero_point):
    x = g.input("x", (1, 512), dtype, g.Quantization(scale, zero_point))
    return g.build(g.Graph(g.reshape(x, (512,))))


QUANTIZED = {"s8": ("int8", 0.125, -3), "u8": ("uint8", 0.5, 200), "s16": ("int16", 2**-9, 0)}


@pytest.fixture(scope="module", params=["speed", "ram"])
def several(request, tmp_path_factory):
    """With a fast RAM that is too small for any of the larger models."""
    models = {name: TFLITE / f"{name}.tflite" for name in RECORDED}
    models |= {case.__name__: g.build(case()[0]) for case in stateful.CASES}
    models |= {name: passing(*port) for name, port in QUANTIZED.items()}
    options = {"optimize": request.param, "reuse_inputs": request.param == "ram"}
    folder = tmp_path_factory.mktemp("several")
    exported = Exported(models, folder, fast_ram=1100, self_test=True, **options)
    exported.optimize = request.param
    return exported


@pytest.mark.parametrize("name", RECORDED)
def test_steps_and_two_parts_give_the_recorded_answers(several, name):
    *inputs, wanted = recorded(name)
    for model in several.model(name).start(), several.model(name).start_in_two_parts():
        for how in (model.run, model.run_in_steps, model.run):
            np.testing.assert_allclose(how(*inputs)[0], wanted, rtol=0, atol=1e-5)
    assert model.macro("fast_bytes") <= 1100


def test_a_step_is_a_node_or_a_band_of_a_chain(several):
    model = several.model("unet_int8").start()
    model.run_in_steps(*recorded("unet_int8")[:-1])
    if several.optimize == "ram":
        assert model.step_count > model.macro("nodes")
    else:
        assert model.step_count == model.macro("nodes")


@pytest.mark.parametrize("case", stateful.CASES, ids=lambda case: case.__name__)
def test_steps_and_two_parts_keep_variables_and_loops(several, case):
    for start in ("start", "start_in_two_parts"):
        model = getattr(several.model(case.__name__), start)()
        for how in (model.run, model.run_in_steps):
            stateful.check(SimpleNamespace(run=how, reset=model.reset), *case())


def test_variables_outlast_another_models_turn_in_two_shared_parts(several):
    slow, fast = (Memory(several.macro(f"models_{part}_bytes"), 1) for part in ("slow", "fast"))
    (graph, expected), total = stateful.running_sum(), several.model("running_sum")
    inputs = stateful.sequence(graph)
    total.start(slow, fast)
    for x, wanted in zip(inputs, expected(inputs), strict=True):
        several.model("unet_int8").start(slow, fast).run(*recorded("unet_int8")[:-1])
        np.testing.assert_array_equal(total.start(slow, fast, resume=True).run(x), wanted)
    with pytest.raises(pyloader.Error, match="all the models share"):
        total.start(resume=True)


def planned_fast_bytes(exported, name):
    (stage,) = [stage for stage in exported.made._stages if stage.identifier == name]
    return int(StoredPlan(stage.packed.parts.plan.data).sections["arenas"]["fast_bytes"][0])


def test_a_part_that_is_too_small_is_refused(several):
    model = several.model("unet_int8")
    slow, fast = model.macro("slow_bytes"), planned_fast_bytes(several, "unet_int8") + 7
    for part, sizes in ("slow", (slow - 256, fast)), ("fast", (slow, fast - 1)):
        with pytest.raises(pyloader.Error, match=f"the {part} part of the arena needs"):
            model.start(*map(Memory, sizes))
        assert model.place("input0") is None


def test_a_run_in_steps_is_guarded_and_can_be_abandoned(several):
    x, wanted = recorded("digits_int8")
    model = several.model("digits_int8").start()
    with pytest.raises(pyloader.Error, match="is not set"):
        model.step()
    model.set(x)
    assert not model.step() and model.place("input0") is None
    for verb, *arguments in (("run", None, None), ("output0_dequantize", np.zeros(10, "f"))):
        with pytest.raises(pyloader.Error, match="in the middle of a run"):
            model.do(verb, *arguments)
    with pytest.raises(pyloader.Error, match="another packrt_steps"):
        model.do("step", ffi.new("packrt_steps *"), ffi.new("bool *"))
    several.call("packrt_abandon_steps", model.state)
    np.testing.assert_array_equal(model.run_in_steps(x)[0], wanted)

    other = several.model("unet_int8")
    other.state = model.state
    assert other.place("input0") is None and other.place("output0") is None
    with pytest.raises(pyloader.Error, match="was not started"):
        other.step()


@pytest.mark.parametrize("name", QUANTIZED)
def test_real_values_agree_with_the_host(several, name):
    _, scale, _ = QUANTIZED[name]
    halves = (np.arange(-80, 80) + 0.5).astype(np.float32) * np.float32(scale)
    near = [np.nextafter(halves, np.float32(side)) for side in (-np.inf, np.inf)]
    far = np.float32([0, -0.0, 1e-30, 1e9, -1e9, 3e38, np.inf, -np.inf, 63.9, -64.1, 300, -300])
    real = np.resize(np.concatenate([halves, *near, far]), (1, 512))
    (wanted,) = pyloader.load(passing(*QUANTIZED[name])).predict(real).values()
    model = several.model(name).start()
    np.testing.assert_array_equal(model.predict(real), wanted)
    real[0, 7] = np.nan
    with pytest.raises(pyloader.Error, match="element 7 of input 0 is a NaN"):
        model.predict(real)
    with pytest.raises(pyloader.Error, match="is not set"):
        model.do("run", None, None)


def test_one_value_rounds_halves_away_from_zero():
    port = ffi.new("packrt_quantization *", [0.5, 10, -128, 127])
    reals = [0.25, -0.25, 0.24, 0.75, 1000, -1000, np.nan]
    assert [lib.packrt_quantize(port, real) for real in reals] == [11, 9, 10, 12, 127, -128, 10]
    assert lib.packrt_dequantize(port, 13) == 1.5


def test_a_profile_counts_every_step_of_a_loop_across_a_wrap(several):
    ticks = count(2**32 - 12, 5)
    counter = ctypes.CFUNCTYPE(ctypes.c_uint32)(lambda: next(ticks) % 2**32)
    address = ctypes.cast(counter, ctypes.c_void_p).value
    model, (graph, expected) = several.model("scan").start(), stateful.scan()
    nodes, (x, *_) = model.macro("nodes"), stateful.sequence(graph)
    times = ffi.new("packrt_node_time[]", nodes + 1)
    model.set(x)
    with pytest.raises(pyloader.Error, match=f"has {nodes} nodes"):
        model.do("profile", address, times, nodes - 1)
    model.do("profile", address, times, nodes + 1)
    np.testing.assert_array_equal(model.get(), next(expected([x])))
    by_kernel = {ffi.string(time.kernel): time.ticks for time in times[0:nodes]}
    assert by_kernel[b"packrt.variable"] == 5 and by_kernel[b"packrt.gather"] == 5 * 5
    assert not times[nodes].kernel


@pytest.mark.parametrize("name", [*RECORDED, "wake_word"])
def test_the_self_test_passes(several, name):
    several.model(name).start_in_two_parts().do("self_test")


def test_the_self_test_leaves_the_variables_reset(several):
    (graph, expected), model = stateful.running_sum(), several.model("running_sum").start()
    (x, *_) = stateful.sequence(graph)
    model.run(x)
    model.do("self_test")
    np.testing.assert_array_equal(model.run(x), next(expected([x])))


def test_convolutions_gather_their_columns_in_the_fast_part(several):
    """Even in a chain, or where a layer's scratch is tied to tensors in the slow part."""
    model = several.model("unet_int8")
    fast = Memory(model.macro("fast_bytes") + 2048)
    untouched = fast.bytes.copy()
    model.start(Memory(model.macro("slow_bytes")), fast).run(*recorded("unet_int8")[:-1])
    assert (
        np.count_nonzero((fast.bytes != untouched)[planned_fast_bytes(several, "unet_int8") :]) > 64
    )


@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_a_small_fast_part_serves_most_of_a_keyword_spotter(tmp_path, optimize):
    path = shared("tflite", "kws_int8.tflite")
    whole = pyloader.export(path, tmp_path, target=M4, optimize=optimize).arena_bytes
    made = pyloader.export(path, tmp_path, target=M4, optimize=optimize, fast_ram=1024)
    assert made.parts.fast <= 1024 and made.parts.slow <= whole + 64
    assert made._stages[0].fast_share > 0.75


MAIN = """
#include "board.h"
#include "models.h"

static uint8_t fast[MODEL_DIGITS_FAST_BYTES] MODELS_IN_FAST_ARENA_SECTION;
static uint8_t slow[MODEL_DIGITS_SLOW_BYTES] MODELS_IN_ARENA_SECTION;
static model_state state;

static uint32_t instructions(void) { return (uint32_t)packrt_board_instructions(); }

int main(void) {
  packrt_board_init();
  const packrt_start_options options = {slow, sizeof slow, fast, sizeof fast, NULL, false};
  if (model_digits_start_with(&state, &options, NULL) != PACKRT_OK) return 2;
  if (model_digits_self_test(&state, NULL) != PACKRT_OK) return 3;
  packrt_node_time times[MODEL_DIGITS_NODES];
  const uint32_t before = instructions();
  if (model_digits_profile(&state, instructions, times, MODEL_DIGITS_NODES, NULL)) return 4;
  const uint32_t whole = instructions() - before;
  uint64_t sum = 0;
  for (int i = 0; i < MODEL_DIGITS_NODES; i++) sum += times[i].ticks;
  return sum <= whole && sum > whole * 9 / 10 && times[2].ticks > times[4].ticks * 20 ? 0 : 5;
}
"""


def exit_code(program):
    with emulate(board_named(M4), program) as emulator:
        emulator.communicate(timeout=60)
        return emulator.returncode


def test_sections_two_parts_a_profile_and_the_self_test_on_a_board(tmp_path, command):
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    x, wanted = recorded("digits_int8")
    np.save(tmp_path / "x.npy", x)
    folder, sections = tmp_path / "firmware", ["weights=qspi", "arena=sdram", "fast_arena=tcm"]
    options = [f"--section={section}" for section in sections]
    options += ["--fast-ram", "512", "--self-test-input", tmp_path / "x.npy"]
    printed = command("export", f"digits={DIGITS}", "--target", M4, *options, "-o", folder).out
    assert re.search(r"fast part +\d+ bytes, for about \d\d% of the accesses", printed)
    (folder / "main.c").write_text(MAIN)
    program = build(folder).elf
    assert exit_code(program) == 0
    symbols = run("arm-none-eabi-objdump", "-t", program)
    for section, name in ("qspi", "models_bundle"), ("sdram", "slow"), ("tcm", "fast"):
        assert re.search(rf" {section}\s+\w+ {name}$", symbols, re.MULTILINE)

    image = bytearray(program.read_bytes())
    image[image.index(x.tobytes() + wanted.tobytes()) + x.nbytes + 9] ^= 1
    program.write_bytes(image)
    assert exit_code(program) == 3


def test_firmware_that_uses_none_of_it_links_none_of_it(tmp_path):
    need_tool("arm-none-eabi-gcc")
    made = pyloader.export(DIGITS, tmp_path, target=M4, build=True)
    symbols = run("arm-none-eabi-nm", made.firmware.elf)
    assert not re.search("step|update|quantiz|timed|samples|part|crc32", symbols)


def test_the_header_suits_c99_and_cpp(tmp_path):
    pyloader.export(DIGITS, tmp_path, target=M4, fast_ram=512, self_test=True)
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Ipackrt/include"]
    run("cc", "-std=c99", *flags, "models_data.c", cwd=tmp_path)
    run(need_tool("c++"), "-std=c++11", "-xc++", *flags, "models.h", cwd=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sections": {"stack": ".x"}}, "a section is for 'weights'"),
        ({"sections": {"arena": '"))); evil'}}, "not the name of a linker section"),
        ({"fast_ram": 0}, "fast_ram must be a number of bytes"),
        ({"fast_ram": 512, "from_json": True}, "so for one RAM"),
        ({"spare_arena": 8, "from_json": True}, "has no room for one"),
        ({"extra_kernels": ["conv9d"]}, "no built-in kernel 'conv9d'"),
        ({"self_test": np.zeros(3, np.int8)}, "the self-test of 'digits_int8'.*must be int8"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(pyloader.InputError, match=message):
        pyloader.export(DIGITS, tmp_path / "firmware", target=M4, **options)
    assert not (tmp_path / "firmware").exists()
