import os
import sys

import pytest
from filelock import FileLock

from support import QUICK_BUILD, ROOT, SHARED, need_tool, run

REFUSAL_OFF_LINUX = "TVM's kernels load only on Linux"


def pytest_sessionfinish(session):
    """In CI, a missing folder of reference models is the only excuse for a skipped test."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and SHARED.is_dir() and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: with the reference models, no test may skip in CI", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_collection_modifyitems(items):
    """A worker takes a file at a time. A slow one that came last would leave the others idle."""
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Off Linux, a test that meets the refusal of TVM's kernels is skipped."""
    report = yield
    if sys.platform != "linux" and report.failed and REFUSAL_OFF_LINUX in str(call.excinfo.value):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, REFUSAL_OFF_LINUX)
    return report


@pytest.fixture(scope="session")
def session_folder(tmp_path_factory):
    """One folder for the whole test run, even when that is split between processes."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def private_build_cache(session_folder):
    os.environ["PACKRT_CACHE_DIR"] = str(session_folder / "cache")


@pytest.fixture(scope="session", autouse=True)
def private_bytecode(session_folder):
    """Where none may be written beside the sources, each new process would compile them again."""
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ["PYTHONPYCACHEPREFIX"] = str(session_folder / "bytecode")


@pytest.fixture(scope="session")
def cmake_build(session_folder):
    """cmake_build(name, *options) builds the project once for each name, and returns the folder."""

    def build(name, *options, target="all"):
        folder = session_folder / f"build-{name}"
        with FileLock(session_folder / f"{name}.lock"):
            if not (folder / "build.ninja").exists():
                need_tool("ninja")
                run(need_tool("cmake"), "-S", ROOT, "-B", folder, "-GNinja", *options)
            run("cmake", "--build", folder, "--target", target)
        return folder

    return build


@pytest.fixture(scope="session")
def installed_library(session_folder):
    """installed_library("static" or "shared") installs that kind once, and returns its prefix."""

    def install(kind):
        # In one folder, the second kind is only linked.
        folder, prefix = session_folder / "build-installed", session_folder / f"installed-{kind}"
        options = [QUICK_BUILD, "-DPACKRT_WERROR=ON", f"-DBUILD_SHARED_LIBS={kind == 'shared'}"]
        with FileLock(session_folder / "installed.lock"):
            if not prefix.exists():
                need_tool("ninja")
                run(need_tool("cmake"), "-S", ROOT, "-B", folder, "-GNinja", *options)
                run("cmake", "--build", folder)
                run("cmake", "--install", folder, "--prefix", prefix)
        return prefix

    return install


@pytest.fixture(scope="session")
def static_library(installed_library):
    """The arguments that compile and link a C program against libpackrt.a."""
    (archive,) = installed_library("static").rglob("libpackrt.a")
    includes = [f"-I{ROOT / 'csrc' / part}" for part in ("include", "abi/include")]
    return [*includes, archive, "-pthread", "-ldl", "-lm"]
