"""Runs the samples of the README and docs/, and follows their links."""

import re
import shlex
import sys

import pytest

from support import ROOT, need_tool, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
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


@pytest.mark.parametrize("page", [p for p in PAGES if samples(p, r"\w+")], ids=lambda p: p.name)
def test_samples_run(page, tmp_path, command, monkeypatch):
    if page.name in ("firmware.md", "validation.md"):
        need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    for folder in "examples", "tests":
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    for arguments in commands(page):
        command(*arguments)
    run(sys.executable, "-c", "\n".join(samples(page, "python")), cwd=tmp_path)
    firmware = tmp_path / "firmware"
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
    """One in a folder is listed by the page that has the folder's name."""
    for page in PAGES[1:]:
        index = PAGES[0] if page.parent == ROOT / "docs" else page.parent.with_suffix(".md")
        assert f"({page.relative_to(index.parent).as_posix()})" in index.read_text(), page
