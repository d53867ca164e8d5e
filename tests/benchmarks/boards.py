"""Flash, RAM and instructions for each board and model, under QEMU."""

import argparse

import numpy as np
from common import SHARED

import pyloader
from pyloader.targets.boards import BOARD_NAMES, board_named

MODELS = SHARED / "tflite"
LARGE = ("kws_int8", "vww_int8", "resnet_int8", "ad_int8")
# Millions of instructions, in the order of LARGE.
TARGETS = {
    "cortex-m4": (6.5, 17, 22, 0.5),
    "cortex-m55": (1.1, 2.4, 3.4, 0.06),
    "rv32": (14, 38, 52, 1.2),
}


def print_row(*cells):
    texts = (f"{cell:,}" if isinstance(cell, int) else cell or "" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def measure(board, model, args):
    result = pyloader.validate(
        MODELS / f"{model}.tflite",
        board,
        np.load(MODELS / f"{model}.npz")["input0"][0],
        reuse_inputs=True,
        trace=args.trace and not board_named(board).bare_metal,
        timeout=3600,
    )
    if not result:
        raise SystemExit(f"{model} on {board}: {result.mismatch}")
    target = dict(zip(LARGE, TARGETS.get(board, ()), strict=False)).get(model)
    sizes = result.flash_bytes, result.ram_bytes, result.arena_bytes
    goal = (
        (round(target * 1e6), f"{result.instructions / target / 1e6:.2f}") if target else ("", "")
    )
    print_row(board, f"`{model}`", *sizes, result.instructions, *goal)
    for index, node in enumerate(result.nodes if args.nodes else ()):
        print_row("", f"{index} {node.function}", "", "", "", node.instructions, "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board", action="append", choices=BOARD_NAMES)
    parser.add_argument("--model", action="append", help="such as kws_int8")
    parser.add_argument("--nodes", action="store_true", help="also print each node's instructions")
    parser.add_argument(
        "--trace", action="store_true", help="count on the Linux boards too, slowly"
    )
    args = parser.parse_args()
    print_row("Board", "Model", "Flash", "RAM", "Arena", "Instructions", "Target", "Ratio")
    print("|---" * 8 + "|")
    for board in args.board or BOARD_NAMES:
        for model in args.model or (["digits_int8"] if board == "cortex-m0" else LARGE):
            measure(board, model, args)


if __name__ == "__main__":
    main()
