"""Python functions that C calls, and the signals that arrive while C is running.

Python runs a signal's handler wherever it next executes, which may be before a callback's `try`.
What the handler raises is held here until C returns.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

from pyloader._native import ffi, lib

CData: TypeAlias = Any

_MAIN_POLL_MILLISECONDS = 50
# Other threads get no signals, but a fork can make one the main thread.
_OTHER_POLL_MILLISECONDS = 5000

held: list[BaseException] = []
"""The main thread's exception, if one is waiting."""


def _on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def hold(exception: BaseException) -> None:
    if _on_main_thread() and not held:
        held.append(exception)


def take_held() -> BaseException | None:
    return held.pop() if held and _on_main_thread() else None


def raise_held() -> None:
    if (exception := take_held()) is not None:
        raise exception


def _escaped(_kind: object, exception: BaseException, _trace: object) -> None:
    if not _on_main_thread():
        raise exception
    hold(exception)


def define_callback(
    name: str, function: Callable[..., object], failure: int | None = lib.PACKRT_CALL_FAILED
) -> None:
    """C gets `failure` if an exception escapes. It is None for a function that returns nothing."""
    ffi.def_extern(f"pyloader_{name}", error=failure, onerror=_escaped)(function)


def _handle_signals(milliseconds: CData) -> int:
    """Entering Python is what runs the handlers."""
    raise_held()
    milliseconds[0] = _MAIN_POLL_MILLISECONDS if _on_main_thread() else _OTHER_POLL_MILLISECONDS
    return int(lib.PACKRT_OK)


define_callback("handle_signals", _handle_signals)
