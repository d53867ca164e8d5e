"""Drives the runtime through the call stack alone, as a binding for another language would.

Usage: main.py LIBPACKRT_SO GRAPH PARAMS KERNELS_SO
Build libpackrt.so with -DBUILD_SHARED_LIBS=ON. Neither pyloader nor NumPy is used.
"""

import ctypes as c
import struct
import sys
from pathlib import Path

NONE, HANDLE, TENSOR = 0, 4, 7


class Value(c.Structure):
    _fields_ = (("type", c.c_int32), ("zero", c.c_uint32), ("payload", c.c_uint64))


class Error(c.Structure):
    _fields_ = (("message", c.c_char_p), ("capacity", c.c_size_t), ("detail", c.c_uint64 * 5))


library, graph, params, kernels = sys.argv[1:]
packrt = c.CDLL(library)
packrt.packrt_runtime_new.restype = packrt.packrt_runtime_table.restype = c.c_void_p
packrt.packrt_stack_size.restype = c.c_size_t

runtime = c.c_void_p(packrt.packrt_runtime_new(None))
table = c.c_void_p(packrt.packrt_runtime_table(runtime))
stack, slots = c.create_string_buffer(packrt.packrt_stack_size()), (Value * 16)()
packrt.packrt_stack_init(stack, slots, c.c_size_t(len(slots)), table)


def call(name: str, result_type: int, *args: int | str | bytes | Value) -> Value:
    # The stack borrows what it is pushed, so the encoded strings must live until the call ends.
    encoded = {argument: argument.encode() for argument in args if isinstance(argument, str)}
    for argument in args:
        if isinstance(argument, int):
            packrt.packrt_push_int(stack, c.c_int64(argument))
        elif isinstance(argument, str):
            packrt.packrt_push_string(stack, encoded[argument])
        elif isinstance(argument, bytes):
            packrt.packrt_push_bytes(stack, argument, c.c_size_t(len(argument)))
        else:
            packrt.packrt_push_value(stack, c.byref(argument))
    text, result = c.create_string_buffer(512), Value()
    error = Error(c.cast(text, c.c_char_p), len(text))
    if packrt.packrt_stack_call(stack, name.encode(), result_type, c.byref(result), c.byref(error)):
        sys.exit(text.value.decode())
    return result


stroke = struct.pack("64f", *[i % 8 in (3, 4) for i in range(64)])
model = call("packrt.create", HANDLE, Path(graph).read_text(), kernels, 1)
call("packrt.load_params", NONE, model, Path(params).read_bytes())
call("packrt.set_input", NONE, model, "image", stroke)
call("packrt.run", NONE, model)
tensor = call("packrt.get_output", TENSOR, model, 0)

# A tensor is a DLTensor, whose first field points to the data.
scores = c.cast(tensor.payload, c.POINTER(c.POINTER(c.c_float)))[0][:10]
print("I see a", scores.index(max(scores)))
packrt.packrt_runtime_free(runtime)
