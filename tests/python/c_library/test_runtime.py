"""The C tests, and what the library promises to firmware."""

import re

import pytest

from support import QUICK_BUILD, ROOT, need_tool, run

pytestmark = pytest.mark.slow

CSRC = ROOT / "csrc"
CTEST = ("ctest", "--output-on-failure", "--no-tests=error", "--test-dir")


def test_c_tests_pass_under_the_sanitizers(cmake_build):
    # At -O0 the test of the loops would take minutes.
    flags = "-DCMAKE_C_FLAGS=-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
    run(*CTEST, cmake_build("sanitized", "-DPACKRT_TESTS=ON", QUICK_BUILD, flags))


def test_c_tests_pass_without_messages(cmake_build):
    folder = cmake_build("no-messages", "-DPACKRT_TESTS=ON", QUICK_BUILD, "-DPACKRT_MESSAGES=OFF")
    run(*CTEST, folder, "--exclude-regex", "test_loops")  # a loop has no message


@pytest.fixture(scope="module")
def freestanding(tmp_path_factory):
    """The symbols of the freestanding objects linked together, as (name, nm's letter)."""
    merged = tmp_path_factory.mktemp("freestanding") / "all.o"
    parts = ("core", "format", "planner", "state", "abi", "ops", "loops")
    sources = [c for part in parts for c in (CSRC / part).rglob("*.c")]
    flags = ["-std=c11", "-Os", "-ffreestanding", "-fno-pic", "-fno-stack-protector", "-nostdlib"]
    flags += ["-U_FORTIFY_SOURCE", f"-I{CSRC / 'include'}"]
    run(need_tool("cc"), *flags, "-r", *sources, "-o", merged)
    return [line.split()[:2] for line in run(need_tool("nm"), "-P", merged).splitlines()]


def test_the_core_imports_only_string_functions(freestanding):
    # Named one by one, since strdup and strtod would bring in a heap and a locale.
    allowed = (
        r"mem(cpy|move|set|cmp|chr)|str(n?len|n?cmp|r?chr|str)"
        r"|__\w+[sdt][if]\d?|__a(eabi|arch64)_\w+"
    )
    imports = [name for name, kind in freestanding if kind in "Uwv"]
    assert "memcpy" in imports
    assert [name for name in imports if not re.fullmatch(allowed, name)] == []


def test_the_running_call_is_the_only_writable_data(freestanding):
    writable = [name for name, kind in freestanding if kind in "bBcCdDgGsSV"]
    assert len(writable) == 1 and "running" in writable[0], writable


@pytest.mark.parametrize(("compiler", "language"), [("cc", "c"), ("c++", "c++")])
def test_each_public_header_compiles_alone(compiler, language):
    headers = sorted((CSRC / "include" / "packrt").glob("*.h"))
    flags = [f"-std={language}11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    run(need_tool(compiler), *flags, f"-I{CSRC / 'include'}", "-x", language, *headers)
