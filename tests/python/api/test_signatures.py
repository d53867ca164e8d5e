"""A signature's names, and the signatures of one file as networks. The answers are recorded."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.ir.values import Aliases, Graph
from pyloader.targets.boards import board_named
from support import DATA, need_tool, run
from support.references import arrays
from support.tflite_builder import Operator, Tensor, write_model
from support.tflite_cases.detection import detection
from support.tflite_cases.draw import Draw
from support.tflite_subgraphs import Subgraph, write_subgraphs

TWO = DATA / "keras" / "signatures.tflite"
ORDER = DATA / "keras" / "output_order.tflite"


def recorded(path, key, side):
    """The first sample, by name."""
    start = f"signature.{key}.{side}."
    found = arrays(path.with_suffix(".npz")).items()
    return {name.removeprefix(start): rows[0] for name, rows in found if name.startswith(start)}


def assert_is(model, key):
    found, wanted = model.predict(recorded(TWO, key, "input")), recorded(TWO, key, "output")
    assert found.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], atol=1e-5)


def networks(path):
    return [stage.network for stage in pyloader.containers.open_container(path).stages]


def _bundled(folder):
    pyloader.pack(ORDER, folder / "a.prt", strip_graph=True)
    return pyloader.load(folder / "a.prt")


def _saved(folder):
    g.to_package(pyloader.from_tflite(ORDER)).save(folder)
    return pyloader.load(g.from_package(folder))


def _unpacked(folder):
    _bundled(folder)
    return pyloader.load(*pyloader.unpack(folder / "a.prt", folder / "out"))


def _pickled(_folder):
    return pickle.loads(pickle.dumps(pyloader.load(ORDER)))


@pytest.mark.parametrize("route", [_bundled, _saved, _unpacked, _pickled])
def test_names_survive(tmp_path, route):
    model = route(tmp_path)
    outputs = model.run(recorded(ORDER, "serving_default", "input"))
    found = {spec.alias: array.tolist() for spec, array in zip(model.outputs, outputs, strict=True)}
    assert found == {k: v.tolist() for k, v in recorded(ORDER, "serving_default", "output").items()}
    assert [spec.name for spec in model.inputs] == ["serving_default_x:0"]


def test_graph_module_takes_the_names():
    module = pyloader.GraphModule(pyloader.load(ORDER))
    module.run(**recorded(ORDER, "serving_default", "input"))
    for name, wanted in recorded(ORDER, "serving_default", "output").items():
        assert np.array_equal(module.get_output(name), wanted)
    assert module.get_input_index("x") == 0


def aliased(inputs, outputs):
    a, b = g.input("a", [1], "float32"), g.input("b", [1], "float32")
    return Graph([a, b, a], [a, b], ["p", "q", "r"], aliases=Aliases(inputs, outputs))


def test_names_that_collide():
    model = pyloader.load(aliased({"a": "b", "b": "c"}, {0: "q"}))
    found = model.predict({"a": [1], "b": [2]})
    assert {k: v.item() for k, v in found.items()} == {"q": 1, "q_1": 2, "r": 1}
    with pytest.raises(pyloader.InputError, match="'b' is given both by name and by alias"):
        model.run({"a": [1], "b": [2], "c": [3]})


def test_a_signature_is_chosen_by_name(command, tmp_path):
    assert_is(pyloader.load(TWO), "decode")
    assert_is(pyloader.load(TWO, network="encode"), "encode")
    with pytest.raises(pyloader.InputError, match=r"no signature 'train'.*'decode', 'encode'"):
        pyloader.load(TWO, network="train")
    assert json.loads(command("info", TWO, "--json").out)["signatures"] == ["decode", "encode"]
    np.save(tmp_path / "x.npy", np.zeros((2, 12), "float32"))
    given = "--network", "encode", "--shape", "x=2,12", "-i", f"x={tmp_path / 'x.npy'}"
    assert re.search(r"float32\[2, ?3\].*\(code\)", command("run", TWO, *given).out)


def test_signatures_come_along_in_a_bundle(command, tmp_path):
    path = tmp_path / "a.prt"
    np.savez(tmp_path / "x.npz", **recorded(TWO, "decode", "input"))
    command("pack", TWO, "-o", path, "--reference", tmp_path / "x.npz")
    assert networks(path) == ["signatures", "decode", "encode"] and pyloader.check(path)
    for network in None, "signatures", "decode":
        assert_is(pyloader.load(path, network=network), "decode")
    assert_is(pyloader.load(path, network="encode"), "encode")
    assert pyloader.unpack(path, tmp_path / "out") == [tmp_path / "out"]
    assert json.loads(command("info", path, "--json").out)["signatures"] == ["decode", "encode"]


@pytest.mark.parametrize(
    ("models", "options", "names"),
    [
        (TWO, {"network": "encode"}, ["encode"]),
        ({"encode": TWO, "decode": TWO}, {}, ["encode", "decode"]),
        ({"a": TWO, "b": TWO}, {}, ["a", "b", "a.decode", "a.encode", "b.decode", "b.encode"]),
    ],
)
def test_how_the_networks_are_named(tmp_path, models, options, names):
    pyloader.pack(models, tmp_path / "a.prt", **options)
    assert networks(tmp_path / "a.prt") == names
    made = pyloader.export(models, tmp_path / "c", target="cortex-m4", **options)
    assert list(made.arenas) == [name.replace(".", "_") for name in names]
    for name in (name for name in names if name.endswith("code")):
        assert_is(pyloader.load(tmp_path / "a.prt", network=name), name[-6:])


def test_a_file_that_is_named_like_a_signature_stays_its_first_subgraph(tmp_path):
    pyloader.pack(shutil.copy(TWO, tmp_path / "encode.tflite"), tmp_path / "a.prt")
    assert_is(pyloader.load(tmp_path / "a.prt", network="encode"), "decode")
    assert_is(pyloader.load(tmp_path / "a.prt", network="encode.encode"), "encode")


def test_a_signature_that_cannot_be_imported_is_left_out(tmp_path):
    a, b, c, d = (Tensor((4,), "float32") for _ in range(4))
    model = write_subgraphs(
        Subgraph(inputs=[a], operators=[Operator("RELU", [a], [b])], outputs=[b]),
        Subgraph(
            inputs=[c],
            operators=[Operator("FlexReluGrad", [c], [d], custom_options=b"")],
            outputs=[d],
        ),
        signatures={"infer": (0, {"x": a}, {"y": b}), "train": (1, {"x": c}, {"y": d})},
    )
    (tmp_path / "m.tflite").write_bytes(model)
    with pytest.warns(UserWarning, match=r"left out the signature 'train'.*FlexReluGrad"):
        pyloader.pack(tmp_path / "m.tflite", tmp_path / "a.prt")
    assert networks(tmp_path / "a.prt") == ["m", "infer"]


def test_the_users_function_comes_before_our_custom_operator(command, tmp_path):
    name, path = "TFLite_Detection_PostProcess", tmp_path / "m.tflite"
    path.write_bytes(write_model([detection(Draw(0, "float32"), name)]))
    assert name not in [node.function for node in pyloader.load(path).nodes]
    assert [n.function for n in pyloader.load(path, functions={name: print}).nodes] == [name]
    (tmp_path / "own.c").write_text(f"int {name}(void) {{ return 0; }}")
    facts = json.loads(command("info", path, "--lib", tmp_path / "own.c", "--json").out)
    assert [function["name"] for function in facts["functions"]] == [name]


def test_the_header_has_the_names(tmp_path, static_library):
    hostile = aliased({"a": "a b", "b": "A-B"}, {0: '"\n#error */', 1: "é"})
    models = {"m": ORDER, "h": hostile}
    pyloader.export(models, tmp_path / "one", target="cortex-m4")
    pyloader.export(TWO, tmp_path / "two", target="cortex-m4")
    stored = arrays(ORDER.with_suffix(".npz"))
    speed = stored["signature.serving_default.output.speed"]
    (index,) = (i for i in range(3) if np.array_equal(stored[f"output{i}"], speed))
    (tmp_path / "names.c").write_text(f"""#include "one/models.h"
        _Static_assert(MODEL_M_OUTPUT_SPEED_INDEX == {index} && MODEL_M_INPUT_X_BYTES == 6, "");
        _Static_assert(sizeof MODEL_H_INPUT1_ALIAS == 4, "");
        #ifdef MODEL_H_INPUT_A_B_INDEX
        #error "ambiguous"
        #endif
        """)
    run(need_tool("cc"), "-Werror", "-fsyntax-only", static_library[0], tmp_path / "names.c")
    header = (tmp_path / "two" / "models.h").read_text()
    assert all(f"model_{name}_run(" in header for name in ("signatures", "decode", "encode"))


def test_c_opens_the_first_subgraph_by_default(tmp_path, static_library):
    pyloader.pack(TWO, tmp_path / "a.prt")
    (tmp_path / "main.c").write_text("""#include "packrt/host.h"
        int main(int count, char **words) {
          packrt_session *session;
          packrt_session_options options = {.bundle = words[count - 1]};
          return packrt_session_open(&session, &options, NULL);
        }""")
    run(need_tool("cc"), "-Werror", tmp_path / "main.c", *static_library, "-o", tmp_path / "main")
    run(tmp_path / "main", tmp_path / "a.prt")


def test_a_board_with_every_signature(tmp_path):
    need_tool(board_named("cortex-m4").compiler), need_tool("qemu-system-arm")
    made = pyloader.export(TWO, tmp_path, target="cortex-m4", agent=True, build=True)
    for network, key in (None, "decode"), ("encode", "encode"):
        with pyloader.open_board(
            TWO, "cortex-m4", firmware=made.firmware.elf, network=network
        ) as board:
            assert_is(board, key)
