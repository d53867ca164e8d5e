"""Windows programs, under Wine."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import missing, need_tool, run

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def windows_python():
    """The folder of a Python for Windows."""
    folder = _CACHE / "packrt-python-windows"
    if not (folder / "Lib" / "site-packages" / "numpy").is_dir():
        missing("there is no Python for Windows (scripts/install_windows_python)")
    return folder


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, prefix):
        self.prefix = prefix
        # Without CI, a test may skip there.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("CI", "PYT", "PACKRT"))
        }
        self.settings = inherited | {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            # Python's own C library, since Wine's lacks some of NumPy's functions. No .NET or HTML.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",
            # Bytecode beside the tests would hold Windows' paths.
            "PYTHONPYCACHEPREFIX": "C:\\bytecode",
            # Wine takes the encoding of file names from it.
            "LC_ALL": "C.UTF-8",
        }

    def run(self, *command, **options):
        """All three streams are pipes: Python does not start on other handles."""
        return run("wine", *command, env=self.settings, input="", errors="replace", **options)

    def control_server(self, option):
        """Its output goes nowhere, since a pipe would stay open as long as the server lives."""
        nowhere = subprocess.DEVNULL
        subprocess.run(["wineserver", option], env=self.settings, stdout=nowhere, stderr=nowhere)


@contextmanager
def started_wine(prefix):
    """A new Windows 10 in the folder `prefix`. Whatever runs in it ends with the context."""
    need_tool("wine"), need_tool("wineserver")
    wine = Wine(prefix)
    wine.control_server("--persistent")
    try:
        # This also starts Wine's services, which inherit its streams.
        with open(prefix / "start.log", "w") as log:
            command = ["wine", "winecfg", "-v", "win10"]
            subprocess.run(
                command, env=wine.settings, stdout=log, stderr=log, timeout=300, check=True
            )
        yield wine
    finally:
        wine.control_server("--kill")
