"""What the long runs and the short seeded round share."""

from pathlib import Path

FOLDER = Path(__file__).parent
C_TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in FOLDER.glob("fuzz_*.c"))
CMAKE_OPTIONS = (
    "-DPACKRT_FUZZ=ON",
    "-DPACKRT_WERROR=ON",
    "-DCMAKE_C_COMPILER=clang",
    "-DCMAKE_BUILD_TYPE=None",
    "-DCMAKE_C_FLAGS=-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all",
)


def write_corpus(folder, name, seeds):
    """The seeds, and every input that once found a fault."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate([*seeds, *findings(name)]):
        (folder / f"seed{index}").write_bytes(seed)


def findings(name):
    return [path.read_bytes() for path in sorted(FOLDER.glob(f"findings/{name}-*"))]
