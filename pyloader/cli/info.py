"""packrt info"""

import argparse
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyloader import InputError, TensorSpec, UnsupportedError, load
from pyloader.api.opening import open_model
from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle
from pyloader.base.errors import printable, quoted
from pyloader.base.writing import write_file
from pyloader.bundle.bundle import Bundle, open_bundle
from pyloader.bundle.modules import module_kernels
from pyloader.bundle.stage import BundleStage
from pyloader.cli import options
from pyloader.cli.fit import fit_facts, print_fit
from pyloader.cli.graph_svg import draw_svg
from pyloader.cli.graph_text import draw_dot, graph_lines
from pyloader.cli.layer_costs import print_layers
from pyloader.cli.params import print_listing
from pyloader.cli.peak import peak_facts, print_peak
from pyloader.cli.text import print_json, print_table, spec_json, spec_row
from pyloader.cli.unsupported import print_unsupported
from pyloader.frontends.importing import ImportOptions
from pyloader.inspection.outline import Outline
from pyloader.inspection.overview import Overview, overview_of, stage_overview
from pyloader.package.package import port_labels
from pyloader.runtime.functions import is_built_in
from pyloader.runtime.library import inspect_library
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan
from pyloader.runtime.planning import ParsedGraph
from pyloader.targets.cpus import TARGETS
from pyloader.toolchain.libraries import KernelFile
from pyloader.weights.storage import is_weights

_ROWS_SHOWN = 12


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "info", _info, "describe a model or a params file without running it"
    )
    options.add_model(parser)
    options.add_network(parser)
    parser.add_argument("--stage", type=int, metavar="N", help="one stage of that network, from 0")
    options.add_json(parser)
    parser.add_argument(
        "--all", action="store_true", help="list every input, weight, function and layer"
    )
    options.add_html(parser)
    options.add_part_sizes(parser)
    options.add_measure_scratch(parser)
    parser.add_argument("--target", choices=TARGETS, help="plan the memory for this board or CPU")
    options.add_memory_plan(parser)
    parser.add_argument("--graph", action="store_true", help="list the nodes, with their types")
    parser.add_argument("--dot", metavar="FILE", help="write the graph for Graphviz")
    parser.add_argument("--svg", metavar="FILE", help="draw the graph and its memory plan")


def _kernel_text(kernel: KernelFile) -> str:
    return (
        "C source"
        if kernel.kind == "source"
        else f"{inspect_library(kernel.data).cpu} {kernel.kind}"
    )


def _print_list(title: str, rows: list[tuple[object, ...]], everything: bool) -> None:
    print(title)
    print_table(rows if everything else rows[:_ROWS_SHOWN])
    if not everything and len(rows) > _ROWS_SHOWN:
        print(f"  ... and {len(rows) - _ROWS_SHOWN} more (--all lists them)")


def _describe(
    plan: Plan, ports: Sequence[list[TensorSpec]], kernels: Sequence[KernelFile], unused: list[str]
) -> dict[str, Any]:
    inputs, outputs = ports
    weights = plan.specs(lib.PACKRT_WEIGHTS)
    calls = Counter(node.function for node in plan.nodes)
    arenas = plan.arenas
    return {
        "inputs": inputs,
        "outputs": outputs,
        "weights": weights,
        "variables": plan.variables,
        "unused_params": unused,
        "functions": [
            {"name": name, "calls": calls[name], "compiler": compiler or None}
            for name, compiler in plan.functions.items()
        ],
        "kernels": sorted({_kernel_text(kernel) for kernel in kernels}),
        "missing_functions": [] if kernels else [f for f in plan.functions if not is_built_in(f)],
        "nodes": len(plan.nodes),
        "weight_bytes": sum(spec.nbytes for spec in weights),
        "ram_bytes": plan.ram_bytes(),
        "tensor_bytes": arenas.pop(lib.PACKRT_DEVICE_CPU) - plan.variable_bytes,
        "variable_bytes": plan.variable_bytes,
        "scratch_known": all(node.scratch_bytes is not None for node in plan.nodes),
        "devices": [{"type": device, "bytes": size} for device, size in arenas.items()],
    }


def _float_layers(labels: Any) -> dict[str, str]:
    """Why each layer of a quantized model is float, as its importer noted."""
    noted = labels.get("float_layers") if isinstance(labels, dict) else None
    return {name: str(why) for name, why in noted.items()} if isinstance(noted, dict) else {}


def _print(facts: dict[str, Any], everything: bool) -> None:
    if "target" in facts:
        kind = "dynamic" if facts["dynamic"] else "static"
        print(
            f"Network {quoted(facts['network'])} ({kind}), for the target {quoted(facts['target'])}"
        )
    if signatures := facts["signatures"]:
        advice = "; --network chooses one" if len(signatures) > 1 else ""
        _print_list(f"Signatures ({len(signatures)}{advice})", [(s,) for s in signatures], True)
    for key in ("inputs", "outputs", *(["variables"] if facts["variables"] else []), "weights"):
        _print_list(
            f"{key.capitalize()} ({len(facts[key])})",
            [spec_row(spec) for spec in facts[key]],
            everything,
        )
    if unused := facts["unused_params"]:
        _print_list(
            f"Params that the graph does not use ({len(unused)})",
            [(name,) for name in unused],
            everything,
        )
    rows: list[tuple[object, ...]] = [
        (f["calls"], "x", f["name"], f"from {f['compiler']}" if f["compiler"] else "")
        for f in facts["functions"]
    ]
    kernels = f"; kernels: {', '.join(facts['kernels'])}" if facts["kernels"] else ""
    _print_list(
        f"Functions ({len(rows)}, in {facts['nodes']} nodes{printable(kernels)})", rows, everything
    )
    if layers := facts["float_layers"]:
        _print_list(f"Layers that stay float ({len(layers)})", list(layers.items()), everything)
    if missing := facts["missing_functions"]:
        title = f"Functions that are missing ({len(missing)}; --lib supplies them)"
        _print_list(title, [(name,) for name in missing], everything)
    print_layers(facts, everything)
    print("Memory")
    known = facts["scratch_known"]
    print_table(
        [
            ("weights", facts["weight_bytes"], "bytes"),
            ("tensors and scratch" if known else "tensors", facts["tensor_bytes"], "bytes"),
            *([("variables", facts["variable_bytes"], "bytes")] if facts["variables"] else []),
            ("arena, with bookkeeping", facts["ram_bytes"], "bytes"),
            *(
                (f"device type {device['type']}", device["bytes"], "bytes")
                for device in facts["devices"]
            ),
        ]
    )
    if not known:
        option = "pack --measure-scratch" if "target" in facts else "--measure-scratch"
        print(f"  The kernels' scratch is unknown, and not counted: {option} finds it.")
    if "target" not in facts:
        print("  This plan is the host's. --target CPU shows a chip's.")
    if "peak" in facts:
        print_peak(facts)
    if "fit" in facts:
        print_fit(facts["fit"])


def _planned_as_asked(args: argparse.Namespace) -> Bundle:
    packing = PackOptions(
        target=args.target,
        optimize=args.optimize,
        reuse_inputs=args.reuse_inputs,
        importing=ImportOptions(**options.importing(args), network=args.network),
        shapes=dict(args.shape),
        lib=args.lib,
        measure_scratch=args.measure_scratch,
        signatures=False,
    )
    return build_bundle(args.model, packing)


def _stage_facts(bundle: Bundle, stage: BundleStage) -> dict[str, Any]:
    return {
        "network": stage.network,
        "stage": bundle.stages_of(stage.network).index(stage),
        "target": bundle.target,
        "dynamic": stage.dynamic,
        "dynamic_axes": stage.dynamic_axes(),
        "ram_bytes": stage.ram_bytes(bundle.target),
    }


def _list_stages(bundle: Bundle, stages: Sequence[BundleStage], as_json: bool) -> None:
    listed = [
        {
            **_stage_facts(bundle, stage),
            "inputs": list(map(spec_json, stage.input_specs)),
            "outputs": list(map(spec_json, stage.output_specs)),
        }
        for stage in stages
    ]
    ram_bytes = max(facts["ram_bytes"] for facts in listed)
    if as_json:
        print_json({"target": bundle.target, "ram_bytes": ram_bytes, "stages": listed})
        return
    print(
        f"{len(stages)} stages for the target {quoted(bundle.target)}, in an arena of "
        f"{ram_bytes:,} bytes"
    )
    for stage, facts in zip(stages, listed, strict=True):
        kind = "dynamic" if stage.dynamic else "static"
        print(
            f"{quoted(stage.network)} stage {facts['stage']} ({kind}, {facts['ram_bytes']:,} bytes)"
        )
        sides = (("input", stage.input_specs), ("output", stage.output_specs))
        print_table((side, *spec_row(spec)) for side, specs in sides for spec in specs)


def _chosen_stages(bundle: Bundle, args: argparse.Namespace) -> Sequence[BundleStage]:
    if args.stage is None:
        return bundle.model_stages if args.network is None else bundle.stages_of(args.network)
    stages = bundle.stages_of(args.network)
    if not 0 <= args.stage < len(stages):
        raise InputError(f"there is no stage {args.stage}: the last is {len(stages) - 1}")
    return [stages[args.stage]]


def _plan_model(args: argparse.Namespace) -> tuple[Plan, dict[str, Any]]:
    if args.stage is not None:
        raise InputError("only a bundle has stages")
    importing = ImportOptions(**options.importing(args), network=args.network)
    opened = open_model(args.model, importing, args.lib)
    package = opened.package
    if args.measure_scratch:
        package = replace(package, scratch=load(package).measure_scratch())
    plan = package._plan()
    unused = package._unused_params(ParsedGraph(package.graph_json).arguments)
    facts = _describe(plan, package._ports(plan), package.kernels, unused)
    float_layers = _float_layers(port_labels(package.graph_json))
    return plan, facts | {"signatures": opened.signatures, "float_layers": float_layers}


def _on_part(overview: Overview, args: argparse.Namespace) -> Overview:
    target = TARGETS.get(overview.planned_for)
    footprint = replace(
        overview.footprint,
        part=target.name if target else None,
        part_flash_bytes=args.flash or (target.flash_bytes if target else None),
        part_ram_bytes=args.ram or (target.ram_bytes if target else None),
    )
    return replace(overview, footprint=footprint)


def _info(args: argparse.Namespace) -> None:
    try:
        _describe_model(args)
    except UnsupportedError as error:
        print_unsupported(args, error)
        raise


def _describe_model(args: argparse.Namespace) -> None:
    drawings = [path for path in (args.dot, args.svg, args.html) if path is not None]
    shows_graph = args.graph or bool(drawings)
    if args.graph and args.json:
        args.usage_error("--graph prints text, so it does not go with --json")
    if len(set(map(os.path.realpath, drawings))) < len(drawings):
        args.usage_error("two of --dot, --svg and --html name the same file")
    shows_fit = bool(args.flash or args.ram)
    if shows_fit and args.graph and args.html is None:
        args.usage_error("--graph replaces the summary, which shows --flash and --ram")
    if is_weights(args.model):
        if shows_graph or shows_fit:
            raise InputError(f"{quoted(args.model)} holds only weights, and no graph to show")
        print_listing(args.model, args.json)
        return
    plans_anew = bool(args.target or args.optimize or args.reuse_inputs)
    if bundle := _planned_as_asked(args) if plans_anew else open_bundle(args.model):
        imports = args.params, args.lib, args.shape, args.fix, args.state, args.measure_scratch
        if any(imports) and not plans_anew:
            raise InputError("a bundle is already planned: give those options to `packrt pack`")
        stage, *others = stages = _chosen_stages(bundle, args)
        if others and (shows_graph or shows_fit):
            raise InputError("choose the graph to show with --network and --stage")
        if others:
            _list_stages(bundle, bundle.stages if args.network is None else stages, args.json)
            return
        plan, kernels = stage.plan, module_kernels(stage.parts.custom.data, stage.parts.kernel.data)
        facts = _describe(plan, (stage.input_specs, stage.output_specs), kernels, [])
        facts |= _stage_facts(bundle, stage)
        if plans_anew or stage.has_chains:
            facts |= peak_facts(stage)
        facts["float_layers"] = _float_layers(stage.metadata.get("ports"))
        facts["signatures"] = [each.network for each in bundle.stages if each.parts.signature]
        overview = stage_overview(stage, bundle.target)
    else:
        plan, facts = _plan_model(args)
        overview = overview_of(plan, facts["inputs"], facts["outputs"])
    facts |= {"macs": overview.macs, "layers": list(map(vars, overview.layers))}
    if shows_fit:
        facts["fit"] = fit_facts(overview.footprint, args.flash, args.ram)
    options.write_html(args, _on_part(overview, args), args.model)
    if shows_graph:
        outline = Outline(plan, facts["outputs"])
        for path, draw in ((args.dot, draw_dot), (args.svg, draw_svg)):
            if path is not None:
                write_file(path, draw(outline).encode())
        if args.graph:
            for line in graph_lines(outline):
                print(line)
            return
    if args.json:
        print_json(
            {
                **facts,
                **{
                    key: list(map(spec_json, facts[key]))
                    for key in ("inputs", "outputs", "variables", "weights")
                },
            }
        )
    else:
        _print(facts, args.all)
