"""info, pack, check and bench, on models with variables and loops."""

import json

import numpy as np
import pytest

import pyloader
from pyloader.api.packing import write_bundle
from pyloader.api.unpacking import require_bundle
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.stage import joined
from pyloader.inspection.outline import Outline
from support import stateful


def packed(case, folder):
    pyloader.pack(case()[0], folder / "a.prt")
    return folder / "a.prt"


def test_reference_data_is_a_sequence(command, tmp_path):
    graph, expected = stateful.running_sum()
    inputs, path = stateful.sequence(graph), packed(stateful.running_sum, tmp_path)
    np.savez(tmp_path / "x.npz", x=inputs)
    command("pack", path, "-o", path, "--reference", tmp_path / "x.npz")
    command("check", path)
    assert (
        json.loads(command("bench", path, "-i", tmp_path / "x.npz", "--runs", 9, "--json").out)[
            "runs"
        ]
        == 9
    )

    (stage,) = require_bundle(path).stages
    wanted = np.array(list(expected(inputs)))
    assert np.array_equal([outputs for _, outputs in stage.references()], wanted)
    wanted[4, 1, 2] += 1
    write_bundle(Bundle("any", [stage.changed(reference_outputs=joined([wanted]))]), path)
    assert "sample 4, output1: 1 of 3 values differ" in command("check", path, status=1).out
    with pytest.raises(pyloader.FormatError, match="wrong size"):
        stage.changed(reference_outputs=joined([wanted[:-1]]))


def test_info_counts_the_variables(command, tmp_path):
    path = packed(stateful.running_sum, tmp_path)
    facts = json.loads(command("info", path, "--json").out)
    assert [(each["name"], each["bytes"]) for each in facts["variables"]] == [("total", 12)]
    assert 12 <= facts["variable_bytes"] < facts["ram_bytes"] - facts["tensor_bytes"]
    assert "Variables (1)" in command("info", path).out


def test_info_shows_loops(command, tmp_path):
    path = packed(stateful.nested_loops, tmp_path)
    listed = command("info", path, "--graph", "--svg", tmp_path / "a.svg").out.splitlines()
    assert [line for line in listed if "times" in line] == ["3 times:", "  4 times:", "  3 times:"]
    assert "(12 times)" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("case", stateful.CASES)
def test_blocks_that_live_at_once_are_drawn_apart(tmp_path, case):
    (stage,) = require_bundle(packed(case, tmp_path)).stages
    outline = Outline(stage.plan, stage.output_specs)
    blocks, rows = outline.blocks(), len(outline.steps)
    lasting = [(block.first, block.last) for block in blocks if block.kind == "variable"]
    assert lasting == [(0, rows - 1)] * len(stage.plan.variables)
    for row in range(rows):
        live = [block for block in blocks if block.first <= row <= block.last]
        used = [at for block in live for at in range(block.offset, block.offset + block.size)]
        assert len(used) == len(set(used))
