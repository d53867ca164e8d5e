"""Compiling a lowered module's kernels to a library, an object or C source. Imports TVM."""

import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import tvm
import tvm_ffi

from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.runtime.library import inspect_library
from pyloader.toolchain.libraries import (
    KernelFile,
    KernelKind,
    build_library,
    cross_link,
    kernel_files,
)

# C's library has these for float and double only, and TVM's `c` target does not widen for them.
_C_MATH = frozenset(
    {
        *("exp", "exp2", "exp10", "erf", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "pow"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot", "sigmoid"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "copysign", "fmod", "fabs"),
        *("floor", "ceil", "round", "nearbyint", "trunc"),
    }
)
_UNKNOWN_TO_TVM = frozenset({"fabs"})
# For a callback's arguments, TVM 0.27 writes an array's declaration into the middle of the
# statement that uses it. The groups are the statement's start and the declaration.
_MISPLACED_ARRAY = re.compile(r"^(.*= \(+\w+\*\))( +TVMFFIAny \w+\[\d+\];\n)", re.MULTILINE)
# It also writes a float16 infinity or NaN as if it were a number, with a suffix.
_HALF_NOT_FINITE = re.compile(r"\(half\)(-?)(inf|nan)f\b")
_C_NOT_FINITE = {"inf": "INFINITY", "nan": "NAN"}


def checked_target(given: Any, output: KernelKind | None) -> Any:
    if output is not None and output not in get_args(KernelKind):
        raise InputError(f"output must be one of {listing(get_args(KernelKind))}, not {output!r}")
    if isinstance(given, str) and given.lstrip().startswith("{"):
        given = json.loads(given)
    target = tvm.target.Target(given)
    kind = target.kind.name
    if kind not in ("llvm", "c"):
        raise UnsupportedError(
            f"the target {quoted(kind)} needs TVM's own device runtime; use 'llvm' or 'c'"
        )
    if (kind, output) in (("llvm", "source"), ("c", "object")):
        other = "c" if kind == "llvm" else "llvm"
        raise InputError(f"the output {quoted(output)} needs the target {quoted(other)}")
    return target


def _math_for_c(call: Any) -> Any:
    name, dtype = getattr(call.op, "name", ""), str(call.ty)
    function = name.rpartition(".")[2]
    if function not in _C_MATH or dtype not in ("float16", "float32", "float64"):
        return call
    wide, suffix = ("float64", "") if dtype == "float64" else ("float32", "f")
    arguments = [argument.astype(wide) for argument in call.args]
    if function in _UNKNOWN_TO_TVM:
        return tvm.tirx.call_pure_extern(wide, function + suffix, *arguments).astype(dtype)
    return tvm.tirx.call_intrin(wide, name, *arguments).astype(dtype)


def _module(kernels: Mapping[str, Any]) -> Any:
    return tvm.IRModule(
        {name: kernel.with_attr("global_symbol", name) for name, kernel in kernels.items()}
    )


def _source(kernels: Mapping[str, Any], target: Any) -> bytes:
    widened = {
        name: tvm_ffi.structural_map(kernel, (tvm.ir.Call, _math_for_c))
        for name, kernel in kernels.items()
    }
    # C has no vector types.
    config = {**tvm.transform.PassContext.current().config, "tirx.disable_vectorize": True}
    with tvm.transform.PassContext(config=config):
        source = str(tvm.tirx.build(_module(widened), target).inspect_source())
    source = _HALF_NOT_FINITE.sub(lambda m: f"(half){m[1]}{_C_NOT_FINITE[m[2]]}", source)
    return _MISPLACED_ARRAY.sub(r"\2\1", source).encode()


def _object(kernels: Mapping[str, Any], target: Any, prefix: str) -> bytes:
    # A system library imports its hooks. Any other has slots, which only a loader fills, so it
    # could not be linked into a program.
    built = tvm.tirx.build(_module(kernels).with_attr("system_lib_prefix", prefix), target)
    with tempfile.TemporaryDirectory(prefix="packrt-") as work:
        path = Path(work, "kernels.o")
        built.write_to_file(str(path), "o")
        return path.read_bytes()


def build_kernels(
    kernels: Mapping[str, Any], target: Any, output: KernelKind | None, prefix: str
) -> tuple[KernelFile, ...]:
    if not kernels:
        return ()
    if target.kind.name == "c":
        files, native = kernel_files([("source", _source(kernels, target))]), True
        output = output or "source"
    else:
        data = _object(kernels, target, prefix)
        files = kernel_files([("object", data)])
        native = data.startswith(b"\x7fELF") and inspect_library(data).native
        output = output or ("library" if native else "object")
    if output != "library":
        return files
    return kernel_files([("library", build_library(files) if native else cross_link(files))])
