"""Sophgo's bmodel, as a Container."""

import math
import time
import warnings
from collections.abc import Sequence
from typing import Any, BinaryIO

from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.bmodel.reader import decode
from pyloader.bmodel.schema import (
    DATA_TYPES,
    HEADER_BYTES,
    VERSION,
    Blob,
    CheckCode,
    Record,
    record,
    references,
)
from pyloader.bmodel.writer import Streamer, write_model
from pyloader.bundle.container import Container, Module, ModuleRole, Port, Progress, Stage, Weight

_MODULES: dict[ModuleRole, tuple[str, str]] = {
    "kernel": ("kernel_module", "KernelModule"),
    "custom": ("cpuop_module", "CpuopModule"),
}
_NOTHING = Blob(0)


def _port(tensor: Record) -> Port:
    shape = tuple(tensor["shape"][0].get("dim", ())) if tensor.get("shape") else ()
    dtype, nbytes = f"type{tensor['data_type']}", tensor["size"]
    if tensor["data_type"] < len(DATA_TYPES):
        dtype, bits = DATA_TYPES[tensor["data_type"]]
        nbytes = (math.prod(shape) * bits + 7) // 8
    return Port(tensor["name"], dtype, shape, nbytes, tensor["scale"], tensor["zero_point"])


def module_table(model: Record, role: ModuleRole) -> Record:
    """A module that the file lacks has a blob of no bytes, though it may have a name."""
    field, kind = _MODULES[role]
    return model.get(field) or record(kind, file_name="", binary=_NOTHING)


class BmodelStage(Stage):
    def __init__(self, model: Record, net: Record, fields: Record) -> None:
        self._model, self.net, self.fields = model, net, fields
        self.network, self.dynamic = net["name"], bool(fields["is_dynamic"])
        self.inputs = [_port(tensor) for tensor in fields["input_tensor"]]
        self.outputs = [_port(tensor) for tensor in fields["output_tensor"]]
        self.coefficients: Record = fields.get("coeff_mem", {})
        self.block: Blob = self.coefficients.get("binary_coeff", _NOTHING)

    def weights(self) -> list[Weight]:
        return [
            Weight(place["name"], place["offset"], self.block.view(place["offset"], place["size"]))
            for place in self.coefficients.get("location", ())
        ]

    def module(self, role: ModuleRole) -> Module | None:
        table = module_table(self._model, role)
        return Module(table["file_name"], table["binary"].view()) if table["binary"].size else None

    def _traits(self) -> dict[str, object]:
        shapes = [len(tensor.get("shape", ())) for tensor in self.fields["input_tensor"]]
        return {
            "addr_mode": self.net["addr_mode"],
            "the number of shapes of each input": shapes,
            "n_dynamic": self.fields["n_dynamic"],
            "h_w_dynamic": self.fields["h_w_dynamic"],
            "output names": [port.name for port in self.outputs],
            "having several subnets": len(self.fields.get("sub_net", ())) > 1,
        }

    def conflict(self, other: "BmodelStage") -> str | None:
        if self.net is not other.net and ("cascade" in self.net or "cascade" in other.net):
            return "a piece of a network for several devices cannot take more stages"
        ours, theirs = self._traits(), other._traits()
        return next((f"{k} should be the same" for k in ours if ours[k] != theirs[k]), None)


def _plain(value: Any) -> Any:
    if isinstance(value, Blob):
        return {"start": value.start, "size": value.size}
    if isinstance(value, CheckCode):
        return value.digest.hex()
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _differ(blobs: Sequence[Blob]) -> bool:
    return len(blobs) > 1 and len({Streamer().digest(blob) for blob in blobs}) > 1


def _merged_module(models: Sequence[Record], role: ModuleRole) -> Record:
    """A bmodel has room for one module of each role."""
    tables = [module_table(model, role) for model in models]
    present = [table for table in tables if table["binary"].size]
    if len({table.get("mode") for table in present}) > 1:
        raise InputError("the bmodels' kernel modules have different modes")
    if _differ([table["binary"] for table in present]):
        names = listing(table["file_name"] for table in present)
        if role == "custom":
            raise InputError(
                f"a bmodel holds one custom-operator module, and these differ: {names}"
            )
        warnings.warn(
            f"a bmodel holds one kernel module, so only the first of {names} is kept", stacklevel=2
        )
    return (present or tables)[0]


class Bmodel(Container):
    suffix = ".bmodel"

    def __init__(
        self,
        model: Record,
        image: Blob | None = None,
        payload_start: int = 0,
        unknown: frozenset[str] = frozenset(),
    ) -> None:
        """`image` is the whole file, for as long as `model` keeps that file's layout."""
        self.model, self._image, self._payload_start = model, image, payload_start
        self._unknown = unknown
        self.target, self.payload = model["chip"], memoryview(b"")
        self.stages: Sequence[BmodelStage] = [
            BmodelStage(model, net, fields) for net in model["net"] for fields in net["parameter"]
        ]

    def summary(self) -> dict[str, Any]:
        return {
            "version": f"{self.model['type']}.{self.model['version']}",
            "created": self.model["time"].strip(),
            "devices": max(1, self.model["device_num"]),
        }

    def details(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in self.model.items()}

    def _rebuilt(self, **changes: Any) -> "Bmodel":
        self._check_known()
        values = {
            **self.model,
            **{field: module_table(self.model, role) for role, (field, _) in _MODULES.items()},
            "type": "B",
            "version": ".".join(map(str, VERSION)),
            "time": f"{time.ctime()}\n",
            **changes,
        }
        values["neuron_size"] = max(s["ctx_size"] for n in values["net"] for s in n["parameter"])
        return Bmodel(record("Model", **values))

    def _check_known(self) -> None:
        if self._unknown:
            raise UnsupportedError(
                "the bmodel has fields that packrt does not know, and rewriting it would drop "
                f"them: {listing(sorted(self._unknown))}"
            )

    def holding(self, stages: Sequence[BmodelStage], sources: Sequence["Bmodel"]) -> "Bmodel":
        for source in sources:
            source._check_known()
        models = [source.model for source in sources]
        if len(models) > 1 and any(model["bmodel_type"] for model in models):
            raise UnsupportedError("a bmodel whose stages' weights were merged cannot be combined")
        changes: Record = {
            field: _merged_module(models, role) for role, (field, _) in _MODULES.items()
        }
        backends = [m["lib_backend"] for m in models if m.get("lib_backend", _NOTHING).size]
        if _differ(backends):
            raise InputError("a bmodel holds one back-end library, and these bmodels' differ")
        if backends:
            changes["lib_backend"] = backends[0]
        nets: dict[str, Record] = {}
        for stage in stages:
            net = nets.setdefault(stage.network, {**stage.net, "parameter": []})
            net["parameter"].append(stage.fields)
        devices = max(model["device_num"] for model in models)
        return self._rebuilt(net=list(nets.values()), device_num=devices, **changes)

    def with_module(
        self, role: ModuleRole, module: Module, stages: Sequence[BmodelStage]
    ) -> "Bmodel":
        if set(stages) != set(self.stages):
            raise InputError(f"a bmodel has one {role} module, which all its networks share")
        changes = {}
        for other, (field, _) in _MODULES.items():
            table = module_table(self.model, other)
            if other == role:
                table = {**table, "file_name": module.name, "binary": Blob(0, (module.data,))}
            changes[field] = table if table["binary"].size else {**table, "file_name": ""}
        return self._rebuilt(**changes)

    def with_weight(
        self, weight: Weight, data: memoryview, stages: Sequence[BmodelStage]
    ) -> "Bmodel":
        self._check_known()
        if len(data) != len(weight.data):
            raise InputError(f"{quoted(weight.name)} has {len(weight.data)} bytes, not {len(data)}")
        old = stages[0].block
        new = old.patched(weight.offset, data)
        code = Streamer().digest(new)
        changed = {id(stage.fields): stage.coefficients for stage in stages if stage.block is old}

        def updated(fields: Record) -> Record:
            if id(fields) not in changed:
                return fields
            place = fields["coeff_mem"].get("check_code", CheckCode(b"")).place
            values = {"binary_coeff": new, "check_code": CheckCode(code, place)}
            return {**fields, "coeff_mem": record("CoeffMem", **{**fields["coeff_mem"], **values})}

        nets = [{**n, "parameter": list(map(updated, n["parameter"]))} for n in self.model["net"]]
        places = self._code_places(old, list(changed.values()), len(code))
        if self._image is None or not places:
            return self._rebuilt(net=nets)
        image = self._image.patched(self._payload_start + old.start + weight.offset, data)
        for place in places:
            image = image.patched(HEADER_BYTES + place, memoryview(code))
        return Bmodel({**self.model, "net": nets}, image, self._payload_start)

    def _code_places(self, block: Blob, owners: Sequence[Record], size: int) -> set[int]:
        """Where the owners' check codes are, if they and the block can change with nothing else."""
        codes = [owner.get("check_code", CheckCode(b"")) for owner in owners]
        if any(len(code.digest) != size for code in codes):
            return set()
        places, own = {code.place for code in codes}, set(map(id, owners))
        for blob, owner in references(self.model):
            end = min(blob.start + blob.size, block.start + block.size)
            shares_code = "check_code" in owner and owner["check_code"].place in places
            if id(owner) not in own and (max(blob.start, block.start) < end or shares_code):
                return set()
        return places

    def write(self, file: BinaryIO, progress: Progress | None = None) -> None:
        if self._image is None:
            write_model(self.model, file, progress)
        else:
            Streamer(self._image.size, progress).feed(self._image, file.write)


def read_bmodel(data: memoryview) -> Bmodel:
    found = decode(data)
    bmodel = Bmodel(found.model, Blob(0, (data,)), found.payload_start, found.unknown)
    bmodel.payload = found.payload
    return bmodel
