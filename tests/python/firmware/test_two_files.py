"""export --layout single, in the projects of firmware engineers."""

import re
import shutil

import numpy as np
import pytest

import pyloader
from pyloader import graph
from support import DATA, need_module, need_tool, packrt, run, stateful
from support.projects import STRICT, assert_sent, compiler_for, cpp_main, make
from support.references import arrays, recorded_outputs

TFLITE = DATA / "tflite"
INT8 = TFLITE / "digits_int8.tflite"
MLF = DATA / "digits" / "mlf.tar"
SIDES = ("input", "output")
M4 = "cortex-m4"


def tflite_samples(name):
    recorded = arrays(TFLITE / f"{name}.npz")
    ports = [[recorded[key][0] for key in sorted(recorded) if key[:-1] == side] for side in SIDES]
    return [tuple(ports)]


def tvm_samples(name):
    inputs = list(arrays(DATA / name / "inputs.npz").values())
    return [(inputs, recorded_outputs(DATA / name / "expected.npz"))]


def add_export(project, models, target=M4, **options):
    """As a user would: the source among the sources, and the header among the headers."""
    sources, headers = project / "Core/Src", project / "Core/Inc"
    pyloader.export(models, sources, target=target, layout="single", **options)
    headers.mkdir(exist_ok=True)
    for header in sources.glob("*.h"):
        shutil.move(header, headers)


def write_main(project, headers, samples):
    (project / "Core/Src").mkdir(parents=True, exist_ok=True)
    (project / "Core/Src/main.cpp").write_text(cpp_main(headers, samples))


@pytest.fixture(scope="module")
def two_exports(tmp_path_factory):
    """Each has built-in kernels and TVM's, under the same names. The first has state too."""
    project, inputs = tmp_path_factory.mktemp("cubemx"), np.float32([[1, 2, 3], [4, 5, 6]])
    counter, expected = stateful.running_sum()
    models = {"digits": INT8, "twin": MLF, "counter": graph.build(counter)}
    add_export(project, models, messages=False)
    add_export(project, {"again": INT8, "tvm": MLF})
    samples = {
        "digits": tflite_samples("digits_int8"),
        "counter": [([x], sums) for x, sums in zip(inputs, expected(inputs), strict=True)],
        "twin": tvm_samples("digits"),
        "tvm": tvm_samples("digits"),
        "again": tflite_samples("digits_int8"),
    }
    write_main(project, ["digits.h", "again.h"], samples)
    return project, samples


@pytest.mark.parametrize("level", ["-O0", "-Os"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_two_exports_in_a_makefile_project_with_a_cpp_main(two_exports, compiler, level):
    project, samples = two_exports
    assert_sent(make(project, compiler, M4, level), samples, 1e-5)
    symbols = run("arm-none-eabi-nm", project / "build/firmware.elf")
    assert "digits_prt_dsp_conv_s8" in symbols


def make_folder(project, models, cpu, samples, options, **export_options):
    folder = project / "models"
    pyloader.export(models, folder, target=cpu, **export_options)
    (folder / "main.c").unlink()
    write_main(project, ["models.h"], samples)
    sources = [folder / path for path in (folder / "sources.txt").read_text().split()]
    return make(project, "gcc", cpu, options, sources, [folder, folder / "packrt/include"])


def test_floats_have_the_bytes_of_the_folder_whatever_the_flags(tmp_path):
    """The folder, too, builds with the Makefile."""
    models, cpu = {"sensor": TFLITE / "sensor_float32.tflite"}, "cortex-m7"
    samples = {"sensor": tflite_samples("sensor_float32")}
    wanted = make_folder(tmp_path / "folder", models, cpu, samples, "-O0 -ffp-contract=off")
    assert_sent(wanted, samples, 1e-4)
    add_export(tmp_path, models, cpu)
    write_main(tmp_path, ["sensor.h"], samples)
    for compiler, options in [("gcc", "-Ofast"), ("clang", "-O2")]:
        assert make(tmp_path, compiler, cpu, f"{options} -ffp-contract=fast") == wanted
        code = run("arm-none-eabi-objdump", "-d", tmp_path / "build/sensor.o")
        assert "vmul.f32" in code and not re.search(r"\bvfn?m[as]", code)


def test_row_by_row_with_helium(tmp_path):
    add_export(tmp_path, {"unet": TFLITE / "unet_int8.tflite"}, "any", optimize="ram")
    samples = {"unet": tflite_samples("unet_int8")}
    write_main(tmp_path, ["unet.h"], samples)
    assert_sent(make(tmp_path, "gcc", "cortex-m55", "-Og -fno-omit-frame-pointer"), samples, 0)
    symbols = run("arm-none-eabi-nm", tmp_path / "build/firmware.elf")
    assert "unet_prt_mve_conv_s8" in symbols and "unet_packrt_op_chain" in symbols


@pytest.mark.parametrize("options", [{}, {"from_json": True}], ids=str)
def test_the_command_writes_two_files_that_need_no_flag(tmp_path, options):
    flags = ["--from-json"] if options else []
    arguments = f"digits={INT8}", "--target", "any", "--layout", "single", *flags
    assert packrt("export", *arguments, "-o", tmp_path).returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["digits.c", "digits.h"]
    assert re.findall(r'#include "(.*)"', (tmp_path / "digits.c").read_text()) == ["digits.h"]
    ((image,), (scores,)) = tflite_samples("digits_int8")[0]
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "digits.h"\n'
        "static uint8_t arena[MODELS_ARENA_BYTES];\nstatic model_state state;\n"
        f"static const int8_t image[] = {{{str(image.ravel().tolist())[1:-1]}}};\n"
        "int main(void) {\n  int8_t scores[10];\n"
        "  if (model_digits_start(&state, arena, sizeof arena, NULL)) return 1;\n"
        "  if (model_digits_run(&state, image, scores, NULL) || !models_functions(0)) return 2;\n"
        '  for (int i = 0; i < 10; i++) printf("%d ", scores[i]);\n}\n'
    )
    run(need_tool("cc"), *STRICT, "digits.c", "main.c", cwd=tmp_path)
    assert list(map(int, run(tmp_path / "a.out").split())) == scores.ravel().tolist()


def test_a_short_name_is_withdrawn_beside_another_export(tmp_path):
    for name in ("a", "b"):
        pyloader.export({name: INT8}, tmp_path, target=M4, layout="single")
    command = [*compiler_for("gcc", M4), *STRICT, "-fsyntax-only", "-xc", "-"]
    program = '#include "a.h"\n#include "b.h"\n#include "a.h"\nchar arena[%s];\n'
    run(*command, input=program % "A_MODELS_ARENA_BYTES + B_MODELS_ARENA_BYTES", cwd=tmp_path)
    with pytest.raises(AssertionError, match=r"MODELS_ARENA_BYTES. undeclared"):
        run(*command, input=program % "MODELS_ARENA_BYTES", cwd=tmp_path)
    header = tmp_path / "b.h"
    header.write_text(re.sub(r"(PACKRT_INTERFACE != )\w+", r"\g<1>1", header.read_text()))
    with pytest.raises(AssertionError, match="different versions of packrt"):
        run(*command, input=program % 1, cwd=tmp_path)


CONTROLLED = """#include <stdio.h>
#include "plain.h"
#include "parts.h"
static uint8_t fast[MODEL_PARTS_FAST_BYTES], slow[MODEL_PARTS_SLOW_BYTES];
static uint8_t arena[MODEL_PLAIN_ARENA_BYTES];
static uint8_t slot[20000] __attribute__((aligned(PLAIN_MODELS_UPDATE_ALIGNMENT)));
static model_state state;
int main(void) {
  packrt_start_options memory = {slow, sizeof slow, fast, sizeof fast, NULL, false};
  if (model_parts_start_with(&state, &memory, NULL)) return 1;
  if (model_parts_self_test(&state, NULL)) return 2;
  packrt_tensor input;
  if (packrt_input_buffer(&state.executor, 0, &input, NULL)) return 3;
  if (input.data != model_parts_input0(&state)) return 4;

  static packrt_update update;
  const size_t size = fread(slot, 1, sizeof slot, stdin);
  if (model_plain_accept_update(&update, slot, size, NULL)) return 5;
  memory = (packrt_start_options){arena, sizeof arena, NULL, 0, &update, false};
  return model_plain_start_with(&state, &memory, NULL) ? 6 : 0;
}
"""


def test_control_and_updates_come_through(tmp_path):
    options = {"target": "any", "layout": "single"}
    pyloader.export({"plain": INT8}, tmp_path, sections={"weights": ".rodata.one"}, **options)
    pyloader.export({"parts": INT8}, tmp_path, fast_ram=512, self_test=True, **options)
    pyloader.pack_update(INT8, tmp_path / "update.prt", export=tmp_path / "plain.h")
    (tmp_path / "main.c").write_text(CONTROLLED)
    run(need_tool("cc"), *STRICT, "-c", "plain.c", "parts.c", "main.c", cwd=tmp_path)
    run("cc", "plain.o", "parts.o", "main.o", cwd=tmp_path)
    with (tmp_path / "update.prt").open("rb") as update:
        run(tmp_path / "a.out", stdin=update)
    assert ".rodata.one" in run("objdump", "-h", tmp_path / "plain.o")


def test_only_an_unedited_export_is_replaced(tmp_path):
    def export(model):
        pyloader.export({"digits": model}, tmp_path, target=M4, layout="single")

    source = tmp_path / "digits.c"
    export(MLF)
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    export(INT8)
    assert "tvmgen" not in source.read_text()
    header = (tmp_path / "digits.h").read_text()
    for mine in (source.read_text() + "// a note\n", "int mine;"):
        source.write_text(mine)
        with pytest.raises(pyloader.InputError, match=r"digits\.c' was edited, or no export wrote"):
            export(MLF)
        assert (source.read_text(), (tmp_path / "digits.h").read_text()) == (mine, header)


@pytest.mark.parametrize(
    ("name", "stem"),
    [("main", "model_main"), ("String", "model_string"), ("3d", "model_3d"), ("aux", "model_aux")],
)
def test_a_name_that_would_clash_is_changed(tmp_path, name, stem):
    pyloader.export({name: INT8}, tmp_path, target=M4, layout="single")
    run(need_tool("cc"), *STRICT, "-I.", "-fsyntax-only", f"{stem}.c", cwd=tmp_path)


def test_what_two_files_cannot_hold_is_refused(tmp_path):
    for options in ({"agent": True}, {"build": True}):
        with pytest.raises(pyloader.InputError, match="need the folder layout"):
            pyloader.export(INT8, tmp_path, target=M4, layout="single", **options)
    with pytest.raises(pyloader.InputError, match=r"no layout 'keil'.*'zephyr'"):
        pyloader.export(INT8, tmp_path, target=M4, layout="keil")
    assert not list(tmp_path.iterdir())


def test_relax_as_source_but_not_as_objects_or_with_float16_on_arm(tmp_path):
    need_module("tvm")
    from support import relax_models

    def export(model, compiled_for):
        module, weights, inputs, outputs = relax_models.case(model)
        package = pyloader.from_relax(module, weights, compiled_for)
        add_export(
            tmp_path, {"relax": package}, scratch=dict.fromkeys(package._graph.functions, 8192)
        )
        return {"relax": [(inputs, outputs)]}

    thumb = {"kind": "llvm", "mtriple": "thumbv7em-none-eabi", "mcpu": M4}
    with pytest.raises(pyloader.UnsupportedError, match="objects cannot go into a C file"):
        export(relax_models.ranking, thumb)
    with pytest.raises(pyloader.UnsupportedError, match="float16 need a flag"):
        export(relax_models.half_precision, "c")
    samples = export(relax_models.ranking, "c")
    write_main(tmp_path, ["relax.h"], samples)
    assert_sent(make(tmp_path, "gcc", M4, "-O0"), samples, 1e-4)
