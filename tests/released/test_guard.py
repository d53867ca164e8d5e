"""The guard of the public surface passes additions, and fails whatever would break a program."""

import argparse
import subprocess
import sys

import pytest

from released import RELEASES
from released.surface import broken_promises
from released.surface_c import c_surface
from released.surface_command import command_surface
from released.surface_python import names_surface
from support import ROOT

PYTHON = """
class Error(ValueError): pass
class Runner:
    size: int
    def __init__(self, path): self.path = path
    def run(self, inputs): pass
def load(path, params=None, threads=1, *, network=None): pass
public = {"Error": Error, "Runner": Runner, "load": load}
"""
COMMAND = """
run = parser.add_subparsers().add_parser("run")
run.add_argument("model")
run.add_argument("-o", "--output")
run.add_argument("--board", choices=["m0", "m4"], required=True)
"""
HEADER = """
#define PACKRT_COUNT(array) 1
typedef enum packrt_list { PACKRT_A = 0, PACKRT_B, PACKRT_C } packrt_list;
typedef struct packrt_options {
  int threads;
  void (*log)(void *context, const char *line);
  // The rest is private.
  int hidden;
} packrt_options;
int packrt_open(const char *path, size_t size);
"""


def python_lines(source):
    scope = {"__name__": "package.private"}
    exec(source, scope)
    return names_surface(scope["public"])


def command_lines(source):
    parser = argparse.ArgumentParser()
    exec(source, {"parser": parser})
    return command_surface(parser)


def header_lines(source):
    return c_surface({"a.h": source}, through_includes=True)


SAMPLES = {
    "python": (PYTHON, python_lines),
    "command": (COMMAND, command_lines),
    "c": (HEADER, header_lines),
}


def broken_by(sample, old, new):
    source, lines = SAMPLES[sample]
    assert old in source
    return broken_promises(lines(source), lines(source.replace(old, new)))


@pytest.mark.parametrize(
    ("sample", "old", "new"),
    [
        ("python", "network=None", "shapes=None, network=None"),
        ("python", "threads=1", "threads=1, lib=None"),
        ("python", "*, ", ""),
        ("python", "inputs)", "inputs=None)"),
        ("python", "size: int", "size = property(len)\n    def close(self, how): pass"),
        ("python", "public =", "Runner.__module__ = 'package.moved'\npublic ="),
        ("python", "class Error(ValueError)", "class Base(ValueError): pass\nclass Error(Base)"),
        ("command", '"model")', '"file"); run.add_argument("--json", action="store_true")'),
        ("command", '"model")', '"model", nargs="+")'),
        ("command", '"m4"]', '"m3", "m4"]'),
        ("command", ', choices=["m0", "m4"], required=True', ""),
        ("c", "PACKRT_C }", "PACKRT_C, PACKRT_D }"),
        ("c", "  // The rest", "  bool more;\n  // The rest"),
        ("c", "int hidden", "long other"),
        ("c", "*path, size_t size", "*file, size_t bytes"),
        ("c", "*line", "*text"),
        ("c", "int packrt_open", "void packrt_close(void);\nint packrt_open"),
    ],
)
def test_a_harmless_change_passes(sample, old, new):
    assert broken_by(sample, old, new) == []


@pytest.mark.parametrize(
    ("sample", "old", "new", "complaint"),
    [
        ("python", ', "load": load', "", "lost: load: exists"),
        ("python", ", *, network=None", "", "keyword network"),
        ("python", "params=None, threads=1", "threads=1, params=None", "position 1 is params"),
        ("python", "threads=1, *", "*, threads=1", "position 2 is threads"),
        ("python", "threads=1", "threads=2", "threads defaults to 1"),
        ("python", "params=None", "params", "new: load: requires params"),
        ("python", "network=None", "network=None, target", "new: load: requires target"),
        ("python", "self, path)", "self, path, size)", "new: Runner: requires size"),
        ("python", "self.path = path", "pass", "attribute path"),
        ("python", "size: int", "", "attribute size"),
        ("python", "def run", "def call", "Runner.run: exists"),
        ("python", "ValueError", "Exception", "derives from ValueError"),
        ("command", '"run")', '"go")', "packrt run: exists"),
        ("command", '"-o", ', "", "packrt run -o"),
        ("command", '"--output"', '"--output", required=True', "requires -o"),
        ("command", '"--output"', '"--output", action="store_true"', "takes 1 value"),
        ("command", '"--output"', '"--output", choices=["a"]', "not limited"),
        ("command", '"model")', '"model"); run.add_argument("more")', "requires ARGUMENT2"),
        ("command", '"m0", ', "", "accepts m0"),
        ("c", ", PACKRT_C", "", "PACKRT_C: is 2"),
        ("c", "PACKRT_B, PACKRT_C", "PACKRT_C, PACKRT_B", "PACKRT_B: is 1"),
        ("c", "int threads;", "bool first; int threads;", "field 0 is int threads"),
        ("c", "int threads", "int workers", "field 0 is int threads"),
        ("c", "void *context, ", "", "field 1"),
        ("c", "size_t size", "size_t size, int flags", "2 parameter(s)"),
        ("c", "const char *path, size_t size", "size_t size, const char *path", "parameter 0"),
        ("c", "(array)", "(array, type)", "PACKRT_COUNT"),
    ],
)
def test_a_breaking_change_fails(sample, old, new, complaint):
    assert complaint in "\n".join(broken_by(sample, old, new))


@pytest.mark.parametrize(("left", "passes"), [('#include "packrt/b.h"', True), ("", False)])
def test_a_declaration_may_move_to_a_header_that_is_included(left, passes):
    released = c_surface({"a.h": HEADER}, through_includes=False)
    current = c_surface({"a.h": left, "b.h": HEADER}, through_includes=True)
    assert (broken_promises(released, current) == []) == passes


def test_a_release_cannot_be_frozen_again():
    record = RELEASES[0] / "surface.txt"
    before = record.read_bytes()
    command = [sys.executable, "-m", "released.freeze", RELEASES[0].name]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=60)
    assert done.returncode and "is frozen" in done.stderr
    assert record.read_bytes() == before
