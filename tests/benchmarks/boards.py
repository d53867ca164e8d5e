"""Flash, RAM and instructions for each board and model, under QEMU."""

import argparse

from common import verdict
from microcontrollers import (
    INT8_MODELS,
    PEER_INSTRUCTIONS,
    TARGET_INSTRUCTIONS,
    print_heading,
    print_row,
    validated,
)

from pyloader.targets.boards import BOARD_NAMES, board_named


def models_for(board):
    if board == "cortex-m0":
        return ["digits_int8"]
    if board in TARGET_INSTRUCTIONS:
        return list(dict.fromkeys([*INT8_MODELS, *TARGET_INSTRUCTIONS[board]]))
    return ["kws_int8"]


def measure(board, model, args):
    result = validated(model, board, trace=args.trace and not board_named(board).bare_metal)
    millions = result.instructions and result.instructions / 1e6
    target = TARGET_INSTRUCTIONS.get(board, {}).get(model)
    print_row(
        board,
        f"`{model}`",
        result.flash_bytes,
        result.ram_bytes,
        result.arena_bytes,
        verdict(millions, at_most=target) if target else millions and f"{millions:.3f}",
        PEER_INSTRUCTIONS.get(board, {}).get(model),
    )
    for index, node in enumerate(result.nodes if args.nodes else ()):
        print_row("", f"{index} {node.function}", "", "", "", node.instructions, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board", action="append", choices=BOARD_NAMES)
    parser.add_argument("--model", action="append", help="such as kws_int8")
    parser.add_argument("--nodes", action="store_true", help="also print each node's instructions")
    parser.add_argument(
        "--trace", action="store_true", help="count on the Linux boards too, slowly"
    )
    args = parser.parse_args()
    print_heading("Board", "Model", "Flash", "RAM", "Arena", "Million instructions", "Peer")
    for board in args.board or BOARD_NAMES:
        for model in args.model or models_for(board):
            measure(board, model, args)


if __name__ == "__main__":
    main()
