"""Inspects, splits, merges and patches bundles (.prt) and Sophgo's .bmodel files.

The format is told by content. A call that raises has changed no file. `progress` is called with
the bytes done and the total of each file that is written.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyloader.api.container_files import (
    Output,
    checked_file_name,
    is_one_of,
    open_container,
    write_output,
    write_outputs,
)
from pyloader.base.errors import InputError, about, listing, quoted
from pyloader.base.files import (
    PathLike,
    allow_edit,
    only_looking,
    protecting_inputs,
    read_file,
    refuse_lfs_pointer,
)
from pyloader.base.writing import atomic_file
from pyloader.bundle import rules
from pyloader.bundle.container import Container, Module, ModuleRole, Port, Progress, Stage, Weight
from pyloader.bundle.rules import CombineError

__all__ = [
    "CombineError",
    "combine",
    "combine_folders",
    "details",
    "dump",
    "dump_module",
    "extract",
    "info",
    "update_module",
    "update_weight",
    "weights",
]

_FORMATS = {".prt": "bundle", ".bmodel": "bmodel"}
_MODEL_STEM = "compilation"
_REFERENCE_FILES: dict[rules.Side, str] = {
    "input": "input_ref_data.dat",
    "output": "output_ref_data.dat",
}
_MODULE_NAMES = {"kernel": "kernel module", "custom": "custom-operator module"}


def _write(path: PathLike, output: Output, progress: Progress | None) -> Path:
    with atomic_file(path) as file:
        write_output(output, file, progress)
    return Path(path)


def _port_facts(port: Port) -> dict[str, Any]:
    facts = {"name": port.name, "shape": list(port.shape), "dtype": port.dtype}
    quantized = {} if port.scale is None else {"scale": port.scale, "zero_point": port.zero_point}
    return {**facts, "bytes": port.nbytes, **quantized}


def _module_facts(module: Module | None) -> dict[str, Any] | None:
    return None if module is None else {"name": module.name, "bytes": module.data.nbytes}


def _stage_facts(stage: Stage) -> dict[str, Any]:
    return {
        "inputs": [_port_facts(port) for port in stage.inputs],
        "outputs": [_port_facts(port) for port in stage.outputs],
        "weight_bytes": sum(weight.data.nbytes for weight in stage.weights()),
        "kernel_module": _module_facts(stage.module("kernel")),
        "custom_module": _module_facts(stage.module("custom")),
    }


def info(path: PathLike) -> dict[str, Any]:
    """The file's format and target, and its networks with their stages, as plain data."""
    container = open_container(path)
    return {
        **container.summary(),
        "format": _FORMATS[container.suffix],
        "target": container.target,
        "networks": [
            {"name": name, "dynamic": stages[0].dynamic, "stages": list(map(_stage_facts, stages))}
            for name, stages in rules.by_network(container.stages).items()
        ],
    }


def details(path: PathLike) -> dict[str, Any]:
    """All the metadata, as plain data. Its keys are the format's own."""
    return open_container(path).details()


def weights(path: PathLike) -> list[dict[str, Any]]:
    """Every stage's weights. A bmodel records no types or shapes, so there they are None."""
    return [
        {
            "network": name,
            "stage": index,
            "name": weight.name,
            "offset": weight.offset,
            "bytes": weight.data.nbytes,
            "dtype": weight.dtype,
            "shape": None if weight.shape is None else list(weight.shape),
        }
        for name, stages in rules.by_network(open_container(path).stages).items()
        for index, stage in enumerate(stages)
        for weight in stage.weights()
    ]


def _stage(container: Container, network: str | None, index: int) -> Stage:
    stages = rules.stages_of(container, network)
    if not 0 <= index < len(stages):
        name = quoted(stages[0].network)
        raise InputError(f"{name} has no stage {index}: its last is {len(stages) - 1}")
    return stages[index]


def _weight(stage: Stage, key: str | int) -> Weight:
    held = stage.weights()
    found = [weight for weight in held if key in (weight.name, weight.offset)]
    # An empty weight may have the offset of the one that follows it.
    found = [weight for weight in found if weight.data.nbytes] or found
    network = quoted(stage.network)
    if isinstance(key, str):
        if not found:
            names = listing(dict.fromkeys(weight.name for weight in held))
            raise InputError(f"{network} has no weight {quoted(key)}; it has {names}")
        if len(found) > 1:
            offsets = ", ".join(f"{weight.offset:#x}" for weight in found[:20])
            raise InputError(
                f"{network} has {len(found)} weights named {quoted(key)}, so give an offset: "
                f"{offsets}"
            )
    elif not found:
        raise InputError(f"no weight of {network} starts at offset {key:#x}")
    elif len(found) > 1:
        names = listing(weight.name for weight in found)
        raise InputError(f"the weights {names} share offset {key:#x}, so give a name")
    return found[0]


def _weight_text(weight: Weight) -> str:
    """What two weights must have in common. Without a type and a shape, that is the role."""
    if weight.dtype is None or weight.shape is None:
        return f"{quoted(weight.name)} of {weight.data.nbytes:,} bytes"
    return f"{weight.dtype} {list(weight.shape)}"


@protecting_inputs()
def update_weight(
    path: PathLike,
    weight: str | int,
    source: PathLike,
    source_weight: str | int | None = None,
    *,
    network: str | None = None,
    source_network: str | None = None,
    stage: int = 0,
    source_stage: int = 0,
    all_networks: bool = False,
    output: PathLike | None = None,
    progress: Progress | None = None,
) -> Path:
    """Replaces a weight, chosen by name or offset, with one from `source`.

    It changes in each stage of the network that holds it. Other networks that share it keep the old
    values, unless `all_networks` is set.
    """
    container, donor = open_container(path), open_container(source)
    if container.suffix != donor.suffix:
        raise InputError("a weight cannot move between a bundle and a bmodel: their layouts differ")
    with about(os.fspath(path)):
        first = _stage(container, network, stage)
        old = _weight(first, weight)
    if source_network is None and first.network in rules.by_network(donor.stages):
        source_network = first.network
    with about(os.fspath(source)):
        giver = _stage(donor, source_network, source_stage)
        new = _weight(giver, weight if source_weight is None else source_weight)
    if _weight_text(old) != _weight_text(new):
        raise InputError(f"cannot replace {_weight_text(old)} with {_weight_text(new)}")
    reached = container.stages if all_networks else rules.stages_of(container, first.network)
    stages = [first, *(other for other in reached if other is not first)]
    allow_edit(path)
    return _write(output or path, container.with_weight(old, new.data, stages), progress)


@protecting_inputs()
def extract(
    path: PathLike, folder: PathLike = ".", *, progress: Progress | None = None
) -> list[Path]:
    """Writes each stage to net<i>_stage<j>.prt, or to bm_net<i>_stage<j>.bmodel."""
    container = open_container(path)
    prefix = "bm_" if container.suffix == ".bmodel" else ""
    outputs = {
        f"{prefix}net{net}_stage{index}{container.suffix}": part
        for (net, index), part in rules.extracted(container).items()
    }
    for name in outputs:
        if len(outputs) > 1 and is_one_of(Path(folder, name), [path]):
            raise InputError(f"{quoted(name)} would replace the input, so choose another folder")
    return write_outputs(folder, outputs, progress, named=os.fspath(folder) != ".")


def _many(paths: Sequence[PathLike]) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


@protecting_inputs()
def combine(
    paths: Sequence[PathLike], output: PathLike | None = None, *, progress: Progress | None = None
) -> Path:
    """The default output is compilation.prt or compilation.bmodel, unless that is an input."""
    paths = _many(paths)
    container = rules.combined([open_container(path) for path in paths])
    if output is None:
        output = _MODEL_STEM + container.suffix
        if is_one_of(output, paths):
            raise InputError(f"the default output, {quoted(output)}, is an input, so name another")
        return write_outputs(".", {output: container}, progress, named=False)[0]
    # Adding to a file loses nothing that it holds.
    for path in paths:
        allow_edit(path)
    return _write(output, container, progress)


def _model_in(folder: PathLike) -> Path:
    names = [_MODEL_STEM + suffix for suffix in _FORMATS]
    found = [name for name in names if os.path.exists(Path(folder, name))]
    if len(found) != 1:
        problem = "both {} and {}" if found else "neither {} nor {}"
        raise InputError(f"the folder {quoted(folder)} has {problem.format(*names)}")
    return Path(folder, found[0])


def combine_folders(
    folders: Sequence[PathLike], output: PathLike, *, progress: Progress | None = None
) -> list[Path]:
    """Each folder has compilation.prt or compilation.bmodel, input_ref_data.dat and
    output_ref_data.dat. So will `output`."""
    return write_outputs(output, _combined_folders(_many(folders)), progress, named=True)


@only_looking()
def _combined_folders(folders: Sequence[PathLike]) -> dict[str, Output]:
    """The result holds all that the folders do, so it may take the place of one."""
    containers = [open_container(_model_in(folder)) for folder in folders]
    stages = rules.combined_stages(containers)
    merged = containers[0].holding(stages, containers)
    outputs: dict[str, Output] = {_MODEL_STEM + merged.suffix: merged}
    for side, name in _REFERENCE_FILES.items():
        pieces = {}
        for folder, container in zip(folders, containers, strict=True):
            data = read_file(Path(folder, name))
            with about(Path(folder, name)):
                refuse_lfs_pointer(data)
                pieces.update(rules.cut_reference(container.stages, side, data))
        outputs[name] = rules.join_reference(stages, pieces)
    return outputs


def _write_part(
    path: PathLike, data: memoryview, output: PathLike, progress: Progress | None
) -> Path:
    if is_one_of(output, [path]):
        raise InputError(f"{quoted(output)} is the input, so name another output")
    return _write(output, [data], progress)


@protecting_inputs()
def dump(
    path: PathLike, start: int, size: int, output: PathLike, *, progress: Progress | None = None
) -> Path:
    """Copies a byte range. `start` is an offset as `details` shows it."""
    payload = open_container(path).payload
    if size <= 0:
        raise InputError(f"cannot dump {size} bytes")
    if start < 0 or start + size > payload.nbytes:
        raise InputError(
            f"{size:,} bytes at offset {start:,} are outside the {payload.nbytes:,} bytes of data "
            f"in {quoted(path)}"
        )
    return _write_part(path, payload[start : start + size], output, progress)


def _module_stages(
    container: Container, role: ModuleRole, network: str | None, stage: int | None
) -> Sequence[Stage]:
    if role not in _MODULE_NAMES:
        raise InputError(f"a module's role is one of {listing(_MODULE_NAMES)}, not {quoted(role)}")
    if stage is not None:
        return [_stage(container, network, stage)]
    return container.stages if network is None else rules.stages_of(container, network)


@protecting_inputs()
def dump_module(
    path: PathLike,
    output: PathLike = ".",
    *,
    role: ModuleRole = "kernel",
    network: str | None = None,
    stage: int | None = None,
    progress: Progress | None = None,
) -> Path:
    """If `output` is a folder, the module gets its stored name there."""
    stages = _module_stages(open_container(path), role, network, stage)
    modules = [module for each in stages if (module := each.module(role)) and module.data.nbytes]
    if not modules:
        subject = quoted(path if network is None else network)
        raise InputError(f"{subject} has no {_MODULE_NAMES[role]}")
    if any(module.data != modules[0].data for module in modules[1:]):
        raise InputError(
            f"the stages have different {_MODULE_NAMES[role]}s, so name a network and a stage"
        )
    if os.path.isdir(output):
        files = {checked_file_name(modules[0].name): [modules[0].data]}
        return write_outputs(output, files, progress, named=False)[0]
    return _write_part(path, modules[0].data, output, progress)


@protecting_inputs()
def update_module(
    path: PathLike,
    module: PathLike,
    *,
    role: ModuleRole = "kernel",
    network: str | None = None,
    stage: int | None = None,
    output: PathLike | None = None,
    progress: Progress | None = None,
) -> Path:
    """Stores the file `module` for every stage, or for those of `network`."""
    container = open_container(path)
    stages = _module_stages(container, role, network, stage)
    data = read_file(module)
    refuse_lfs_pointer(data, quoted(module))
    if not data.nbytes:
        raise InputError(f"{quoted(module)} is empty")
    changed = container.with_module(role, Module(Path(module).name, data), stages)
    allow_edit(path)
    return _write(output or path, changed, progress)
