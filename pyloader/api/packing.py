"""pack: from models to a bundle."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pyloader.api.opening import read_kernels
from pyloader.api.pack_options import Models, PackOptions
from pyloader.api.pack_planning import planned_stage, repacked
from pyloader.api.signatures import Signature, as_networks
from pyloader.base.errors import InputError, about, printable, quoted
from pyloader.base.files import PathLike, allow_edit, protecting_inputs, read_start
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import atomic_file
from pyloader.bundle import rules
from pyloader.bundle.axes import DynamicAxes, with_dynamic_axes
from pyloader.bundle.bundle import Bundle, open_bundle, read_bundle
from pyloader.bundle.file import EMPTY
from pyloader.bundle.rows.choosing import Optimize
from pyloader.bundle.running import FixedShapeModel, Functions
from pyloader.bundle.stage import BundleStage, joined
from pyloader.bundle.stripping import stripped
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.runtime.devices import Device, Devices, checked_devices
from pyloader.runtime.inputs import checked_inputs, samples_in
from pyloader.targets.cpus import ANY
from pyloader.weights.storage import ParamsSource


def _default_name(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        return "main"
    return printable(Path(os.path.abspath(source)).stem) or "main"


def _stages(models: Any, options: PackOptions, signatures: list[Signature]) -> Iterator[Bundle]:
    """A bundle for each stage. It adds to `signatures` those that come along."""
    sources = list(models) if isinstance(models, list | tuple) else [models]
    shapes = (
        options.shapes
        if isinstance(options.shapes, list | tuple)
        else [options.shapes] * len(sources)
    )
    if len(sources) == 1:
        sources *= len(shapes)
    if not sources or len(sources) != len(shapes):
        raise InputError(
            f"there are {len(sources)} models to pack, and {len(shapes)} sets of shapes"
        )
    name = _default_name(sources[0]) if options.name is None else options.name
    if not isinstance(name, str) or not name or not name.isprintable():
        raise InputError(f"a network's name is printable text, not {name!r}")
    custom = options.importing.modules
    for source, shape in zip(sources, shapes, strict=True):
        if not (bundle := open_bundle(source)):
            own = replace(options, shapes=shape)
            opened = own.open(source)
            network = options.name or printable(opened.network or name)
            if len(sources) == 1:
                signatures += own.signatures_of(source, opened, network)
            yield planned_stage(network, opened.package, custom, options)
            continue
        for stage in options.stages_in(bundle, source, options.name):
            named = stage.changed(network=name) if options.name else stage
            one = Bundle(bundle.target, [named])
            yield repacked(one.holding([named], [one]), custom, replace(options, shapes=shape))


def with_references(
    stage: BundleStage, inputs: Any, functions: Functions | None = None, devices: Devices = ()
) -> BundleStage:
    given = samples_in(stage.input_specs, inputs) if stage.plan.variables else [inputs]
    samples = [checked_inputs(stage.input_specs, sample) for sample in given]
    # A stage's own plan may be older than its weights.
    (stored,) = read_bundle(Bundle(ANY, [stage]).payload).stages
    with FixedShapeModel(stored, 1, functions or {}, {}, devices) as model:
        outputs = [array for sample in samples for array in model.run(sample)]
    arrays = [array for sample in samples for array in sample]
    return stage.changed(reference_inputs=joined(arrays), reference_outputs=joined(outputs))


def _finished(bundles: Sequence[Bundle], options: PackOptions) -> Iterator[Bundle]:
    """Adds to the stages of one network, or of one source, what needs no planning."""
    references = options.reference_inputs
    if len(bundles) == 1 and not _is_list_of_sets(references):
        references = [references]
    elif references is None:
        references = [None] * len(bundles)
    if not isinstance(references, list | tuple) or len(references) != len(bundles):
        raise InputError(
            f"reference inputs must be a list, with an item for each of the {len(bundles)} stages"
        )
    for bundle, inputs in zip(bundles, references, strict=True):
        (stage,) = bundle.stages
        with about(f"the network {quoted(stage.network)}"):
            if options.dynamic_axes is not None:
                stage = with_dynamic_axes(stage, options.dynamic_axes)
            if inputs is not None:
                stage = with_references(stage, inputs, options.functions, options.devices)
        yield Bundle(bundle.target, [stage.changed(graph=EMPTY) if options.strip_graph else stage])


def _is_list_of_sets(references: object) -> bool:
    return (
        isinstance(references, list | tuple)
        and len(references) == 1
        and isinstance(references[0], Mapping)
    )


def build_bundle(models: Models, options: PackOptions) -> Bundle:
    """`pack`, in memory."""
    custom = () if options.custom_module is None else read_kernels(options.custom_module)
    options = replace(options, importing=replace(options.importing, modules=custom))
    groups: list[tuple[Any, PackOptions]] = [(models, options)]
    if isinstance(models, Mapping):
        if options.name is not None:
            raise InputError("the keys of the dict name the networks, so `name` has no use")
        groups = [
            (value, replace(options.for_network(name, list(models)), name=name))
            for name, value in models.items()
        ]
    signatures: list[Signature] = []
    singles = [
        one
        for sources, own in groups
        for one in _finished(list(_stages(sources, own, signatures)), own)
    ]
    networks = [one.stages[0].network for one in singles]
    for name, package, signature in as_networks(signatures, networks):
        planned = planned_stage(name, package, custom, options)
        marked = Bundle(planned.target, [planned.stages[0].changed(signature=signature.mark)])
        singles += _finished([marked], replace(options, dynamic_axes=None, reference_inputs=None))
    bundle = cast("Bundle", rules.combined(singles))
    if not options.bare:
        return bundle
    return Bundle(bundle.target, [stripped(stage, keep_names=False) for stage in bundle.stages])


def write_bundle(bundle: Bundle, path: PathLike) -> None:
    if os.path.isfile(path) and kind_of(read_start(path, 64)) is FileKind.BUNDLE:
        # Packing a bundle onto itself is how its params or kernels are changed.
        allow_edit(path)
    with atomic_file(path) as file:
        bundle.write(file)


@protecting_inputs()
def pack(
    models: Models,
    path: PathLike,
    *,
    name: str | None = None,
    network: str | None = None,
    target: str | None = None,
    dynamic_axes: DynamicAxes | Mapping[str, DynamicAxes] | None = None,
    reference_inputs: Any = None,
    strip_graph: bool = False,
    reuse_inputs: bool = False,
    optimize: Optimize | None = None,
    custom_module: PathLike | None = None,
    scratch: Mapping[str, int] | None = None,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | Sequence[Shapes] | Mapping[str, Shapes | Sequence[Shapes]] | None = None,
    functions: Functions | None = None,
    devices: Sequence[Device] = (),
    state: Mapping[str, str] | None = None,
    keep_dead_channels: bool = False,
    bare: bool = False,
) -> None:
    """Writes a bundle. No model runs, unless there are reference inputs.

    Args:
        models: anything that `load` opens, a list of a network's stages, or a dict of either by
            network. With a dict, `dynamic_axes`, `reference_inputs` and `shapes` may be dicts by
            network too.
        name: the network's; by default that of the first file, or "main".
        network: the one to take, of a bundle's networks or a TFLite model's signatures. Without
            it, the signatures of a file that has several come along as networks.
        target: a board or a CPU; by default the kernels' CPU, or "any".
        dynamic_axes: like `{"image": {0: "batch"}, "output0": {0: "batch"}}`, or a list of axes
            for every input and output.
        reference_inputs: what `Model.run` takes, or for several stages a list of that. They are
            stored with the outputs that they give here. For a model with variables, a first axis
            may hold a sequence of samples.
        strip_graph: leaves out the graph JSON, which running does not need.
        reuse_inputs: lets later tensors overwrite the inputs, for a smaller arena.
        optimize: "ram" runs chains of layers row by row, for a smaller arena. The default is
            "speed", or for a bundle what it has.
        custom_module: a library whose functions come before the kernels'.
        shapes: as for `load`. A list makes a stage of each item.
        scratch, params, lib, state: as for `load`.
        functions, devices: as for `load`, to compute the reference outputs. They are not stored.
        keep_dead_channels: for a microcontroller, keeps the channels that cannot change a result.
        bare: stores only what `export` does, for an update of a device that has the kernels.
    """
    options = PackOptions(
        name=name,
        target=target,
        dynamic_axes=dynamic_axes,
        reference_inputs=reference_inputs,
        strip_graph=strip_graph,
        reuse_inputs=reuse_inputs,
        optimize=optimize,
        custom_module=custom_module,
        scratch=scratch,
        importing=ImportOptions(
            params=params, state=state, network=network, functions=functions or ()
        ),
        lib=lib,
        shapes=shapes,
        functions=functions,
        devices=checked_devices(devices),
        keep_dead_channels=keep_dead_channels,
        bare=bare,
    )
    write_bundle(build_bundle(models, options), path)
