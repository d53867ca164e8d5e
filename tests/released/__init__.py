"""What each release promised: its public names, and that the files which it wrote keep opening."""

from support import DATA

FOLDER = DATA / "released"
RELEASES = sorted(path for path in FOLDER.iterdir() if path.is_dir())
"""A frozen folder for each release."""
