"""Writes .tflite files, and runs them with the reference interpreters."""

from dataclasses import dataclass, field

import numpy as np

from support import need_module


@dataclass(eq=False)
class Tensor:
    shape: tuple
    dtype: str
    scales: tuple = ()
    zero_point: int = 0
    axis: int = 0
    data: np.ndarray | None = None
    """Makes it a constant."""
    fed: np.ndarray | None = None
    """What to run it with, for an input that cannot take just any values."""
    is_variable: bool = False
    sparsity: "Sparsity | None" = None
    """Then `data` has only the values that are stored."""


@dataclass
class Sparsity:
    order: list
    blocked_axes: list
    levels: list
    """For each axis in that order: its length, or arrays of its segments and its indices."""


@dataclass
class Operator:
    """`table` and `options` are spelled as in the schema: "Conv2D", {"StrideH": 2}."""

    name: str
    inputs: list
    """None stands for an optional input that is left out."""
    outputs: list
    table: str = ""
    options: dict = field(default_factory=dict)
    intermediates: list = field(default_factory=list)
    custom_options: bytes | None = None
    """Makes it a custom operator."""


class _Writer:
    def __init__(self):
        self.schema = need_module("tflite")
        self.builder = need_module("flatbuffers").Builder()

    def table(self, name, **fields):
        values = {key: self._vector(value) for key, value in fields.items() if value is not None}
        getattr(self.schema, f"{name}Start")(self.builder)
        for key, value in values.items():
            getattr(self.schema, f"{name}Add{key}")(self.builder, value)
        return getattr(self.schema, f"{name}End")(self.builder)

    def _vector(self, value):
        """Writes a string, an array or a list of tables. A number stays as it is."""
        if isinstance(value, str):
            return self.builder.CreateString(value)
        if isinstance(value, np.ndarray):
            self.builder.Prep(16, value.nbytes)
            return self.builder.CreateNumpyVector(value)
        if isinstance(value, list):
            self.builder.StartVector(4, len(value), 4)
            for table in reversed(value):
                self.builder.PrependUOffsetTRelative(table)
            return self.builder.EndVector()
        return value

    def level(self, level):
        if isinstance(level, int):
            return self.table("DimensionMetadata", DenseSize=level)
        fields = {}
        for field_name, array in zip(["ArraySegments", "ArrayIndices"], level, strict=True):
            vector = f"{array.dtype.name.capitalize()}Vector"
            fields[field_name] = self.table(vector, Values=array)
            fields[f"{field_name}Type"] = getattr(self.schema.SparseIndexVector, vector)
        return self.table("DimensionMetadata", Format=1, **fields)

    def sparsity(self, sparsity):
        return self.table(
            "SparsityParameters",
            TraversalOrder=np.array(sparsity.order, np.int32),
            BlockMap=np.array(sparsity.blocked_axes, np.int32),
            DimMetadata=[self.level(level) for level in sparsity.levels],
        )

    def tensor(self, tensor, number):
        quantization = None
        if tensor.scales:
            quantization = self.table(
                "QuantizationParameters",
                Scale=np.array(tensor.scales, np.float32),
                ZeroPoint=np.full(len(tensor.scales), tensor.zero_point, np.int64),
                QuantizedDimension=tensor.axis,
            )
        return self.table(
            "Tensor",
            Shape=np.array(tensor.shape, np.int32),
            Type=getattr(self.schema.TensorType, tensor.dtype.upper()),
            Buffer=number + 1,
            Name=f"t{number}",
            Quantization=quantization,
            Sparsity=tensor.sparsity and self.sparsity(tensor.sparsity),
            IsVariable=tensor.is_variable,
        )

    def buffer(self, data):
        stored = None if data is None else np.frombuffer(data.tobytes(), np.uint8)
        return self.table("Buffer", Data=stored)

    def code(self, operator):
        if operator.custom_options is not None:
            custom = self.schema.BuiltinOperator.CUSTOM
            return self.table(
                "OperatorCode", DeprecatedBuiltinCode=custom, CustomCode=operator.name, Version=1
            )
        code = getattr(self.schema.BuiltinOperator, operator.name)
        return self.table(
            "OperatorCode", DeprecatedBuiltinCode=min(code, 127), BuiltinCode=code, Version=1
        )

    def options(self, operator):
        if operator.custom_options is not None:
            return {"CustomOptions": np.frombuffer(operator.custom_options, np.uint8)}
        if not operator.table:
            return {}
        name = f"{operator.table}Options"
        return {
            "BuiltinOptionsType": getattr(self.schema.BuiltinOptions, name),
            "BuiltinOptions": self.table(name, **operator.options),
        }


def model_inputs(operators):
    """The tensors that are neither constant, variable nor computed."""
    computed = {tensor for operator in operators for tensor in operator.outputs}
    used = dict.fromkeys(tensor for operator in operators for tensor in operator.inputs)
    return [t for t in used if t and t.data is None and not t.is_variable and t not in computed]


def write_model(operators):
    """The bytes of a model whose outputs are the last operator's."""
    writer = _Writer()
    tensors = list(
        dict.fromkeys(t for op in operators for t in op.inputs + op.outputs + op.intermediates if t)
    )

    places = {None: -1} | {tensor: number for number, tensor in enumerate(tensors)}

    def numbers(some):
        return np.array([places[tensor] for tensor in some], np.int32)

    subgraph = writer.table(
        "SubGraph",
        Tensors=[writer.tensor(tensor, number) for number, tensor in enumerate(tensors)],
        Inputs=numbers(model_inputs(operators)),
        Outputs=numbers(operators[-1].outputs),
        Operators=[
            writer.table(
                "Operator",
                OpcodeIndex=number,
                Inputs=numbers(operator.inputs),
                Outputs=numbers(operator.outputs),
                Intermediates=numbers(operator.intermediates) if operator.intermediates else None,
                **writer.options(operator),
            )
            for number, operator in enumerate(operators)
        ],
    )
    model = writer.table(
        "Model",
        Version=3,
        OperatorCodes=[writer.code(operator) for operator in operators],
        Subgraphs=[subgraph],
        Buffers=[writer.buffer(data) for data in [None, *(tensor.data for tensor in tensors)]],
    )
    writer.builder.Finish(model, b"TFL3")
    return bytes(writer.builder.Output())


def micro_runner(model):
    """A function from inputs to outputs, which keeps the model's variables between calls."""
    runtime = need_module("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    count = need_module("tflite").Model.GetRootAs(model).Subgraphs(0).OutputsLength()

    def run(inputs):
        for number, array in enumerate(inputs):
            interpreter.set_input(array, number)
        interpreter.invoke()
        return [np.array(interpreter.get_output(number)) for number in range(count)]

    return run


def run_micro(model, inputs):
    return micro_runner(model)(inputs)


def run_litert(model, inputs):
    """With its reference kernels."""
    litert = need_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=model, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]
