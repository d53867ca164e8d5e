"""A Git LFS pointer in place of a file says so."""

import numpy as np
import pytest

import pyloader
from support import DATA

INT8 = DATA / "tflite" / "digits_int8.tflite"
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 16\n"


@pytest.mark.parametrize("name", ["params_shard_0.bin", "tensor-cache.json"])
def test_a_git_lfs_pointer_in_a_tensor_cache(tmp_path, command, name):
    np.savez(tmp_path / "w.npz", w=np.zeros(4, np.float32))
    command("params", "convert", tmp_path / "w.npz", tmp_path / "cache")
    (tmp_path / "cache" / name).write_text(LFS)
    with pytest.raises(pyloader.FormatError, match=f"{name}.* Git LFS pointer"):
        pyloader.load_params(tmp_path / "cache")


def test_a_git_lfs_pointer_is_no_bundle_or_module(tmp_path, command):
    (pointer := tmp_path / "lib.so").write_text(LFS)
    pyloader.pack(INT8, tmp_path / "m.prt")
    for words in (("info", pointer), ("update-kernel", tmp_path / "m.prt", pointer)):
        assert "Git LFS pointer" in command("bundle", *words, status=1).err
