"""Exporting over an earlier export: telling its files from the user's, and keeping the user's."""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pyloader.base.errors import InputError, listing, quoted
from pyloader.base.files import is_input, only_looking, read_file
from pyloader.base.writing import write_files
from pyloader.firmware.build import read_manifest
from pyloader.firmware.layout import FIRMWARE, MANIFEST

_EDITABLE = ("main.c", "port.c")
_EXAMPLES = ("examples/", "samples/")

# A manifest of packrt 0.1.0 has no digests. These are of its port.c and its three kinds of main.c,
# less the parts that depend on the models.
_FIRST_TEMPLATES = {
    "da8cc1abcda95f1ec88d93ea55744f9dc9107be664318a522957052c5ac0b989",
    "fee01c3475a5ec38b1b182921f61e50f7fbaddd6275ea681de31bdb1e69f877d",
    "be40f1bb10a9f5f7a69a1d1e8d61b242de7a18fe7e9c004b4c85848cfece881b",
    "10aec1997caf04529bc68d41fc8dadc1bf1419f89bec6cb27be378f9d59a570d",
}
_MODEL_PARTS = re.compile(
    rb"(  PACKRT_TRY\(model_(\w+)_start\(&state, arena, sizeof arena, error\)\);\n"
    rb'  PACKRT_TRY\(run_on_zeros\("\2", error\)\);\n)+'
    rb"|(?<=if \(model_)\w+(?=_start)"
    rb"|(?<=arena [+-] )\d+"
)


def _plain(data: bytes) -> bytes:
    """Line ends that version control changed are no edit."""
    return data.replace(b"\r\n", b"\n")


def digest(data: bytes) -> str:
    return hashlib.sha256(_plain(data)).hexdigest()


class ExportFolder:
    """Refuses at once, before anything is built, if a file of the user's is in the way."""

    @only_looking()
    def __init__(self, folder: Path, files: Mapping[str, bytes], builds: bool) -> None:
        self._folder = folder
        earlier = read_manifest(folder) if (folder / MANIFEST).exists() else {"files": []}
        self._digests = earlier.get("sha256")
        listed = [*earlier["files"], FIRMWARE] if earlier["files"] else []
        if self._digests is None and listed and not builds:
            # Nothing says who built it.
            listed.remove(FIRMWARE)
        self._ours = {MANIFEST, *filter(self._is_unchanged, listed)}
        written = [*files, FIRMWARE] if builds else list(files)
        others = [
            name
            for name in written
            if name not in self._ours
            and os.path.lexists(folder / name)
            and (name not in files or self._read(name) != files[name])
        ]
        editable = [name for name in listed if name in _EDITABLE or name.startswith(_EXAMPLES)]
        self._kept = [name for name in others if name in editable]
        if foreign := [name for name in others if name not in earlier["files"]]:
            raise InputError(
                f"{quoted(folder)} has files that no export wrote, so move them or name another "
                f"folder: {listing(foreign, 5)}"
            )
        if edited := [name for name in others if name not in self._kept]:
            raise InputError(
                f"{quoted(folder)} has files that were edited since they were exported, so move "
                f"them or name another folder: {listing(edited, 5)}"
            )

    def _read(self, name: str) -> bytes | None:
        path = self._folder / name
        return bytes(read_file(path)) if path.is_file() else None

    def _is_unchanged(self, name: str) -> bool:
        if (self._folder / name).is_symlink() or (data := self._read(name)) is None:
            return False
        if isinstance(self._digests, dict):
            return self._digests.get(name) == digest(data)
        if name in _EDITABLE:
            return digest(_MODEL_PARTS.sub(b"", _plain(data))) in _FIRST_TEMPLATES
        return True

    def own_code(self) -> dict[str, bytes]:
        """The edited files, which a build must use, and the user's headers beside them."""
        headers = [path.name for path in self._folder.glob("*.h") if path.name not in self._ours]
        names = [*self._kept, *headers] if self._kept else []
        return {name: data for name in names if (data := self._read(name)) is not None}

    def write(self, files: Mapping[str, bytes]) -> None:
        contents = {name: data for name, data in files.items() if name != MANIFEST}
        digests = {name: digest(data) for name, data in sorted(contents.items())}
        manifest = {**json.loads(files[MANIFEST]), "sha256": digests}
        contents[MANIFEST] = f"{json.dumps(manifest, indent=2)}\n".encode()
        for name in self._kept:
            del contents[name]
        write_files(self._folder, contents, self._ours)
        for name in self._ours - files.keys():
            self._remove(self._folder / name)
        firmware = self._folder / FIRMWARE
        if FIRMWARE in files:
            firmware.chmod(firmware.stat().st_mode | 0o100)
        elif firmware.exists():
            warnings.warn(f"kept {quoted(firmware)}, which this export did not build", stacklevel=6)
        for name in self._kept:
            warnings.warn(
                f"kept {quoted(self._folder / name)}, which was edited; for a new one, move it "
                "away and export again",
                stacklevel=6,
            )

    def _remove(self, path: Path) -> None:
        # A link to a folder must not lead the removal outside.
        if path.parent.resolve().is_relative_to(self._folder.resolve()) and not is_input(path):
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()
