"""Everything that a release made public is a promise: adding passes, and taking away fails."""

import pytest

from released import RELEASES
from released.surface import broken_promises, surface
from support import ROOT


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_released_program_breaks(release):
    promised = (release / "surface.txt").read_text().splitlines()
    broken = broken_promises(promised, surface(ROOT, through_includes=True))
    assert not broken, "the record is frozen, so mend the code:\n" + "\n".join(broken)
