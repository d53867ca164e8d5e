"""packrt params"""

import argparse
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pyloader.archives.reading import write_npz
from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, InputError, about, printable
from pyloader.base.files import read_file
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import atomic_file
from pyloader.cli import options
from pyloader.cli.text import print_json, print_table
from pyloader.runtime.tensors import type_name
from pyloader.weights.params.blob import LISTS, read_stored_blob, write_params
from pyloader.weights.params.fields import explain
from pyloader.weights.params.types import (
    Version,
    current_codes,
    is_ambiguous,
    parse_version,
    possible_names,
)
from pyloader.weights.safetensors import write_safetensors
from pyloader.weights.storage import read_stored
from pyloader.weights.tensor_cache import INDEX_NAMES, SHARD_BYTES, write_tensor_cache

_CACHE = "tensor-cache"
_FORMATS = {".params": "params", ".npz": "npz", ".safetensors": "safetensors", ".json": _CACHE}
_ANY = "params, an .npz, safetensors, a tensor cache, or a folder of param_000.bin, ..."
_VALUES_AT_ONCE = 1 << 18


def _version(text: str) -> Version | None:
    try:
        return parse_version(text)
    except InputError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a version such as 0.18") from None


def register(commands: options.Commands) -> None:
    group = commands.add_parser("params", help="list, explain, compare and convert weights")
    actions = group.add_subparsers(title="actions", metavar="ACTION", required=True)
    lister = options.add_command(actions, "list", _list, "list the tensors")
    lister.add_argument("file", metavar="FILE", help=_ANY)
    explainer = options.add_command(
        actions, "explain", _explain, "annotate a params file, up to its first bad byte"
    )
    explainer.add_argument("file", metavar="FILE")
    differ = options.add_command(actions, "diff", _diff, "compare two sets of weights by name")
    differ.add_argument("first", metavar="FIRST", help=_ANY)
    differ.add_argument("second", metavar="SECOND")
    converter = options.add_command(actions, "convert", _convert, "change the format of weights")
    converter.add_argument("source", metavar="SOURCE", help=_ANY)
    converter.add_argument(
        "target",
        metavar="TARGET",
        help="a .params, .npz or .safetensors file, or a tensor cache's folder or .json index",
    )
    converter.add_argument("--to", choices=_FORMATS.values(), help="default: by TARGET's name")
    converter.add_argument(
        "--to-tvm-version",
        type=_version,
        metavar="X.Y",
        help="the TVM that TARGET is for; default: --tvm-version",
    )
    converter.add_argument(
        "--bf16", action="store_true", help="round float32 to bfloat16 in a tensor cache (lossy)"
    )
    converter.add_argument(
        "--shard-mb",
        type=options.positive,
        metavar="N",
        help=f"the size of a tensor cache's shards; default: {SHARD_BYTES >> 20}",
    )
    for parser in (lister, explainer, differ):
        options.add_json(parser)
    for parser in (lister, explainer, differ, converter):
        parser.add_argument(
            "--tvm-version", type=_version, metavar="X.Y", help="the TVM that wrote the params"
        )


def _params_rows(data: memoryview, version: Version | None) -> Iterator[dict[str, Any]]:
    """Lists even the tensors that cannot be loaded."""
    layout = read_stored_blob(data)
    if layout.fault:
        raise layout.fault
    try:
        types = list(map(type_name, current_codes(layout.tensors, version, None)))
    except FormatError:
        types = [possible_names(tensor.code) for tensor in layout.tensors]
    for tensor, dtype in zip(layout.tensors, types, strict=True):
        if tensor.name == LISTS:
            continue
        yield {
            "name": tensor.name,
            "dtype": dtype,
            "shape": list(tensor.shape),
            "offset": tensor.offset,
            "bytes": tensor.data.size,
            **({"code": tensor.code[0]} if is_ambiguous(tensor.code) else {}),
        }


def _loaded_rows(path: str, version: Version | None) -> Iterator[dict[str, Any]]:
    params = read_stored(path, version)
    for name, array in params.flat().items():
        place = params._places.get(name)
        yield {
            "name": name,
            "dtype": array.dtype.name,
            "shape": list(array.shape),
            "offset": place.offset if place else None,
            "bytes": place.nbytes if place else array.nbytes,
            **({"file": place.file} if place and place.file else {}),
        }


def print_listing(path: str, as_json: bool, version: Version | None = None) -> None:
    if os.path.isfile(path) and kind_of(data := read_file(path)) is FileKind.PARAMS:
        with about(path):
            rows = list(_params_rows(data, version))
    else:
        rows = list(_loaded_rows(path, version))
    if as_json:
        print_json({"weights": rows})
        return
    columns = ["name", "dtype", "shape", "offset", "bytes"]
    columns += ["file"] if any("file" in row for row in rows) else []
    for row in rows:
        row["dtype"] += f" (code {row['code']})" if "code" in row else ""
        row["offset"] = "-" if row["offset"] is None else row["offset"]
    print_table([columns, *([row[column] for column in columns] for row in rows)], indent="")


def _list(args: argparse.Namespace) -> None:
    print_listing(args.file, args.json, args.tvm_version)


def _explain(args: argparse.Namespace) -> None:
    fields, fault = explain(read_file(args.file), args.tvm_version)
    columns = ("offset", "bytes", "field", "value")
    rows = [(field.offset, field.size, field.meaning, field.value) for field in fields]
    facts = fault and {
        "offset": fault.offset,
        "field": fault.field.meaning,
        "field_offset": fault.field.offset,
        "field_bytes": fault.field.size,
        "expected": fault.field.fixed.hex(" ") or None,
        "found": fault.found.hex(" "),
        "message": fault.message,
    }
    if args.json:
        described = [dict(zip(columns, row, strict=True)) for row in rows]
        print_json({"fields": described, "fault": facts})
    else:
        print_table([columns, *((*row[:3], str(row[3])) for row in rows)], indent="")
    if not fault:
        return
    if not args.json:
        field = fault.field
        print(f"\nThe first bad or missing byte is at {fault.offset}.")
        print(f"  belongs:  {printable(field.meaning)}, {field.size} bytes from {field.offset}")
        if field.fixed:
            print(f"  expected: {field.fixed.hex(' ')}")
        print(f"  found:    {fault.found.hex(' ') or 'the end of the file'}", flush=True)
    raise FormatError(f"{printable(args.file)}: {fault.message}")


def _gaps(first: Array, second: Array) -> Array:
    """The distances between the values that differ. Two NaNs do not."""
    if first.dtype.kind in "iu" and second.dtype.kind in "iu":
        # A float64 would hide a small difference between large integers.
        unequal = first != second
        if max(first.itemsize, second.itemsize) == 8:
            return np.asarray(abs(first[unequal].astype(object) - second[unequal].astype(object)))
        return np.asarray(abs(first[unequal].astype(np.int64) - second[unequal]))
    wide = np.complex128 if "c" in (first.dtype.kind, second.dtype.kind) else np.float64
    with np.errstate(all="ignore"):
        first, second = first.astype(wide), second.astype(wide)
        unequal = (first != second) & ~(np.isnan(first) & np.isnan(second))
        gaps = abs(first[unequal] - second[unequal])
    return np.where(np.isnan(gaps), np.inf, gaps)


def _compare(first: Array, second: Array) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if first.dtype.name != second.dtype.name:
        facts["dtype"] = [first.dtype.name, second.dtype.name]
    if first.shape != second.shape:
        return {**facts, "shape": [list(first.shape), list(second.shape)]}
    count, largest = 0, 0
    first, second = first.reshape(-1), second.reshape(-1)
    for start in range(0, first.size, _VALUES_AT_ONCE):
        piece = slice(start, start + _VALUES_AT_ONCE)
        gaps = _gaps(first[piece], second[piece])
        count += gaps.size
        largest = max(largest, np.asarray(gaps.max(initial=0)).item())
    if count:
        facts["values"] = count
        # JSON has no infinity.
        facts["largest_difference"] = largest if math.isfinite(largest) else "inf"
    return facts


def _difference_text(facts: dict[str, Any], args: argparse.Namespace) -> str:
    if "missing_from" in facts:
        return f"missing from {getattr(args, facts['missing_from'])}"
    parts = [
        f"{key} {facts[key][0]} and {facts[key][1]}" for key in ("dtype", "shape") if key in facts
    ]
    if "values" in facts:
        parts.append(
            f"largest difference {facts['largest_difference']}, in {facts['values']:,} unequal"
        )
    return "; ".join(parts)


def _diff(args: argparse.Namespace) -> int:
    first, second = (read_stored(p, args.tvm_version).flat() for p in (args.first, args.second))
    names, differences = {**first, **second}, []
    for name in names:
        if name not in first or name not in second:
            differences.append(
                {"name": name, "missing_from": "second" if name in first else "first"}
            )
        elif facts := _compare(first[name], second[name]):
            differences.append({"name": name, **facts})
    if args.json:
        print_json({"tensors": len(names), "differences": differences})
    else:
        print_table([(d["name"], _difference_text(d, args)) for d in differences], indent="")
        print(f"{len(differences)} of {len(names)} tensors differ")
    return 1 if differences else 0


def _convert(args: argparse.Namespace) -> None:
    target = Path(args.target)
    is_folder = target.is_dir() or args.target.endswith(("/", os.sep)) or not target.suffix
    kind = args.to or (_CACHE if is_folder else _FORMATS.get(target.suffix.lower()))
    if not kind:
        args.usage_error(f"the name {args.target!r} does not tell the format: pass --to")
    if kind != _CACHE and (args.bf16 or args.shard_mb):
        args.usage_error("--bf16 and --shard-mb are for a tensor cache")
    params = read_stored(args.source, args.tvm_version)
    if kind == _CACHE:
        index = target if target.suffix == ".json" and not is_folder else target / INDEX_NAMES[0]
        shard_bytes = args.shard_mb << 20 if args.shard_mb else SHARD_BYTES
        write_tensor_cache(index, params.flat(), args.bf16, shard_bytes)
        return
    with atomic_file(target) as file:
        if kind == "params":
            write_params(file, params, args.to_tvm_version or args.tvm_version)
        else:
            (write_npz if kind == "npz" else write_safetensors)(file, params.flat())
