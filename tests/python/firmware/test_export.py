"""packrt export. Each exported program is built, and run under QEMU."""

import json
import re
import sys

import numpy as np
import pytest

import pyloader
from pyloader.firmware.build import build
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, ROOT, need_module, need_tool, packrt, run, shared
from support.references import arrays, assert_outputs, recorded_outputs

INT8 = DATA / "tflite" / "digits_int8.tflite"
MLF = DATA / "digits" / "mlf.tar"
THUMB = {
    "kind": "llvm",
    "mtriple": "thumbv7em-none-eabihf",
    "mcpu": "cortex-m4",
    "mfloat-abi": "hard",
}

CHECKER = """#include "models.h"
#include "port.h"
static uint8_t arena[MODELS_ARENA_BYTES + 1];
static model_state state;
int main(void) {
  port_start();
  %s
  return 0;
}
"""


def export(models, folder, target="cortex-m4", **options):
    board = board_named(target)
    need_tool(board.compiler), need_tool(board.emulator[0])
    return pyloader.export(models, folder, target=target, **options)


def emulated(program, target):
    with emulate(board_named(target), program) as emulator:
        sent, printed = emulator.communicate(timeout=120)
    assert emulator.returncode == 0, (sent, printed)
    return sent


def outputs_on_board(made, inputs):
    """Runs each stage through models.h, in an arena of the stated size at an odd address."""
    steps = []
    for stage, given in zip(made._stages, inputs, strict=True):
        call, macro = f"model_{stage.identifier}", f"MODEL_{stage.identifier.upper()}"
        start = f"{call}_start(&state, arena + 1, {macro}_ARENA_BYTES"
        ports = [f"i{i}" for i in range(len(given))]
        outputs = [f"o{i}" for i in range(len(stage.packed.outputs))]
        steps.append("{")
        for name, array in zip(ports, given, strict=True):
            steps.append(f"static const uint8_t {name}[] = {{{str(list(array.tobytes()))[1:-1]}}};")
        steps += [f"static uint8_t o{i}[{macro}_OUTPUT{i}_BYTES];" for i in range(len(outputs))]
        arguments = ", ".join(f"(void *){name}" for name in ports + outputs)
        steps.append(f"if ({start} - 1, NULL) != PACKRT_NO_MEMORY) return 2;")
        steps.append(f"if ({start}, NULL) || {call}_run(&state, {arguments}, NULL)) return 3;")
        steps += [
            f"for (size_t i = 0; i < sizeof {o}; i++) port_write_byte({o}[i]);" for o in outputs
        ]
        steps.append("}")
    (made.folder / "main.c").write_text(CHECKER % "\n".join(steps))
    program = build(made.folder).elf
    if board_named(made.target).bare_metal:
        assert not re.search("malloc|sbrk", run(board_named(made.target).tool("nm"), program))
    sent, results = emulated(program, made.target), []
    for stage in made._stages:
        results.append([])
        for spec in stage.packed.output_specs:
            results[-1].append(np.frombuffer(sent[: spec.nbytes], spec.dtype).reshape(spec.shape))
            sent = sent[spec.nbytes :]
    assert not sent
    return results


def tflite_case(path):
    recorded = arrays(path.with_suffix(".npz"))
    return [recorded["input0"][0]], [recorded["output0"][0]]


def tvm_case(name):
    inputs = list(arrays(DATA / name / "inputs.npz").values())
    return inputs, recorded_outputs(DATA / name / "expected.npz")


@pytest.mark.parametrize("target", ["cortex-m0", "cortex-m4", "rv32", "s390x"])
def test_the_arena_is_exact_and_the_answer_right(tmp_path, target):
    inputs, expected = tflite_case(INT8)
    (found,) = outputs_on_board(export(INT8, tmp_path, target), [inputs])
    assert_outputs(found, expected)


@pytest.mark.parametrize(
    ("name", "most"),
    [("kws_int8", 17_500), ("vww_int8", 58_000), ("resnet_int8", 51_000), ("ad_int8", 1_500)],
)
def test_arena_budgets_on_cortex_m4(tmp_path, name, most):
    path = shared("tflite", f"{name}.tflite")
    made = export(path, tmp_path, reuse_inputs=True)
    assert made.arena_bytes <= most
    inputs, expected = tflite_case(path)
    assert_outputs(outputs_on_board(made, [inputs])[0], expected)


def test_the_command_writes_a_demo_that_runs(tmp_path):
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    done = packrt("export", INT8, "--target", "cortex-m4", "-o", tmp_path, "--build", "--json")
    figures, program = json.loads(done.stdout), tmp_path / "firmware.elf"
    run("arm-none-eabi-objcopy", "-Obinary", program, tmp_path / "image")
    assert figures["flash_bytes"] == (tmp_path / "image").stat().st_size
    assert 0 < figures["ram_bytes"] - figures["arena_bytes"] < 1024
    (scores,) = pyloader.load(INT8).run(np.zeros((1, 8, 8, 1), np.int8))
    assert emulated(program, "cortex-m4").decode() == f"digits_int8: {scores.tobytes().hex(' ')}\n"


@pytest.mark.parametrize("from_json", [False, True])
def test_several_models_with_the_same_kernel_names(tmp_path, from_json):
    # The two have a tvmgen_default_fused_nn_softmax each, of different shapes.
    models = [MLF, DATA / "wiring", INT8, MLF]
    made = export(models, tmp_path, from_json=from_json, reuse_inputs=True)
    assert list(made.arenas) == ["mlf", "wiring", "digits_int8", "mlf_2"]
    cases = [tvm_case("digits"), tvm_case("wiring"), tflite_case(INT8), tvm_case("digits")]
    found = outputs_on_board(made, [inputs for inputs, _ in cases])
    for outputs, (_, expected) in zip(found, cases, strict=True):
        assert_outputs(outputs, expected, 1e-5)
    assert ("packrt/format/json.c" in (tmp_path / "sources.txt").read_text()) == from_json


def test_a_bundle_keeps_its_networks_and_stages(tmp_path):
    source = DATA / "tflite" / "upsampler_dynamic_batch_int8.tflite"
    port = pyloader.load(source).inputs[0]
    shapes = [{port.name: (size, *port.shape[1:])} for size in (1, 2)]
    pyloader.pack(source, tmp_path / "a.prt", name="up", shapes=shapes, dynamic_axes=[0])
    made = export([tmp_path / "a.prt", INT8], tmp_path / "out")
    assert list(made.arenas) == ["up_stage0", "up_stage1", "digits_int8"]
    assert [stage.dynamic for stage in made._bundle.stages] == [True, True, False]


@pytest.mark.parametrize(
    ("names", "target"), [(["half_precision", "ranking"], "c"), (["cnn", "ranking"], THUMB)]
)
def test_relax_sources_and_objects(tmp_path, names, target):
    need_module("tvm")
    from support import relax_models

    cases = [relax_models.case(getattr(relax_models, name)) for name in names]
    made = export(
        [pyloader.from_relax(mod, weights, target) for mod, weights, _, _ in cases], tmp_path
    )
    for found, case in zip(outputs_on_board(made, [case[2] for case in cases]), cases, strict=True):
        relax_models.assert_same(found, case[3], 2e-3)
    if target == THUMB:
        with pytest.raises(pyloader.UnsupportedError, match="for arm, but the target is rv32"):
            pyloader.export(pyloader.from_relax(*cases[0][:2], target), tmp_path, target="rv32")


def test_names_cannot_alter_code_or_paths(tmp_path):
    name = '../*/"); #error ??/ ${x}\\'
    port = 'a"\n#error */ ../\\'
    graph = json.loads((DATA / "wiring" / "graph.json").read_text())
    graph["nodes"][graph["arg_nodes"][0]]["name"] = port
    package = pyloader.load(DATA / "wiring")._open().package
    package = pyloader.Package(json.dumps(graph).encode(), package.params, package.kernels)
    made = pyloader.export({name: package, "ERROR x": INT8}, tmp_path / "out", target="cortex-m4")
    assert list(made.arenas) == ["error_x", "error_x_2"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    (tmp_path / "use.cc").write_text(
        '#include <cstdio>\n#include "models.h"\n#include "port.h"\n'
        "static const int shape[] = MODEL_ERROR_X_2_INPUT0_SHAPE;\n"
        'extern "C" const packrt_table *models_functions(uint32_t);\n'
        'int main() { std::printf("%s|%s|%d|%.9g|%d", MODEL_ERROR_X_NETWORK, '
        "MODEL_ERROR_X_INPUT0_NAME, shape[1], MODEL_ERROR_X_2_OUTPUT0_SCALE, "
        "MODEL_ERROR_X_2_OUTPUT0_ZERO_POINT); }"
    )
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-Iout", "-Iout/packrt/include"]
    run(need_tool("c++"), *flags, "use.cc", "-o", "use", cwd=tmp_path)
    assert run(tmp_path / "use") == f"{name}|{port}|8|0.00390625|-128"
    flags[0] = "-std=c11"
    run(need_tool("cc"), *flags, "-fsyntax-only", "out/models.c", "out/main.c", cwd=tmp_path)


def test_exporting_again_leaves_only_what_is_needed(tmp_path):
    def listed():
        return {
            path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()
        }

    pyloader.export(MLF, tmp_path, target="rv32", agent=True, from_json=True)
    assert "packrt/abi/tvm.c" in listed() and "packrt/ops/conv.c" not in listed()
    (tmp_path / "mine.c").write_text("")
    pyloader.export(INT8, tmp_path, target="cortex-m0")
    manifest = json.loads((tmp_path / "export.json").read_text())
    assert listed() == {*manifest["files"], "export.json", "mine.c"}
    sources = (tmp_path / "sources.txt").read_text()
    assert "ops/conv.c" in sources
    assert not re.search("mine|compiled|abi/|json|resize|sort|host|agent|dsp|mve|neon|avx", sources)


def test_the_users_files_are_safe(tmp_path):
    (tmp_path / "main.c").write_text("mine")
    with pytest.raises(pyloader.InputError, match=r"no export wrote.*'main\.c'"):
        pyloader.export(INT8, tmp_path, target="rv32")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "export.json").write_text('{"target": "rv32", "files": ["../main.c"]}')
    with pytest.raises(pyloader.FormatError, match="does not describe an export"):
        pyloader.export(INT8, tmp_path / "out", target="rv32")
    assert (tmp_path / "main.c").read_text() == "mine"


def test_what_does_not_fit_is_refused(tmp_path):
    made = export(INT8, tmp_path / "fits", build=True)
    total = made.firmware.flash_bytes
    for options, need in [
        ({"flash": made.data_bytes - 1}, f"{made.data_bytes:,} bytes of flash for weights"),
        # With only a little less than the arena, a smaller plan would take its place.
        ({"ram": made.arena_bytes // 4}, "bytes of RAM for its arena"),
        ({"flash": total - 1}, f"{total:,} bytes of flash"),
        ({"ram": made.firmware.ram_bytes}, "bytes of RAM"),
    ]:
        (supply,) = options.values()
        with pytest.raises(pyloader.UnsupportedError, match=f"{need}.*there are {supply:,}$"):
            export(INT8, tmp_path / "no", build=True, **options)
    assert not (tmp_path / "no").exists()
    smaller = export(INT8, tmp_path / "fits", build=True, flash=total, messages=False)
    assert smaller.firmware.flash_bytes < total


def test_bad_requests(tmp_path, monkeypatch):
    with pytest.raises(pyloader.InputError, match="no model"):
        pyloader.export([], tmp_path, target="rv32")
    with pytest.raises(pyloader.InputError, match="no board 'z80'"):
        pyloader.export(INT8, tmp_path, target="z80")
    lacking = pyloader.Package((DATA / "wiring" / "graph.json").read_bytes())
    with pytest.raises(pyloader.UnsupportedError, match="lack the functions 'tvmgen"):
        pyloader.export(lacking, tmp_path, target="rv32")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(pyloader.UnsupportedError, match="apt-get install gcc-arm-none-eabi"):
        pyloader.export(INT8, tmp_path, target="cortex-m4", build=True)
    assert not list(tmp_path.iterdir())


def test_a_toolchain_file_builds_through_cmake(tmp_path):
    need_tool("cmake")
    toolchain = board_named("cortex-m4").toolchain_file
    made = export(MLF, tmp_path / "a folder", toolchain=toolchain)
    assert emulated(made.firmware.elf, "cortex-m4").startswith(b"mlf: ")


def test_the_example():
    need_tool("cmake"), need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    assert run(sys.executable, ROOT / "examples/firmware/main.py").endswith("The digit is 0\n")


def test_an_int8_export_holds_no_float_loops(tmp_path):
    pyloader.export(DATA / "tflite" / "unet_int8.tflite", tmp_path, target="cortex-m4")
    loops = tmp_path / "packrt" / "loops"
    assert list(loops.rglob("*_s8*.c")) and not list(loops.rglob("*_f32*.c"))
