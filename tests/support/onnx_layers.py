"""Seeded ONNX models of one layer, with odd shapes and every attribute."""

import numpy as np
from onnx import helper, numpy_helper

LAYERS = {}
"""By name, what makes a (model, input) from a `Random`."""


def layer(make):
    LAYERS[make.__name__] = make
    return make


class Random:
    def __init__(self, seed):
        self._generator = np.random.default_rng(seed)

    def floats(self, *shape):
        return np.asarray(self._generator.standard_normal(shape), np.float32)

    def number(self, low, high):
        return int(self._generator.integers(low, high + 1))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def maybe(self, *shape):
        return self.pick(None, self.floats(*shape))

    def tensor(self, least_rank, most_rank):
        return self.floats(*self.numbers(self.number(least_rank, most_rank), 1, 5))

    def axis(self, x):
        return self.number(-x.ndim, x.ndim - 1)


def one_node(op, x, *constants, opset=19, outputs=("y",), **attrs):
    domain, _, op = op.rpartition(".")
    names = ["" if each is None else f"c{index}" for index, each in enumerate(constants)]
    code = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], outputs, domain=domain, **attrs)],
        op,
        [helper.make_tensor_value_info("x", code, x.shape)],
        [helper.make_tensor_value_info(name, code, None) for name in outputs if name],
        [
            numpy_helper.from_array(c, name)
            for c, name in zip(constants, names, strict=True)
            if name
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), x


# ---- Windows


def _window(random):
    """The sizes of an input that it fits, and the attributes."""
    rank = random.pick(1, 2, 2, 3)
    taps = random.numbers(rank, 1, 4)
    attrs = {"kernel_shape": taps, "strides": random.numbers(rank, 1, 3)}
    if random.pick(True, False, False):
        attrs["auto_pad"] = random.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        # With a stride beyond the window, ONNX Runtime's padding goes below zero.
        attrs["strides"] = list(map(min, attrs["strides"], taps))
    else:
        attrs["pads"] = [random.number(0, size - 1) for size in taps * 2]
        attrs["dilations"] = random.numbers(rank, 1, random.pick(1, 2))
    return [2 * size + random.number(0, 4) for size in taps], attrs


def _convolution(random):
    (sizes, attrs), groups = _window(random), random.pick(1, 1, 2, 3)
    inputs, outputs = random.numbers(2, 1, 3)
    x = random.floats(random.number(1, 2), groups * inputs, *sizes)
    w = random.floats(groups * outputs, inputs, *attrs["kernel_shape"])
    return (x, w, random.maybe(len(w))), {**attrs, "group": groups}


@layer
def conv(random):
    inputs, attrs = _convolution(random)
    return one_node("Conv", *inputs, **attrs)


@layer
def fused_conv(random):
    inputs, attrs = _convolution(random)
    name, parameters = random.pick(
        ("Relu", None),
        ("Tanh", None),
        ("Sigmoid", None),
        ("LeakyRelu", [0.3]),
        ("Clip", [-0.5, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
    )
    attrs |= {"activation": name, "activation_params": parameters}
    return one_node("com.microsoft.FusedConv", *inputs, **attrs)


@layer
def conv_transpose(random):
    (x, w, bias), attrs = _convolution(random)
    w = random.floats(x.shape[1], len(w) // attrs["group"], *w.shape[2:])
    if "pads" in attrs and random.pick(True, False):
        attrs["output_padding"] = [random.number(0, step - 1) for step in attrs["strides"]]
    elif "pads" in attrs:
        del attrs["pads"]
        axes = zip(x.shape[2:], attrs["strides"], w.shape[2:], attrs["dilations"], strict=True)
        attrs["output_shape"] = [
            (size - 1) * step + (taps - 1) * gap + random.number(0, 1)
            for size, step, taps, gap in axes
        ]
    return one_node("ConvTranspose", x, w, bias, **attrs)


def _pool(random):
    sizes, attrs = _window(random)
    attrs["ceil_mode"] = random.pick(0, 1) if "pads" in attrs else 0
    return random.floats(*random.numbers(2, 1, 3), *sizes), attrs


@layer
def max_pool(random):
    x, attrs = _pool(random)
    x = random.pick(x, x, (x * 25).astype(np.int8), (x * 25 + 128).astype(np.uint8))
    return one_node("MaxPool", x, **attrs)


@layer
def average_pool(random):
    (x, attrs), counts_padding = _pool(random), random.pick(0, 1)
    if counts_padding and attrs["ceil_mode"]:
        del attrs["dilations"]
    return one_node("AveragePool", x, count_include_pad=counts_padding, **attrs)


@layer
def lp_pool(random):
    x, attrs = _pool(random)
    return one_node("LpPool", x, p=random.number(1, 3), **attrs)


@layer
def global_pool(random):
    op = random.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
    return one_node(op, random.tensor(3, 5))


# ---- Resizing


@layer
def resize(random):
    mode = random.pick("nearest", "linear", "linear", "cubic")
    rank = 2 if mode == "cubic" else random.pick(1, 2, 2, 3)
    x = random.floats(*random.numbers(2, 1, 3), *random.numbers(rank, 3, 9))
    attrs = {
        "mode": mode,
        "coordinate_transformation_mode": random.pick(
            "half_pixel",
            "half_pixel_symmetric",
            "pytorch_half_pixel",
            "align_corners",
            "asymmetric",
        ),
        "nearest_mode": random.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "exclude_outside": random.pick(0, 1) if mode == "cubic" else 0,
    }
    if random.pick(True, False):
        sizes = np.array([*x.shape[:2], *random.numbers(rank, 1, 14)])
        return one_node("Resize", x, None, None, sizes, **attrs)
    scales = np.float32([1, 1, *(random.pick(0.5, 0.7, 1, 1.5, 2, 3) for _ in range(rank))])
    return one_node("Resize", x, None, scales, **attrs)


@layer
def old_resize(random):
    x, mode = random.floats(1, 2, *random.numbers(2, 3, 7)), random.pick("nearest", "linear")
    opset = random.pick(7, 9, 10)
    choices = [1.0, 1.5, 2.0, 3.0, *([0.4, 0.75] if opset == 10 else [])]
    scales = [1.0, 1.0, random.pick(*choices), random.pick(*choices)]
    if opset == 7:
        return one_node("Upsample", x, opset=7, mode=mode, scales=scales)
    op = "Upsample" if opset == 9 else "Resize"
    return one_node(op, x, np.float32(scales), opset=opset, mode=mode)


@layer
def resize_with_channels_last(random):
    x, mode = random.floats(1, *random.numbers(3, 2, 6)), random.pick("nearest", "linear")
    return one_node("Resize", x, None, np.float32([1, 2, random.pick(1.5, 3), 1]), mode=mode)


# ---- Products


@layer
def gemm(random):
    (rows, depth, units), (swap_a, swap_b) = random.numbers(3, 1, 9), random.numbers(2, 0, 1)
    a, b = random.floats(rows, depth), random.floats(depth, units)
    c = random.maybe(*random.pick((), (units,), (1, units), (rows, 1), (rows, units)))
    attrs = {"alpha": random.pick(1.0, -0.5), "beta": random.pick(1.0, 2.0)}
    op = random.pick("Gemm", "com.microsoft.FusedGemm")
    if op != "Gemm":
        attrs |= {"activation": "LeakyRelu", "activation_alpha": 0.25}
    a, b = a.T.copy() if swap_a else a, b.T if swap_b else b
    return one_node(op, a, b, c, transA=swap_a, transB=swap_b, **attrs)


@layer
def matmul(random):
    a_shape = random.pick((7,), (3, 7), (2, 3, 7), (4, 1, 3, 7))
    b_shape = random.pick((7,), (7, 5), (1, 7, 5), (2, 7, 5), (1, 1, 1, 7, 5))
    return one_node("MatMul", random.floats(*a_shape), random.floats(*b_shape))


@layer
def fused_matmul(random):
    flags = {name: random.pick(0, 1) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    a, b = random.floats(3, 3, 3), random.floats(3, 3, 3)
    return one_node("com.microsoft.FusedMatMul", a, b, alpha=0.5, **flags)


@layer
def einsum(random):
    equation = random.pick(
        "bij,bjk->bik",
        "bhqd,bhkd->bhqk",
        "ij,kj",
        "i,j->ji",
        "ii->i",
        "iji->j",
        "ij,jk,kl->li",
        "...ij,...jk->...ik",
        "ijk,jl->l",
    )
    sizes = {letter: random.number(1, 4) for letter in sorted(set(equation))}
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    inputs = [random.floats(*map(sizes.get, term)) for term in terms]
    return one_node("Einsum", *inputs, equation=equation)


# ---- Normalizations


@layer
def softmax(random):
    x, op = random.tensor(2, 4), random.pick("Softmax", "LogSoftmax", "Hardmax")
    return one_node(op, x, opset=random.pick(11, 13), axis=random.pick(None, random.axis(x)))


@layer
def batch_normalization(random):
    x = random.tensor(2, 5)
    scale, bias, mean, deviation = random.floats(4, x.shape[1])
    return one_node("BatchNormalization", x, scale, bias, mean, deviation**2, epsilon=0.01)


@layer
def instance_normalization(random):
    x = random.tensor(3, 5)
    return one_node("InstanceNormalization", x, *random.floats(2, x.shape[1]), epsilon=0.01)


@layer
def group_normalization(random):
    x, groups = random.floats(2, 6, *random.numbers(2, 1, 4)), random.pick(1, 2, 3)
    attrs = {"num_groups": groups, "epsilon": 0.01}
    return one_node("GroupNormalization", x, *random.floats(2, 6), opset=21, **attrs)


@layer
def layer_normalization(random):
    x = random.tensor(1, 4)
    attrs = {"axis": random.axis(x), "epsilon": 0.01}
    scale, bias = random.floats(2, *x.shape[attrs["axis"] :])
    op = random.pick("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
    if op != "LayerNormalization":
        return one_node(op, x, scale, opset=23, **attrs)
    return one_node(op, x, scale, random.pick(None, bias), outputs=["y", "mean", "gain"], **attrs)


@layer
def skip_layer_normalization(random):
    x, skip = random.floats(2, 2, 3, random.number(3, 9))
    simplified = random.pick("", "Simplified")
    vectors = random.floats(2 if simplified else 3, x.shape[-1])
    op = f"com.microsoft.Skip{simplified}LayerNormalization"
    return one_node(op, x, skip, *vectors, outputs=["y", "", "", "sum"], epsilon=0.01)


@layer
def lp_normalization(random):
    x = np.maximum(random.tensor(1, 4), 0)
    return one_node("LpNormalization", x, axis=random.axis(x), p=random.pick(1, 2))


@layer
def local_response_normalization(random):
    attrs = {"size": random.pick(1, 3, 5), "alpha": 0.5, "beta": 0.6, "bias": 1.5}
    return one_node("LRN", random.tensor(4, 4), **attrs)


# ---- Recurrent layers


@layer
def recurrent(random):
    op, gates = random.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction = random.pick("forward", "reverse", "bidirectional")
    count, (steps, batch, depth, units) = 1 + (direction[0] == "b"), random.numbers(4, 1, 5)
    inputs = [
        random.floats(steps, batch, depth),
        random.floats(count, gates * units, depth),
        random.floats(count, gates * units, units),
        random.maybe(count, 2 * gates * units),
        random.pick(None, np.full(batch, steps, np.int32)),
        random.maybe(count, batch, units),
    ]
    attrs = {"direction": direction, "hidden_size": units, "clip": random.pick(None, 1.5)}
    outputs = ["y", "hidden"]
    if op == "LSTM":
        inputs += [random.maybe(count, batch, units), random.maybe(count, 3 * units)]
        outputs.append("cell")
    elif op == "GRU":
        attrs["linear_before_reset"] = random.pick(0, 1)
    else:
        attrs["activations"] = [random.pick("Tanh", "Relu", "Sigmoid") for _ in range(count)]
    return one_node(op, *inputs, outputs=outputs, **attrs)
