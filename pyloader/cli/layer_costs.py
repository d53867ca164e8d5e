"""For `packrt info`: what each layer costs."""

from typing import Any

from pyloader.cli.text import layer_name, print_table

_LAYERS_SHOWN = 20


def print_layers(facts: dict[str, Any], everything: bool) -> None:
    """In running order. Of many, those with the most multiply-adds."""
    layers = shown = facts["layers"]
    if not layers:
        return
    if not everything:
        costliest = sorted(layers, key=lambda layer: (-(layer["macs"] or 0), -layer["ram_bytes"]))
        shown = sorted(costliest[:_LAYERS_SHOWN], key=lambda layer: layer["node"])
    total = "" if facts["macs"] is None else f", with {facts['macs']:,} multiply-adds"
    print(f"Layers ({len(layers)}{total}; weights and RAM in bytes)")
    rows = (
        (
            layer["node"],
            "unknown" if layer["macs"] is None else layer["macs"],
            layer["weight_bytes"],
            layer["ram_bytes"],
            layer["function"].removeprefix("packrt."),
            layer["name"] if everything else layer_name(layer["name"]),
        )
        for layer in shown
    )
    print_table([("node", "multiply-adds", "weights", "RAM", "kernel", "name"), *rows], numeric=[1])
    if len(shown) < len(layers):
        print(f"  ... and {len(layers) - len(shown)} that cost less (--all lists them)")
