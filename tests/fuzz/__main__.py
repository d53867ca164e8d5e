"""Fuzzes one target. Its corpus, and any input that finds a fault, go to build/fuzz.

C targets need clang, and Python ones atheris. Once a fault is fixed, keep its input as
findings/TARGET-WHAT.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build" / "fuzz"


def fuzz_c(name, options):
    from fuzz import c_seeds, corpus

    subprocess.run(
        ["cmake", "-S", ROOT, "-B", WORK / "programs", *corpus.CMAKE_OPTIONS], check=True
    )
    subprocess.run(["cmake", "--build", WORK / "programs", "--target", f"fuzz_{name}"], check=True)
    corpus.write_corpus(WORK / name, name, getattr(c_seeds, f"{name}_seeds")())
    sys.exit(
        subprocess.run(
            [WORK / "programs/tests/fuzz" / f"fuzz_{name}", *options], check=False
        ).returncode
    )


def fuzz_python(name, options):
    import atheris

    with atheris.instrument_imports(include=["pyloader"]):
        from fuzz import corpus, python_targets

        target = python_targets.TARGETS[name]
        with tempfile.TemporaryDirectory() as folder:
            seeds = target.seeds(Path(folder))
            # Brings in the modules that are imported on first use.
            for seed in seeds:
                target.run(seed, tempfile.mkdtemp(dir=folder))
    corpus.write_corpus(WORK / name, name, seeds)
    (WORK / f"{name}-files").mkdir(exist_ok=True)
    atheris.Setup([name, *options], lambda data: target.run(data, WORK / f"{name}-files"))
    atheris.Fuzz()


def main(name, seconds):
    options = [
        str(WORK / name),
        f"-max_total_time={seconds}",
        "-timeout=25",
        "-print_final_stats=1",
        f"-artifact_prefix={WORK}/{name}-",
    ]
    (fuzz_c if (Path(__file__).parent / f"fuzz_{name}.c").exists() else fuzz_python)(name, options)


main(*sys.argv[1:])
