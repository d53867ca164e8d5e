"""Evaluation: what `evaluate` found, and the thresholds that it is held to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from pyloader.analysis.layers import LayerError
from pyloader.analysis.metrics import Classification, Errors
from pyloader.base.display import Displayed
from pyloader.base.errors import InputError


@dataclass(frozen=True)
class Check:
    name: str
    """That of the threshold, such as "min_accuracy"."""
    limit: float
    value: float
    passed: bool


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """As `pyloader.evaluate` describes them."""

    min_accuracy: float | None = None
    min_agreement: float | None = None
    min_cosine: float | None = None
    max_error: float | None = None
    max_rmse: float | None = None

    def _limits(self) -> dict[str, float]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: limit for name, limit in given.items() if limit is not None}

    def refuse_unmeasured(self, *, accuracy: bool, agreement: bool, errors: bool) -> None:
        """A threshold that nothing is measured for must not pass."""
        needs = {
            "min_accuracy": (accuracy, "labels of classes"),
            "min_agreement": (agreement, "a reference, and an output with several values"),
        }
        for name, limit in self._limits().items():
            if math.isnan(limit) or (name.startswith("min") and limit > 1):
                raise InputError(f"{name} cannot be {limit}: a share is at most 1, as in 0.95")
            is_measured, what = needs.get(name, (errors, "a reference, or a regression's labels"))
            if not is_measured:
                raise InputError(f"{name} needs {what}")

    def checks(self, accuracy: float | None, outputs: Sequence[Errors]) -> tuple[Check, ...]:
        """The worst output counts, and a NaN fails."""
        measured: dict[str, list[float | None]] = {
            "min_accuracy": [accuracy],
            "min_agreement": [each.agreement for each in outputs],
            "min_cosine": [each.cosine for each in outputs],
            "max_error": [each.max_error for each in outputs],
            "max_rmse": [each.rmse for each in outputs],
        }
        checks = []
        for name, limit in self._limits().items():
            values = np.array([value for value in measured[name] if value is not None])
            is_floor = name.startswith("min")
            value = float(values.min() if is_floor else values.max())
            checks.append(Check(name, limit, value, value >= limit if is_floor else value <= limit))
        return tuple(checks)


@dataclass(frozen=True, repr=False)
class Evaluation(Displayed):
    """It is true if every threshold is met. What was not measured is None, or empty."""

    passed: bool
    samples: int
    board: str | None
    sequential: bool
    """Whether the model carried its state from each sample to the next."""
    labels: str | None
    """Where they came from."""
    accuracy: float | None
    classification: Classification | None
    regression: Errors | None
    against: str | None
    reference_accuracy: float | None
    comparisons: tuple[Errors, ...]
    """With the reference, for each output."""
    layer_samples: int
    layers: tuple[LayerError, ...]
    checks: tuple[Check, ...]

    @property
    def worst_layers(self) -> list[LayerError]:
        """`layers`, from the one that adds the most error."""
        return sorted(self.layers, key=lambda layer: layer.rank)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        facts = [f"{self.samples:,} samples"]
        if self.accuracy is not None:
            facts.append(f"accuracy {self.accuracy:.2%}")
        if self.regression:
            facts.append(f"RMSE {self.regression.rmse:.4g}")
        facts += (f"RMSE {each.rmse:.4g} from the reference" for each in self.comparisons)
        return f"<pyloader.Evaluation: {', '.join(facts)}{'' if self else ', FAILED'}>"
