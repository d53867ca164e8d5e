"""A file that is not what was expected is named for what it is."""

import json
import platform

import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import FormatError, UnsupportedError
from support import imitation, run
from support.graphs import load_json, weighted

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
HTML_PAGE = b"<!DOCTYPE html>\n<html><body>Not found</body></html>"


@pytest.mark.parametrize("operator", ["Convolution", "conv2d"])
def test_wrong_file_mxnet_symbol_or_uncompiled_graph(operator):
    graph = json.loads(weighted())
    graph["nodes"][2].update(op=operator, attrs={"kernel": "(3, 3)"})
    graph["attrs"] = {"mxnet_version": ["int", 10500]}
    with pytest.raises(FormatError, match=r"MXNet|compiled"):
        load_json(json.dumps(graph).encode())


@pytest.mark.parametrize("name", ["graph.json", "model.params", "lib.so"])
@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (LFS_POINTER, "Git LFS"),
        (HTML_PAGE, "HTML"),
        (b"\x12\x01" + bytes(30), "MXNet"),
        (b"PK\x03\x04" + bytes(30), "npz"),
    ],
    ids=["lfs", "html", "mxnet", "npz"],
)
def test_wrong_file_in_place_of_a_part(adder, name, contents, words):
    (adder / name).write_bytes(contents)
    with pytest.raises(FormatError, match=f"expected .*{name}.*{words}"):
        pyloader.load(adder)


def test_wrong_file_graph_and_params_swapped(adder):
    with pytest.raises(FormatError, match=r"expected a model.*TVM params"):
        pyloader.load(adder / "model.params", adder / "graph.json")
    with pytest.raises(FormatError, match=r"expected TVM params.*JSON"):
        pyloader.load(adder, adder / "graph.json")


def test_wrong_file_path_and_text_confused():
    with pytest.raises(FormatError, match=r"expected graph JSON.*a path"):
        load_json(b"model/graph.json")
    with pytest.raises(FormatError, match="expected a path"):
        pyloader.load(weighted().decode())


def test_wrong_file_folder_with_other_files(adder, tmp_path, x, w):
    (adder / "a_labels.json").write_text('{"0": "cat"}')
    (adder / "compiled.meta").write_text('{"Model": {"Inputs": []}}')
    (adder / "._graph.json").write_bytes(weighted())
    (tmp_path / "dlr.c").write_text("void TVMAPISetLastError(void) {}\nvoid add(void) {}")
    run("cc", "-shared", "-fPIC", tmp_path / "dlr.c", "-o", adder / "libdlr.so")
    assert_array_equal(pyloader.load(adder).run(x), [x + w])
    (adder / "second.json").write_bytes(weighted())
    with pytest.raises(FormatError, match=r"several.*graph\.json.*second\.json"):
        pyloader.load(adder)


@pytest.mark.parametrize("link", [True, False])
def test_wrong_file_library_for_another_cpu(adder, link):
    imitation.for_risc_v(imitation.library(adder / "lib.so", link=link))
    with pytest.raises(UnsupportedError, match=f"(?i)risc.*{platform.machine()}"):
        pyloader.load(adder)
