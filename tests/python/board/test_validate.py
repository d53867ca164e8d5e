"""packrt validate and open_board, on emulated boards."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader.board import protocol, streams
from pyloader.firmware.build import build
from pyloader.targets.boards import BOARD_NAMES, board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, DIGITS, need_tool, run, shared

pytestmark = pytest.mark.slow

SMALL = DATA / "tflite" / "digits_int8.tflite"
FLOAT = DATA / "tflite" / "digits_float32.tflite"
SOFTMAX_NODE = 6

# Each pooling of this firmware is wrong by 40 in one place, until `set_mode` says otherwise.
SABOTAGE = """
static int64_t mode;
static packrt_status bad_pool(packrt_call *call) {
  PACKRT_TRY(packrt_op_pool2d_s8(call));
  int8_t *output = call->args[call->count - 1].as.tensor->data;
  if (mode == 0) output[5] += output[5] < 0 ? 40 : -40;
  if (mode == 2) __builtin_trap();
  while (mode == 3) __asm__ volatile("" ::: "memory");
  return mode == 4 ? PACKRT_FAIL(call->error, PACKRT_CALL_FAILED, "no power") : PACKRT_OK;
}
static packrt_status set_mode(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "i"));
  mode = call->args[0].as.integer;
  return PACKRT_OK;
}
static packrt_status echo(packrt_call *call) {
  call->result = call->args[0];
  return PACKRT_OK;
}
static packrt_status add_up(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "t"));
  const packrt_tensor *tensor = call->args[0].as.tensor;
  int32_t *values = tensor->data;
  for (size_t i = 1; i < packrt_tensor_elements(tensor); i++) values[i] += values[i - 1];
  return PACKRT_OK;
}
static const packrt_function own[] = {{"set_mode", set_mode}, {"echo", echo}, {"add_up", add_up}};
const packrt_table own_table = PACKRT_TABLE(own, NULL);
"""


def ready(name):
    board = board_named(name)
    need_tool(board.compiler)
    need_tool(board.emulator[0])
    return name


def recorded(model):
    data = np.load(model.with_suffix(".npz"))
    return data["input0"], data["output0"]


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def emulators():
    children = [pid for task in Path("/proc/self/task").iterdir() for pid in children_of(task)]
    return [pid for pid in children if "qemu" in Path(f"/proc/{pid}/comm").read_text()]


def children_of(task):
    try:
        return (task / "children").read_text().split()
    except OSError:
        assert not task.exists()
        return []


@pytest.fixture(autouse=True)
def no_emulator_is_left():
    yield
    assert not emulators()


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    return pyloader.export(
        SMALL, folder, target=ready("cortex-m4"), agent=True, build=True
    ).firmware.elf


@pytest.fixture(scope="module")
def sabotaged(tmp_path_factory):
    built = {}

    def firmware_for(board):
        if board not in built:
            folder = tmp_path_factory.mktemp("sabotaged")
            pyloader.export(SMALL, folder, target=ready(board), agent=True)
            table = "static const packrt_table *functions0"
            edit(folder / "models.c", table, SABOTAGE + table)
            edit(
                folder / "models.c",
                "PACKRT_OP(pool2d_s8)",
                '{"packrt.pool2d_s8", bad_pool, packrt_prepare_pool2d_s8}',
            )
            edit(folder / "main.c", "int main", "extern const packrt_table own_table;\nint main")
            edit(folder / "main.c", ".tables =", ".functions = &own_table, .tables =")
            built[board] = build(folder).elf
        return built[board]

    return firmware_for


@pytest.mark.parametrize("board", BOARD_NAMES)
def test_a_board_gives_the_recorded_bytes_and_links_no_malloc(board, tmp_path):
    made = pyloader.export(SMALL, tmp_path, target=ready(board), agent=True, build=True)
    inputs, outputs = recorded(SMALL)
    with pyloader.open_board(SMALL, board, firmware=made.firmware.elf) as device:
        assert device.inputs == pyloader.load(SMALL).inputs
        assert device.ram_bytes == made.arena_bytes
        assert emulators()
        for sample, wanted in zip(inputs[:3], outputs, strict=False):
            np.testing.assert_array_equal(device.run(sample)[0], wanted, strict=True)
    with pytest.raises(pyloader.Error, match="closed"):
        device.run(inputs[0])
    if board_named(board).bare_metal:
        symbols = run(board_named(board).tool("nm"), made.firmware.elf)
        assert "packrt_agent_serve" in symbols
        assert not re.search("malloc|sbrk", symbols)


@pytest.mark.parametrize("model", ["kws_int8", "vww_int8", "resnet_int8", "ad_int8"])
@pytest.mark.parametrize("board", [name for name in BOARD_NAMES if name != "cortex-m0"])
def test_the_tiny_benchmark_models_match(board, model):
    path = shared("tflite", f"{model}.tflite")
    inputs, outputs = recorded(path)
    assert np.array_equal(pyloader.load(path).run(inputs[0])[0], outputs[0])
    result = pyloader.validate(path, ready(board), inputs[0], reuse_inputs=True, timeout=300)
    assert result, result.mismatch


def test_the_command_reports_the_costs(command):
    inputs = SMALL.with_suffix(".npz")
    arguments = "validate", SMALL, "--board", ready("cortex-m0")
    report = json.loads(command(*arguments, "-i", inputs, "--samples", 3, "--json").out)
    assert (report["match"], report["samples"], report["seeded"]) == (True, 3, False)
    assert report["arena_bytes"] + report["stack_bytes"] <= report["ram_bytes"] < 16384
    assert report["stack_bytes"] > 500 and report["flash_bytes"] > 10_000
    counts = {node["function"]: node["instructions"] for node in report["nodes"]}
    assert report["instructions"] == sum(node["instructions"] for node in report["nodes"])
    # A report of a node takes thousands of instructions to send, and must not be counted.
    assert counts["__nop"] < 200 < 640 < counts["packrt.conv2d_s8_folded"]
    assert "matches the host on 1 seeded sample" in command(*arguments).out


def test_a_linux_board_counts_only_with_a_trace():
    assert pyloader.validate(SMALL, ready("aarch64")).instructions is None
    first, second = (pyloader.validate(SMALL, "aarch64", trace=True) for _ in range(2))
    assert first.nodes == second.nodes
    assert first.nodes[4].instructions < 200 < 640 < first.nodes[5].instructions


@pytest.mark.parametrize("from_json", [False, True])
def test_tvm_digits_matches(from_json):
    inputs = dict(np.load(DATA / "digits" / "inputs.npz"))
    assert pyloader.validate(DIGITS, ready("cortex-m4"), inputs, from_json=from_json)


@pytest.mark.parametrize("name", ["digits", "kws_int8"])
def test_tvm_c_builds_give_what_tvm_gave(name):
    folder = shared("tvm", name)
    with pyloader.open_board(folder / "c", ready("cortex-m4")) as device:
        (output,) = device.run(dict(np.load(folder / "inputs.npz")))
    np.testing.assert_allclose(output, np.load(folder / "c" / "expected.npz")["output0"], atol=1e-5)


def test_floats_cross_to_a_big_endian_board_and_the_tolerance_counts(tmp_path):
    inputs, outputs = recorded(FLOAT)
    made = pyloader.export(FLOAT, tmp_path, target=ready("s390x"), agent=True)
    table = "static const packrt_table *functions0"
    nudge = """static packrt_status nudged(packrt_call *call) {
      PACKRT_TRY(packrt_op_softmax_f32(call));
      ((float *)call->args[call->count - 1].as.tensor->data)[2] += 0.001f;
      return PACKRT_OK;
    }"""
    edit(made.folder / "models.c", table, nudge + table)
    edit(
        made.folder / "models.c",
        "PACKRT_OP(softmax_f32)",
        '{"packrt.softmax_f32", nudged, packrt_prepare_softmax_f32}',
    )
    elf = build(made.folder).elf
    assert pyloader.validate(FLOAT, "s390x", inputs[:2], firmware=elf, tolerance=0.002).samples == 2
    mismatch = pyloader.validate(FLOAT, "s390x", inputs[:2], firmware=elf).mismatch
    assert (mismatch.node, mismatch.in_node.index) == (SOFTMAX_NODE, 2)
    assert mismatch.in_node.largest == pytest.approx(0.001, rel=0.01)
    assert float(mismatch.in_node.host_value) == pytest.approx(outputs[0, 0, 2], abs=1e-5)


def test_a_wrong_kernel_is_traced_to_its_node(sabotaged, command):
    arguments = (
        "validate",
        SMALL,
        "--board",
        "cortex-m4",
        "--firmware",
        sabotaged("cortex-m4"),
        "--samples",
        20,
    )
    report = json.loads(command(*arguments, "--json", status=1).out)
    found = report["mismatch"]
    assert not report["match"] and report["nodes"][found["node"]]["function"] == "packrt.pool2d_s8"
    assert found["node"] == 1
    assert [found["in_node"][key] for key in ("differing", "largest", "index")] == [1, 40, 5]
    assert (
        "the first node that differs is 1, 'model/max_pooling2d"
        in command(*arguments, status=1).out
    )


@pytest.mark.parametrize("board", ["cortex-m0", "s390x"])
def test_the_boards_own_functions_can_be_called(sabotaged, board):
    with pyloader.open_board(SMALL, board, firmware=sabotaged(board)) as device:
        echo = device.get_function("echo")
        for value in (None, True, -(2**63), 2.5, "größe", b"", bytes(range(256))):
            assert (found := echo(value)) == value and type(found) is type(value)
        matrix = np.float64([[1, 2, 3], [4, 5, 6]]).T
        np.testing.assert_array_equal(echo(matrix), matrix, strict=True)
        values = np.int32([1, 255, 70000])
        device.get_function("add_up")(values)
        assert values.tolist() == [1, 256, 70256]
        with pytest.raises(pyloader.InputError, match="buffer has 384"):
            echo(bytes(400))
        with pytest.raises(pyloader.Error, match="set_mode"):
            device.get_function("set_mode")("text")
        with pytest.raises(pyloader.Error, match=r"no function named 'packrt\.softmax_s8'"):
            device.get_function("packrt.softmax_s8")


def test_a_kernels_error_names_the_node_and_the_next_run_works(sabotaged):
    inputs, outputs = recorded(SMALL)
    with pyloader.open_board(SMALL, "cortex-m4", firmware=sabotaged("cortex-m4")) as device:
        device.get_function("set_mode")(4)
        with pytest.raises(pyloader.KernelError, match="no power") as caught:
            device.run(inputs[0])
        assert caught.value.node == 1
        device.get_function("set_mode")(1)
        seen = []
        device.run(inputs[0], hook=lambda node, arrays: seen.append(arrays[0]))
        assert [array.shape for array in seen] == [node.outputs[0].shape for node in device.nodes]
        assert np.array_equal(seen[-1], outputs[0])


@pytest.mark.parametrize(
    ("board", "mode", "message"),
    [
        ("cortex-m4", 2, "faulted"),
        ("s390x", 2, "faulted"),
        ("cortex-m4", 3, r"did not end its run \(1 nodes"),
    ],
)
def test_a_fault_or_a_hang_is_an_error_that_ends_the_emulator(sabotaged, board, mode, message):
    device = pyloader.open_board(SMALL, board, firmware=sabotaged(board))
    device.get_function("set_mode")(mode)
    device._channel.timeout = 2 if mode == 3 else 60
    with pytest.raises(pyloader.Error, match=message):
        device.run(recorded(SMALL)[0][0])
    assert not emulators()


@pytest.mark.parametrize("direction", ["read", "write"])
@pytest.mark.parametrize("word", ["write", "run"])
def test_a_spoilt_frame_is_sent_again(firmware, monkeypatch, direction, word):
    read, write = streams.EmulatorStream.read, streams.EmulatorStream.write
    spoilt, sent = [], [b""]

    def spoil(data):
        if spoilt or f"agent.{word}".encode() not in sent[0] or len(data) < 2:
            return data
        spoilt.append(data)
        return data[:1] + b"\xdb hello\r\n" + data[1:]

    def noisy_write(self, data, seconds):
        sent[0] = data
        write(self, spoil(data) if direction == "write" else data, seconds)

    monkeypatch.setattr(streams.EmulatorStream, "write", noisy_write)
    if direction == "read":
        monkeypatch.setattr(
            streams.EmulatorStream, "read", lambda s, t: spoil(read(s, t) + read(s, 0.05))
        )
    assert pyloader.validate(SMALL, "cortex-m4", firmware=firmware)
    assert spoilt


def test_a_board_that_sends_only_noise_is_an_error(firmware, monkeypatch):
    monkeypatch.setattr(streams.EmulatorStream, "read", lambda *_: b"\xc0garbage\x1b")
    with pytest.raises(pyloader.Error, match=r"within 0\.5 s; it sent noise.*garbage\\x1b"):
        pyloader.validate(SMALL, "cortex-m4", firmware=firmware, timeout=0.5)


def test_a_port_builds_nothing_and_checks_the_bundle(firmware, command, monkeypatch):
    with emulate(board_named("cortex-m4"), firmware, serial="pty") as process:
        port = re.search(r"/dev/pts/\d+", process.stdout.readline().decode())[0]
        monkeypatch.setenv("PATH", "")
        options = "--board", "cortex-m4", "--port", port
        report = json.loads(command("validate", SMALL, *options, "--json").out)
        assert report["match"] and report["instructions"] and report["flash_bytes"] is None
        assert "holds the bundle" in command("validate", FLOAT, *options, status=1).err


def test_damaged_flash_is_found(firmware, tmp_path):
    image = bytearray(firmware.read_bytes())
    weights = max(pyloader.load(SMALL)._open().plan.weight_data(), key=len)
    image[image.index(weights) + 9] ^= 1
    (damaged := Path(shutil.copy(firmware, tmp_path))).write_bytes(image)
    with pytest.raises(pyloader.Error, match="bundle is damaged"):
        pyloader.validate(SMALL, "cortex-m4", firmware=damaged)


def test_a_silent_or_missing_port_is_an_error(command, tmp_path):
    near, far = os.openpty()
    arguments = "validate", SMALL, "--board", "cortex-m4", "--timeout", 0.3, "--port"
    assert "did not answer" in command(*arguments, os.ttyname(far), status=1).err
    os.close(near)
    os.close(far)
    (tmp_path / "file").touch()
    for name in ("file", "absent"):
        assert "as a serial port" in command(*arguments, tmp_path / name, status=1).err


def test_a_part_with_too_little_ram_for_the_stack_is_refused(firmware):
    result = pyloader.validate(SMALL, "cortex-m4", firmware=firmware)
    assert pyloader.validate(SMALL, "cortex-m4", ram=result.ram_bytes + 128)
    with pytest.raises(pyloader.Error, match="stack"):
        pyloader.validate(SMALL, "cortex-m4", ram=result.ram_bytes - 16, timeout=5)


def test_a_frame_is_laid_out_as_documented():
    body = bytes.fromhex("c0000000 01000000 08000000 02000000 db00000000000000")
    wanted = b"\xc0\xdb\xdc" + body[1:16] + b"\xdb\xdd" + body[17:]
    assert protocol.delimited(protocol.packed(0xC0, protocol.Kind.CALL, ["\udcdb"])).startswith(
        wanted
    )


def test_one_network_of_several_and_another_reference():
    models = {"first": FLOAT, "second": SMALL}
    inputs = recorded(SMALL)[0][:2]
    assert pyloader.validate(models, ready("cortex-m4"), inputs, network="second", reference=SMALL)
    with pytest.raises(pyloader.InputError, match="reference's outputs"):
        pyloader.validate(models, "cortex-m4", inputs, network="second", reference=FLOAT)
