"""Relax modules with seeded weights, and TVM's VM as their reference. Imports TVM."""

from functools import cache

import numpy as np

from support import need_module

tvm = need_module("tvm")
relax = tvm.relax
op = relax.op


def module(body, inputs, weights=None, dtype="float32"):
    """Returns the module and its weights by name. `inputs` and `weights` give shapes by name."""
    weights = weights or {}
    variables = [
        relax.Var(name, relax.TensorType(shape, dtype))
        for name, shape in (inputs | weights).items()
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", variables, {"num_input": len(inputs)}):
        with builder.dataflow():
            result = builder.emit_output(body(builder.emit, *variables))
        builder.emit_func_output(result)
    random = np.random.default_rng(1)
    values = {name: random.normal(0, 0.2, shape).astype(dtype) for name, shape in weights.items()}
    return builder.get(), values


def inputs_of(mod):
    main, random = mod["main"], np.random.default_rng(2)
    return [
        random.normal(size=[int(size) for size in v.ty.shape.values]).astype(str(v.ty.dtype))
        for v in list(main.params)[: int(main.attrs["num_input"])]
    ]


def flat(result):
    if isinstance(result, tvm.runtime.Tensor):
        return [result.numpy()]
    return [array for item in result for array in flat(item)]


def executable(mod):
    with tvm.target.Target("llvm"):
        mod = relax.backend.DispatchSortScan()(relax.transform.DecomposeOpsForInference()(mod))
    return tvm.compile(mod, "llvm")


def virtual_machine(mod):
    main = relax.VirtualMachine(executable(mod), tvm.cpu())["main"]
    return lambda *arrays: flat(main(*map(tvm.runtime.tensor, arrays)))


def cnn():
    def body(emit, image, first, bias, second, dense):
        x = op.nn.conv2d(image, first, padding=1) + op.reshape(bias, (1, 4, 1, 1))
        x = op.nn.max_pool2d(op.nn.relu(x), (2, 2), (2, 2))
        x = op.nn.avg_pool2d(op.clip(op.nn.conv2d(x, second), 0, 6), (2, 2), (2, 2))
        return op.nn.softmax(op.matmul(op.reshape(x, (1, 54)), op.permute_dims(dense)))

    weights = {"conv1.weight": (4, 3, 3, 3), "conv1.bias": (4,), "conv2.weight": (6, 4, 3, 3)}
    return module(body, {"image": (1, 3, 16, 16)}, weights | {"dense.weight": (10, 54)})


def ranking():
    def body(emit, x, ignored, weight, unused):
        scores = emit(op.matmul(x, weight) + relax.const(np.linspace(0, 1, 40, dtype="float32")))
        halves = emit(op.split(scores, 2, axis=1))
        order = relax.Tuple([op.sort(halves[0]), op.argsort(halves[1], descending=True)])
        nested = relax.Tuple([op.topk(scores, k=3), order])
        return relax.Tuple([nested, op.cumsum(scores, axis=1), x, weight, scores, scores])

    return module(body, {"x": (8, 6), "ignored": (2,)}, {"weight": (6, 40), "unused": (3,)})


def transformer():
    def body(emit, x, gain, shift, qkv, out, up, down):
        parts = emit(op.split(op.matmul(op.nn.layer_norm(x, gain, shift, -1), qkv), 3, axis=-1))
        q, k, v = (op.permute_dims(op.reshape(parts[i], (8, 2, 8)), (1, 0, 2)) for i in range(3))
        mask = relax.const(np.triu(np.full((8, 8), -np.inf, "float32"), 1))
        scores = op.matmul(q, op.permute_dims(k, (0, 2, 1))) * relax.const(8**-0.5) + mask
        heads = op.permute_dims(op.matmul(op.nn.softmax(scores), v), (1, 0, 2))
        x = emit(x + op.matmul(op.reshape(heads, (8, 16)), out))
        return x + op.matmul(op.nn.gelu(op.matmul(x, up)), down)

    weights = {"gain": (16,), "shift": (16,), "qkv": (16, 48), "out": (16, 16)}
    return module(body, {"x": (8, 16)}, weights | {"up": (16, 32), "down": (32, 16)})


def half_precision():
    def body(emit, x, weight):
        y = emit(op.tanh(op.matmul(x, weight)))
        return relax.Tuple([op.nn.softmax(y), op.sigmoid(op.abs(y)), op.greater(x, op.negative(x))])

    return module(body, {"x": (2, 8)}, {"weight": (8, 4)}, "float16")


@cache
def case(build):
    """The module, its weights, some inputs, and what TVM's VM makes of them."""
    mod, weights = build()
    inputs = inputs_of(mod)
    return mod, weights, inputs, virtual_machine(mod)(*inputs, *weights.values())


def assert_same(found, expected, tolerance=1e-5):
    types = [[(array.dtype, array.shape) for array in arrays] for arrays in (found, expected)]
    assert types[0] == types[1], types
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=tolerance)
