"""Changing a .tflite file through LiteRT's own classes."""

from support import need_module


def edited(data, change):
    """The file after `change(model)`."""
    model = need_module("ai_edge_litert.schema_py_generated").ModelT.InitFromPackedBuf(data, 0)
    change(model)
    builder = need_module("flatbuffers").Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
