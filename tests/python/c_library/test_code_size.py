"""The runtime's flash on Cortex-M4 at -Os, without kernels, message text or the C library."""

import pytest

from support import ROOT, need_tool, run

CSRC = ROOT / "csrc"
FIRMWARE = ROOT / "tests" / "size" / "firmware.c"
FLAGS = ["-mcpu=cortex-m4", "-mthumb", "-Os", "-ffunction-sections", "-fdata-sections"]
# Kernels call these, so the firmware alone would not keep them.
KERNEL_SERVICES = ["packrt_scratch_alloc", "packrt_scratch_free"]

# The firmware's entry points, and the most bytes that the runtime may take for them.
LIMITS = {
    "bundles": (["from_bundle"], 5 * 1024),
    "json": (["from_json"], 12 * 1024),
    # The target is 12 KB here too. Until it is met, this keeps the figure from growing.
    "both": (["from_json", "from_bundle"], 14_212),
}


def tool(name, *args, **options):
    return run(need_tool(f"arm-none-eabi-{name}"), *args, **options)


def symbols(path, *options):
    """Each symbol's name, and the rest of nm's row for it."""
    rows = map(str.split, tool("nm", "-P", "-td", *options, path).splitlines())
    return {name: rest for name, *rest in rows}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("size")
    sources = [c for part in ("core", "format", "planner") for c in (CSRC / part).glob("*.c")]
    sources.append(FIRMWARE)
    flags = [*FLAGS, "-DPACKRT_NO_MESSAGES", f"-I{CSRC / 'include'}"]
    tool("gcc", *flags, "-c", *sources, cwd=folder)
    return folder


@pytest.mark.parametrize("name", LIMITS)
def test_the_runtime_fits(objects, name):
    entries, limit = LIMITS[name]
    program = objects / f"{name}.elf"
    flags = [*FLAGS, "-nostdlib", "-Wl,--gc-sections,--unresolved-symbols=ignore-all"]
    roots = [f"-u{symbol}" for symbol in (*entries, *KERNEL_SERVICES)]
    tool("gcc", *flags, "-e", entries[0], *roots, *sorted(objects.glob("*.o")), "-o", program)

    # Runtime code that moved to a folder not built here would go uncounted.
    defined = {s for path in objects.glob("*.o") for s in symbols(path, "--defined-only")}
    wanted = {s for path in objects.glob("*.o") for s in symbols(path, "--undefined-only")}
    assert [s for s in wanted - defined if s.startswith(("prt_", "packrt_"))] == []

    linked = symbols(program, "--defined-only")
    assert "packrt_run" in linked
    own = symbols(objects / "firmware.o", "--defined-only")
    harness = sum(int(linked[symbol][2]) for symbol in own if symbol in linked)
    text, data = map(int, tool("size", program).splitlines()[1].split()[:2])
    size = text + data - harness
    print(f"{name}: {size:,} bytes")
    assert size <= limit
