"""Python bindings for packrt.

The names in `__all__` are public, and so are those of `graph`, `containers` and `devices`.
"""

import importlib
from typing import TYPE_CHECKING

from pyloader import _released_pickles
from pyloader.api.checking import check
from pyloader.api.loading import load
from pyloader.api.packing import pack
from pyloader.api.unpacking import unpack
from pyloader.base import display as _display
from pyloader.base.errors import Error, FormatError, InputError, KernelError, UnsupportedError
from pyloader.frontends.relax import from_relax
from pyloader.frontends.tflite import from_tflite, tflite_weights
from pyloader.model.graph_module import GraphModule
from pyloader.model.model import Model
from pyloader.package.package import Package
from pyloader.runtime.functions import (
    Function,
    Handle,
    get_function,
    register_function,
    unregister_function,
)
from pyloader.runtime.plan import Node, TensorSpec
from pyloader.weights.params.blob import Params
from pyloader.weights.storage import load_params, save_params

if TYPE_CHECKING:
    from pyloader import containers as containers
    from pyloader import devices as devices
    from pyloader import graph as graph
    from pyloader.analysis.evaluation import evaluate
    from pyloader.board.connect import open_board
    from pyloader.board.model import BoardModel
    from pyloader.board.validation import validate
    from pyloader.firmware.exporting import export
    from pyloader.firmware.updates.packing import pack_update
    from pyloader.frontends.onnx import from_onnx

__version__ = "0.1.0"

__all__ = [
    "BoardModel",
    "Error",
    "FormatError",
    "Function",
    "GraphModule",
    "Handle",
    "InputError",
    "KernelError",
    "Model",
    "Node",
    "Package",
    "Params",
    "TensorSpec",
    "UnsupportedError",
    "check",
    "evaluate",
    "export",
    "from_onnx",
    "from_relax",
    "from_tflite",
    "get_function",
    "load",
    "load_params",
    "open_board",
    "pack",
    "pack_update",
    "register_function",
    "save_params",
    "tflite_weights",
    "unpack",
    "unregister_function",
    "validate",
]

_released_pickles.register()

# A program that only runs models never pays for importing these.
_PUBLIC_MODULES = ("containers", "devices", "graph")
_IMPORTED_ON_USE = {
    "BoardModel": "board.model",
    "evaluate": "analysis.evaluation",
    "export": "firmware.exporting",
    "from_onnx": "frontends.onnx",
    "open_board": "board.connect",
    "pack_update": "firmware.updates.packing",
    "validate": "board.validation",
}


def _notebook_html(shown: object) -> str | None:
    html: str | None = importlib.import_module(f"{__name__}.report.page").notebook_html(shown)
    return html


_display.Displayed._render = staticmethod(_notebook_html)


def __getattr__(name: str) -> object:
    if name in _PUBLIC_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _IMPORTED_ON_USE:
        return getattr(importlib.import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_PUBLIC_MODULES, *_IMPORTED_ON_USE})
