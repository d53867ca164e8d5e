"""The modules that released pickles name, wherever their contents live today."""

import sys
from types import ModuleType

from pyloader.base import errors
from pyloader.bundle import running
from pyloader.ir import values
from pyloader.model import graph_module, model
from pyloader.package import package
from pyloader.runtime.drivers import in_c, in_python
from pyloader.toolchain import libraries
from pyloader.weights import records
from pyloader.weights.params import blob

_MOVED = {
    "pyloader._bundle_model": running,
    "pyloader._errors": errors,
    "pyloader._graph_module": graph_module,
    "pyloader._model": model,
    "pyloader.formats": ModuleType("pyloader.formats"),
    "pyloader.formats.kernels": libraries,
    "pyloader.formats.package": package,
    "pyloader.formats.params": blob,
    "pyloader.formats.records": records,
    "pyloader.graph.values": values,
    "pyloader.runtime.c_drivers": in_c,
    "pyloader.runtime.python_driver": in_python,
}


def register() -> None:
    sys.modules.update(_MOVED)
