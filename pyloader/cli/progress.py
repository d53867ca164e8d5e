"""Progress on standard error, for files that take a while to write."""

import sys

from pyloader.bundle.container import Progress

SHOWN_FROM_BYTES = 64 << 20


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
