from types import SimpleNamespace

import numpy as np
import pytest

from pyloader.cli import main
from support import imitation
from support.graphs import weighted


@pytest.fixture
def x():
    return np.float32([1, 2, 3, 4])


@pytest.fixture
def w():
    return np.float32([10, 20, 30, 40])


@pytest.fixture(scope="session")
def kernels(tmp_path_factory):
    return imitation.library(tmp_path_factory.mktemp("kernels") / "lib.so")


@pytest.fixture
def adder(tmp_path, w):
    """A folder with the model `x + w`."""
    folder = tmp_path / "adder"
    folder.mkdir()
    (folder / "graph.json").write_bytes(weighted())
    (folder / "model.params").write_bytes(imitation.params_blob({"w": w}))
    imitation.library(folder / "lib.so")
    return folder


@pytest.fixture
def command(capsys):
    """Runs `packrt` in this process, and checks its exit status."""

    def run(*args, status=0):
        try:
            returned = main(list(map(str, args)))
        except SystemExit as stop:
            returned = stop.code
        out, err = capsys.readouterr()
        assert returned == status and "internal error" not in err, err
        return SimpleNamespace(out=out, err=err)

    return run
