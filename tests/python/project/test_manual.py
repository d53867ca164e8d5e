"""Runs the samples of the README and docs/, and follows their links."""

import os
import re
import shlex
import sys

import pytest

from support import ROOT, need_tool, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
# What the C fragments take for granted.
C_BUFFERS = "extern int8_t image[64], scores[10];"
C_CONTEXT = f"""
extern const void *data;
extern size_t size, count;
extern const packrt_tensor *inputs;
extern packrt_error *error;
extern packrt_executor_options options;
extern packrt_model model;
extern packrt_driver driver;
extern packrt_table kernels;
extern uint8_t arena[64];
{C_BUFFERS}
"""


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The other commands, `cmake` and `scripts/`, are what builds and runs these tests."""
    lines = [
        shlex.split(line, comments=True)
        for text in samples(page, "sh")
        for line in text.splitlines()
    ]
    assert {line[0] for line in lines} <= {"packrt", "cmake", "scripts/env", "scripts/test", "pip"}
    return [line[1:] for line in lines if line[0] == "packrt"]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A current folder in which the manual's paths work, and which may be written to."""
    for folder in "examples", "tests":
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def need_tools_for(sample):
    if re.search(r"--board|--build|open_board", sample):
        need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")


def compile_fragments(page, firmware):
    exported = [path.name for path in firmware.glob("*.h") if path.name != "port.h"]
    header, context = (exported[0], C_BUFFERS) if exported else ("packrt/packrt.h", C_CONTEXT)
    includes = [
        f"-I{folder}" for folder in (firmware, firmware / "packrt/include", ROOT / "csrc/include")
    ]
    for fragment in samples(page, "c"):
        body = f"packrt_status sample(void) {{\n{fragment}return PACKRT_OK;\n}}"
        run(
            "cc",
            "-fsyntax-only",
            "-Werror",
            *includes,
            "-xc",
            "-",
            input=f'#include "{header}"\n{context}\n{body}',
        )


@pytest.mark.parametrize(
    "page", [p for p in PAGES if samples(p, r"\w+") and p != TUTORIAL], ids=lambda p: p.name
)
def test_samples_run(page, checkout, command):
    for arguments in commands(page):
        need_tools_for(shlex.join(arguments))
        command(*arguments)
    script = "\n".join(samples(page, "python"))
    need_tools_for(script)
    run(sys.executable, "-c", script)
    compile_fragments(page, checkout / "firmware")


def comparable_lines(output):
    """Without spacing, and without sizes and counts, which depend on the compiler."""
    return [" ".join(re.sub(r"\d+(,\d{3})+", "N", line).split()) for line in output.splitlines()]


def test_the_tutorial_prints_what_it_shows(checkout, command):
    """A `text` block straight after an `sh` block has lines of that block's output."""
    steps = re.findall(
        r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", TUTORIAL.read_text(), re.DOTALL
    )
    assert any(shown for _, shown in steps)
    for script, shown in steps:
        need_tools_for(script)
        printed = ""
        for line in script.splitlines():
            program, *arguments = shlex.split(line)
            if program == "packrt":
                printed += command(*arguments).out
            elif program == "cd":
                os.chdir(*arguments)
            else:
                printed += run("sh", "-c", line)
        for line in comparable_lines(shown):
            assert line in comparable_lines(printed), printed
    compile_fragments(TUTORIAL, checkout / "tutorial" / "firmware")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("## Manual")[2]
    for page in PAGES[1:]:
        assert f"({page.relative_to(ROOT).as_posix()})" in table, page
