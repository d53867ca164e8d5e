"""From graph JSON and weights to a Plan."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from pyloader.base.arrays import Array, DType, Shape, aligned_copy, is_aligned, is_immutable
from pyloader.base.errors import InputError, quoted
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.memory import pointer_to
from pyloader.runtime.native import CData, Outcome, encode, ffi, lib
from pyloader.runtime.plan import Plan, memory_block
from pyloader.runtime.tensors import describe, type_code

# Up to this size, copying a weight is quicker than finding out whether it can be borrowed.
_SMALL_WEIGHT_BYTES = 16 << 10
_NOT_A_WEIGHT = -1


def _names(write_names: Callable[[CData, CData], int], source: CData) -> list[str]:
    text = memory_block(write_names(source, ffi.NULL))
    write_names(source, text)
    return bytes(ffi.buffer(text)).decode(errors="surrogateescape").split("\0")[:-1]


class ParsedGraph:
    """Planning binds weights to it, so it serves for one plan."""

    def __init__(self, graph_json: bytes) -> None:
        self.pointer, outcome = ffi.new("packrt_graph *"), Outcome()
        outcome.check(
            lib.packrt_graph_open(self.pointer, graph_json, len(graph_json), outcome.error)
        )
        self._memory = memory_block(lib.packrt_graph_bytes(self.pointer))
        outcome.check(
            lib.packrt_graph_read(self.pointer, self._memory, len(self._memory), outcome.error)
        )
        self.arguments = _names(lib.pyloader_argument_names, self.pointer)
        self.functions = _names(lib.pyloader_function_names, self.pointer)


class ParamsBlob(Mapping[str, Array]):
    """Params that C binds by itself. `decode` makes arrays of them, if Python asks for one."""

    def __init__(self, data: memoryview, decode: Callable[[], Mapping[str, Array]]) -> None:
        self._start, self._decode = pointer_to(data), decode
        self.pointer = ffi.new("packrt_params *")
        status = lib.packrt_params_open(self.pointer, self._start, len(data), ffi.NULL)
        is_plain = status == lib.PACKRT_OK and lib.pyloader_params_are_plain(self.pointer)
        self._names = _names(lib.pyloader_param_names, self.pointer) if is_plain else []
        self.is_usable = is_plain and len(set(self._names)) == len(self._names)
        """If not, only decoding can tell what the blob holds, or what is wrong with it."""

    @cached_property
    def _arrays(self) -> Mapping[str, Array]:
        return self._decode()

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _bind_arrays(graph: ParsedGraph, weights: Mapping[str, Array], alignment: int) -> list[object]:
    """Returns what the bound weights lie in."""
    keep: list[object] = []
    tensors: list[CData] = []
    choices: list[int] = []
    small_values: list[bytes] = []
    # Small weights of one type share a descriptor. A large one may be listed once for each device.
    choice_for: dict[tuple[DType, Shape] | str, int] = {}
    for name in graph.arguments:
        array = weights.get(name)
        if array is None:
            choices.append(_NOT_A_WEIGHT)
            continue
        is_small = 0 < array.nbytes <= _SMALL_WEIGHT_BYTES and array.dtype.isnative
        key = (array.dtype, array.shape) if is_small else name
        choice = choice_for.get(key)
        if choice is None:
            choice = choice_for[key] = len(tensors)
            tensors.append(
                _without_data(array, keep) if is_small else _held(array, alignment, keep)
            )
        choices.append(choice)
        if is_small:
            small_values.append(array.tobytes())
    joined = b"".join(small_values)
    copies, outcome = memory_block(len(joined) + alignment * len(small_values)), Outcome()
    outcome.check(
        lib.pyloader_bind_weights(
            graph.pointer, choices, tensors, joined, copies, alignment, outcome.error
        )
    )
    return [keep, copies]


def _without_data(array: Array, keep: list[object]) -> CData:
    shape = ffi.new("int64_t[]", array.shape)
    keep.append(shape)
    fields = {"rank": array.ndim, "dtype": type_code(array.dtype), "shape": shape}
    return ffi.new("packrt_tensor *", {**fields, "device": {"type": lib.PACKRT_DEVICE_CPU}})


def _held(array: Array, alignment: int, keep: list[object]) -> CData:
    can_borrow = is_immutable(array) and is_aligned(array, alignment)
    return describe(array if can_borrow else aligned_copy(array, alignment), keep)


def build_plan(
    graph: ParsedGraph,
    weights: Mapping[str, Array],
    table: FunctionTable | None,
    scratch: Mapping[str, int],
    alignment: int,
    reuse_inputs: bool = False,
    overlap: bool = False,
) -> Plan:
    outcome = Outcome()
    # Linked weights lie in the libraries. The Python functions are left out: one may refer to the
    # model, and the collector cannot see a cycle that passes through a weight.
    keep: list[object] = [table.libraries if table else ()]
    functions = table.pointer if table else ffi.NULL
    options = ffi.new(
        "packrt_build_options *",
        {"alignment": alignment, "reuse_inputs": reuse_inputs, "functions": functions},
    )
    if isinstance(weights, ParamsBlob):
        outcome.check(lib.packrt_graph_bind_params(graph.pointer, weights.pointer, outcome.error))
        # Few of a blob's tensors are aligned, so the plan copies all and lets the blob go.
        options.copy_weights = True
    else:
        keep += _bind_arrays(graph, weights, alignment)
    outcome.check(lib.packrt_graph_bind_linked(graph.pointer, functions, outcome.error))
    outcome.check(lib.packrt_graph_bind_state(graph.pointer, outcome.error))
    for name in scratch.keys() & set(graph.functions):
        if not 0 <= scratch[name] < 2**40:
            raise InputError(f"{scratch[name]} is not a valid scratch size for {quoted(name)}")
        outcome.check(
            lib.packrt_graph_set_scratch(graph.pointer, encode(name), scratch[name], outcome.error)
        )
    if overlap:
        work = memory_block(lib.packrt_overlap_bytes(graph.pointer))
        outcome.check(
            lib.packrt_graph_allow_overlap(graph.pointer, functions, work, len(work), outcome.error)
        )
    model = ffi.new("packrt_model *")
    memory = memory_block(lib.packrt_model_bytes(graph.pointer, options))
    outcome.check(
        lib.packrt_model_build(model, graph.pointer, options, memory, len(memory), outcome.error)
    )
    return Plan(model, (keep, memory))


def argument_types(graph_json: bytes) -> dict[str, DType]:
    plan = build_plan(ParsedGraph(graph_json), {}, None, {}, 8)
    return {spec.name: spec.dtype for spec in plan.inputs}
