"""Decodes and edits bmodels without pyloader, and fetches Sophgo's `model_tool`."""

import os
import platform
import struct
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from support import run

# The fields of each table by id. A letter is a `struct` code, * marks a list, B a blob, R a
# relocation entry and S a string. Fields that `tpu_model` lacks come after a bar.
LAYOUT = {
    "Model": "type=S version=S time=S chip=S net=*Net neuron_size=Q kernel=Kernel devices=I "
    "cpuop=Cpuop | bmodel_type=I backend=B",
    "Kernel": "name=S data=B | mode=i",
    "Cpuop": "name=S data=B",
    "Net": "name=S static=*Old dynamic=*Old stages=*Stage cascade=Cascade addr_mode=i",
    "Old": "",
    "Cascade": "device=I step=I main=S",
    "Stage": "inputs=*Tensor outputs=*Tensor ctx_addr=Q ctx_size=Q coeff=Coeff dynamic=i n=i hw=i "
    "groups=*Group profile=B stage_ir=*Ir ir=B subnets=*Subnet cpu_mem=I ctx_sizes=*Q stat=B "
    "cores=I io_addr=Q io_size=Q loc=B | dyn_ctx=Q dyn_coeff=Q dyn_combined=Q",
    "Tensor": "name=S type=I stmode=i addr=Q size=Q shape=*Shape mem=I scale=f cpu_addr=I pad=I "
    "zero=i hidden=i index=i | relentry=R",
    "Shape": "dim=*Q",
    "Coeff": "address=Q code=*c data=B places=*Place | encrypt=i decrypt_size=Q",
    "Place": "name=S offset=Q size=Q",
    "Group": "bdc_num=I gdma_num=I bdc=B gdma=B bdc_bytes=I gdma_bytes=I | relocations=*R",
    "Core": "groups=*Group sdma=*B hau=*B cdma=*B",
    "Ir": "length=I h_high=i h_low=i w_high=i w_low=i",
    "Subnet": "mode=i groups=*Group cpu=*Cpu inputs=*Tensor outputs=*Tensor dynamic=i ir_offset=I "
    "ir_len=I n=i hw=i id=i next=*i merge=Merge switch=Switch cores=*Core | run_core=I",
    "Cpu": "op=i param=B constants=*Constant custom=i",
    "Constant": "name=S data=B code=*c",
    "Merge": "sources=*Source",
    "Source": "indices=*i",
    "Switch": "sources=*i branches=*i",
}
DEFAULTS = {"scale": 1.0, "id": -1}


class Table(dict):
    """`places` has the position in the file of each field that is present."""


def decode(data, *, new_fields=True):
    """What two correct writers agree on: no time or version, and blobs as their bytes."""

    def number(code, at):
        return struct.unpack_from(f"<{code}", data, at)[0]

    payload = data[number("I", 4) + number("I", 8) :]
    assert data[:4] == bytes.fromhex("eeaa55ff") and len(payload) == number("Q", 12)

    def value(kind, at):
        if kind == "B":
            start, size = struct.unpack_from("<QQ", data, at)
            assert at % 8 == 0 and start + size <= len(payload)
            return payload[start : start + size]
        if kind == "R":
            return struct.unpack_from("<III", data, at)
        if kind in "QIifc":
            assert at % struct.calcsize(kind) == 0
            return number(kind, at)
        at += number("I", at)
        if kind in LAYOUT:
            return table(kind, at)
        if kind == "S":
            return data[at + 4 : at + 4 + number("I", at)].decode(errors="surrogateescape")
        step = {"B": 16, "R": 12, "Q": 8, "c": 1}.get(kind[1:], 4)
        items = [value(kind[1:], at + 4 + step * i) for i in range(number("I", at))]
        return b"".join(items) if kind == "*c" else items

    def table(kind, at):
        vtable, found = at - number("i", at), Table()
        found.places = {}
        text = LAYOUT[kind].replace("|", "") if new_fields else LAYOUT[kind].split("|")[0]
        for index, (name, member) in enumerate(field.split("=") for field in text.split()):
            slot = 4 + 2 * index
            if distance := slot < number("H", vtable) and number("H", vtable + slot):
                found[name], found.places[name] = value(member, at + distance), at + distance
            elif member in "QIif":
                found[name] = DEFAULTS.get(name, 0)
            else:
                found[name] = b"" if member in ("B", "*c") else [] if member[0] == "*" else None
        return found

    model = value("Model", number("I", 4))
    del model["time"], model["version"]
    return model


def load(path, **options):
    return decode(Path(path).read_bytes(), **options)


def stages(model):
    return [stage for net in model["net"] for stage in net["stages"]]


def build(root, payload=b""):
    """A bmodel from nested values. A dict is a table by field id, a list holds tables, bytes go
    in place, and text is a string. An object that occurs twice in one list is stored once."""
    data = bytearray(4)

    def link(at, target):
        struct.pack_into("<I", data, at, target - at)

    def put(item):
        data.extend(bytes(-len(data) % 8))
        at = len(data)
        if isinstance(item, str):
            text = item.encode(errors="surrogateescape")
            data.extend(struct.pack("<I", len(text)) + text + b"\0")
        elif isinstance(item, list):
            data.extend(struct.pack("<I", len(item)) + bytes(4 * len(item)))
            placed = {}
            for index, member in enumerate(item):
                if id(member) not in placed:
                    placed[id(member)] = put(member)
                link(at + 4 + 4 * index, placed[id(member)])
        else:
            slots = [8 + 16 * i if i in item else 0 for i in range(max(item, default=-1) + 1)]
            size = 8 + 16 * len(slots)
            data.extend(struct.pack("<i", -size).ljust(size, b"\0"))
            data.extend(struct.pack(f"<{len(slots) + 2}H", 4 + 2 * len(slots), size, *slots))
            for index, member in item.items():
                place = at + slots[index]
                if isinstance(member, bytes):
                    data[place : place + len(member)] = member
                else:
                    link(place, put(member))
        return at

    link(0, put(root))
    data.extend(bytes(-len(data) % 8))
    return struct.pack("<IIIQ44x", 0xFF55AAEE, 64, len(data), len(payload)) + data + payload


def model_tool():
    """Returns a function that runs the vendor's program. Its wheel has 312 MB, so only CI fetches
    it."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("model_tool runs only on x86-64 Linux")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "packrt-tests" / "tpu-mlir-1.30.2"
    if not (folder / "model_tool").exists():
        if not os.environ.get("CI"):
            pytest.skip("model_tool is not cached (CI=1 downloads it)")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            options = "--no-deps", "--only-binary=:all:", "--python-version=3.10", "-d", scratch
            run(sys.executable, "-m", "pip", "download", *options, "tpu-mlir==1.30.2")
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                for name in ("lib/third_party/libomp.so.5", "bin/model_tool"):
                    part = Path(wheel.extract(f"tpu_mlir/{name}", scratch))
                    part.chmod(0o755)
                    part.replace(folder / part.name)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(folder)}
    return lambda *args, **options: run(folder / "model_tool", *args, env=environment, **options)
