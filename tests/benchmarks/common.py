"""What the benchmarks share. Each prints its figures beside their targets."""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("PACKRT_REFERENCE_MODELS") or ROOT.parent / "shared").resolve()
WORK = ROOT / "build" / "benchmarks"


def verdict(figure, at_most=None, at_least=None):
    if at_most is not None:
        return f"{figure:.3f} (at most {at_most}: {'met' if figure <= at_most else 'MISSED'})"
    return f"{figure:.2f} (at least {at_least}: {'met' if figure >= at_least else 'MISSED'})"


def best_interleaved(functions, seconds=1.0, batch=5):
    """The least time of each function, in seconds, taking turns so that noise meets them alike."""
    best = [float("inf")] * len(functions)
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for index, function in enumerate(functions):
            for _ in range(batch):
                start = time.perf_counter()
                function()
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def build_program(source):
    """Compiles a C program of this folder against a release build of the library."""
    build = WORK / "release"
    subprocess.run(["cmake", "-S", ROOT, "-B", build], check=True, capture_output=True)
    subprocess.run(["cmake", "--build", build, "-j2"], check=True, capture_output=True)
    program = WORK / Path(source).stem
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/csrc/include"]
    libraries = [build / "csrc/libpackrt.a", "-pthread", "-ldl", "-lm"]
    subprocess.run(
        ["cc", *flags, Path(__file__).parent / source, *libraries, "-o", program], check=True
    )
    return program


def dlr_library():
    """Unpacks libdlr.so alone. The `dlr` Python package reports to a server: never import it."""
    library = WORK / "libdlr.so"
    if not library.exists():
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        subprocess.run([*pip, "--dest", WORK, "dlr==1.6.0"], check=True)
        with zipfile.ZipFile(next(WORK.glob("dlr-1.6.0*.whl"))) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith("/libdlr.so"))
            library.write_bytes(wheel.read(name))
    return library
