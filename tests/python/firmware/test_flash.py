"""What firmware leaves out to save flash, and that it still gives the recorded answers."""

import re

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.firmware.build import build
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, need_tool, run, shared
from support.references import arrays

DIGITS = DATA / "tflite" / "digits_int8.tflite"
M4 = "cortex-m4"


def export(model, folder, target=M4, **options):
    board = board_named(target)
    need_tool(board.compiler), need_tool(board.emulator[0])
    return pyloader.export(model, folder, target=target, **options)


def printed_by(program, target=M4):
    with emulate(board_named(target), program) as emulator:
        return emulator.communicate(timeout=60)[0].decode()


def printed_by_host(model):
    loaded = pyloader.load(model)
    outputs = loaded.run([np.zeros(spec.shape, spec.dtype) for spec in loaded.inputs])
    return [output.tobytes()[:16].hex(" ") for output in outputs]


def outputs_in(text):
    return [line.partition(": ")[2] for line in text.splitlines()]


def loops_in(made):
    symbols = run(board_named(made.target).tool("nm"), "--just-symbols", made.firmware.elf)
    return set(re.findall(r"^prt_(dsp_\w+_s8|\w+_s8_portable|\w+_reference)$", symbols, re.M))


@pytest.mark.parametrize(
    ("name", "flash"),
    [("digits_int8", 19_000), ("kws_int8", 52_000), ("vww_int8", 130_000)],
)
def test_flash_budgets_on_cortex_m4(tmp_path, name, flash):
    path = DIGITS if name == "digits_int8" else shared("tflite", f"{name}.tflite")
    made = export(path, tmp_path, messages=False, build=True)
    print(f"{name}: {made.firmware.flash_bytes:,} bytes")
    assert outputs_in(printed_by(made.firmware.elf)) == printed_by_host(path)
    assert made.firmware.flash_bytes <= flash


def test_firmware_that_never_moves_an_input_lacks_the_code_for_it(tmp_path):
    def can_move(folder, **options):
        made = export(DIGITS, tmp_path / folder, build=True, **options)
        return "prt_move_input" in run(board_named(M4).tool("nm"), made.firmware.elf)

    assert not can_move("plain") and can_move("for_updates", all_loops=True)


def test_vww_takes_no_more_instructions_than_in_the_release():
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    path = shared("tflite", "vww_int8.tflite")
    result = pyloader.validate(path, M4, arrays(path.with_suffix(".npz"))["input0"][0])
    assert result and result.instructions <= 15_318_383


def test_only_the_loops_that_the_shapes_select_are_linked(tmp_path):
    chosen = {"dsp_conv_s8", "tiny_dense_s8_portable", "pool_s8_portable"}
    assert loops_in(export(DIGITS, tmp_path / "some", build=True)) == chosen
    everything = export(DIGITS, tmp_path / "all", build=True, all_loops=True)
    assert loops_in(everything) == {*chosen, "dense_s8_portable", "direct_s8_portable"}


def layer(shape, weights, zero_point=0, function=g.conv2d, **attrs):
    random = np.random.default_rng(0)
    x = g.input("x", shape, "int8", g.Quantization(0.5, 7))
    w = g.constant(random.integers(-99, 99, weights, np.int8), g.Quantization(0.01, zero_point))
    return g.build(g.Graph(g.requantize(function(x, w, **attrs), g.Quantization(0.3))))


def test_a_chain_links_only_the_loops_that_its_bands_select(tmp_path):
    random = np.random.default_rng(0)
    x = g.input("x", (1, 40, 24, 2), "int8", g.Quantization(0.5, 7))
    for weights in ((32, 3, 3, 2), (32, 3, 3, 32), (2, 1, 1, 32)):
        w = g.constant(random.integers(-99, 99, weights, np.int8), g.Quantization(0.001))
        x = g.requantize(g.conv2d(x, w), g.Quantization(0.3))
    model = g.build(g.Graph(x))
    made = export(model, tmp_path, optimize="ram", build=True)
    assert "packrt_op_chain" in run(board_named(M4).tool("nm"), made.firmware.elf)
    assert loops_in(made) == {"dsp_conv_s8"}
    assert outputs_in(printed_by(made.firmware.elf)) == printed_by_host(model)


@pytest.mark.parametrize(("depth", "loop"), [(256, "tiny_dense"), (257, "dense")])
def test_only_a_dense_layer_with_enough_work_gets_the_unrolled_loop(tmp_path, depth, loop):
    model = layer((1, depth), (4, depth), function=g.dense)
    made = export(model, tmp_path, build=True)
    assert loops_in(made) == {f"{loop}_s8_portable"}
    assert outputs_in(printed_by(made.firmware.elf)) == printed_by_host(model)


def awkward_layers():
    """Each is a stage with a choice of its own, on one side of some loop's condition."""
    return {
        "dense": layer((1, 9), (4, 9), function=g.dense),
        "narrow_dense": layer((1, 9), (3, 9), function=g.dense),
        "two_rows": layer((2, 9), (4, 9), function=g.dense),
        "three_rows": layer((3, 3), (4, 3), function=g.dense),
        "one_filter": layer((1, 4, 4, 2), (1, 3, 3, 2)),
        "two_filters": layer((1, 4, 4, 2), (2, 3, 3, 2)),
        "one_pixel": layer((1, 3, 3, 2), (4, 3, 3, 2)),
        "strided_point": layer((1, 1, 1, 4), (4, 1, 1, 4), strides=2),
        "groups": layer((1, 4, 4, 4), (4, 2, 2, 2), groups=2),
        "asymmetric": layer((1, 4, 4, 2), (4, 3, 3, 2), 5),
        "transposed": layer((1, 3, 3, 2), (4, 2, 2, 2), function=g.conv2d_transpose),
        "depthwise": layer((1, 4, 4, 4), (1, 3, 3, 4), function=g.depthwise_conv2d),
        "multiplier": layer((1, 4, 4, 2), (1, 3, 3, 4), function=g.depthwise_conv2d),
        "asymmetric_depthwise": layer((1, 4, 4, 4), (1, 2, 2, 4), 5, g.depthwise_conv2d),
    }


@pytest.mark.parametrize(
    ("target", "cpu", "flags"),
    [
        (M4, M4, ["-O1"]),
        (M4, M4, ["-O0", "-DPACKRT_PORTABLE_LOOPS"]),
        (M4, "cortex-m55", ["-O0"]),
        ("cortex-m55", "cortex-m55", ["-O1"]),
    ],
    ids=str,
)
def test_the_choice_of_loops_holds_in_any_build(tmp_path, target, cpu, flags):
    models, board = awkward_layers(), board_named(cpu)
    export(models, tmp_path / "models", target)
    export(DIGITS, tmp_path / "board", cpu)
    sources = [f"models/{path}" for path in (tmp_path / "models/sources.txt").read_text().split()]
    compiler = board.compile_command()
    includes = ["-I../models", "-I../models/packrt/include", "-Ipackrt/boards"]
    files = [*(f"../{path}" for path in sources), "../models/main.c", "port.c", *board.sources]
    flags = [*flags, *includes, *board.link_flags()]
    run(*compiler, *files, *flags, "-o", "plain.elf", cwd=tmp_path / "board")
    wanted = [output for model in models.values() for output in printed_by_host(model)]
    assert outputs_in(printed_by(tmp_path / "board/plain.elf", cpu)) == wanted


def test_a_layer_whose_loop_was_left_out_is_refused_at_start_up(tmp_path):
    export(DIGITS, tmp_path)
    chosen = tmp_path / "packrt/loops/chosen.c"
    chosen.write_text(chosen.read_text().replace(" | PRT_ROW_TINY_DENSE", ""))
    assert re.search(r"loop was linked.*\(at node 5, which calls", printed_by(build(tmp_path).elf))


def test_a_changed_record_of_the_exported_bundle_is_refused(tmp_path):
    made = export(DIGITS, tmp_path, build=True)
    image, file = made.firmware.elf.read_bytes(), made._bundle.file
    start = image.index(bytes(file.data))
    for first, end in file.record_spans(0):
        for offset in (first, end - 1):
            damaged = bytearray(image)
            damaged[start + offset] ^= 0x80
            (tmp_path / "damaged.elf").write_bytes(damaged)
            assert "the bundle is damaged" in printed_by(tmp_path / "damaged.elf")


def test_names_are_left_out_unless_asked_and_the_host_still_has_them(tmp_path):
    names = [node.name for node in pyloader.load(DIGITS).nodes]
    for keep in (False, True):
        made = export(DIGITS, tmp_path / str(keep), agent=True, build=True, keep_names=keep)
        image = made.firmware.elf.read_bytes()
        assert (names[0].encode() in image) == keep
        result = pyloader.validate(DIGITS, M4, firmware=made.firmware.elf)
        assert result and [node.name for node in result.nodes] == names


@pytest.mark.parametrize("messages", [False, True])
def test_the_host_names_the_node_in_an_error(tmp_path, messages):
    index = g.input("index", (1,), "int32")
    model = g.Graph(g.gather(g.constant(np.float32([1, 2])), index, axis=0).named("pick"))
    made = export(model, tmp_path, agent=True, build=True, messages=messages)
    with (
        pyloader.open_board(model, M4, firmware=made.firmware.elf) as board,
        pytest.raises(pyloader.Error, match="at node 0, 'pick'"),
    ):
        board.run(np.int32([5]))


def test_a_bare_bundle_is_the_exported_one_and_still_unpacks(tmp_path, command):
    command("pack", DIGITS, "--target", M4, "--bare", "-o", tmp_path / "update.prt")
    exported = pyloader.export(DIGITS, tmp_path / "firmware", target=M4)._bundle
    assert (tmp_path / "update.prt").read_bytes() == exported.to_bytes()
    pyloader.unpack(tmp_path / "update.prt", tmp_path / "model")
    recorded = arrays(DIGITS.with_suffix(".npz"))
    (found,) = pyloader.load(tmp_path / "model").run(recorded["input0"][0])
    np.testing.assert_array_equal(found, recorded["output0"][0])
