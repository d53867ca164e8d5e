"""All of the runtime goes into one C file, for each kind of CPU.

If this fails after a change to csrc, two sources have a name in common that the export cannot tell
apart: one that a macro makes up, that is also a struct's member, or that starts with prt_.
"""

from pathlib import Path

import pytest

import pyloader
from pyloader.firmware.sources import exported_path, files_under, runtime_files
from pyloader.firmware.two_files.amalgam import amalgamate
from pyloader.targets.cpus import firmware_target
from support import DATA, run
from support.projects import STRICT, compiler_for, symbols_of

DEVICE_FOLDERS = ("abi/", "control/", "devices/", "format/", "loops/", "ops/", "planner/", "state/")


@pytest.mark.parametrize(
    ("compiler", "cpu", "flags"),
    [
        ("gcc", "cortex-m55", []),
        ("clang", "cortex-m55", []),
        ("gcc", "cortex-m4", ["-mno-unaligned-access", "-DPACKRT_NO_MESSAGES"]),
        ("gcc", "cortex-m0", []),
        ("gcc", "rv32imc", []),
        ("gcc", "aarch64", []),
        ("gcc", "xtensa", []),
    ],
    ids=str,
)
def test_every_kernel_and_loop_fits_one_file(tmp_path, compiler, cpu, flags):
    models = [DATA / "tflite/digits_int8.tflite", DATA / "digits/mlf.tar", DATA / "wiring"]
    pyloader.export(models, tmp_path, target=cpu)
    paths = (path for path in tmp_path.rglob("*") if path.is_file())
    files = {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in paths}
    runtime = runtime_files(firmware_target(cpu), files_under(*DEVICE_FOLDERS), [])
    files |= {exported_path(path): data for path, data in runtime.items()}
    sources = (tmp_path / "sources.txt").read_text().split()
    sources += [exported_path(path) for path in runtime if path.endswith(".c")]
    source, header = amalgamate("all", cpu, files, list(dict.fromkeys(sources)))
    (tmp_path / "all.c").write_bytes(source)
    (tmp_path / "all.h").write_bytes(header)

    # This reads the code of an optimised build, and takes a tenth of its time.
    quick = ["-O0", "-flto", "-D__OPTIMIZE__"]
    command = compiler_for(compiler, cpu)
    run(*command, *STRICT, *quick, *flags, "-c", "all.c", cwd=tmp_path)
    if compiler == "gcc":
        defined, needed = symbols_of(tmp_path / "all.o", Path(command[0]).name + "-nm")
        assert len(defined) > 500
        shared = {name for name in defined if not name.startswith(("all_", "model_"))}
        assert shared == {"packrt_tvm_running_call"}
        assert not [name for name in needed if "prt_" in name or "packrt" in name or "TVM" in name]
