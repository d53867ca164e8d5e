"""Packed functions: tables of them, Python callables among them, and calls through the stack."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from pyloader.base.arrays import Array, aligned_copy, raw_bytes, type_text
from pyloader.base.errors import Error, InputError, quoted
from pyloader.runtime.callbacks import define_callback
from pyloader.runtime.library import Library
from pyloader.runtime.memory import owned, pointer_to
from pyloader.runtime.native import CData, Outcome, decode, encode, ffi, lib, send_through_c
from pyloader.runtime.tensors import as_array, borrow, describe, is_tensor

PythonFunction: TypeAlias = Callable[..., Any]
_F = TypeVar("_F", bound=PythonFunction)

_OPS = ffi.new("packrt_table *", lib.packrt_ops_table(ffi.NULL))
_BUILT_IN = ffi.new("packrt_table *", lib.packrt_sort_table(_OPS))
_REGISTERED: dict[str, PythonFunction] = {}
# What the latest Python function on this thread returned a pointer into.
_latest_result = threading.local()


class Handle:
    """An opaque pointer that a packed function returned, to be passed to another."""

    __slots__ = ("_address", "_owner")
    _address: int
    _owner: object

    def __init__(self) -> None:
        raise TypeError("only a packed function can make a Handle")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and other._address == self._address

    def __hash__(self) -> int:
        return hash(self._address)

    def __reduce__(self) -> str:
        raise TypeError("a Handle is valid in this process only")

    def __repr__(self) -> str:
        return f"<pyloader.Handle {self._address:#x}>"


def _to_c(argument: object, value: CData, keep: list[object]) -> Array | None:
    """Fills `value`. For a tensor, returns the aligned copy that C gets."""
    payload = getattr(value, "as")
    if argument is None:
        value.type = lib.PACKRT_TYPE_NONE
    elif isinstance(argument, bool | np.bool_):
        value.type, payload.integer = lib.PACKRT_TYPE_BOOL, int(argument)
    elif isinstance(argument, int | np.integer):
        if not -(2**63) <= int(argument) < 2**63:
            raise InputError(f"{argument} does not fit a signed 64-bit integer")
        value.type, payload.integer = lib.PACKRT_TYPE_INT, int(argument)
    elif isinstance(argument, float | np.floating):
        value.type, payload.real = lib.PACKRT_TYPE_FLOAT, float(argument)
    elif isinstance(argument, str):
        keep.append(text := ffi.new("char[]", encode(argument)))
        value.type, payload.string = lib.PACKRT_TYPE_STRING, text
    elif isinstance(argument, bytes | bytearray | memoryview):
        keep.append(data := pointer_to(bytes(argument)))
        keep.append(described := ffi.new("packrt_bytes *", (data, len(data))))
        value.type, payload.bytes = lib.PACKRT_TYPE_BYTES, described
    elif isinstance(argument, Handle):
        value.type, payload.handle = lib.PACKRT_TYPE_HANDLE, ffi.cast("void *", argument._address)
    elif is_tensor(argument):
        copy = aligned_copy(as_array(argument, "an argument"), lib.PACKRT_TVM_ALIGNMENT)
        value.type, payload.tensor = lib.PACKRT_TYPE_TENSOR, describe(copy, keep)
        return copy
    else:
        raise InputError(f"a packed function cannot take or return a {type(argument).__name__}")
    return None


def _from_c(value: CData, owner: object) -> object:
    """Everything is copied, so that user code may keep it."""
    payload = getattr(value, "as")
    match value.type:
        case lib.PACKRT_TYPE_NONE:
            return None
        case lib.PACKRT_TYPE_BOOL:
            return bool(payload.integer)
        case lib.PACKRT_TYPE_FLOAT:
            return payload.real
        case lib.PACKRT_TYPE_STRING:
            return decode(payload.string)
        case lib.PACKRT_TYPE_BYTES:
            return bytes(ffi.buffer(payload.bytes.data, payload.bytes.size))
        case lib.PACKRT_TYPE_TENSOR:
            return borrow(payload.tensor).copy()
        case lib.PACKRT_TYPE_HANDLE:
            handle = object.__new__(Handle)
            handle._address, handle._owner = int(ffi.cast("uintptr_t", payload.handle)), owner
            return handle
    return payload.integer


def _write_back(pairs: Iterable[tuple[Array, Array]]) -> None:
    """Writes only the copies that changed, since an original may be a weight in read-only memory.

    All are compared before any is written, since originals may overlap.
    """
    changed = [
        (copy, original)
        for copy, original in pairs
        if not np.array_equal(raw_bytes(copy), raw_bytes(original.astype(copy.dtype, copy=False)))
    ]
    if not all(original.flags.writeable for _, original in changed):
        raise InputError("the function wrote to a read-only tensor")
    for copy, original in changed:
        original[...] = copy


def _store_returned(returned: object, outputs: Sequence[Any]) -> None:
    values = returned if isinstance(returned, tuple | list) else (returned,)
    if len(values) != len(outputs):
        raise InputError(f"the kernel returned {len(values)} values for {len(outputs)} outputs")
    for value, output in zip(values, outputs, strict=True):
        array = as_array(value, "the kernel's result")
        if array.shape != output.shape or array.dtype != output.dtype:
            raise InputError(
                f"the kernel returned {type_text(array.dtype, array.shape)} "
                f"for an output of {type_text(output.dtype, output.shape)}"
            )
        output[...] = array


def _run_python(call: CData) -> None:
    function = ffi.from_handle(call.function.context)
    args = [_from_c(call.args[i], None) for i in range(call.count)]
    first_written = call.count - call.output_count if call.output_count else 0
    for argument in args[:first_written]:
        if isinstance(argument, np.ndarray):
            argument.flags.writeable = False
    returned = function(*args)
    if call.output_count and returned is not None:
        _store_returned(returned, args[first_written:])
    elif not call.output_count:
        _latest_result.keep = keep = []  # type: ignore[var-annotated]
        _to_c(returned, ffi.addressof(call, "result"), keep)
    _write_back(
        (argument, borrow(getattr(call.args[index], "as").tensor))
        for index, argument in enumerate(args)
        if index >= first_written and isinstance(argument, np.ndarray)
    )


def _python_entry(call: CData) -> int:
    try:
        _run_python(call)
    except BaseException as exception:
        return send_through_c(exception, call.error)
    return int(lib.PACKRT_OK)


define_callback("function", _python_entry)


def is_built_in(name: str) -> bool:
    return bool(lib.packrt_table_find(_BUILT_IN, encode(name)))


class FunctionTable:
    """Python functions, then `names` from the libraries, then the built-in functions."""

    def __init__(
        self,
        functions: Mapping[str, PythonFunction],
        libraries: Sequence[Library] = (),
        names: Iterable[str] = (),
    ) -> None:
        self.functions, self.libraries = dict(functions), tuple(libraries)
        # The runtime looks for a model's nth function at the nth entry first.
        ordered = dict.fromkeys([*names, *functions])
        self._keep: list[object] = []
        self._found = set(functions)
        self._entries = ffi.new("packrt_function[]", len(ordered))
        self.pointer = ffi.new("packrt_table *", (self._entries, len(ordered), _BUILT_IN))
        for index, name in enumerate(ordered):
            entry = self._entries + index
            entry.name = text = self._kept(ffi.new("char[]", encode(name)))
            if name in functions:
                if not callable(functions[name]):
                    raise InputError(f"the function {quoted(name)} is not callable")
                entry.run = lib.pyloader_function
                entry.context = self._kept(ffi.new_handle(functions[name]))
            elif any(library.find(text, entry) for library in self.libraries):
                self._found.add(name)

    def _kept(self, value: CData) -> CData:
        self._keep.append(value)
        return value

    def __contains__(self, name: str) -> bool:
        return name in self._found or is_built_in(name)


def new_heap() -> CData:
    heap = lib.packrt_heap_new()
    if not heap:
        raise MemoryError
    return owned(heap, lib.packrt_heap_free)


class Function:
    """A packed function. It keeps its library loaded, even once its model is closed.

    It takes None, bools, integers, floats, strings, bytes, handles and tensors. What it writes to a
    tensor appears in the caller's array.
    """

    def __init__(
        self,
        name: str,
        table: FunctionTable,
        check: Callable[[Sequence[object]], None] | None = None,
    ) -> None:
        if name not in table:
            raise Error(f"no function is named {quoted(name)}")
        self.name, self._table, self._check = name, table, check

    def __call__(self, *args: object) -> Any:
        if self._check:
            self._check(args)
        slots = ffi.new("packrt_value[]", 5 * len(args) + 1)
        stack, heap = ffi.new("packrt_stack *"), new_heap()
        lib.packrt_stack_init(stack, slots, len(slots), self._table.pointer)
        stack.heap = heap
        keep: list[object] = []
        copies = []
        value = ffi.new("packrt_value *")
        for argument in args:
            copies.append(_to_c(argument, value, keep))
            lib.packrt_push_value(stack, value)
        outcome = Outcome()
        outcome.check(
            lib.packrt_stack_call(
                stack, encode(self.name), lib.PACKRT_TYPE_ANY, value, outcome.error
            )
        )
        result = _from_c(value, self._table)
        _write_back(
            (copy, as_array(argument, "an argument"))
            for argument, copy in zip(args, copies, strict=True)
            if copy is not None
        )
        return result

    def __repr__(self) -> str:
        return f"<pyloader.Function {quoted(self.name)}>"


@overload
def register_function(name: str) -> Callable[[_F], _F]: ...
@overload
def register_function(name: str, function: _F) -> _F: ...
def register_function(name: str, function: _F | None = None) -> _F | Callable[[_F], _F]:
    """Offers a callable to `get_function` and to models loaded later. Also works as a decorator.

    As a kernel it gets the inputs and then the outputs, and either fills the outputs or returns
    them.
    """
    if function is None:
        return lambda decorated: register_function(name, decorated)
    FunctionTable({name: function})
    _REGISTERED[name] = function
    return function


def unregister_function(name: str) -> None:
    """Models and Function objects that already have it keep it."""
    if _REGISTERED.pop(name, None) is None:
        raise Error(f"no function is registered as {quoted(name)}")


def registered_functions() -> dict[str, PythonFunction]:
    return dict(_REGISTERED)


def get_function(name: str) -> Function:
    """A registered or built-in function."""
    return Function(name, FunctionTable(_REGISTERED))
