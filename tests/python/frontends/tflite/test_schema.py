"""Our declarations of TFLite's tables agree with the real schema."""

import struct

import numpy as np
import pytest

from pyloader.frontends.tflite import schema
from pyloader.frontends.tflite.control.calls import CALLS
from pyloader.frontends.tflite.control.flow import VAR_HANDLE
from pyloader.frontends.tflite.operators import CONVERTERS
from pyloader.frontends.tflite.records import Layout
from support import need_module

real = need_module("ai_edge_litert.schema_py_generated")
DECLARED = [*(each.options for each in CONVERTERS.values()), *CALLS.values(), VAR_HANDLE]
OPTIONS = {each.name: each for each in DECLARED if each.code}
TABLES = {name: each for name, each in vars(schema).items() if type(each) is Layout}
CODES = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int32": "i",
    "Uint32": "I",
    "Uint64": "Q",
    "Float32": "f",
    "UOffsetTRelative": "I",
}


class SlotRecorder:
    """Stands in for a flatbuffers.Builder, to learn how the schema's code would write a field."""

    def __getattr__(self, method):
        def record(slot, _value, default):
            self.found = slot, CODES[method.removeprefix("Prepend").removesuffix("Slot")], default

        return record


@pytest.mark.parametrize("table", [*TABLES, *OPTIONS])
def test_fields_have_their_ids_types_and_defaults(table):
    recorder = SlotRecorder()
    for slot, (name, field) in enumerate({**TABLES, **OPTIONS}[table].fields.items()):
        if field is None:
            continue
        getattr(real, f"{table}Add{name.title().replace('_', '')}")(recorder, 0)
        real_slot, code, default = recorder.found
        assert (slot, struct.calcsize(field.code)) == (real_slot, struct.calcsize(code)), name
        if not field.follow:
            assert (field.code, np.float32(field.default)) == (code, np.float32(default)), name


def test_codes_have_their_names():
    assert {name: each.code for name, each in OPTIONS.items()} == {
        name: getattr(real.BuiltinOptions, name) for name in OPTIONS
    }
    for code, name in schema.OPERATOR_NAMES.items():
        assert getattr(real.BuiltinOperator, name, code) == code
    for code, name in schema.TYPE_NAMES.items():
        assert getattr(real.TensorType, name.upper(), code) == code
