"""Planning one stage of a bundle for its target."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from pyloader.api.pack_options import PackOptions
from pyloader.base.errors import InputError, quoted
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.file import EMPTY, Blob, Parts
from pyloader.bundle.layouts import LAYOUTS, WeightLayout
from pyloader.bundle.modules import (
    as_custom_module,
    as_module,
    default_target,
    module_kernels,
)
from pyloader.bundle.rows.choosing import MemoryGoal
from pyloader.bundle.stage import BundleStage, metadata_blob, plan_blobs, plan_package
from pyloader.model.model import LINKED_PARAMS, Model
from pyloader.package.order import in_leaner_orders
from pyloader.package.package import Package, port_labels
from pyloader.runtime.functions import FunctionTable, is_built_in
from pyloader.targets.cpus import ANY, target_named
from pyloader.toolchain.libraries import KernelFile, kernel_alignment, load_kernels, may_define

_LEAST_ALIGNMENT = 8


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


def planned_stage(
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
        overlap=is_built_in_firmware and options.overlap,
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


def repacked(bundle: Bundle, custom: Sequence[KernelFile], options: PackOptions) -> Bundle:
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
    planned = planned_stage(
        stage.network, package, custom or module_kernels(old.custom.data), options
    )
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
