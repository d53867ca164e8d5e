"""An export, compiled for this machine, whose functions a test calls as firmware would."""

import ctypes
import re

import numpy as np

import pyloader
from pyloader.runtime.native import Outcome, ffi
from support import need_tool, run

_GUARD = 256
_UNTOUCHED = 0xA5
_STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Werror"]


class Quantization(ctypes.Structure):
    _fields_ = [
        ("scale", ctypes.c_float),
        *((name, ctypes.c_int32) for name in ("zero_point", "lowest", "highest")),
    ]


class Memory:
    """So many bytes, `skew` past a multiple of 64, between guards."""

    def __init__(self, contents, skew=0):
        size = contents if isinstance(contents, int) else len(contents)
        self._whole = np.full(size + 2 * _GUARD + 128, _UNTOUCHED, np.uint8)
        self._start = _GUARD + -self._whole.ctypes.data % 64 + skew
        self.bytes = self._whole[self._start :][:size]
        self.address, self.size = self._whole.ctypes.data + self._start, size
        if not isinstance(contents, int):
            self.bytes[:] = np.frombuffer(contents, np.uint8)

    def holds(self, address):
        return self.address <= address < self.address + self.size

    def check_guards(self):
        outside = [self._whole[: self._start], self._whole[self._start + self.size :]]
        assert (np.concatenate(outside) == _UNTOUCHED).all()


def _argument(value):
    if isinstance(value, ffi.CData):
        value = int(ffi.cast("uintptr_t", value))
    elif isinstance(value, Memory):
        value = value.address
    elif isinstance(value, np.ndarray):
        value = value.ctypes.data
    return ctypes.c_size_t(value or 0)


class Exported:
    def __init__(self, models, folder, target="cortex-m4", **options):
        self.folder, self.made = folder, pyloader.export(models, folder, target=target, **options)
        header = (folder / "models.h").read_text()
        names = set(re.findall(r"#define (MODELS?_\w*(?:BYTES|NODES)) ", header))
        values = "".join(f"const size_t value_{name} = {name};\n" for name in sorted(names))
        (folder / "values.c").write_text(f'#include "models.h"\n{values}')
        compiler = [need_tool("cc"), "-fPIC", "-I.", "-Ipackrt/include", "-Ipackrt/abi/include"]
        run(*compiler, *_STRICT, "-fsyntax-only", "models.c", "models_data.c", cwd=folder)
        sources = [*(folder / "sources.txt").read_text().split(), "values.c"]
        flags = ["-shared", "-Og", "-DPACKRT_PORTABLE_LOOPS", "-Wl,-Bsymbolic,-z,defs"]
        run(*compiler, *flags, *sources, "-lm", "-o", "models.so", cwd=folder)
        self.library = ctypes.CDLL(str(folder / "models.so"))

    def macro(self, name):
        return ctypes.c_size_t.in_dll(self.library, f"value_{name.upper()}").value

    def call(self, function, *arguments, returns=ctypes.c_int):
        called = getattr(self.library, function)
        called.restype = returns
        return called(*map(_argument, arguments))

    def model(self, name):
        return ExportedModel(self, name)


class ExportedModel:
    """A model_state, and a packrt_update. A failure is raised as the bindings raise it."""

    def __init__(self, exported, name):
        self.exported, self.name = exported, name
        (stage,) = [stage for stage in exported.made._stages if stage.identifier == name]
        self.inputs, self.outputs = stage.packed.input_specs, stage.packed.output_specs
        self.state, self.update = np.zeros(256, np.uint64), ffi.new("packrt_update *")
        self.steps, self.memories = ffi.new("packrt_steps *"), []

    def macro(self, name):
        return self.exported.macro(f"model_{self.name}_{name}")

    def checked(self, verb, *arguments):
        outcome = Outcome()
        outcome.check(self.exported.call(f"model_{self.name}_{verb}", *arguments, outcome.error))

    def do(self, verb, *arguments):
        self.checked(verb, self.state, *arguments)

    def start(self, arena=None, fast=None, resume=False):
        arena = arena or Memory(self.macro("arena_bytes"), skew=1)
        options = ffi.new("packrt_start_options *", {"update": self.update, "resume": resume})
        options.arena, options.arena_bytes = ffi.cast("void *", arena.address), arena.size
        if fast:
            options.fast_arena = ffi.cast("void *", fast.address)
            options.fast_arena_bytes = fast.size
        self.memories = [arena, fast] if fast else [arena]
        self.do("start_with", options)
        return self

    def start_in_two_parts(self):
        return self.start(*(Memory(self.macro(f"{part}_bytes"), 1) for part in ("slow", "fast")))

    def accept(self, slot, size=None):
        self.checked("accept_update", self.update, slot, slot.size if size is None else size)

    def place(self, port):
        return self.exported.call(f"model_{self.name}_{port}", self.state, returns=ctypes.c_void_p)

    def quantization(self, port):
        function = f"model_{self.name}_{port}_quantization"
        found = self.exported.call(function, self.state, returns=Quantization)
        return found.scale, found.zero_point

    def set(self, *inputs):
        for index, array in enumerate(inputs):
            ctypes.memmove(self.place(f"input{index}"), array.tobytes(), array.nbytes)

    def get(self):
        for memory in self.memories:
            memory.check_guards()
        return [
            np.frombuffer(
                ctypes.string_at(self.place(f"output{index}"), spec.nbytes), spec.dtype
            ).reshape(spec.shape)
            for index, spec in enumerate(self.outputs)
        ]

    def run(self, *inputs):
        self.set(*inputs)
        self.do("run", *[None] * (len(self.inputs) + len(self.outputs)))
        return self.get()

    def step(self):
        done = ffi.new("bool *")
        self.do("step", self.steps, done)
        return done[0]

    def run_in_steps(self, *inputs):
        self.set(*inputs)
        self.step_count = 1
        while not self.step():
            self.step_count += 1
        return self.get()

    def predict(self, real):
        found = np.zeros(self.outputs[0].shape, np.float32)
        self.do("input0_quantize", np.ascontiguousarray(real, np.float32))
        self.do("run", None, None)
        self.do("output0_dequantize", found)
        return found

    def reset(self):
        self.do("reset")
