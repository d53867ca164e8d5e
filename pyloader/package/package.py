"""Package: the three things that a model is, as data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError
from pyloader.base.files import PathLike
from pyloader.base.json_text import parse_json
from pyloader.base.writing import Contents, write_files
from pyloader.package.folder import GRAPH, earlier_model
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.plan import Plan, TensorSpec
from pyloader.runtime.planning import ParsedGraph, build_plan
from pyloader.toolchain.libraries import KernelFile, kernel_alignment
from pyloader.weights.params.blob import write_params


@dataclass(frozen=True, repr=False, eq=False)
class Package:
    """A graph, its weights and its kernels, none of them loaded. `pyloader.load` takes one."""

    graph_json: bytes
    params: Mapping[str, Array] = field(default_factory=dict)
    kernels: tuple[KernelFile, ...] = ()
    scratch: Mapping[str, int] = field(default_factory=dict)
    _scales: Mapping[tuple[int, int], tuple[float, int]] | None = field(default=None, kw_only=True)
    """From an importer: the scale and zero point of each node's outputs. No file keeps them."""

    def save(self, folder: PathLike) -> None:
        """Writes `graph.json`, `model.params` and the kernels, but not over another model's."""
        files = self._files()
        write_files(folder, files, earlier_model(folder, self.graph_json, files))

    def _files(self) -> dict[str, Contents]:
        return {
            GRAPH: self.graph_json,
            "model.params": lambda file: write_params(file, self.params),
            **{kernel.name: kernel.data for kernel in self.kernels},
        }

    @property
    def _alignment(self) -> int:
        return kernel_alignment(self.kernels)

    @property
    def _graph(self) -> ParsedGraph:
        """For its names. It is kept until a plan takes it, so that the JSON is parsed once."""
        graph = self._take_graph()
        self._keep_graph(graph)
        return graph

    def _keep_graph(self, graph: ParsedGraph) -> None:
        vars(self)["_parsed"] = graph

    def _take_graph(self) -> ParsedGraph:
        graph: ParsedGraph = vars(self).pop("_parsed", None) or ParsedGraph(self.graph_json)
        return graph

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_parsed"}

    def _plan(self) -> Plan:
        return build_plan(
            self._take_graph(), self.params, FunctionTable({}), self.scratch, self._alignment
        )

    def _unused_params(self, arguments: Sequence[str]) -> list[str]:
        used = set(arguments)
        return [name for name in self.params if name not in used]

    def _ports(self, plan: Plan) -> tuple[list[TensorSpec], list[TensorSpec]]:
        return labelled_ports(plan, port_labels(self.graph_json))

    def __repr__(self) -> str:
        kernels = ", ".join(kernel.name for kernel in self.kernels) or "no kernel files"
        return f"<pyloader.Package: {len(self.params)} weights, {kernels}>"


def port_labels(graph_json: bytes) -> Any:
    """The graph's "packrt" member, which names the outputs and gives quantization."""
    # packrt writes the member last, which spares parsing the nodes before it.
    start = graph_json.rfind(b'"packrt"')
    if start < 0:
        return {}
    if graph_json[start - 1 : start] == b",":
        with suppress(FormatError):
            return parse_json(b"{" + graph_json[start:], "the graph")["packrt"]
    return parse_json(graph_json, "the graph").get("packrt", {})


def labelled_ports(plan: Plan, labels: Any) -> tuple[list[TensorSpec], list[TensorSpec]]:
    def labelled(spec: TensorSpec, label: Any) -> TensorSpec:
        name = str(label.get("name", spec.name))
        alias = str(label["alias"]) if label.get("alias") else None
        if label.get("scale") is None:
            return TensorSpec(name, spec.shape, spec.dtype, alias=alias)
        scale, zero_point = float(label["scale"]), int(label["zero_point"])
        return TensorSpec(name, spec.shape, spec.dtype, scale, zero_point, alias)

    inputs, outputs = plan.inputs, plan.outputs
    try:
        by_name = {label["name"]: label for label in labels.get("inputs", [])}
        by_index = labels.get("outputs", [{}] * len(outputs))
        return (
            [labelled(spec, by_name.get(spec.name, {})) for spec in inputs],
            [labelled(spec, label) for spec, label in zip(outputs, by_index, strict=True)],
        )
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise FormatError(
            "the graph's 'packrt' member does not describe its inputs and outputs"
        ) from None
