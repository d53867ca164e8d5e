"""Writes the toolchain files, linker scripts and CMake presets from csrc/boards/*/board.toml."""

from pathlib import Path

import jinja2

from pyloader.base.writing import write_file
from pyloader.targets.boards import BOARD_NAMES, board_named
from pyloader.targets.descriptions import BOARDS_FOLDER

_SCRIPTS = Path(__file__).resolve().parent


def generated_files() -> dict[Path, str]:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_SCRIPTS / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )

    def render(template: str, **values: object) -> str:
        return templates.get_template(f"{template}.jinja").render(values)

    files = {_SCRIPTS.parent / "CMakePresets.json": render("CMakePresets.json", names=BOARD_NAMES)}
    for board in map(board_named, BOARD_NAMES):
        sources = [path.relative_to(BOARDS_FOLDER).as_posix() for path in board.sources]
        files[board.toolchain_file] = render("toolchain.cmake", board=board, sources=sources)
        if board.linker_script:
            files[board.linker_script] = render("memory.ld", board=board)
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        write_file(path, text.encode())
