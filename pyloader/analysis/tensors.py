"""The tensors inside a model, and their values in a run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pyloader.base.arrays import Array
from pyloader.inspection.costs import kernel_family
from pyloader.inspection.outline import Outline, Step
from pyloader.model.model import Model
from pyloader.package.graph_json import CARRIED, REPEAT
from pyloader.runtime.plan import Node, TensorSpec

_CONVERSIONS = ("quantize", "quantize_to_even", "dequantize", "rescale", "cast_to")
# Kernels that do for integers what another does for floats.
_SAME_WORK = {"add": "binary", "subtract": "binary", "multiply": "binary", "sum": "reduce"}


@dataclass(eq=False)
class Tensor:
    spec: TensorSpec
    """With its scale and zero point, if they are known."""
    node: Node | None
    """None for an input."""
    position: int
    """Among the node's outputs, or the model's inputs."""
    sources: Sequence["Tensor"] = ()
    """The nearest ones that it is computed from."""

    @property
    def family(self) -> str:
        family = kernel_family(self.node.function) if self.node else "input"
        return _SAME_WORK.get(family, family)

    @property
    def is_conversion(self) -> bool:
        """Whether it is meant to have its source's real values."""
        sizes = [math.prod(source.spec.shape) for source in self.sources]
        return self.family in _CONVERSIONS and sizes == [math.prod(self.spec.shape)]


def _is_comparable(spec: TensorSpec) -> bool:
    """Wider integers are indices, or sums that have a scale for each channel."""
    is_real = spec.dtype.kind == "f" or (spec.dtype.kind in "iu" and spec.dtype.itemsize <= 2)
    return is_real and spec.nbytes > 0


class Traced:
    """A model whose inner tensors can be read. Views, and nodes in a loop, have none."""

    def __init__(self, model: Model) -> None:
        self.model, loaded = model, model._open()
        self._scales = loaded.package._scales or {}
        self.inputs = [Tensor(spec, None, index) for index, spec in enumerate(model.inputs)]
        self.layers: list[Tensor] = []
        self._of_node: dict[int, list[Tensor]] = {}
        outline = Outline(loaded.plan, model.outputs)
        repeated = {index for loop in outline.loops for index in loop.nodes}
        inputs = zip(outline.input_tensors, self.inputs, strict=True)
        nearest: dict[int, Sequence[Tensor]] = {index: [tensor] for index, tensor in inputs}
        for step in outline.steps:
            if step.node:
                sources = list(dict.fromkeys(t for i in step.reads for t in nearest.get(i, ())))
                nearest |= dict.fromkeys(step.writes, sources)
                if step.kind == "call" and step.node.index not in repeated:
                    nearest |= self._add_outputs(step, step.node, sources)

    def _add_outputs(
        self, step: Step, node: Node, sources: list[Tensor]
    ) -> dict[int, list[Tensor]]:
        added = {}
        for position, (index, spec) in enumerate(zip(step.writes, node.outputs, strict=True)):
            if _is_comparable(spec) and node.function not in (CARRIED, REPEAT):
                scale, zero_point = self._scales.get((node.index, position), (None, None))
                spec = replace(spec, scale=scale, zero_point=zero_point)
                self.layers.append(tensor := Tensor(spec, node, position, sources))
                self._of_node.setdefault(node.index, []).append(tensor)
                added[index] = [tensor]
        return added

    def run(
        self,
        stream: Model,
        inputs: Sequence[Array],
        replacement: Callable[[Tensor], Array | None] | None = None,
    ) -> dict[Tensor, Array]:
        """Each tensor's stored values. Later nodes read its `replacement`, if it has one."""
        values = dict(zip(self.inputs, inputs, strict=True))

        def visit(node: Node, outputs: list[Array]) -> dict[int, Array]:
            changes = {}
            for tensor in self._of_node.get(node.index, ()):
                values[tensor] = outputs[tensor.position]
                if replacement and (other := replacement(tensor)) is not None:
                    changes[tensor.position] = other
            return changes

        stream._run_editing(list(inputs), visit)
        return values
