"""check: running a bundle against its reference data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyloader.api.unpacking import require_bundle
from pyloader.base.arrays import Array, raw_bytes
from pyloader.base.errors import InputError, about
from pyloader.base.files import PathLike
from pyloader.bundle.running import FixedShapeModel, check_target
from pyloader.bundle.stage import BundleStage
from pyloader.model.model import Model
from pyloader.runtime.devices import Device, checked_devices
from pyloader.runtime.functions import PythonFunction


@dataclass(frozen=True)
class StageCheck:
    network: str
    stage: int
    checked: bool
    """False if the stage has no reference data."""
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckResult:
    """It is true if no stage has a fault."""

    stages: tuple[StageCheck, ...]

    def __bool__(self) -> bool:
        return not any(stage.faults for stage in self.stages)


def _fault(index: int, found: Array, wanted: Array, tolerance: float) -> str | None:
    if np.array_equal(raw_bytes(found), raw_bytes(wanted)):
        return None
    ours, theirs = (
        a.astype(np.complex128 if a.dtype.kind == "c" else np.float64) for a in (found, wanted)
    )
    if tolerance and found.dtype.kind not in "iub":
        wrong = ~np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True)
    else:
        wrong = (raw_bytes(found) != raw_bytes(wanted)).reshape(found.size, -1).any(axis=1)
    if not wrong.any():
        return None
    first = int(wrong.argmax())
    return (
        f"output{index}: {int(wrong.sum())} of {found.size} values differ; the one at {first} is "
        f"{found.flat[first]}, not {wanted.flat[first]}"
    )


def _first_faults(model: Model, stage: BundleStage, tolerance: float) -> tuple[str, ...]:
    """Those of the first sample that has any, since later ones follow from it."""
    for sample, (inputs, wanted) in enumerate(stage.references()):
        pairs = enumerate(zip(model.run(inputs), wanted, strict=True))
        if faults := [fault for i, pair in pairs if (fault := _fault(i, *pair, tolerance))]:
            where = f"sample {sample}, " if stage.plan.variables else ""
            return tuple(where + fault for fault in faults)
    return ()


def check(
    path: PathLike,
    *,
    network: str | None = None,
    tolerance: float = 0,
    functions: Mapping[str, PythonFunction] | None = None,
    devices: Sequence[Device] = (),
) -> CheckResult:
    """Runs each stage that has reference data. It is an error if none has.

    Outputs must have the same bytes. With a `tolerance`, a float may differ by that much, times one
    plus the size of the reference. `functions` and `devices` are as for `load`.
    """
    if not 0 <= tolerance < float("inf"):
        raise InputError(f"a tolerance is zero or more, not {tolerance}")
    drivers = checked_devices(devices)
    bundle, results = require_bundle(path), []
    with about(path):
        check_target(bundle)
        for name in bundle.networks if network is None else [network]:
            for index, stage in enumerate(bundle.stages_of(name)):
                faults: tuple[str, ...] = ()
                if checked := any(stage.references()):
                    with FixedShapeModel(stage, 1, functions or {}, {}, drivers) as model:
                        faults = _first_faults(model, stage, tolerance)
                results.append(StageCheck(name, index, checked, faults))
        if not any(result.checked for result in results):
            raise InputError("there is no reference data to check: pack it with reference inputs")
    return CheckResult(tuple(results))
