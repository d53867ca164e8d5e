"""Python bindings for packrt.

The names in `__all__` are public, and so are those of `graph`, `containers` and `devices`.
"""

import importlib
from types import ModuleType

from pyloader._check import check
from pyloader._errors import Error, FormatError, InputError, KernelError, UnsupportedError
from pyloader._graph_module import GraphModule
from pyloader._load import load
from pyloader._model import Model
from pyloader._pack import pack, unpack
from pyloader.deploy.board_model import BoardModel
from pyloader.deploy.connect import open_board
from pyloader.deploy.export import export
from pyloader.deploy.validate import validate
from pyloader.formats.package import Package
from pyloader.formats.params import Params
from pyloader.formats.weights import load_params, save_params
from pyloader.frontends.relax import from_relax
from pyloader.frontends.tflite import from_tflite, tflite_weights
from pyloader.runtime.functions import (
    Function,
    Handle,
    get_function,
    register_function,
    unregister_function,
)
from pyloader.runtime.plan import Node, TensorSpec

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
    "export",
    "from_relax",
    "from_tflite",
    "get_function",
    "load",
    "load_params",
    "open_board",
    "pack",
    "register_function",
    "save_params",
    "tflite_weights",
    "unpack",
    "unregister_function",
    "validate",
]


def __getattr__(name: str) -> ModuleType:
    """Imports a public module on first use, so that the command starts quickly."""
    if name in ("containers", "devices", "graph"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
