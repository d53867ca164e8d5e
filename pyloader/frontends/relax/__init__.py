"""from_relax: a Relax module becomes graph JSON, weights and kernels that run without TVM."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from pyloader.base.errors import Error, InputError, UnsupportedError, printable
from pyloader.package.package import Package
from pyloader.toolchain.libraries import KernelKind


def need_extra(module: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnsupportedError(
            f"{purpose} needs {module}: pip install 'packrt[tvm]' ({error})"
        ) from error


@contextmanager
def failing_as(kind: type[Error], what: str) -> Iterator[None]:
    """TVM and ONNX raise exceptions of every class."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        reason = printable(" ".join(str(error).split())[:600]) or type(error).__name__
        raise kind(f"{what}: {reason}") from error


def from_relax(
    mod: Any,
    params: Mapping[str, Any] | Sequence[Any] | None = None,
    target: Any = "llvm",
    *,
    output: KernelKind | None = None,
) -> Package:
    """Compiles the `main` function of a Relax module whose shapes are static.

    Args:
        mod: a `tvm.IRModule`. It is not changed.
        params: the weights, as `detach_params` returns them, as a list, or by name. None uses those
            that are still attached.
        target: a TVM target of the kind `llvm` or `c`, as text, a dict or a `Target`.
        output: "library", "object" or "source". The default is source for `c`, a library for this
            machine, and an object for another.
    """
    return compile_relax(mod, params, target, output)


def compile_relax(
    mod: Any,
    params: Mapping[str, Any] | Sequence[Any] | None,
    target: Any,
    output: KernelKind | None,
    output_names: Sequence[str] = (),
) -> Package:
    tvm = need_extra("tvm", "compiling a Relax module")
    from pyloader.frontends.relax.graph import MainFunction
    from pyloader.frontends.relax.kernels import build_kernels, checked_target
    from pyloader.frontends.relax.lowering import lower

    if not isinstance(mod, tvm.IRModule):
        raise InputError(f"expected a tvm.IRModule, not {type(mod).__name__}")
    with failing_as(InputError, "TVM does not accept the target"):
        target = checked_target(target, output)
    with failing_as(UnsupportedError, "TVM cannot lower the module"):
        lowered, names = lower(mod, params, target)
    prefix = str(mod.attrs.get("system_lib_prefix", "")) if mod.attrs else ""
    graph = MainFunction(lowered, names, prefix)
    with failing_as(UnsupportedError, "TVM cannot build the kernels"):
        kernels = build_kernels(graph.kernels, target, output, prefix)
    return Package(graph.json(output_names), graph.weights, kernels)
