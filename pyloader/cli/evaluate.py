"""packrt evaluate"""

import argparse
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyloader
from pyloader.base.errors import FormatError, printable, quoted
from pyloader.base.files import note_input
from pyloader.cli import data_options, options
from pyloader.cli.progress import samples_on_terminal
from pyloader.cli.text import layer_name, print_json, print_table
from pyloader.inspection.outline import shortened
from pyloader.targets.cpus import ANY, TARGETS

if TYPE_CHECKING:
    from pyloader.analysis.metrics import Classification, Errors
    from pyloader.analysis.results import Evaluation

_THRESHOLDS = {
    "min_accuracy": "the least share of right answers, such as 0.95",
    "min_agreement": "the least share of top classes that the reference has too",
    "min_cosine": "the least cosine similarity",
    "max_error": "the largest error in any value",
    "max_rmse": "the largest root mean square error",
}
_BOARD_OPTIONS = ("port", "baud", "firmware", "timeout")
_CLASSES_SHOWN = 20
_LAYERS_SHOWN = 10
_LONGEST_NAME = 70


def _count(text: str) -> int:
    return 0 if text == "0" else options.positive(text)


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "evaluate", _evaluate, "measure a model's accuracy, or compare it with another"
    )
    options.add_networks(parser)
    options.add_overrides(parser)
    options.add_network(parser)
    options.add_threads(parser)
    options.add_json(parser)
    options.add_html(parser)
    parser.add_argument("--all", action="store_true", help="list every class and every layer")
    data_options.add_data(parser)
    add = parser.add_argument_group("measures").add_argument
    add(
        "--against",
        metavar="REFERENCE",
        help="another model, saved outputs, litert, tflite-micro, onnxruntime, or framework for "
        "the one that suits the model",
    )
    add("--samples", type=options.positive, metavar="N", help="the most to run")
    add("--independent", action="store_true", help="reset the model's state before each sample")
    add("--output", metavar="NAME", help="the output that the labels are for")
    add("--task", choices=("classify", "regress"), help="default: what the labels suggest")
    add("--classes", metavar="NAMES", help="in the model's order: a,b,c, or a file with one a line")
    add("--threshold", type=float, metavar="X", help="a lone score above it is 1; default: 0.5")
    add("--top-k", type=options.positive, action="append", metavar="K", help="default: 3 and 5")
    add("--layer-samples", type=_count, metavar="N", help="to compare layers on; default: 64")
    add = parser.add_argument_group("thresholds, which set the exit code").add_argument
    for name, meaning in _THRESHOLDS.items():
        add(f"--{name.replace('_', '-')}", type=float, metavar="X", help=meaning)
    add = parser.add_argument_group("on a board").add_argument
    add("--board", choices=[*TARGETS, ANY], help="emulate this board, or reach it at --port")
    add("--port", metavar="DEVICE", help="the serial port of a board that runs an agent")
    add("--baud", type=options.positive, metavar="N", help="as for `packrt validate`")
    add("--firmware", metavar="ELF", help="emulate this program, in place of building one")
    add("--timeout", type=float, metavar="SECONDS", help="for each answer")
    options.add_firmware(parser, overrides=False)


def _class_names(given: str | None) -> list[str] | None:
    if given is None or not os.path.isfile(given):
        return given.split(",") if given else None
    note_input(given)
    try:
        lines = Path(given).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise FormatError(f"{quoted(given)} is not UTF-8") from None
    return [line.strip() for line in lines if line.strip()]


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def _print_classification(scores: "Classification", result: "Evaluation", everything: bool) -> None:
    rows = [("accuracy", _share(result.accuracy), f"{scores.correct:,} of {scores.total:,}")]
    rows += ((f"top-{k}", _share(share), "") for k, share in scores.top_k.items())
    if result.reference_accuracy is not None:
        rows.append(("the reference's accuracy", _share(result.reference_accuracy), ""))
    print_table(rows, numeric=[1])
    classes = list(scores.classes)
    is_cut = len(classes) > _CLASSES_SHOWN and not everything
    if is_cut:
        classes.sort(key=lambda each: 2 if each.recall is None else each.recall)
    print(
        f"Classes with the lowest recall ({_CLASSES_SHOWN} of {len(classes)})"
        if is_cut
        else "Classes"
    )
    table = [(c.name, c.support, _share(c.precision), _share(c.recall)) for c in classes]
    shown = table[:_CLASSES_SHOWN] if is_cut else table
    print_table([("class", "labels", "precision", "recall"), *shown], numeric=[2, 3])
    if scores.confusion and not is_cut:
        print("Confusion matrix: a row for each label, and a column for each answer")
        names = [shortened(each.name, 8) for each in classes]
        counts = ((c.name, *row) for c, row in zip(classes, scores.confusion, strict=True))
        print_table([("", *names), *counts])


def _print_errors(errors: "Errors", *, of_labels: bool) -> None:
    rows = [
        ("largest error", f"{errors.max_error:.4g}"),
        ("mean absolute error", f"{errors.mae:.4g}"),
        ("RMSE", f"{errors.rmse:.4g}"),
        ("R2", f"{errors.r2:.6f}") if of_labels else ("cosine similarity", f"{errors.cosine:.6f}"),
    ]
    if errors.agreement is not None:
        rows.append(("same top class", _share(errors.agreement)))
    print_table(rows, numeric=[1])
    if errors.worst:
        print("Samples that differ most")
        worst = ((w.sample, f"{w.rmse:.4g}", f"{w.max_error:.4g}", w.source) for w in errors.worst)
        print_table([("sample", "RMSE", "largest", "from"), *worst], numeric=[1, 2])


def _print_layers(result: "Evaluation", everything: bool) -> None:
    layers: Sequence[Any] = result.layers if everything else result.worst_layers[:_LAYERS_SHOWN]
    title = "Layers" if everything else "Layers that add the most error"
    print(f"{title} ({len(layers)} of {len(result.layers)}, on {result.layer_samples:,} samples)")
    rows = (
        (
            layer.rank,
            "-" if layer.node is None else layer.node,
            *map(_share, (layer.added_error, layer.error, layer.saturation)),
            layer.function.removeprefix("packrt."),
            layer_name(layer.name),
        )
        for layer in layers
    )
    header = ("rank", "node", "added", "so far", "saturated", "kernel", "name")
    print_table([header, *rows], numeric=[2, 3, 4])


def _print(result: "Evaluation", everything: bool) -> None:
    order = ", as one sequence (--independent resets the state)" if result.sequential else ""
    noun = "sample" if result.samples == 1 else "samples"
    print(f"{result.samples:,} {noun} on {result.board or 'the host'}{order}")
    if result.labels:
        print(f"By the labels of {result.labels}")
    if result.classification:
        _print_classification(result.classification, result, everything)
    if result.regression:
        _print_errors(result.regression, of_labels=True)
    for errors in result.comparisons:
        name = quoted(shortened(errors.output, _LONGEST_NAME))
        print(f"{name} against {printable(result.against)}")
        _print_errors(errors, of_labels=False)
    if result.layers:
        _print_layers(result, everything)
    if result.checks:
        print("Thresholds")
        print_table(
            (
                "met" if check.passed else "FAILED",
                f"--{check.name.replace('_', '-')} {check.limit:g}",
                f"found {check.value:.6g}",
            )
            for check in result.checks
        )


def _evaluate(args: argparse.Namespace) -> int:
    if not args.input:
        args.usage_error("give the samples with -i")
    models = options.networks(args)
    if isinstance(models, list) and len(models) > 1:
        args.usage_error("give a reference with --against, or an export's models as NAME=MODEL")
    measures = "samples", "output", "task", "threshold", "top_k", "layer_samples", *_THRESHOLDS
    stated = {name: getattr(args, name) for name in measures if getattr(args, name) is not None}
    for_board = options.firmware(args) | {name: getattr(args, name) for name in _BOARD_OPTIONS}
    result = pyloader.evaluate(
        models[0] if isinstance(models, list) else models,
        args.input,
        args.labels,
        args.against,
        args.board,
        independent=args.independent,
        classes=_class_names(args.classes),
        progress=samples_on_terminal(),
        threads=args.threads,
        network=args.network,
        **stated,
        **data_options.data_keywords(args),
        **{name: value for name, value in for_board.items() if value not in (None, False, {})},
    )
    if args.json:
        print_json(asdict(result), finite=True)
    else:
        _print(result, args.all)
    options.write_html(args, result, " ".join(args.models))
    return 0 if result else 1
