"""packrt params"""

from pyloader._errors import about
from pyloader._files import read_file
from pyloader.cli.text import print_json, print_table
from pyloader.formats.params import read_layout
from pyloader.runtime.tensors import type_name


def print_listing(path: str, as_json: bool) -> None:
    layout = read_layout(read_file(path))
    if layout.fault:
        with about(path):
            raise layout.fault
    rows = [
        (t.name, type_name(t.code), list(t.shape), t.offset, t.data.size) for t in layout.tensors
    ]
    columns = ("name", "dtype", "shape", "offset", "bytes")
    if as_json:
        print_json({"weights": [dict(zip(columns, row, strict=True)) for row in rows]})
    else:
        print_table([columns, *rows], indent="")
