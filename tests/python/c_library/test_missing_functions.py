"""Why a function cannot be found."""

import re

from support import ROOT, need_tool, run
from support.graphs import weighted

OPENER = r"""
#include <stdio.h>
#include "packrt/host.h"
int main(int argc, char **argv) {
  char text[512] = "";
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_table system = packrt_system_lib_table(NULL);
  packrt_session_options options = {.graph = argv[1]};
  if (argc > 2 && argv[2][0] == '/') options.library = argv[2];
  else if (argc > 2) options.functions = &system;
  packrt_session *session;
  if (packrt_session_open(&session, &options, &error)) puts(text);
  return 0;
}
"""


def test_an_empty_function_table(tmp_path, static_library):
    (tmp_path / "main.c").write_text(OPENER)
    (graph := tmp_path / "graph.json").write_bytes(weighted())
    run(need_tool("cc"), "main.c", *static_library, "-o", "main", cwd=tmp_path)
    assert re.search("table is empty.*missing functions", run(tmp_path / "main", graph, "system"))
    assert "empty" not in run(tmp_path / "main", graph)


def test_a_library_that_imports_a_hook_under_musl(tmp_path):
    musl, csrc = need_tool("musl-gcc"), ROOT / "csrc"
    (tmp_path / "lib.c").write_text(
        "void TVMAPISetLastError(const char *);\n"
        'int add(void) { TVMAPISetLastError("failed"); return -1; }\n'
    )
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "packrt/host.h"\n'
        "int main(void) {\n"
        '  char text[256] = "";\n'
        "  packrt_error error = packrt_error_init(text, sizeof text);\n"
        "  packrt_library *library;\n"
        '  if (packrt_library_open(&library, "./lib.so", &error)) puts(text);\n'
        "}\n"
    )
    sources = [
        path for part in ("core", "abi", "format", "planner") for path in csrc.glob(f"{part}/*.c")
    ]
    in_host = ("library", "library_inspect", "elf_file", "file", "os/posix", "os/library_linux")
    sources += [csrc / "host" / f"{name}.c" for name in in_host]
    flags = ["-D_GNU_SOURCE", "-DPACKRT_HOSTED", f"-I{csrc}/include", f"-I{csrc}/abi/include"]
    run(musl, "-shared", "-fPIC", "lib.c", "-o", "lib.so", cwd=tmp_path)
    run(musl, *flags, "main.c", *sources, "-o", "main", cwd=tmp_path)
    assert re.search("'TVMAPISetLastError'.*musl", run(tmp_path / "main", cwd=tmp_path))
