"""Seeded graphs, and the many ways in which JSON can spell one."""

import json
from itertools import accumulate

DTYPES = [
    *("float16", "float32", "float64", "bfloat16", "int8", "int16", "int32", "int64", "uint8"),
    *("uint64", "bool", "uint1", "float32x4", "e4m3_float8", "e5m2_float8", "float8_e4m3fnuz"),
]
NAMES = [
    "x",
    "p0",
    "",
    "a/b:0",
    'q"uo\\te',
    "\t\n\b\f\r",
    "größe",
    "重み",
    "🧮",
    "nodes",
    "n" * 300,
]
FUNCTIONS = {"add": "", "fused_конв": "", "__nop_": "", "npu_0": "npu", "npu/🧮": "другой"}
UNKNOWN_KEYS = ["hash", "", "nam", "names", "Shape", "dtype", "op_", "ключ", "func_name" * 9]
UNKNOWN_VALUES = [
    None,
    True,
    False,
    -1.5e-30,
    10**30,
    '}]\\"',
    [],
    {},
    ["size_t", 5],
    {"nodes": [[{"op": "conv"}]]},
]


def document(nodes, entries, heads):
    """The least that a graph needs. Each entry starts with a shape and a dtype."""
    return {
        "nodes": nodes,
        "arg_nodes": [index for index, node in enumerate(nodes) if node["op"] == "null"],
        "heads": heads,
        "attrs": {
            "shape": ["list_shape", [entry[0] for entry in entries]],
            "dltype": ["list_str", [entry[1] for entry in entries]],
        },
    }


def random_graph(rng, devices=(1,), flatten=True):
    """Returns the document, and each possible weight's shape and dtype by name."""
    nodes, entries, references, widths, weights = [], [], [], [], {}

    def some(fields):
        return {key: value for key, value in fields.items() if rng.random() < 0.6}

    def unknown():
        return {
            key: rng.choice(UNKNOWN_VALUES) for key in rng.sample(UNKNOWN_KEYS, rng.randrange(3))
        }

    def new_entry():
        shape = rng.choices([0, 1, 2, 3, 5, 16], [1, 4, 4, 4, 4, 4], k=rng.randrange(4))
        return shape, rng.choice(DTYPES), rng.choice(devices)

    def pick(count):
        return [rng.randrange(len(entries)) for _ in range(count)]

    def refer(chosen):
        return [references[entry] + rng.choice([[], [0], [3]]) for entry in chosen]

    def add(node, outputs):
        references.extend([len(nodes), output] for output in range(len(outputs)))
        nodes.append(some({"name": rng.choice(NAMES)}) | node | unknown())
        entries.extend(outputs)
        widths.append(len(outputs))

    def call(function, inputs, outputs, **attrs):
        counts = {"num_inputs": str(len(inputs)), "num_outputs": str(len(outputs))}
        attrs = some({"flatten_data": "0"}) | attrs
        attrs |= some(counts) if len(outputs) == 1 else counts
        attrs |= {"func_name": function} | unknown()
        add(
            {"op": "tvm_op", "inputs": refer(inputs), rng.choice(["attrs", "attr"]): attrs}, outputs
        )

    for index in range(rng.randint(1, 40)):
        kind = rng.choice(["input", "weight", "view", "copy", *["call"] * 4]) if index else "input"
        if kind == "input":
            add({"op": "null"} | some({"inputs": [], "attrs": unknown()}), [new_entry()])
        elif kind == "weight":
            name, (shape, _, device) = f"{rng.choice(NAMES)}.{index}", new_entry()
            weights[name] = shape, "float32"
            add({"op": "null", "name": name}, [(shape, "float32", device)])
        elif kind == "view":
            inputs = pick(rng.randint(1, 2))
            shape, dtype, device = entries[inputs[0]]
            call("__nop", inputs, [([1, *reversed(shape)], dtype, device)])
        elif kind == "copy":
            inputs = pick(1)
            call("__copy", inputs, [(*entries[inputs[0]][:2], rng.choice(devices))])
        else:
            function = rng.choice(list(FUNCTIONS))
            attrs = {"Compiler": FUNCTIONS[function]} if FUNCTIONS[function] else {}
            if flatten and rng.random() < 0.3:
                attrs["flatten_data"] = "1"
            call(
                function,
                pick(rng.randrange(4)),
                [new_entry() for _ in range(rng.choice([1, 1, 2, 3]))],
                **attrs,
            )

    graph = document(nodes, entries, refer(pick(rng.randint(1, 4))))
    rng.shuffle(graph["arg_nodes"])
    placed = {"device_index": ["list_int", [entry[2] for entry in entries]]}
    optional = {
        "storage_id": ["list_int", [rng.randint(-1, 3) for _ in entries]],
        "storage_scope": ["list_str", rng.choices(["", "global"], k=len(entries))],
    }
    graph["attrs"] |= (placed if len(devices) > 1 else some(placed)) | some(optional) | unknown()
    return graph | some({"node_row_ptr": [0, *accumulate(widths)]}) | unknown(), weights


def spell(graph, rng):
    """JSON with its own key order, white space, escapes and byte order mark."""
    spaces = rng.choice([[""], [" "], ["", " ", "\t", "\r\n", "\n" + " " * 19]])
    escape_rate = rng.choice([0, 0.1, 1])

    def character(letter):
        if rng.random() >= escape_rate:
            return json.dumps(letter, ensure_ascii=False)[1:-1]
        if letter == "/":
            return "\\/"
        units = letter.encode("utf-16-be").hex(" ", 2).split()
        return "".join("\\u" + rng.choice([unit, unit.upper()]) for unit in units)

    def text(value):
        if isinstance(value, dict):
            pairs = rng.sample(list(value.items()), len(value))
            body = (
                "{"
                + ",".join(f"{text(key)}:{text(item)}" for key, item in pairs)
                + rng.choice(spaces)
                + "}"
            )
        elif isinstance(value, list):
            body = "[" + ",".join(map(text, value)) + rng.choice(spaces) + "]"
        elif isinstance(value, str):
            body = '"' + "".join(map(character, value)) + '"'
        else:
            body = json.dumps(value)
        return rng.choice(spaces) + body + rng.choice(spaces)

    return text(graph).encode(rng.choice(["utf-8", "utf-8-sig"]))
