"""Finding everything that a TFLite model needs and packrt lacks, before any work."""

from collections.abc import Container, Iterator, Sequence

from pyloader.base.errors import UnsupportedError, printable, quoted
from pyloader.frontends.refusals import Refusals
from pyloader.frontends.tflite.control.calls import reachable
from pyloader.frontends.tflite.control.flow import CONTROL
from pyloader.frontends.tflite.control.lists import with_items_set
from pyloader.frontends.tflite.converter import ANY, Converter
from pyloader.frontends.tflite.file import File, Operator, Subgraph
from pyloader.frontends.tflite.operators import CONVERTERS
from pyloader.frontends.tflite.tensor import Tensor
from pyloader.frontends.tflite.unsigned.retyping import can_run_as_int8

_SUPPLY_IT = "A custom operator needs a function of its name: pass `functions=` or `lib=`."
# By how the name of a custom operator starts.
_WAYS_ROUND = {
    "Flex": "Flex operators are TensorFlow's own. Convert the model with a fixed batch size and "
    "without SELECT_TF_OPS.",
    "edgetpu-custom-op": "This was compiled for the Edge TPU. Use the model from before that.",
    "ethos-u": "This was compiled by Vela for the Ethos-U. Use the model from before that.",
    "Signal": "Compute the audio features outside the model, or supply those functions.",
}


def converter_for(op: Operator, own_functions: Container[str]) -> Converter | None:
    """None for a custom operator that is left to a function of its name."""
    converter = CONVERTERS.get(op.name)
    # The names of built-in operators are in capitals, and those of custom ones are not.
    if op.is_custom and (op.name in own_functions or op.name.isupper()):
        return None
    return converter


def _tensor_problems(tensors: Sequence[Tensor | None], types: Container[str]) -> Iterator[str]:
    for tensor in tensors:
        if tensor and tensor.dtype not in types:
            yield f" with {tensor.dtype}"
        elif tensor and tensor.unsupported_storage:
            yield f" with {tensor.unsupported_storage} tensors"


def _problems(op: Operator, converter: Converter | None, varying: set[Tensor]) -> Iterator[str]:
    """What makes an operator unsupported, in words to follow its name."""
    is_control = op.name in CONTROL and not op.is_custom
    if not (converter or is_control or op.is_custom):
        yield ""
    yield from _tensor_problems(op.inputs + op.outputs, (*ANY, "resource") if is_control else ANY)
    if converter:
        if not can_run_as_int8(op, converter):
            yield from _tensor_problems(op.inputs[converter.data_input :][:1], converter.types)
        for index in converter.fixed:
            if index < len(op.inputs) and op.inputs[index] in varying:
                yield f" whose input {index} is not constant"


def _check(subgraph: Subgraph, is_main: bool, own: Container[str], refusals: Refusals) -> None:
    # A called subgraph's inputs may be constants, which only importing it will show.
    varying = set(subgraph.inputs if is_main else ())
    for op in with_items_set(subgraph):
        converter = converter_for(op, own)
        problem = next(_problems(op, converter, varying), None)
        is_call = op.is_custom and not converter
        if problem is not None or (is_call and op.name not in own):
            node = f"{op.index}" if is_main else f"{op.index} of subgraph {subgraph.index}"
            _report(op, problem, node, op.index if is_main else None, refusals)
        reads_data = op.name not in ("SHAPE", "RANK", "ZEROS_LIKE") and not varying.isdisjoint(
            op.inputs
        )
        if is_call or reads_data:
            varying.update(op.outputs)


def _report(
    op: Operator, problem: str | None, node: str, index: int | None, refusals: Refusals
) -> None:
    name = printable(op.name)
    if not op.is_custom or op.name in CONVERTERS:
        refusals.refuse(f"{name}{problem or ''}", node, index)
        return
    advice = next((way for start, way in _WAYS_ROUND.items() if name.startswith(start)), _SUPPLY_IT)
    if problem is not None or name.startswith("Flex"):
        refusals.refuse(f"the custom {name}{problem or ''}", node, index, advice)
    else:
        refusals.mention(f"the custom {name}", node, advice)


def refuse_unsupported(file: File, main: Subgraph, own_functions: Container[str]) -> None:
    refusals = Refusals()
    for subgraph in reachable(main, file):
        _check(subgraph, subgraph is main, own_functions, refusals)
    refusals.raise_any()
    for port in (*main.inputs, *main.outputs):
        for problem in _tensor_problems([port], ANY):
            raise UnsupportedError(f"{quoted(port.name)}: a model{problem} is not supported")
