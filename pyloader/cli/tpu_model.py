"""`packrt tpu_model`: the flags, text, file names and exit codes of Sophgo's tool.

Scripts match on that tool's lines, so a refusal prints its line on standard output, source position
and spelling included. The cause goes to standard error.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pyloader import Error, InputError, __version__, containers
from pyloader.api.container_files import (
    checked_file_name,
    is_one_of,
    open_container,
    write_outputs,
)
from pyloader.base.errors import printable, quoted
from pyloader.base.files import read_file
from pyloader.base.writing import write_file, write_files
from pyloader.bmodel.bmodel import Bmodel, BmodelStage, module_table
from pyloader.bundle.container import Container, ModuleRole, Weight
from pyloader.bundle.rules import CombineError, stages_of
from pyloader.cli import options
from pyloader.cli.progress import progress_on_stderr
from pyloader.cli.tpu_model_text import info_lines, print_lines, weight_lines

NAME = "tpu_model"
_REFUSED = 255
_DEFAULT_FOLDER = "bm_combined"
_REFERENCE_FILES = ("input_ref_data.dat", "output_ref_data.dat")
_USAGE = (
    "--info model_file : show brief model info",
    "--print model_file : show detailed model info",
    "--weight model_file : show model weight info",
    "--update_weight dst_model dst_net dst_offset src_model src_net src_offset",
    "--extract model_file : extract one multi-net bmodel to multi one-net bmodels",
    "--combine file1 .. fileN -o new_file: combine bmodels to one bmodel by filepath",
    "--combine_dir dir1 .. dirN -o new_dir: combine bmodels to one bmodel by directory path",
    "--dump model_file start_offset byte_size out_file: dump binary data to file from bmodel",
    "--version show tool version",
    "--kernel_dump model_file -o kernel_file_name : dump kernel_module file",
    "--kernel_update model_file kernel_name : add/update kernel_module file",
    "--custom_ap_update model_file libcpuop_file : add/update custom libcpuop file",
)
_USAGE_LINES = ("Usage:", f"  {NAME}", *(f"    {line}" for line in _USAGE), "")


class _RefusalError(Exception):
    """Its arguments are the vendor's lines. Its cause, if any, says more."""


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


@contextmanager
def _worded(*lines: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise _RefusalError(*lines) from error


def _expect(args: Sequence[str], count: int, *lines: str) -> Sequence[str]:
    if len(args) != count:
        raise _RefusalError(*(lines or _USAGE_LINES))
    return args


def _open(path: str) -> Container:
    if os.path.isfile(path) and os.access(path, os.R_OK):
        line = f"[BMODEL][ModelCtx:418] FATAL: Model file[{path}] is broken."
    else:
        line = f"[BMODEL][ModelCtx:390] FATAL: File[{path}] open failed."
    with _worded(line):
        return open_container(path)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"0[xX][0-9a-fA-F]{1,32}|[0-9]{1,32}", text))


def _number(text: str) -> int:
    if not _is_number(text):
        raise InputError(f"{quoted(text)} is not a decimal number, or a hexadecimal one after 0x")
    return int(text, 16 if text[:2].lower() == "0x" else 10)


def _split_output(args: Sequence[str], missing: str) -> tuple[list[str], str | None]:
    if "-o" not in args:
        return list(args), None
    at = args.index("-o")
    if at + 1 == len(args) or not args[at + 1]:
        raise _RefusalError(missing)
    return [*args[:at], *args[at + 2 :]], args[at + 1]


def _report(lines: Callable[[Container], Iterable[str]], args: Sequence[str]) -> None:
    for line in lines(_open(*_expect(args, 1))):
        print(line)


def _find_weight(
    container: Container, network: str, text: str, where: str
) -> tuple[str | int, Weight]:
    key = _number(text) if _is_number(text) else text
    shown = key if isinstance(key, str) else f"{key:x}"
    with _worded(f"{where} weight failed by net_name:{network}, offset:{shown}", ""):
        for weight in stages_of(container, network)[0].weights():
            if key in (weight.name, weight.offset) and weight.data.nbytes:
                return key, weight
        raise InputError(f"the first stage of {quoted(network)} has no weight at {quoted(text)}")


def _update_weight(args: Sequence[str]) -> None:
    path, network, place, source, source_network, source_place = _expect(
        args, 6, "[update_weight:355] Error : parameters are not correct"
    )
    _say(f"read dst model:{path} ...")
    container = _open(path)
    _say(f"read src model:{source} ...")
    donor = _open(source)
    key, old = _find_weight(container, network, place, "[update_weight:378] Error : get dst")
    source_key, new = _find_weight(
        donor, source_network, source_place, "[update_weight:384] Error : get src"
    )
    if old.data.nbytes != new.data.nbytes or (old.dtype is None and old.name != new.name):
        raise _RefusalError("[update_weight:388] Error : weight not the same")
    _say("update weight ...")
    containers.update_weight(
        path,
        key,
        source,
        source_key,
        network=network,
        source_network=source_network,
        progress=progress_on_stderr(),
    )
    _say("update success")


def _extract(args: Sequence[str]) -> None:
    (path,) = _expect(args, 1)
    _open(path)
    if is_one_of("bm_net0_stage0.bmodel", [path]):
        raise InputError(f"extracting would replace {quoted(path)}, so run it in another folder")
    for written in containers.extract(path, progress=progress_on_stderr()):
        _say(f"Generate file [{written.name}] ......")
    _say("Success: all files have been generated!")


def _conflict_lines(error: CombineError) -> list[str]:
    """Empty where the vendor has no such refusal, or its words are not known."""
    if not error.stages:
        return []
    held, joining = error.stages
    net = f"FATAL: net[{held.network}]"
    if not (isinstance(held, BmodelStage) and isinstance(joining, BmodelStage)):
        return []
    if held.net["addr_mode"] != joining.net["addr_mode"]:
        return [f"[BMODEL][AddNet:140] {net} addr_mode should be the same"]
    if error.reason == "dynamic":
        return [f"[BMODEL][AddNet:150] {net} cannot has dynamic and static at the same time"]
    if error.reason == "conflict":
        return []
    last = f"[BMODEL][AddNet:155] {net} input tensors is conflict"
    if error.reason == "duplicate":
        return ["[BMODEL][IsTensorConflict:240] ERROR: tensor shape should not be the same", last]
    if error.reason not in ("input_name", "input_dtype"):
        return [last]
    line, what, field = (
        (205, "name", "name") if error.reason == "input_name" else (210, "type", "data_type")
    )
    first, second = (s.fields["input_tensor"][error.port][field] for s in (held, joining))
    where = f"[BMODEL][IsTensorConflict:{line}]"
    return [f"{where} ERROR: tensor {what} is not the same, [{first}] vs [{second}]", last]


def _combine_arguments(args: Sequence[str]) -> tuple[list[str], str | None]:
    paths, output = _split_output(args, "[combine_bmodels:743] Error : there is no output filename")
    if not paths:
        raise _RefusalError(*_USAGE_LINES)
    return paths, output


def _combine(args: Sequence[str]) -> None:
    paths, output = _combine_arguments(args)
    for path in paths:
        _open(path)
    written = containers.combine(paths, output, progress=progress_on_stderr())
    _say(f"Success: combined to [{output or written}].")


def _combine_folders(args: Sequence[str]) -> None:
    folders, output = _combine_arguments(args)
    for folder in folders:
        with _worded(f"[combine_bmodels:756] Error : dir[{folder}] is not correct"):
            for names in (("compilation.bmodel", "compilation.prt"), *zip(_REFERENCE_FILES)):
                if not any(os.path.isfile(Path(folder, name)) for name in names):
                    raise InputError(f"the folder {quoted(folder)} has no {' or '.join(names)}")
    if output is None and is_one_of(_DEFAULT_FOLDER, folders):
        raise InputError(f"the default output, {quoted(_DEFAULT_FOLDER)}, is an input, so use -o")
    named, output = output is not None, output or _DEFAULT_FOLDER
    files = containers._combined_folders(folders)
    model, *_ = write_outputs(output, files, progress_on_stderr(), named=named)
    _say(f"Success: combined to [{output}/{model.name}].")


def _dump(args: Sequence[str]) -> None:
    path, *numbers, output = _expect(args, 4, "[dump_binary:774] Error : --dump parameter error.")
    start, size = map(_number, numbers)
    if not 0 < size <= _open(path).payload.nbytes - start:
        line = f"[dump_binary:783] Error : start[{start:#x}] size[{size:#x}] is not supproted"
        raise _RefusalError(line, "")
    containers.dump(path, start, size, output, progress=progress_on_stderr())
    _say(f"save file[{output}] success")


def _dump_kernel(args: Sequence[str]) -> None:
    rest, output = _split_output(args, "[dump_kernel_module] Error : there is no output filename")
    (path,) = _expect(rest, 1)
    container = _open(path)
    module = next(filter(None, (stage.module("kernel") for stage in container.stages)), None)
    stored = module.name if module else ""
    if isinstance(container, Bmodel):
        stored = module_table(container.model, "kernel")["file_name"]
    named = output is not None and output.endswith(".so")
    target = str(output) if named else stored if output is None else f"{output}/{stored}"
    with _worded(f"[dump_kernel_module:826] Error : save file[{target}] failed", ""):
        if not (named or stored):
            raise InputError(f"{quoted(path)} names no kernel module")
        if not named:
            checked_file_name(stored)
        if os.path.isdir(target) or is_one_of(target, [path]):
            raise InputError(f"{quoted(target)} is a folder or the input")
        folder = output or "."
        if not (named or os.path.isdir(folder)):
            raise InputError(f"there is no folder {quoted(folder)}")
        if module is not None or not isinstance(container, Bmodel):
            containers.dump_module(path, target if named else folder, progress=progress_on_stderr())
        elif named:
            write_file(target, b"")
        else:
            write_files(folder, {stored: b""})
    _say(f"Success: dump kernel_module to [{target}].")


def _update_module(role: ModuleRole, refusal: str, args: Sequence[str]) -> None:
    path, module = _expect(args, 2)
    _open(path)
    with _worded(f"{refusal} name [{module}] is not correct"):
        read_file(module)
    containers.update_module(path, module, role=role, progress=progress_on_stderr())
    _say(f"Success: update to [{Path(module).name}].")


_ACTIONS: dict[str, Callable[[Sequence[str]], None]] = {
    "--info": partial(_report, info_lines),
    "--print": partial(_report, print_lines),
    "--weight": partial(_report, weight_lines),
    "--update_weight": _update_weight,
    "--extract": _extract,
    "--combine": _combine,
    "--combine_dir": _combine_folders,
    "--dump": _dump,
    "--version": lambda _: _say(f"packrt {__version__}"),
    "--kernel_dump": _dump_kernel,
    "--kernel_update": partial(
        _update_module, "kernel", "[update_kernel_module:917] Error : module"
    ),
    "--custom_ap_update": partial(
        _update_module, "custom", "[update_cpuop_module:948] Error : libcpuop"
    ),
    "--help": lambda _: _say(*_USAGE_LINES),
    "-h": lambda _: _say(*_USAGE_LINES),
}


def _run(args: argparse.Namespace) -> int:
    flag, *rest = args.words or [""]
    cause: BaseException | None
    try:
        if flag not in _ACTIONS:
            raise _RefusalError(*_USAGE_LINES)
        _ACTIONS[flag](rest)
        return 0
    except _RefusalError as refusal:
        _say(*refusal.args)
        cause = refusal.__cause__
    except Error as error:
        lines = _conflict_lines(error) if isinstance(error, CombineError) else []
        _say(*(lines or [f"[{flag.lstrip('-')}] Error : {error}"]))
        cause = error if lines else None
    if cause:
        print(printable(f"packrt: error: {cause}"), file=sys.stderr)
    return _REFUSED


def parse(words: Sequence[str]) -> argparse.Namespace:
    """In place of argparse, whose rules and messages are not the vendor's."""
    return argparse.Namespace(command=_run, words=list(words))


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, NAME, _run, "work on bmodels and bundles with the flags of Sophgo's tpu_model"
    )
    parser.set_defaults(words=[])
