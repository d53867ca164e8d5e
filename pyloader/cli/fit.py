"""For `packrt info`: a model's flash and RAM beside those of the user's part."""

from pyloader.cli.text import print_table
from pyloader.inspection.overview import Footprint

_REST = {"flash": "code", "ram": "stack"}


def fit_facts(footprint: Footprint, flash: int | None, ram: int | None) -> dict[str, object]:
    """For each size that the user gave."""
    sizes = {"flash": (footprint.flash_bytes, flash), "ram": (footprint.ram_bytes, ram)}
    return {
        memory: {"bytes": needed, "part_bytes": room}
        for memory, (needed, room) in sizes.items()
        if room
    }


def print_fit(fit: dict[str, dict[str, int]]) -> None:
    rows = []
    for memory, sizes in fit.items():
        left = sizes["part_bytes"] - sizes["bytes"]
        verdict = f"{left:,} left for the {_REST[memory]}" if left >= 0 else f"{-left:,} TOO MANY"
        rows.append((f"--{memory}", sizes["bytes"], "of", sizes["part_bytes"], "bytes", verdict))
    print("On your part (`packrt export --build` gives a whole program's sizes)")
    print_table(rows)
