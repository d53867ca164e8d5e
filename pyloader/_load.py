"""load: from anything that holds a model to a Model."""

from collections.abc import Mapping
from dataclasses import replace

from pyloader._files import PathLike
from pyloader._model import Model
from pyloader.formats.package import Package
from pyloader.formats.packagings import read_package
from pyloader.formats.weights import ParamsSource
from pyloader.runtime.functions import PythonFunction


def load(
    path: PathLike | Package,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    threads: int = 1,
    *,
    functions: Mapping[str, PythonFunction] | None = None,
    scratch: Mapping[str, int] | None = None,
) -> Model:
    """Loads a model. Files are recognised by their content, and no kernel runs.

    Args:
        path: a folder, graph JSON, `.so` or `.tar`, or a Package.
        params: the weights, in place of those found at `path`: a path, bytes or a dict.
        lib: the kernels, in place of those found at `path`: a library, object, C source or `.tar`.
            They are native code, so load only what you trust.
        threads: how many threads one run may use.
        functions: Python callables by name, which come before the library's functions.
        scratch: the scratch bytes of functions by name, as `Model.measure_scratch` returns them.
    """
    package = read_package(path, params, lib)
    if scratch:
        package = replace(package, scratch={**package.scratch, **scratch})
    return Model(package, threads, functions or {})
