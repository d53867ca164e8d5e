"""The runtime gives the same bytes under the compilers and flags of firmware projects.

Running every combination would take hours. So the loops that hold assembly are compiled under all
that compete for registers, and a few builds, among which each flag meets each compiler and each
CPU, are run.
"""

import re
import subprocess
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pytest

import pyloader
from pyloader.targets.boards import FAULT_EXIT, board_named
from support import DATA, ROOT, need_tool, run

pytestmark = pytest.mark.slow

CSRC = ROOT / "csrc"
LOOPS = CSRC / "loops"
C_TESTS = ROOT / "tests" / "c"
LEVELS = ("-O0", "-Og", "-Os", "-O2", "-O3")
SOFT = "-mfloat-abi=soft"
SOFT_CALLS = "-mfloat-abi=softfp"  # the soft convention that keeps Helium
PROTECTED = "-fstack-protector-all"
ALIGNED = "-mno-unaligned-access"
FIXED_R9 = "-fno-omit-frame-pointer -ffixed-r9"
PIC_BASE = "-fno-omit-frame-pointer -msingle-pic-base"
PORTABLE = "-DPACKRT_PORTABLE_LOOPS"


@dataclass(frozen=True)
class Build:
    compiler: str
    board_name: str
    flags: str

    def __str__(self):
        return f"{self.compiler} {self.board_name} {self.flags}"

    @property
    def board(self):
        return board_named(self.board_name)

    @property
    def cpu_flags(self):
        """The board's, with one float convention: GCC picks the wrong libraries if given two."""
        flags = [*self.board.flags, *self.flags.split()]
        conventions = [flag for flag in flags if flag.startswith("-mfloat-abi")]
        return [*(flag for flag in self.board.flags if flag not in conventions), conventions[-1]]

    def gcc(self):
        return [need_tool(self.board.compiler), *self.cpu_flags]

    def compile(self, sources, folder, *more):
        """Returns the objects. A time-out ends a compiler that hangs."""
        command = self.gcc()
        if self.compiler == "clang":
            headers = re.search(r"(/\S*)/string\.h", self.dependencies_of("<string.h>"))[1]
            command = [need_tool("clang"), "--target=arm-none-eabi", "-fshort-enums"]
            command += ["-isystem", headers, "-munaligned-access"]
            command += [flag for flag in self.cpu_flags if not flag.startswith("--specs")]
        command += [*self.flags.split(), "-std=c11", "-Wall", "-Wextra", "-Werror", *more]
        command += [f"-I{place}" for place in (CSRC / "include", CSRC / "boards", C_TESTS)]
        objects = [folder / f"{source.parent.name}-{source.stem}.o" for source in sources]
        for source, output in zip(sources, objects, strict=True):
            run("timeout", "120", *command, "-c", source, "-o", output)
        return objects

    def dependencies_of(self, header):
        return run(*self.gcc(), "-M", "-xc", "-", input=f"#include {header}\n")

    def link(self, objects, program):
        flags = self.flags.split()
        if self.compiler == "clang":
            plugin = Path(run("clang", "-print-resource-dir").strip()).parents[1] / "LLVMgold.so"
            flags = ["-fno-use-linker-plugin", f"-Wl,-plugin,{plugin}"] if "-flto" in flags else []
        run(*self.gcc(), *flags, *objects, *self.board.link_flags(), "-o", program)
        return program

    def board_objects(self, folder):
        return self.compile([*self.board.sources, C_TESTS / "board" / "strict.c"], folder)

    def emulate(self, program):
        """The exit status, and what was printed."""
        need_tool(self.board.emulator[0])
        command = self.board.emulator_command(program, serial="null")
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stderr


def sources_in(*folders):
    return [source for folder in folders for source in sorted(folder.glob("*.c"))]


def run_loops(build, folder):
    """The names of the loops that matched the reference loops, and digests of the outputs."""
    sources = sources_in(LOOPS, LOOPS / "portable", LOOPS / "dsp", LOOPS / "mve")
    sources = [source for source in sources if not source.name.startswith("tiled_")]
    sources += [CSRC / "core" / f"{name}.c" for name in ("bytes", "error", "message")]
    sources += [C_TESTS / name for name in ("test_loops.c", "check.c", "board/print.c")]
    objects = [*build.compile(sources, folder), *build.board_objects(folder)]
    status, printed = build.emulate(build.link(objects, folder / "test_loops"))
    assert status == 0, printed
    return set(re.findall(r"\b(dsp|mve|portable):", printed)), re.findall(r"digest \w+", printed)


@pytest.fixture(scope="module")
def usual_digests(tmp_path_factory):
    _, digests = run_loops(Build("gcc", "cortex-m4", "-O2"), tmp_path_factory.mktemp("usual"))
    assert len(set(digests)) >= 7
    return digests


@pytest.mark.parametrize(
    ("build", "fast_loops"),
    [
        (Build("gcc", "cortex-m4", "-O0"), "dsp"),
        (Build("gcc", "cortex-m4", f"-Og {FIXED_R9}"), "dsp"),
        (Build("gcc", "cortex-m4", f"-Os {SOFT} {PIC_BASE} {PROTECTED}"), "dsp"),
        (Build("gcc", "cortex-m4", f"-O3 -flto {ALIGNED}"), ""),
        (Build("gcc", "cortex-m55", f"-O0 {PROTECTED} {FIXED_R9}"), "dsp mve"),
        (Build("gcc", "cortex-m55", f"-Os {SOFT_CALLS} {ALIGNED}"), "mve"),
        (Build("gcc", "cortex-m55", f"-O2 -flto {PROTECTED} {PIC_BASE}"), "dsp mve"),
        (Build("gcc", "cortex-m55", f"-Og {PORTABLE}"), ""),
        (Build("clang", "cortex-m4", f"-O0 {SOFT} {ALIGNED}"), ""),
        (Build("clang", "cortex-m4", f"-Os -flto {PROTECTED}"), "dsp"),
        (Build("clang", "cortex-m4", f"-O2 {FIXED_R9}"), "dsp"),
        (Build("clang", "cortex-m55", f"-Og {SOFT_CALLS} {PROTECTED} {FIXED_R9}"), "dsp mve"),
        (Build("clang", "cortex-m55", f"-O3 {ALIGNED}"), "mve"),
    ],
    ids=str,
)
def test_the_loops_give_the_same_bytes(tmp_path, usual_digests, build, fast_loops):
    loops, digests = run_loops(build, tmp_path)
    assert loops == {"portable", *fast_loops.split()}
    assert digests == usual_digests


@pytest.mark.parametrize(("compiler", "level"), list(product(("gcc", "clang"), LEVELS)))
def test_the_dsp_loops_find_their_registers(tmp_path, compiler, level):
    position_independent = f"{PIC_BASE} -fPIC" if compiler == "gcc" else f"{FIXED_R9} -frwpi"
    for flags in (SOFT, f"{FIXED_R9} {PROTECTED}", position_independent):
        Build(compiler, "cortex-m4", f"{level} {flags}").compile(
            sources_in(LOOPS / "dsp"), tmp_path
        )


@pytest.mark.parametrize("board", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize(("flags", "status"), [("-O2", 0), (f"-O2 {ALIGNED}", FAULT_EXIT)])
def test_the_trap_catches_an_unaligned_load(tmp_path, board, flags, status):
    build, source = Build("gcc", board, flags), tmp_path / "main.c"
    source.write_text(
        "static _Alignas(4) char bytes[8];\n"
        "int main(void) { int word;"
        ' __asm__ volatile("ldr %0, [%1, #1]" : "=r"(word) : "r"(bytes)); return word; }'
    )
    objects = [*build.compile([source], tmp_path), *build.board_objects(tmp_path)]
    assert build.emulate(build.link(objects, tmp_path / "main"))[0] == status


@pytest.mark.parametrize(
    "build", [Build(c, "cortex-m4", f"-Os {ALIGNED}") for c in ("gcc", "clang")], ids=str
)
def test_no_source_calls_the_c_librarys_unaligned_copies(tmp_path, build):
    folders = [path for path in CSRC.iterdir() if path.name not in ("host", "boards")]
    sources = sources_in(*folders, LOOPS / "portable", CSRC / "boards" / "agent")
    for output in build.compile(sources, tmp_path):
        called = run(build.board.tool("nm"), "--undefined-only", output).split()
        assert not {"memcpy", "memmove", "__aeabi_memcpy", "__aeabi_memmove"} & set(called), output


@pytest.mark.parametrize(
    ("build", "from_json"),
    [
        (Build("gcc", "cortex-m4", f"-O0 {ALIGNED} {PROTECTED}"), True),
        (Build("gcc", "cortex-m55", f"-Os -flto {ALIGNED}"), False),
        (Build("clang", "cortex-m4", f"-O2 {ALIGNED} {FIXED_R9}"), False),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:a model parsed on the board")
def test_whole_firmware_matches_the_host(tmp_path, build, from_json):
    model, folder = DATA / "tflite" / "unet_int8.tflite", tmp_path / "export"
    need_tool(build.board.emulator[0])
    pyloader.export(model, folder, target=build.board_name, agent=True, from_json=from_json)
    places = ("", "packrt/abi/include", "packrt/boards/agent")
    includes = [f"-I{folder / place}" for place in places]
    objects = build.compile(sorted(folder.rglob("*.c")), tmp_path, *includes)
    objects += build.compile([C_TESTS / "board" / "strict.c"], tmp_path)
    firmware = build.link(objects, tmp_path / "firmware.elf")
    result = pyloader.validate(model, build.board_name, firmware=firmware, from_json=from_json)
    assert result, result.mismatch
