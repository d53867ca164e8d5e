"""A stage as a device needs it, and no more."""

from itertools import count

import numpy as np

from pyloader.bundle.channels.removal import is_cut
from pyloader.bundle.file import EMPTY, Blob
from pyloader.bundle.stage import BundleStage
from pyloader.bundle.stored_plan import StoredPlan


def _share_shapes(plan: StoredPlan) -> None:
    """Stores each shape once, and none that is a part of another."""
    tensors, old = plan.sections["tensors"], plan.sections["dims"].tolist()
    spans = zip(tensors["first_dim"].tolist(), tensors["rank"].tolist(), strict=True)
    shapes = [tuple(old[first : first + rank]) for first, rank in spans]
    dims: list[int] = []
    places: dict[tuple[int, ...], int] = {(): 0}
    for shape in sorted(dict.fromkeys(shapes), key=len, reverse=True):
        if shape not in places:
            for start in range(len(shape)):
                for end in range(start, len(shape)):
                    places.setdefault(shape[start : end + 1], len(dims) + start)
            dims += shape
    tensors["first_dim"] = [places[shape] for shape in shapes]
    plan.sections["dims"] = np.array(dims, plan.sections["dims"].dtype)


def _drop_names(plan: StoredPlan, variables: set[str]) -> None:
    """Inputs, outputs and variables keep theirs. Weights are numbered, since a graph that is made
    from the plan tells them apart by name."""
    sections = plan.sections
    tensors, functions = sections["tensors"], sections["functions"]
    names = [plan.string(offset) for offset in tensors["name"].tolist()]
    weights = [names[index] for index in sections["weights"]]
    # One weight shows that the stage has lost its dead channels.
    marks = [name for name in weights if is_cut(name.decode(errors="replace"))][:1]
    kept = {
        *(names[index] for index in (*sections["inputs"], *sections["outputs"])),
        *(name.encode(errors="surrogateescape") for name in variables),
        *marks,
    }
    numbers = (name for number in count() if (name := b"%d" % number) not in kept)
    new = {name: name if name in kept else next(numbers) for name in dict.fromkeys(weights)}
    new |= {name: name for name in kept}

    offsets, strings = {b"": 0}, bytearray(b"\0")

    def store(name: bytes) -> int:
        if name not in offsets:
            offsets[name] = len(strings)
            strings.extend(name + b"\0")
        return offsets[name]

    for field in ("name", "compiler"):
        functions[field] = [store(plan.string(offset)) for offset in functions[field].tolist()]
    tensors["name"] = [store(new.get(name, b"")) for name in names]
    sections["nodes"]["name"] = 0
    sections["strings"] = np.frombuffer(strings, np.uint8)


def stripped(stage: BundleStage, keep_names: bool) -> BundleStage:
    """Without its modules, metadata and graph. The `plan` of the result still has every name."""
    stage = stage.changed(metadata=EMPTY, graph=EMPTY, kernel=EMPTY, custom=EMPTY)
    if keep_names:
        return stage
    plan = StoredPlan(stage.parts.plan.data)
    _share_shapes(plan)
    _drop_names(plan, {spec.name for spec in stage.plan.variables})
    return stage.changed(plan=Blob(plan.to_bytes()))
