"""JSON as people's tools save it."""

import json
from contextlib import suppress
from typing import Any

from pyloader.base.errors import FormatError
from pyloader.base.files import Buffer, as_bytes, refuse_lfs_pointer

MOST_JSON_BYTES = 1 << 30


def as_utf8(text: Buffer) -> bytes:
    """JSON text as UTF-8, from whichever Unicode encoding an editor saved it in."""
    if len(text) > MOST_JSON_BYTES:
        raise FormatError("the JSON is over 1 GiB")
    data = as_bytes(text)
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        with suppress(UnicodeError):
            decoded = data.decode(encoding)
            if decoded.lstrip().startswith("{"):
                return decoded.encode()
    return data


def parse_json(text: Buffer, what: str) -> Any:
    refuse_lfs_pointer(text, what)
    try:
        return json.loads(as_utf8(text).rstrip(b"\0"))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{what} is not valid JSON: {error}") from None
