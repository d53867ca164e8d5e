"""Relax modules give the outputs of TVM's VM, with no TVM in the runtime."""

import json
import sys
from functools import cache

import numpy as np
import pytest

import pyloader
from support import ROOT, need_tool, run
from support import relax_models as models
from support.relax_models import assert_same, case, op, relax, tvm

PROGRAM = ROOT / "tests" / "c" / "run_model.c"
HEADERS = f"-I{ROOT / 'csrc' / 'abi' / 'include'}"
CORTEX_M4 = {"kind": "llvm", "mtriple": "thumbv7em-none-eabi", "mcpu": "cortex-m4"}
each_model = pytest.mark.parametrize("build", [models.cnn, models.ranking, models.transformer])
each_target = pytest.mark.parametrize("target", ["llvm", "c"])


@cache
def package(build, target="llvm", output=None):
    return pyloader.from_relax(*case(build)[:2], target, output=output)


def dense():
    return models.module(lambda emit, x, w: op.matmul(x, w), {"x": (2, 3)}, {"a.w": (3, 4)})


def run_from_c(program, folder, build, library):
    *_, inputs, expected = case(build)
    for index, array in enumerate(inputs):
        array.tofile(folder / f"input{index}")
    run(program, folder, 2, folder / "graph.json", folder / "model.params", library)
    found = [
        np.fromfile(folder / f"output{index}", array.dtype).reshape(array.shape)
        for index, array in enumerate(expected)
    ]
    assert_same(found, expected)
    assert "tvm" not in run("readelf", "-d", program, *filter(None, [library])).replace(
        str(folder), ""
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory, static_library):
    path = tmp_path_factory.mktemp("program") / "run_model"
    run(need_tool("cc"), PROGRAM, *static_library, "-o", path)
    return path


@each_model
@each_target
def test_python_matches_the_vm(build, target, tmp_path):
    *_, inputs, expected = case(build)
    package(build, target).save(tmp_path)
    assert (tmp_path / {"llvm": "lib.so", "c": "kernels.c"}[target]).exists()
    assert_same(pyloader.load(package(build, target)).run(inputs), expected)
    assert_same(pyloader.load(tmp_path, threads=2).run(inputs), expected)


@each_model
@each_target
def test_c_matches_the_vm(build, target, program, tmp_path):
    package(build, target).save(tmp_path)
    library = tmp_path / "lib.so"
    if target == "c":
        flags = ["-shared", "-fPIC", "-Werror=implicit-function-declaration", HEADERS]
        run("cc", *flags, tmp_path / "kernels.c", "-lm", "-o", library)
    run_from_c(program, tmp_path, build, library)


def test_an_object_loads_and_links_as_a_system_library(static_library, tmp_path):
    mod, weights, inputs, expected = case(models.ranking)
    prefixed = mod.with_attr("system_lib_prefix", "ranking_")
    pyloader.from_relax(prefixed, weights, output="object").save(tmp_path)
    model = pyloader.load(tmp_path)
    assert all(node.function.startswith("ranking_") for node in model.nodes)
    assert_same(model.run(inputs), expected)
    run("cc", PROGRAM, tmp_path / "kernels.o", *static_library, "-o", tmp_path / "linked")
    run_from_c(tmp_path / "linked", tmp_path, models.ranking, "")


@each_target
def test_float16(target):
    *_, inputs, expected = case(models.half_precision)
    assert_same(pyloader.load(package(models.half_precision, target)).run(inputs), expected, 2e-3)


@pytest.mark.parametrize("build", [models.ranking, models.half_precision])
def test_source_compiles_for_a_microcontroller(build, tmp_path):
    package(build, "c").save(tmp_path)
    flags = ["-mcpu=cortex-m4", "-mfp16-format=ieee", "-Werror=implicit-function-declaration"]
    run(need_tool("arm-none-eabi-gcc"), *flags, HEADERS, "-c", "kernels.c", cwd=tmp_path)
    assert "__tvm_ffi_tvmgen_" in run("readelf", "-sW", tmp_path / "kernels.o")


def test_weights_keep_their_names_and_are_folded_for_another_cpu():
    mod, weights, *_ = case(models.cnn)
    built = pyloader.from_relax(mod, weights, tvm.target.Target(CORTEX_M4))
    assert [kernel.kind for kernel in built.kernels] == ["object"]
    expected = {
        "conv1.weight": weights["conv1.weight"],
        "conv1.bias.folded": weights["conv1.bias"].reshape(1, 4, 1, 1),
        "conv2.weight": weights["conv2.weight"],
        "dense.weight.folded": weights["dense.weight"].T,
    }
    np.testing.assert_equal(dict(built.params), expected)
    with pytest.raises(pyloader.UnsupportedError, match="the kernels are for"):
        pyloader.load(built)


def test_unused_inputs_stay_and_unused_weights_go():
    model = pyloader.load(package(models.ranking))
    assert [spec.name for spec in model.inputs] == ["x", "ignored"]
    assert "unused" not in package(models.ranking).params


@pytest.mark.parametrize("shape", [None, (3, 2)])
def test_identity_and_reshape_need_no_kernels(shape):
    mod, _ = models.module(lambda emit, x: op.reshape(x, shape) if shape else x, {"x": (2, 3)})
    built, x = pyloader.from_relax(mod), np.arange(6, dtype="float32").reshape(2, 3)
    assert not built.kernels
    calls = [node["attrs"]["func_name"] for node in json.loads(built.graph_json)["nodes"][1:]]
    assert calls == (["__nop"] if shape else [])
    assert_same(pyloader.load(built).run(x), [x.reshape(shape or x.shape)], 0)


@pytest.mark.parametrize("form", ["attached", "detached", "list", "names"])
def test_each_form_of_params(form):
    mod, weights, (x,), expected = case(dense)
    attached = mod.clone()
    attached["main"] = mod["main"].with_attr("params", [tvm.runtime.tensor(weights["a.w"])])
    arguments = {
        "attached": (attached,),
        "detached": relax.frontend.detach_params(attached),
        "list": (mod, list(weights.values())),
        "names": (mod, weights),
    }[form]
    before = arguments[0].script()
    built = pyloader.from_relax(*arguments)
    assert list(built.params) == ["a.w"] and arguments[0].script() == before
    assert_same(pyloader.load(built).run(x), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": None}, "lack 'a.w'"),
        ({"params": []}, "takes 1 weights"),
        ({"params": {"w": np.zeros(1)}}, "no parameter 'w'"),
        ({"params": [np.zeros((3, 4))]}, r"'a.w' must be float32\[3, 4\], not float64"),
        ({"target": "nonsense"}, "does not accept the target"),
        ({"target": "vulkan"}, "'vulkan' needs"),
        ({"output": "source"}, "needs the target 'c'"),
        ({"output": "exe"}, "output must be"),
        ({"target": CORTEX_M4, "output": "library"}, "set CC"),
    ],
)
def test_bad_arguments(options, message, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    mod, weights = dense()
    with pytest.raises(pyloader.Error, match=message):
        pyloader.from_relax(mod, **{"params": weights, **options})


def test_dynamic_shapes_are_refused_by_name():
    mod, _ = models.module(lambda emit, x: x + x, {"tokens": (tvm.tirx.Var("batch", "int64"), 4)})
    with pytest.raises(pyloader.UnsupportedError, match=r"'tokens'.*dimension 0 is 'batch'"):
        pyloader.from_relax(mod)
    mod, _ = models.module(lambda emit, x: op.unique(x), {"x": (4,)})
    with pytest.raises(pyloader.UnsupportedError, match="unique"):
        pyloader.from_relax(mod)


def test_control_flow_is_refused_by_name():
    flag, x = (
        relax.Var("flag", relax.TensorType((), "bool")),
        relax.Var("x", relax.TensorType((2,), "float32")),
    )
    builder = relax.BlockBuilder()
    with builder.function("main", [flag, x]):
        builder.emit_func_output(builder.emit(relax.If(flag, x + x, x), "chosen"))
    with pytest.raises(pyloader.UnsupportedError, match="'chosen' comes from an 'if'"):
        pyloader.from_relax(builder.get())


@each_target
def test_a_kernels_error_text_reaches_the_caller(target):
    good = package(dense, target)
    wrong = pyloader.Package(good.graph_json.replace(b"[2,3]", b"[5,3]"), good.params, good.kernels)
    with pytest.raises(pyloader.KernelError, match=r"ValueError: .*shape\[0\]"):
        pyloader.load(wrong).run(np.zeros((5, 3), "float32"))


def test_a_vm_export_is_refused_by_name(tmp_path):
    models.executable(dense()[0]).export_library(str(tmp_path / "vm.so"))
    with pytest.raises(pyloader.UnsupportedError, match=r"Relax VM.*from_relax"):
        pyloader.load(tmp_path / "vm.so")


BESIDE_TVM = """
import sys, numpy as np, pytest
if sys.argv[2] == "before":
    import tvm
import pyloader
assert ("tvm" in sys.modules) == (sys.argv[2] == "before")
good = pyloader.load(sys.argv[1])
wrong = pyloader.load(sys.argv[1] + "/wrong")
weight, x = pyloader.load_params(sys.argv[1] + "/model.params")["a.w"], np.ones((2, 3), "float32")
good.run(x)
import tvm
vm = tvm.relax.VirtualMachine(tvm.runtime.load_module(sys.argv[1] + "/vm/vm.so"), tvm.cpu())["main"]
theirs = tvm.runtime.load_module(sys.argv[1] + "/vm/kernel.so")["matmul"]
for _ in range(2):
    expected = vm(tvm.runtime.tensor(x), tvm.runtime.tensor(weight)).numpy()
    np.testing.assert_allclose(good.run(x)[0], expected, atol=1e-6)
    with pytest.raises(pyloader.KernelError, match="ValueError: .*shape"):
        wrong.run(np.ones((5, 3), "float32"))
    with pytest.raises(TypeError, match="Expected 3 arguments"):
        theirs()
    with pytest.raises(Exception, match="shape"):
        vm(tvm.runtime.tensor(x.T.copy()), tvm.runtime.tensor(weight))
"""


@pytest.mark.parametrize("order", ["before", "after"])
def test_tvm_in_the_same_process(order, tmp_path):
    good, mod = package(dense), dense()[0]
    good.save(tmp_path)
    graph = good.graph_json.replace(b"[2,3]", b"[5,3]")
    pyloader.Package(graph, good.params, good.kernels).save(tmp_path / "wrong")
    (tmp_path / "vm").mkdir()
    models.executable(mod).export_library(str(tmp_path / "vm" / "vm.so"))
    kernel = relax.transform.LegalizeOps()(mod)["matmul"].with_attr("global_symbol", "matmul")
    tvm.tirx.build(kernel, "llvm").export_library(str(tmp_path / "vm" / "kernel.so"))
    run(sys.executable, "-c", BESIDE_TVM, tmp_path, order)


def test_the_example(tmp_path):
    printed = run(sys.executable, ROOT / "examples" / "from_relax" / "main.py", tmp_path)
    assert "matches NumPy: True" in printed
    assert [spec.name for spec in pyloader.load(tmp_path).inputs] == ["x"]


def mathematics():
    names = "abs ceil cos erf exp floor log round rsqrt sign sqrt trunc isnan isinf"

    def body(emit, x):
        return relax.Tuple([getattr(op, name)(x) for name in names.split()])

    return models.module(body, {"x": (16,)}, dtype="float16")


def test_float16_mathematics_in_c():
    *_, inputs, expected = case(mathematics)
    assert_same(pyloader.load(package(mathematics, "c")).run(inputs), expected, 4e-3)


def test_a_library_that_tvm_exported_has_its_slots_filled(tmp_path):
    mod, weights, inputs, expected = case(models.ranking)
    from pyloader.frontends.relax.graph import MainFunction
    from pyloader.frontends.relax.lowering import lower

    lowered, names = lower(mod, weights, tvm.target.Target("llvm"))
    kernels = MainFunction(lowered, names, "").kernels.items()
    named = {name: kernel.with_attr("global_symbol", name) for name, kernel in kernels}
    tvm.tirx.build(tvm.IRModule(named), "llvm").export_library(str(tmp_path / "slots.so"))
    assert "__TVMFFIFunctionCall" in run("readelf", "-sW", tmp_path / "slots.so")
    model = pyloader.load(package(models.ranking), lib=tmp_path / "slots.so", threads=2)
    assert_same(model.run(inputs), expected)


@pytest.mark.parametrize("private", [True, False])
def test_other_functions_are_inlined_and_weights_alone_are_folded(private):
    a, x, w = (relax.Var(name, relax.TensorType((3,), "float32")) for name in "axw")
    builder = relax.BlockBuilder()
    with builder.function("square", [a], private=private):
        square = builder.emit_func_output(a * a)
    with builder.function("main", [x, w]):
        builder.emit_func_output([square(x) + square(w), op.negative(w)])
    values = np.float32([1, 2, 3])
    model = pyloader.load(pyloader.from_relax(builder.get(), [values]))
    assert len(model.nodes) == 1
    assert_same(model.run(values + 1), [np.float32([5, 13, 25]), -values])
