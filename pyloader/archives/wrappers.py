"""What a model may come wrapped in: an archive, a compressed file, or an array in C."""

from pathlib import PurePosixPath

from pyloader.archives.c_arrays import tflite_arrays
from pyloader.archives.reading import (
    decompress,
    is_compressed_file,
    is_tar,
    read_tar,
    read_zip,
)
from pyloader.base.errors import FormatError, listing
from pyloader.base.kinds import FileKind, kind_of

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".ino")


def unwrap(data: memoryview) -> dict[str, memoryview]:
    """The files inside, by name; none if this is no wrapper. An archive inside stays closed."""
    if kind_of(data) is FileKind.ZIP:
        return read_zip(data)
    if is_compressed_file(data):
        inner = decompress(data)
        return tflite_arrays(inner) or {"its contents": inner}
    return read_tar(data) if is_tar(data) else tflite_arrays(data)


def several_models(names: list[str]) -> FormatError:
    return FormatError(f"it holds several models: {listing(names)}; extract one")


def unwrapped_tflite(data: memoryview) -> memoryview:
    """The one TFLite model inside, or `data` itself if there is none."""
    if kind_of(data) is FileKind.TFLITE:
        return data
    files = unwrap(data)
    models = {name: file for name, file in files.items() if kind_of(file) is FileKind.TFLITE} or {
        array: model
        for name, file in files.items()
        if PurePosixPath(name).suffix in C_SUFFIXES
        for array, model in tflite_arrays(file).items()
    }
    if len(models) > 1:
        raise several_models(sorted(models))
    return next(iter(models.values()), data)
