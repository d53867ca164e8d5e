"""For `packrt info`: what sets a plan's peak of memory, and which layers run row by row."""

from typing import Any

from pyloader.base.errors import printable
from pyloader.bundle.rows.reading import chain_calls, layers_of
from pyloader.bundle.stage import BundleStage
from pyloader.cli.text import print_table
from pyloader.inspection.outline import Outline, live_bytes, shortened
from pyloader.runtime.native import lib

_LONGEST_TEXT = 70


def _peak(stage: BundleStage) -> dict[str, Any] | None:
    outline = Outline(stage.plan, stage.output_specs)
    blocks = [block for block in outline.blocks() if block.device == lib.PACKRT_DEVICE_CPU]
    live = live_bytes(blocks, len(outline.steps))
    nodes = {row: step.node for row, step in enumerate(outline.steps) if step.node}
    if not nodes:
        return None
    row = max(nodes, key=live.__getitem__)
    return {
        "node": nodes[row].index,
        "name": nodes[row].name,
        "function": nodes[row].function,
        "bytes": live[row],
        "blocks": [
            {"holds": block.contents[-1], "bytes": block.size}
            for block in sorted(blocks, key=lambda block: -block.size)
            if block.first <= row <= block.last
        ],
    }


def peak_facts(stage: BundleStage) -> dict[str, Any]:
    chains = [
        {
            "node": index,
            "layers": len(layers_of(calls)),
            "kernels": list(dict.fromkeys(call.kernel for call in calls)),
            "scratch_bytes": stage.plan.nodes[index].scratch_bytes,
        }
        for index, calls in chain_calls(stage.plan).items()
    ]
    return {"peak": _peak(stage), "chains": chains}


def print_peak(facts: dict[str, Any]) -> None:
    if chains := facts["chains"]:
        print(f"Chains that run row by row ({len(chains)})")
        print_table(
            (
                f"node {c['node']}",
                c["layers"],
                "layers",
                c["scratch_bytes"],
                "bytes of line buffers",
            )
            for c in chains
        )
    if peak := facts["peak"]:
        print(
            f"Peak: {peak['bytes']:,} bytes at node {peak['node']}, {printable(peak['function'])}"
        )
        print_table(
            (block["bytes"], "bytes", shortened(block["holds"], _LONGEST_TEXT))
            for block in peak["blocks"]
        )
        if sum(block["bytes"] for block in peak["blocks"]) > peak["bytes"]:
            print("  The output overwrites an input, so they share memory.")
