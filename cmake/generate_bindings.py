"""Writes the C source of pyloader._native from the public headers and the kernels' attributes."""

import re
import sys
from pathlib import Path

import cffi

# Attributes, variables of an opaque type, and what a host does not define.
NOT_FOR_PYTHON = r"PACKRT_PRINTF\(.*?\)|PACKRT_OPS.*|extern const .*|.*packrt_tvm_running_call.*"

CALLBACKS = """
extern "Python" packrt_status pyloader_function(packrt_call *);
extern "Python" packrt_status pyloader_alloc(void *, size_t, size_t, uintptr_t *, packrt_error *);
extern "Python" void pyloader_release(void *, uintptr_t);
extern "Python" packrt_status pyloader_copy_in(void *, uintptr_t, const void *, size_t,
                                               packrt_error *);
extern "Python" packrt_status pyloader_copy_out(void *, void *, uintptr_t, size_t, packrt_error *);
extern "Python" packrt_status pyloader_sync(void *, packrt_error *);
extern "Python" packrt_status pyloader_device_function(packrt_call *);
extern "Python" void pyloader_log(void *, const char *);
extern "Python" bool pyloader_write(void *, const void *, size_t);
extern "Python" packrt_status pyloader_hook(void *, const packrt_executor *, uint32_t, size_t);
extern "Python" packrt_status pyloader_handle_signals(int32_t *);
"""

# From csrc/python/signals.h.
RUNNER = """
typedef struct { packrt_executor *executor; packrt_error *error; bool quick; } pyloader_runner;
packrt_status pyloader_run(pyloader_runner *);
packrt_status pyloader_profile(pyloader_runner *, int, packrt_node_cost *);
void pyloader_watch_simulator(packrt_simulator *);
"""

# From csrc/python/weights.h.
WEIGHTS = """
size_t pyloader_argument_names(const packrt_graph *, char *);
size_t pyloader_function_names(const packrt_graph *, char *);
size_t pyloader_param_names(const packrt_params *, char *);
bool pyloader_reuses_inputs(const packrt_model *);
bool pyloader_params_are_plain(const packrt_params *);
packrt_status pyloader_bind_weights(packrt_graph *, const int32_t *, packrt_tensor *const *,
                                    const char *, char *, size_t, packrt_error *);
"""


def declarations(header: Path, seen: set[Path]) -> str:
    """What stands between the header's markers, after the same of the headers that it includes."""
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text("utf-8")
    included = re.findall(r'#include "packrt/(\w+\.h)"', text)
    before = "".join(declarations(header.parent / name, seen) for name in included)
    body = re.search(r"^PACKRT_BEGIN$(.*)^PACKRT_END$", text, re.MULTILINE | re.DOTALL)
    return before + (re.sub(NOT_FOR_PYTHON, "", body[1]) if body else "")


def main(include_dir: str, attributes_header: str, output: str) -> None:
    headers = sorted(Path(include_dir).glob("*.h"))
    seen: set[Path] = set()
    builder = cffi.FFI()
    builder.cdef("".join(declarations(header, seen) for header in headers) + CALLBACKS)
    builder.cdef(RUNNER + WEIGHTS)
    builder.cdef(re.sub(r"(?m)^#.*", "", Path(attributes_header).read_text("utf-8")))
    included = [
        *(f"packrt/{header.name}" for header in headers),
        "signals.h",
        "weights.h",
        attributes_header,
    ]
    builder.set_source("pyloader._native", "".join(f'#include "{name}"\n' for name in included))
    builder.emit_c_code(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
