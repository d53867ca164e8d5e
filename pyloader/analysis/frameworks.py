"""Running a TFLite or ONNX file in its own framework, as a reference."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyloader.api.candidates import Candidate
from pyloader.api.declared import declared_ports, foreign_file
from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, UnsupportedError, printable
from pyloader.base.files import PathLike
from pyloader.base.kinds import FileKind
from pyloader.frontends.importing import ImportOptions
from pyloader.frontends.tflite.file import read_tflite
from pyloader.runtime.plan import TensorSpec

_MICRO_ARENA_BYTES = 256 << 20


class Framework:
    """It takes and gives the stored values of the same ports as packrt's import of the file."""

    title: str
    kind: FileKind
    module: str
    package: str

    def __init__(
        self,
        file: Candidate,
        options: ImportOptions,
        inputs: Sequence[TensorSpec],
        outputs: Sequence[TensorSpec],
    ) -> None:
        self._file, self._options, self._inputs, self._outputs = file, options, inputs, outputs
        try:
            self._library: Any = importlib.import_module(self.module)
        except ImportError:
            raise UnsupportedError(
                f"{self.title} is not installed: pip install {self.package}"
            ) from None
        self.reset()

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each framework has kinds of its own.
            raise UnsupportedError(
                f"{self.title} cannot run {printable(self._file.name)}: {printable(error)}"
            ) from None

    def reset(self) -> None:
        with self._blamed():
            self._start()

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        with self._blamed():
            return self._invoke([np.array(array, order="C") for array in inputs])

    def _start(self) -> None:
        raise NotImplementedError

    def _invoke(self, inputs: Sequence[Array]) -> list[Array]:
        raise NotImplementedError


class _LiteRt(Framework):
    title, kind = "LiteRT", FileKind.TFLITE
    module, package = "ai_edge_litert.interpreter", "ai-edge-litert"

    def _start(self) -> None:
        # Only a new interpreter has every kind of variable at its initial value.
        self._interpreter = self._library.Interpreter(model_content=bytes(self._file.data))
        if self._options.network is not None:
            self._signature = self._interpreter.get_signature_runner(self._options.network)
            return
        self._places = [port["index"] for port in self._interpreter.get_input_details()]
        if self._options.shapes:
            for place, spec in zip(self._places, self._inputs, strict=True):
                self._interpreter.resize_tensor_input(place, spec.shape)
        self._interpreter.allocate_tensors()
        self._results = [port["index"] for port in self._interpreter.get_output_details()]

    def _invoke(self, inputs: Sequence[Array]) -> list[Array]:
        if self._options.network is not None:
            named = {
                str(spec.alias): array for spec, array in zip(self._inputs, inputs, strict=True)
            }
            results = self._signature(**named)
            return [results[spec.alias] for spec in self._outputs]
        for place, array in zip(self._places, inputs, strict=True):
            self._interpreter.set_tensor(place, array)
        self._interpreter.invoke()
        return list(map(self._interpreter.get_tensor, self._results))


class _Micro(Framework):
    title, kind = "TFLite Micro", FileKind.TFLITE
    module, package = "tflite_micro.python.tflite_micro.runtime", "tflite-micro"

    def _start(self) -> None:
        subgraph = read_tflite(self._file.data).network(self._options.network).subgraph
        if subgraph.index or self._options.shapes:
            raise ValueError("it runs only the first subgraph, at its stored shapes")
        self._interpreter = self._library.Interpreter.from_bytes(
            bytes(self._file.data), arena_size=_MICRO_ARENA_BYTES
        )

    def _invoke(self, inputs: Sequence[Array]) -> list[Array]:
        for index, array in enumerate(inputs):
            self._interpreter.set_input(array, index)
        self._interpreter.invoke()
        return [np.array(self._interpreter.get_output(i)) for i in range(len(self._outputs))]


class _OnnxRuntime(Framework):
    title, kind = "ONNX Runtime", FileKind.ONNX
    module = package = "onnxruntime"
    _session: Any = None

    def _start(self) -> None:
        if self._session is None:
            settings = self._library.SessionOptions()
            settings.log_severity_level = 3
            # Its sums of 8-bit products otherwise saturate at 16 bits on some CPUs.
            settings.add_session_config_entry("session.x64quantprecision", "1")
            source = self._file.path or bytes(self._file.data)
            self._session = self._library.InferenceSession(
                source, settings, ["CPUExecutionProvider"]
            )
            self._initial = self._fixed_and_state()
        self._held = dict(self._initial)

    def _fixed_and_state(self) -> dict[str, Array]:
        """The inputs that packrt made into constants and variables."""
        ports = {port.name: port for port in declared_ports(self._file, None)[0]}
        fixed = self._options.params if isinstance(self._options.params, Mapping) else {}
        shapes, values = self._options.shapes or {}, {}
        for name in self._options.state or {}:
            declared = [size if isinstance(size, int) else 1 for size in ports[name].shape]
            values[name] = np.zeros(shapes.get(name, declared), ports[name].dtype)
        return values | {name: np.asarray(fixed[name], ports[name].dtype) for name in fixed}

    def _invoke(self, inputs: Sequence[Array]) -> list[Array]:
        state = self._options.state or {}
        given = {spec.name: array for spec, array in zip(self._inputs, inputs, strict=True)}
        names = list(dict.fromkeys([*(spec.name for spec in self._outputs), *state.values()]))
        results = dict(zip(names, self._session.run(names, given | self._held), strict=True))
        self._held |= {name: results[output] for name, output in state.items()}
        return [results[spec.name] for spec in self._outputs]


_BY_NAME: dict[str, type[Framework]] = {
    "litert": _LiteRt,
    "tflite-micro": _Micro,
    "onnxruntime": _OnnxRuntime,
}
FRAMEWORK_NAMES = ("framework", *_BY_NAME)
"""The first stands for LiteRT or ONNX Runtime, whichever suits the file."""


def open_framework(
    name: str,
    path: PathLike | None,
    options: ImportOptions,
    inputs: Sequence[TensorSpec],
    outputs: Sequence[TensorSpec],
) -> Framework:
    if (file := None if path is None else foreign_file(path)) is None:
        raise InputError("to compare with a framework, give the path of a TFLite or ONNX model")
    chosen = _BY_NAME.get(name) or (_LiteRt if file.kind is FileKind.TFLITE else _OnnxRuntime)
    if chosen.kind is not file.kind:
        raise InputError(f"{chosen.title} does not run {file.kind.name} files")
    if options.params is not None:
        names = {port.name for port in declared_ports(file, options.network)[0]}
        if not isinstance(options.params, Mapping) or not options.params.keys() <= names:
            raise InputError(f"{chosen.title} runs the file as it is, so it takes no other weights")
    return chosen(file, options, inputs, outputs)
