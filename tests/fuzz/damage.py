"""Seeded damage. `python -m fuzz.damage TARGET COUNT [SEED]` is a long round without atheris."""

import faulthandler
import random
import sys
import tempfile
import traceback
from pathlib import Path

from fuzz import python_targets
from support import ROOT

MOST_SECONDS = 60


def damaged(data, draw):
    data = bytearray(data)
    if draw.random() < 0.4:
        # One flipped bit often leaves a file that opens, and so reaches what comes after a reader.
        data[draw.randrange(len(data))] ^= 1 << draw.randrange(8)
        return bytes(data)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(min(len(data), draw.choice([200, 2000, len(data)])))
        new = draw.choice(
            [draw.randbytes(1), b"\0", b"\xff" * 4, b"\xff\xff\xff\x7f", b"9", b"-", b"[]"]
        )
        data[at : at + len(new)] = new
    return bytes(data[: draw.randrange(len(data))] if draw.random() < 0.1 else data)


def damaged_seed(target, seeds, draw):
    is_inside = target.damage_inside and draw.random() < 0.8
    return (target.damage_inside if is_inside else damaged)(draw.choice(seeds), draw)


def main(name, count, seed="1"):
    """Each input that finds a fault stays in build/fuzz, even if it ends the process."""
    target, draw, faults = python_targets.TARGETS[name], random.Random(int(seed)), 0
    findings = ROOT / "build" / "fuzz"
    findings.mkdir(parents=True, exist_ok=True)
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as folder:
        seeds = target.seeds(Path(first))
        for index in range(int(count)):
            data, finding = damaged_seed(target, seeds, draw), findings / f"{name}-{seed}-{index}"
            finding.write_bytes(data)
            faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
            try:
                target.run(data, folder)
                finding.unlink()
            except Exception:
                faults += 1
                print(finding, traceback.format_exc(), flush=True)
    print(f"{faults} of {count} files found a fault")
    return faults > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
