"""Variables and loops in firmware, and over the agent."""

import sys

import numpy as np
import pytest

import pyloader
from pyloader.board import streams
from pyloader.firmware.build import build
from pyloader.ir import ops
from pyloader.ir.values import Graph
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import ROOT, need_tool, run, shared, stateful
from support.references import arrays, assert_outputs
from support.stateful import floats

PUBLISHED = {
    "wake": "zoo/tflite/mww_v2_okay_nabu.tflite",
    "lstm": "zoo/tflite/tflm_trained_lstm_int8.tflite",
    "wide": "made/keras/int16x8.tflite",
    "loop": "made/keras/lstm_loop.tflite",
}


def export(models, folder, target="cortex-m4", **options):
    board = board_named(target)
    need_tool(board.compiler), need_tool(board.emulator[0])
    return pyloader.export(models, folder, target=target, **options)


@pytest.fixture(scope="module", params=["cortex-m4", "cortex-m55", "rv32"])
def published(request, tmp_path_factory):
    models = {name: shared(path) for name, path in PUBLISHED.items()}
    made = export(models, tmp_path_factory.mktemp("c"), request.param, agent=True, build=True)
    return models, made


@pytest.mark.parametrize("network", PUBLISHED)
def test_published_models_validate_and_repeat_after_a_reset(published, network):
    models, made = published
    recorded = arrays(models[network].with_suffix(".npz"))
    inputs, options = recorded["input0"][:4], {"firmware": made.firmware.elf, "network": network}
    result = pyloader.validate(models, made.target, inputs, **options)
    assert result and result.samples == len(inputs) and result.instructions
    rounds = []
    with pyloader.open_board(models, made.target, **options) as board:
        for _ in range(2):
            # A wake word's score may stay the same for a while, so its layers are compared too.
            rounds.append([])
            first = board.run(
                inputs[0], hook=lambda _, found: rounds[-1].append(found[0].tobytes())
            )
            outputs = [first, *map(board.run, inputs[1:])]
            for found, wanted in zip(outputs, recorded["output0"], strict=False):
                assert_outputs(found, [wanted], 1e-4)
            board.reset()
    assert rounds[0] == rounds[1]


def delayed(factor=2):
    """What a run computes shows only in the next one's output."""
    x, total = ops.input("x", [3]), ops.variable(floats(0, 0, 0))
    scaled = ops.multiply(x, floats(factor)).named("scaled")
    return Graph(ops.add(total, total), [x], updates={total: ops.add(total, scaled)})


def looped(third=3):
    def step(index, total):
        term = ops.gather(floats(1, 2, third, 4), index).named("term")
        return ops.add(index, ops.constant(np.int32([1]))), ops.add(total, term)

    start = [ops.constant(np.int32([0])), ops.input("x", [3])]
    return Graph(stateful.loop(4, start, step)[1])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    models = {"delayed": delayed(), "looped": looped(), "nested": stateful.nested_loops()[0]}
    made = export(models, tmp_path_factory.mktemp("c"), agent=True, build=True)
    return lambda action, network, **options: action(
        models, "cortex-m4", firmware=made.firmware.elf, network=network, **options
    )


def test_a_wrong_variable_is_traced_to_the_sample_that_spoilt_it(small):
    result = small(pyloader.validate, "delayed")
    assert result and result.samples == 8
    wrong = small(pyloader.validate, "delayed", reference=delayed(factor=3)).mismatch
    assert (wrong.sample, wrong.node_sample, wrong.node_name) == (1, 0, "scaled")
    assert "'scaled', in sample 0, in its output 0" in str(wrong)


def test_a_mismatch_in_a_loop_is_traced_to_its_step(small):
    wrong = small(pyloader.validate, "looped", reference=looped(third=5)).mismatch
    assert (wrong.node_name, wrong.node_step) == ("term", 2) and "at step 2" in str(wrong)


def test_a_hook_sees_every_step_of_nested_loops(small):
    def calls(model):
        seen = []
        model.run([[1, 2, 3]], hook=lambda n, outputs: seen.append((n.index, outputs[0].tolist())))
        return seen

    with small(pyloader.open_board, "nested") as board:
        assert calls(board) == calls(pyloader.load(stateful.nested_loops()[0]))


def test_noise_does_not_move_the_variables_on_twice(small, monkeypatch):
    read, spoilt = streams.EmulatorStream.read, []
    node_frame = b"\x05\0\0\0\x01\0\0\0\x08\0\0\0"

    def noisy(stream, seconds):
        data = read(stream, seconds)
        if node_frame in data:
            spoilt.append(data)
        return data.replace(node_frame, bytes(len(node_frame)))

    with small(pyloader.open_board, "delayed") as board:
        monkeypatch.setattr(streams.EmulatorStream, "read", noisy)
        found = [board.run([[1, 1, 1]])[0][0] for _ in range(4)]
    assert spoilt and found == [0, 4, 8, 12]


TAKING_TURNS = """#include "models.h"
#include "port.h"
static uint8_t memory[MODELS_ARENA_BYTES + 1];
static model_state state;
#define ARENA memory + 1, MODELS_ARENA_BYTES, NULL
#define RUN(model)                                                            \\
  do {                                                                        \\
    PACKRT_TRY(model_##model##_run(&state, (float[]){1, 1, 1}, found, NULL)); \\
    port_write_byte((uint8_t)found[0]);                                       \\
  } while (0)

int main(void) {
  float found[3];
  port_start();
  for (size_t i = 0; i < sizeof memory; i++) memory[i] = 0xAA;
  if (model_a_reset(&state, NULL) != PACKRT_NOT_READY) return 100;
  if (model_a_resume(&state, memory, MODELS_ARENA_BYTES - 1, NULL) != PACKRT_NO_MEMORY) return 101;
  PACKRT_TRY(model_a_start(&state, ARENA));
  PACKRT_TRY(model_b_start(&state, ARENA));
  for (int turn = 0; turn < 3; turn++) {
    PACKRT_TRY(model_a_resume(&state, ARENA));
    RUN(a);
    PACKRT_TRY(model_plain_start(&state, ARENA));
    PACKRT_TRY(model_plain_reset(&state, NULL));
    RUN(plain);
    PACKRT_TRY(model_b_resume(&state, ARENA));
    RUN(b);
  }
  PACKRT_TRY(model_b_reset(&state, NULL));
  RUN(b);
  PACKRT_TRY(model_a_resume(&state, ARENA));
  RUN(a);
  PACKRT_TRY(model_a_start(&state, memory + 1, MODEL_A_ARENA_BYTES, NULL));
  RUN(a);
  RUN(a);
  return model_a_start(&state, memory, MODEL_A_ARENA_BYTES - 1, NULL) != PACKRT_NO_MEMORY;
}
"""


@pytest.mark.parametrize("from_json", [False, True])
def test_models_that_share_an_arena_keep_their_variables(tmp_path, from_json):
    export({"a": delayed(2), "plain": looped(), "b": delayed(3)}, tmp_path, from_json=from_json)
    (tmp_path / "main.c").write_text(TAKING_TURNS)
    with emulate(board_named("cortex-m4"), build(tmp_path).elf) as emulator:
        sent, printed = emulator.communicate(timeout=120)
    assert emulator.returncode == 0, printed
    assert list(sent) == [0, 11, 0, 4, 11, 6, 8, 11, 12, 0, 12, 0, 4]


def test_the_example_streams_a_signal():
    need_tool(board_named("cortex-m4").compiler), need_tool("qemu-system-arm")
    *frames, after_reset, on_host = run(
        sys.executable, ROOT / "examples" / "streaming" / "main.py"
    ).splitlines()
    assert after_reset.endswith("True") and on_host.endswith("True")
    # Two silent frames, of which the second follows the burst.
    assert frames[3] != frames[6] and frames[3].startswith(frames[6][:7])
