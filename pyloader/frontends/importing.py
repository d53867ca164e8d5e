"""What the importers share: the user's options, and the steps from a graph to a Package."""

import gc
import operator
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from pyloader.base.arrays import Shape
from pyloader.base.errors import FormatError, InputError, listing, quoted
from pyloader.ir import ops
from pyloader.ir.passes.binding import bind_params
from pyloader.ir.values import Graph, Value
from pyloader.runtime.functions import registered_functions
from pyloader.toolchain.libraries import KernelFile, may_define
from pyloader.weights.storage import ParamsSource, load_params, read_weights

Shapes: TypeAlias = Mapping[str, Sequence[int]]


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """What the user asks of an import. It goes whole from the API to the importer."""

    shapes: Shapes | None = None
    params: ParamsSource | None = None
    """They replace some of an imported file's weights, and all of a compiled model's."""
    network: str | None = None
    preferred_network: str | None = None
    """It stands for `network` if the file has several, and one of this name."""
    state: Mapping[str, str] | None = None
    """For an ONNX model: the output that feeds each of these inputs in the next run."""
    path: str | None = None
    """The file's, since ONNX's external data lies beside it."""
    functions: Collection[str] = ()
    modules: Sequence[KernelFile] = ()

    @property
    def own_functions(self) -> Container[str]:
        """The user's, which come before our versions of custom operators."""
        return _OwnFunctions({*registered_functions(), *self.functions}, self.modules)

    def refuse_state(self) -> None:
        if self.state:
            raise InputError("only an ONNX model takes state")

    def refuse_for_compiled(self) -> None:
        """For a model that needs no import."""
        self.refuse_state()
        if self.shapes:
            raise InputError(
                "only a TFLite or ONNX model takes shapes; those of a compiled model are fixed"
            )
        if self.network is not None:
            raise InputError("only a bundle or a TFLite model has networks by name")


@dataclass(frozen=True)
class _OwnFunctions:
    names: Collection[str]
    modules: Sequence[KernelFile]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self.names or may_define(self.modules, name))


@contextmanager
def collector_paused() -> Iterator[None]:
    """An import makes many objects and no cycles. Searching them for cycles again and again would
    take a quarter of a large model's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def given_shapes(shapes: Shapes | None, inputs: Mapping[str, str]) -> dict[str, Shape]:
    """By each input's own name. `inputs` gives that, for every name that the user may call it."""
    if not isinstance(shapes, Mapping | None):
        raise InputError(f"shapes must be a dict by name; the inputs are {listing(inputs)}")
    given = {}
    for name, shape in (shapes or {}).items():
        if name not in inputs:
            raise InputError(f"there is no input {quoted(name)}; the inputs are {listing(inputs)}")
        try:
            given[inputs[name]] = tuple(map(operator.index, shape))
        except TypeError:
            raise InputError(f"the shape of {quoted(name)} must be a list of integers") from None
    return given


@contextmanager
def blaming_the_file(unless: object) -> Iterator[None]:
    """Operators that do not fit each other are the file's fault, `unless` the user gave options."""
    try:
        yield
    except InputError as error:
        if unless:
            raise
        damaged = FormatError(*error.args)
        damaged.node = error.node
        raise damaged from None


@dataclass(frozen=True)
class Imported:
    graph: Graph
    weights: Sequence[Value]
    """Those of its constants that the file stores."""

    def unbound(self, weights: Sequence[Value]) -> Graph:
        """With these weights as inputs, after the graph's own."""
        inputs = {w: ops.input(w.name, w.shape, w.dtype, w.quantization) for w in weights}
        return self.graph._substituted(inputs, more_inputs=list(inputs.values()))

    def with_weights(self, params: ParamsSource | None) -> Graph:
        """`params` replace some of the file's weights."""
        if params is None:
            return self.graph
        arrays = read_weights(params if isinstance(params, Mapping) else load_params(params), b"")
        named = {weight.name: weight for weight in self.weights}
        if unknown := [name for name in arrays if name not in named]:
            raise InputError(
                f"there is no weight {listing(unknown)}; the weights are {listing(named)}"
            )
        return bind_params(self.unbound([named[name] for name in arrays]), arrays)
