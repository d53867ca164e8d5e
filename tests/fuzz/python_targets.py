"""The Python readers as fuzz targets. Each may raise pyloader.Error, and nothing else."""

import io
import json
import tarfile
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pyloader
from fuzz import onnx_models
from fuzz.collecting import collecting, keeping_errors
from fuzz.commands import use_everywhere
from pyloader import containers, graph
from pyloader.api.opening import read_package
from pyloader.archives.reading import read_numpy
from support import DATA, imitation
from support.recorded_operators import recorded_cases

MOST_ARENA_BYTES = 200_000


@dataclass
class Target:
    seeds: Callable
    read: Callable
    short_round: int = 400
    damage_inside: Callable | None = None
    """Changes a seed in a way that keeps its outer format."""

    def run(self, data, folder):
        # A new file each time, since the last one may still be mapped.
        path = Path(folder, "input")
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        with collecting(), keeping_errors(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.read(data, path)


def _describe(package):
    plan = package._plan()
    package._ports(plan)
    return plan


def _tflite_seeds(_folder):
    return [case.model for cases in recorded_cases().values() for case in cases[:2]]


def _run_imported(imported):
    package = graph.build(imported)
    if _describe(package).ram_bytes() <= MOST_ARENA_BYTES:
        model = pyloader.load(package)
        model.run([np.ones(spec.shape, spec.dtype) for spec in model.inputs])


def _read_tflite(data, _path):
    _run_imported(pyloader.from_tflite(data))


def _read_onnx(_data, path):
    _run_imported(pyloader.from_onnx(path))


def _bmodel_seeds(_folder):
    names = ("plain_cpuop", "plain", "alpha_dyn_1x16", "gamma_cpu")
    return [(DATA / f"bmodel/samples/{name}.bmodel").read_bytes() for name in names]


def _read_container(_data, path):
    for listing in containers.info, containers.details, containers.weights:
        listing(path)
    containers.extract(path, path.parent / "extracted")


def _bundle_seeds(folder):
    seeds = [(DATA / "bundles/version1.prt").read_bytes()]
    for model in _tflite_seeds(folder)[::24]:
        pyloader.pack(pyloader.from_tflite(model), folder / "seed.prt", strip_graph=len(seeds) % 2)
        seeds.append((folder / "seed.prt").read_bytes())
    return seeds


def _with_checksums(data):
    """Otherwise nearly every change would end at the first checksum."""
    data = bytearray(data)

    def number(at, size=4):
        return int.from_bytes(data[at : at + size], "little")

    end = 64 + 24 * number(28)
    for at in range(64, end if end <= len(data) else 0, 24):
        start = number(at, 8)
        data[at + 16 : at + 20] = zlib.crc32(data[start : start + number(at + 8, 8)]).to_bytes(
            4, "little"
        )
    data[12:16] = zlib.crc32(data[16 : end + 48 * number(32)]).to_bytes(4, "little")
    return data


def _read_bundle(data, path):
    path.write_bytes(_with_checksums(data))
    _read_container(data, path)
    pyloader.unpack(path, path.parent / "unpacked")


def _cache_seeds(_folder):
    return [path.read_bytes() for path in DATA.glob("params/*/tensor_cache_*/tensor-cache*.json")]


def _read_cache(data, path):
    for shard in DATA.glob("params/*/tensor_cache_multishard/*.bin"):
        if not (path.parent / shard.name).exists():
            (path.parent / shard.name).write_bytes(shard.read_bytes())
    # Without checksums too, so that every index gets as far as its records.
    for text in data, data.replace(b"md5sum", b"unused"):
        path.write_bytes(text)
        with keeping_errors():
            pyloader.save_params(pyloader.load_params(path))


def _small_model():
    x = graph.input("x", (2, 3))
    return graph.build(graph.Graph(graph.add(x, graph.constant(np.ones(3, np.float32), name="w"))))


def _archive_seeds(_folder):
    package = _small_model()
    sizes = [{"function_name": "packrt.copy", "workspace": [{"workspace_size_bytes": 8}]}]
    metadata = json.dumps(
        {"executors": ["graph"], "memory": {"functions": {"operator_functions": sizes}}}
    ).encode()
    files = {
        "mod.json": package.graph_json,
        "mod.params": pyloader.save_params(package.params),
        "metadata.json": metadata,
    }
    streams = [io.BytesIO() for _ in range(7)]
    for stream, mode in zip(streams, ("w", "w:gz", "w:xz", "w:bz2"), strict=False):
        with tarfile.open(fileobj=stream, mode=mode) as archive:
            for name, content in files.items():
                member = tarfile.TarInfo("d" * 120 * (name == "mod.json") + "./" + name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    np.savez(streams[4], a=np.arange(6).reshape(2, 3), b=np.float32(1))
    np.savez_compressed(streams[5], a=np.zeros(9))
    np.save(streams[6], np.ones((2, 2), order="F"))
    header = b'{"a":{"dtype":"BF16","shape":[2,1],"data_offsets":[0,4]},"__metadata__":{"k":"v"}}'
    others = [
        len(header).to_bytes(8, "little") + header + bytes(4),
        pyloader.save_params({"main": [np.ones(2)], "b": np.array([True])}),
    ]
    return [stream.getvalue() for stream in streams] + others


def _read_archive(data, path):
    with keeping_errors():
        read_numpy(data)
    with keeping_errors():
        pyloader.save_params(pyloader.load_params(data))
    _describe(read_package(path))


def _library_seeds(folder):
    package = _small_model()
    blob = imitation.module_blob(package.graph_json, package.params)
    return [
        imitation.library(folder / f"seed{link}", blob=blob, link=link).read_bytes()
        for link in (True, False)
    ]


def _read_library(_data, path):
    _describe(read_package(path))


def _command_seeds(folder):
    """About as many of each kind."""
    x = graph.input("x", (2, 3))
    pyloader.pack(
        graph.build(graph.Graph(graph.add(x, x))),
        folder / "dynamic.prt",
        dynamic_axes={"x": {0: "n"}, "output0": {0: "n"}},
        reference_inputs=np.ones((2, 3), np.float32),
    )
    return [
        *_tflite_seeds(folder)[::6],
        *3 * [*_bundle_seeds(folder), (folder / "dynamic.prt").read_bytes()],
        *2 * _bmodel_seeds(folder),
        *2 * _archive_seeds(folder),
        *_cache_seeds(folder)[:2],
        _small_model().graph_json,
    ]


def _use_everywhere(data, path):
    # Half of the bundles get past their checksums.
    if data.startswith(b"\x89PRT") and zlib.crc32(data) % 2:
        path.write_bytes(_with_checksums(data))
    use_everywhere(path, _small_model)


TARGETS = {
    "commands": Target(_command_seeds, _use_everywhere, short_round=100),
    "tflite": Target(_tflite_seeds, _read_tflite),
    "onnx": Target(onnx_models.seeds, _read_onnx, 1000, onnx_models.damaged),
    "bmodel": Target(_bmodel_seeds, _read_container),
    "bundle_file": Target(_bundle_seeds, _read_bundle),
    "tensor_cache": Target(_cache_seeds, _read_cache),
    "archive": Target(_archive_seeds, _read_archive),
    "library": Target(_library_seeds, _read_library),
}
