"""Progress on standard error, for large files and long runs."""

import sys
import time

from pyloader.bundle.container import Progress

SHOWN_FROM_BYTES = 64 << 20
_SECONDS_BETWEEN_COUNTS = 0.2


def progress_on_stderr() -> Progress:
    """A terminal gets one line that changes. A log gets a line for each tenth."""
    terminal = sys.stderr.isatty()
    step = 1 if terminal else 10
    shown = None

    def report(done: int, total: int) -> None:
        nonlocal shown
        if total < SHOWN_FROM_BYTES:
            return
        percent = 100 * done // total // step * step
        if (percent, total) != shown:
            shown = percent, total
            end = "\r" if terminal and done < total else "\n"
            print(
                f"writing {total / 1e6:,.0f} MB: {percent}%", end=end, file=sys.stderr, flush=True
            )

    return report


def samples_on_terminal() -> Progress | None:
    """One line that changes, and is wiped at the end. A log gets nothing."""
    if not sys.stderr.isatty():
        return None
    shown_at = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal shown_at
        if done < total and time.monotonic() < shown_at + _SECONDS_BETWEEN_COUNTS:
            return
        shown_at, line = time.monotonic(), f"{done:,} of {total:,} samples"
        print(line if done < total else " " * len(line), end="\r", file=sys.stderr, flush=True)

    return report
