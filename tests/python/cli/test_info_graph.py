"""`packrt info --graph`, `--dot` and `--svg`."""

import html
import itertools
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import pyloader
from support import DATA, DIGITS
from support.graphs import Graph, chain

DOT_TOKEN = re.compile(r'\s*("(?:[^"\\\n]|\\.)*"|\w+|->|[][{};,=])')


def dot_tokens(text):
    assert not DOT_TOKEN.sub("", text).strip()
    return DOT_TOKEN.findall(text)


def groups(svg, kind):
    return svg.findall(f"{{*}}g[@class='{kind}']")


def tooltip(group):
    return group.find("{*}title").text


def box(group):
    rect = group.find("{*}rect")
    x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def steps_beside(svg, group):
    _, top, _, bottom = box(group)
    beside = (step for step in groups(svg, "step") if top < box(step)[1] < bottom)
    return [tooltip(step).split()[0] for step in beside]


@pytest.fixture
def show(command, tmp_path):
    def run(model, *options):
        if isinstance(model, bytes):
            (tmp_path / "graph.json").write_bytes(model)
            model = tmp_path / "graph.json"
        dot, svg = tmp_path / "out.dot", tmp_path / "out.svg"
        out = command("info", model, "--graph", "--dot", dot, "--svg", svg, *options).out
        return out, dot_tokens(dot.read_text("utf-8")), ElementTree.parse(svg).getroot()

    return run


@pytest.fixture
def branching(tmp_path):
    graph = Graph()
    x, w = graph.argument("x", (64,)), graph.argument("w", (2,))
    a, b = graph.call_many("split", [x, w], [(32,), (16,)])
    view = graph.call("__nop", a, shape=(4, 8))
    wide = graph.call("widen", b, shape=(256,))
    y = graph.call("join", view, wide, shape=(8,))
    pyloader.Package(graph.json(y), {"w": np.ones(2, "float32")}).save(tmp_path / "model")
    return tmp_path / "model"


def test_the_listing_has_a_line_for_each_node(show, branching):
    lines = show(branching)[0].splitlines()
    assert lines[:-1] == [
        "input: x float32[64]",
        "%0 = split(x, w float32[2]) -> float32[32], float32[16]",
        "%1 = __nop(%0.0) -> float32[4, 8]",
        "%2 = widen(%0.1) -> float32[256]",
        "%3 = join(%1, %2) -> float32[8]",
    ]
    assert re.fullmatch(r"output 0: .* float32\[8\] = %3", lines[-1])


def test_the_drawings_have_every_edge_and_fold_the_weights(show, branching):
    _, dot, svg = show(branching)
    edges = [dot[i - 1] + dot[i + 1] for i, token in enumerate(dot) if token == "->"]
    assert edges == ["n0n1", "n1n2", "n1n3", "n2n4", "n3n4", "n4n5"]
    assert r'"#0 split\nw float32[2]"' in dot
    assert len(groups(svg, "edge")) == len(groups(svg, "step")) == 6


def test_a_view_keeps_its_root_alive_and_the_peak_is_marked(show, branching):
    svg = show(branching)[2]
    assert len(groups(svg, "block")) == 5
    (root,) = (block for block in groups(svg, "block") if "float32[32]" in tooltip(block))
    assert "float32[4, 8]" in tooltip(root)
    assert steps_beside(svg, root) == ["#0", "#1", "#2", "#3"]
    (peak,) = groups(svg, "peak")
    assert steps_beside(svg, peak) == ["#2"]
    assert f"{4 * (64 + 32 + 16 + 256):,} bytes" in tooltip(peak)


@pytest.mark.parametrize(
    "model", [(DIGITS, "--measure-scratch"), (DATA / "wiring",), (DATA / "two_devices",)]
)
def test_blocks_never_overlap(show, model):
    blocks = groups(show(*model)[2], "block")
    assert len(blocks) > 2
    assert any("scratch of" in tooltip(block) for block in blocks) == (model[0] == DIGITS)
    for a, b in itertools.combinations(map(box, blocks), 2):
        # A tiny block is widened to one pixel.
        assert min(a[2], b[2]) - max(a[0], b[0]) <= 1.02 or min(a[3], b[3]) <= max(a[1], b[1])


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *((name, name) for name in ['"]; a -> b; "', "</title><a>]]>", "&lt;&", "\\N\\", "é图"]),
        ("a\nb\r", r"a\nb\r"),
        ("\x1b[2J\x9b\u202e\uffff", r"\x1b[2J\x9b\u202e\uffff"),
        ("a\udcff", r"a\udcff"),
    ],
)
def test_names_are_only_ever_text(show, name, shown):
    def named(text):
        graph = Graph()
        document = graph.document(graph.call(text, graph.argument(text)))
        return json.dumps(document, ensure_ascii=False).encode(errors="surrogateescape")

    def without_strings(tokens):
        return [token[0] if token[0] == '"' else token for token in tokens]

    plain_out, plain_dot, plain_svg = show(named("PLAIN"))
    out, dot, svg = show(named(name))
    assert out == plain_out.replace("PLAIN", shown)
    assert without_strings(dot) == without_strings(plain_dot)
    assert f'"#0 {shown}"' in [html.unescape(re.sub(r'\\(["\\])', r"\1", token)) for token in dot]
    assert [part.tag for part in svg.iter()] == [part.tag for part in plain_svg.iter()]
    assert f"#0 {shown}" in [part.text for part in svg.iter()]


def test_flattened_arguments_keep_their_edges(show):
    graph = Graph()
    value = graph.argument("x", (2, 3))
    for flatten in "1101":
        value = graph.call("f", value, shape=(2, 3), flatten_data=flatten)
    out, dot, svg = show(graph.json(value))
    assert re.findall(r"f\((.*)\)", out) == ["x", "%0", "%1", "%2"]
    assert out.endswith("float32[2, 3] = %3\n")
    assert dot.count("->") == len(groups(svg, "block")) == 5


def test_weights_that_do_not_fit_are_counted(show, tmp_path):
    graph, weights = Graph(), {f"w{i}": np.ones(4, "float32") for i in range(20)}
    text = graph.json(graph.call("f", *map(graph.argument, weights)))
    pyloader.Package(text, weights).save(tmp_path / "model")
    step = groups(show(tmp_path / "model")[2], "step")[0]
    label = step.findall("{*}text")[1].text
    assert len(re.findall(r"w\d+ ", label)) + int(re.search(r"and (\d+) more", label)[1]) == 20
    assert all(f"{name} float32[4]" in tooltip(step) for name in weights)


def test_a_long_graph(show):
    out, dot, svg = show(chain(*["f"] * 2000))
    assert len(out.splitlines()) == len(groups(svg, "step")) == 2002
    assert dot.count("->") == len(groups(svg, "block")) == 2001


def test_a_graph_without_nodes_or_bytes(show):
    svg = show(chain(shape=(0,)))[2]
    assert len(groups(svg, "step")) == 2 and not groups(svg, "block")


def test_refusals(command, branching, tmp_path):
    assert "no graph" in command("info", branching / "model.params", "--graph", status=1).err
    assert "--json" in command("info", branching, "--graph", "--json", status=2).err
    assert "cannot write" in command("info", branching, "--svg", tmp_path / "a/b", status=1).err
