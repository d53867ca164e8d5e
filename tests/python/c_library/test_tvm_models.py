"""Models that TVM compiled give TVM's own outputs when a C program runs them."""

import json
import platform
import tarfile

import numpy as np
import pytest

from support import DATA, ROOT, need_tool, run, shared

PROGRAM = ROOT / "tests" / "c" / "run_model.c"
HEADERS = f"-I{ROOT / 'csrc' / 'abi' / 'include'}"
SMALL = ["digits", "wiring", "dtypes", "chain1000", "ad_int8", "kws_int8"]
LARGE = ["resnet8_int8", "upsampler_int8", "vww_float32"]
x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are for x86_64")


@pytest.fixture(scope="module")
def program(tmp_path_factory, static_library):
    path = tmp_path_factory.mktemp("program") / "run_model"
    run(need_tool("cc"), "-Wall", "-Wextra", "-Werror", PROGRAM, *static_library, "-o", path)
    return path


def check(program, folder, case, build, files, threads=(1, 2), tolerance=0):
    """Runs `files` (graph, params, library) on the case's inputs, against the build's outputs."""
    inputs = dict(np.load(case / "inputs.npz"))
    graph = json.loads((build / "graph.json").read_bytes())
    arguments = [graph["nodes"][node]["name"] for node in graph["arg_nodes"]]
    for index, name in enumerate(name for name in arguments if name in inputs):
        (folder / f"input{index}").write_bytes(inputs[name].tobytes())
    expected = dict(np.load(build / "expected.npz"))
    for count in threads:
        run(program, folder, count, *files)
        outputs = {path.name: path.read_bytes() for path in folder.glob("output*")}
        assert outputs.keys() == expected.keys()
        for name, wanted in expected.items():
            (folder / name).unlink()
            if tolerance and wanted.dtype.kind == "f":
                found = np.frombuffer(outputs[name], wanted.dtype).reshape(wanted.shape)
                np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance)
            else:
                assert outputs[name] == wanted.tobytes(), (name, count)


def link(folder, *sources):
    run("cc", "-shared", "-fPIC", "-w", HEADERS, *sources, "-lm", "-o", folder / "linked.so")
    return folder / "linked.so"


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")


# The program opens each model twice and closes the first, which `sorting` is sensitive to.
@x86_64
@pytest.mark.parametrize("name", [*SMALL, *LARGE, "sorting"])
def test_llvm_builds_match_to_the_bit(program, tmp_path, name):
    build = shared("tvm", name, "x86_64")
    files = [build / "graph.json", build / "model.params", build / "lib.so"]
    check(program, tmp_path, build.parent, build, files)


@x86_64
@pytest.mark.parametrize(
    "form", ["factory.so", "linked_params.so", "objects.tar", "tvmc.tar", "system-lib"]
)
def test_packagings_match_to_the_bit(program, static_library, tmp_path, form):
    path = shared("tvm", "digits", "packaged-x86_64", form)
    files = ["", "", path]
    if form == "objects.tar":
        unpack(path, tmp_path)
        files[2] = link(tmp_path, *tmp_path.glob("*.o"))
    elif form == "tvmc.tar":
        unpack(path, tmp_path)
        files = [tmp_path / f"mod.{suffix}" for suffix in ("json", "params", "so")]
    elif form == "system-lib":
        program = tmp_path / "with_kernels"
        run("cc", PROGRAM, path / "kernels.o", *static_library, "-o", program)
        files = [path / "graph.json", path / "model.params", ""]
    check(program, tmp_path, path.parents[1], path.parents[1] / "x86_64", files)


@pytest.mark.parametrize("name", SMALL)
def test_c_builds_match(program, tmp_path, name):
    if (DATA / name / "kernels.c").exists():
        case = build = DATA / name
    else:
        case, build = shared("tvm", name), shared("tvm", name, "c")
    files = [build / "graph.json", build / "model.params", link(tmp_path, build / "kernels.c")]
    check(program, tmp_path, case, build, files, threads=[1], tolerance=1e-5)


def test_model_library_format_matches(program, tmp_path):
    case = shared("tvm", "digits")
    unpack(case / "mlf.tar", tmp_path)
    library = link(tmp_path, *tmp_path.glob("codegen/host/src/*.c"))
    files = [next(tmp_path.rglob("*.graph")), next(tmp_path.rglob("*.params")), library]
    check(program, tmp_path, case, case / "c", files, tolerance=1e-5)
