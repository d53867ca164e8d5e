"""pack and unpack: between models and a bundle."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, cast

from pyloader.api.loading import Source, open_source
from pyloader.api.opening import Opened, read_kernels
from pyloader.api.signatures import Signature, as_networks
from pyloader.base.errors import InputError, UnsupportedError, about, printable, quoted
from pyloader.base.files import PathLike, allow_edit, protecting_inputs, read_file, read_start
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import Contents, atomic_file, write_files
from pyloader.bundle import rules
from pyloader.bundle.axes import DynamicAxes, with_dynamic_axes
from pyloader.bundle.bundle import Bundle, open_bundle, read_bundle
from pyloader.bundle.file import EMPTY, Blob, Parts
from pyloader.bundle.layouts import LAYOUTS, WeightLayout
from pyloader.bundle.modules import (
    as_custom_module,
    as_module,
    default_target,
    module_kernels,
)
from pyloader.bundle.rows.choosing import MemoryGoal, Optimize
from pyloader.bundle.running import FixedShapeModel, Functions
from pyloader.bundle.stage import BundleStage, joined, metadata_blob, plan_blobs, plan_package
from pyloader.bundle.stripping import stripped
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.model.model import LINKED_PARAMS, Model
from pyloader.package.folder import earlier_model
from pyloader.package.order import in_leaner_orders
from pyloader.package.package import Package, port_labels
from pyloader.runtime.devices import Device, Devices, checked_devices
from pyloader.runtime.functions import FunctionTable, is_built_in
from pyloader.runtime.inputs import checked_inputs, samples_in
from pyloader.runtime.plan import Overlap
from pyloader.targets.cpus import ANY, target_named
from pyloader.toolchain.libraries import KernelFile, kernel_alignment, load_kernels, may_define
from pyloader.weights.storage import ParamsSource

Models: TypeAlias = "Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]]"
_LEAST_ALIGNMENT = 8


@dataclass(frozen=True, kw_only=True)
class PackOptions:
    """`pack`'s options, and the last ones for the command and for firmware."""

    name: str | None = None
    target: str | None = None
    dynamic_axes: Any = None
    reference_inputs: Any = None
    strip_graph: bool = False
    reuse_inputs: bool = False
    optimize: Optimize | None = None
    custom_module: PathLike | None = None
    scratch: Mapping[str, int] | None = None
    importing: ImportOptions = field(default_factory=ImportOptions)
    lib: PathLike | None = None
    shapes: Any = None
    """Those to import with, which may differ by network and by stage."""
    functions: Functions | None = None
    devices: Devices = ()
    measure_scratch: bool = False
    alignment: int | None = None
    fold: bool = True
    """Whether weights take the layouts that suit the target."""
    keep_dead_channels: bool = False
    overlap: bool = True
    """Whether a microcontroller's plan may put outputs over inputs."""
    bare: bool = False
    """Leaves out what a device never reads: modules, metadata, the graph and inner names."""
    signatures: bool = True
    """Whether the signatures of a file that has several come along, as networks."""
    arena_limit: int | None = None
    """Layers run row by row if that is what it takes to stay within this."""

    def for_network(self, name: str, networks: Sequence[str]) -> "PackOptions":
        """Three options may be dicts by network."""
        chosen: dict[str, Any] = {
            key: value.get(name)
            for key in ("dynamic_axes", "reference_inputs", "shapes")
            if isinstance(value := getattr(self, key), Mapping) and value.keys() <= set(networks)
        }
        return replace(self, **chosen)

    def open(self, source: Source) -> Opened:
        """For one stage."""
        importing = replace(
            self.importing,
            shapes=self.shapes,
            preferred_network=self.name or self.importing.preferred_network,
        )
        return open_source(source, importing, self.lib, self.scratch)

    def signatures_of(self, source: Source, opened: Opened, name: str) -> list[Signature]:
        """None come along if an option was given that can concern only one of them."""
        for_one = opened.network, self.importing.params, self.dynamic_axes, self.shapes or None
        if not self.signatures or any(option is not None for option in for_one):
            return []

        def read(key: str) -> Package:
            importing = replace(self.importing, network=key)
            return open_source(source, importing, self.lib, self.scratch).package

        keys = opened.signatures if len(opened.signatures) > 1 else []
        return [Signature(key, name, partial(read, key)) for key in keys]

    def stages_in(self, bundle: Bundle, source: Any, name: str | None) -> list[BundleStage]:
        """Those to take from a bundle. `name` is the one that they are to get."""
        if self.importing.network is not None:
            with about(source):
                chosen = bundle.stages_of(self.importing.network)
            return [stage.changed(signature=EMPTY) for stage in chosen]
        if name is None:
            return list(bundle.stages)
        try:
            return bundle.stages_of(None)
        except InputError:
            raise InputError(
                f"{quoted(source)} has several networks, so it cannot take one name"
            ) from None


def _layouts_for(target: str, kernels: Sequence[KernelFile]) -> list[WeightLayout]:
    """A module may supply a built-in kernel's name in its own way, which rules its layouts out."""
    return [
        layout
        for layout in LAYOUTS
        if layout.suits(target_named(target))
        and not any(may_define(kernels, name) for name in layout.kernels)
    ]


def _is_for_built_in_firmware(
    target: str, package: Package, kernels: Sequence[KernelFile], options: PackOptions
) -> bool:
    """Whether it is for a microcontroller, and the built-in kernels are the ones that will run."""
    if not (options.fold and target_named(target).microcontroller):
        return False
    return _runs_built_in_kernels(package, kernels, options)


def _runs_built_in_kernels(
    package: Package, kernels: Sequence[KernelFile], options: PackOptions
) -> bool:
    own = options.importing.own_functions
    built_in = filter(is_built_in, package._graph.functions)
    return not any(name in own or may_define(kernels, name) for name in built_in)


def _memory_goal(
    target: str, package: Package, kernels: Sequence[KernelFile], options: PackOptions
) -> MemoryGoal | None:
    """A chain would not know how to cut the work of a module's version of a built-in kernel."""
    goal = MemoryGoal(options.optimize, options.arena_limit, target_named(target).pointer_bytes)
    return goal if options.fold and _runs_built_in_kernels(package, kernels, options) else None


def _overlap_for(target: str) -> Overlap:
    return Overlap.FOR_VECTORS if "mve" in target_named(target).loops else Overlap.TIGHT


def _planned(
    network: str, package: Package, custom: Sequence[KernelFile], options: PackOptions
) -> Bundle:
    """For a microcontroller, with its calls in another order if that gives a smaller arena."""
    bundle = _planned_in_order(network, package, custom, options)
    kernels = (*custom, *package.kernels)
    if kernels or not _is_for_built_in_firmware(bundle.target, package, kernels, options):
        return bundle
    if not all(map(is_built_in, package._graph.functions)):
        return bundle
    for leaner in in_leaner_orders(package, options.reuse_inputs):
        other = _planned_in_order(network, leaner, custom, options)
        bundle = min(bundle, other, key=lambda each: each.stages[0].ram_bytes(each.target))
    return bundle


def _planned_in_order(
    network: str, package: Package, custom: Sequence[KernelFile], options: PackOptions
) -> Bundle:
    kernels = (*custom, *package.kernels)
    target = options.target or default_target(kernels)
    module_name, module = as_module(package.kernels, target)
    custom_module = as_custom_module(custom, target) if custom else b""
    if options.measure_scratch:
        measured = Model(replace(package, kernels=kernels), 1, {}).measure_scratch()
        package = replace(package, scratch=measured)
    table = None
    if may_define(package.kernels, LINKED_PARAMS):
        # Only the library itself can say where its linked weights are.
        table = FunctionTable({}, load_kernels(package.kernels), [LINKED_PARAMS])
    if target_named(target).microcontroller and not kernels:
        alignment = _LEAST_ALIGNMENT
    else:
        alignment = kernel_alignment(kernels)
    is_built_in_firmware = _is_for_built_in_firmware(target, package, kernels, options)
    plan, derived = plan_package(
        package,
        _layouts_for(target, kernels) if options.fold else (),
        options.alignment or alignment,
        options.reuse_inputs,
        table,
        goal=_memory_goal(target, package, kernels, options),
        cuts_channels=is_built_in_firmware and not options.keep_dead_channels,
        overlap=_overlap_for(target) if is_built_in_firmware and options.overlap else Overlap.NONE,
    )
    metadata = {
        "ports": port_labels(package.graph_json),
        "kernel_module": module_name,
        "custom_module": custom and "custom.so",
        "derived": derived,
    }
    parts = Parts(
        network=network,
        dynamic=False,
        **plan_blobs(plan),
        metadata=metadata_blob(metadata),
        graph=Blob(package.graph_json),
        kernel=Blob(module),
        custom=Blob(custom_module),
    )
    return Bundle(target, [BundleStage(parts, plan)])


def _repacked(bundle: Bundle, custom: Sequence[KernelFile], options: PackOptions) -> Bundle:
    """A bundle of one stage, planned again only if an option asks for that."""
    (stage,) = bundle.stages
    new_values = options.importing.params is not None or options.lib is not None or bool(custom)
    if not (
        new_values
        or options.target not in (None, bundle.target)
        or any((options.scratch, options.shapes, options.alignment))
        or options.measure_scratch
        or options.reuse_inputs
        or options.optimize is not None
        or options.keep_dead_channels
    ):
        return bundle
    old = stage.parts
    if options.importing.params is not None:
        stage.refuse_new_weights()
    package = replace(stage.package(), kernels=module_kernels(old.kernel.data))
    options = replace(options, importing=replace(options.importing, network=None))
    package = options.open(package).package
    options = replace(
        options,
        target=options.target or (None if bundle.target == ANY else bundle.target),
        reuse_inputs=options.reuse_inputs or stage.plan.reuses_inputs,
        optimize=options.optimize or ("ram" if stage.has_chains else None),
    )
    planned = _planned(stage.network, package, custom or module_kernels(old.custom.data), options)
    (new,) = planned.stages
    if new.inputs != stage.inputs:
        raise InputError(f"the params must have the same weights as {quoted(stage.network)}")
    stale = options.importing.params is not None
    if stale and old.reference_outputs and options.reference_inputs is None:
        warnings.warn(
            "dropped the reference outputs, which the new params make stale", stacklevel=2
        )
    new = new.changed(
        dynamic=old.dynamic,
        axes=old.axes,
        signature=old.signature,
        graph=old.graph and new.parts.graph,
        reference_inputs=old.reference_inputs,
        reference_outputs=EMPTY if stale else old.reference_outputs,
    )
    return Bundle(planned.target, [new.noting(symbols=stage.metadata.get("symbols"))])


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
            yield _planned(network, opened.package, custom, options)
            continue
        for stage in options.stages_in(bundle, source, options.name):
            named = stage.changed(network=name) if options.name else stage
            one = Bundle(bundle.target, [named])
            yield _repacked(one.holding([named], [one]), custom, replace(options, shapes=shape))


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
        planned = _planned(name, package, custom, options)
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


def require_bundle(path: PathLike) -> Bundle:
    if bundle := open_bundle(path):
        return bundle
    data = read_file(path)
    with about(path):
        if kind_of(data) is FileKind.BMODEL:
            raise UnsupportedError("this is a bmodel, and running one needs Sophgo's hardware")
        return read_bundle(data)


def _stage_files(stage: BundleStage) -> dict[str, Contents]:
    files = replace(stage.package(), kernels=module_kernels(stage.parts.kernel.data))._files()
    if stage.parts.custom:
        warnings.warn("loading the folder will not use the module in custom/", stacklevel=3)
        files["custom/custom.so"] = stage.parts.custom.data
    return files


@protecting_inputs()
def unpack(path: PathLike, folder: PathLike, *, network: str | None = None) -> list[Path]:
    """Writes `graph.json`, `model.params` and the kernels, and returns the folder of each stage.

    One stage goes into `folder`, and several into its `net<i>_stage<j>`. A signature that came
    along with a model is written only if it is the `network`.
    """
    bundle = require_bundle(path)
    with about(path):
        stages = bundle.model_stages if network is None else bundle.stages_of(network)
        places = {
            f"net{net}_stage{index}" if len(stages) > 1 else "": stage
            for net, name in enumerate(bundle.networks)
            for index, stage in enumerate(bundle.stages_of(name))
            if stage in stages
        }
        files: dict[str, Contents] = {}
        replaceable: list[str] = []
        for place, stage in places.items():
            own = _stage_files(stage)
            files |= {os.path.join(place, name): contents for name, contents in own.items()}
            earlier = earlier_model(Path(folder, place), bytes(stage.parts.graph.data), own)
            replaceable += [os.path.join(place, name) for name in earlier]
    write_files(folder, files, replaceable)
    return [Path(folder, place) for place in places]
