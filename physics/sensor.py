"""What a sensor must supply, and the Model built from it.

A sensor reduces its inputs to a few dimensionless `features`. A Source, either the solver or a
network, maps those to dimensionless scalars and fields. The sensor then scales them to outputs by
exact physics, so a surrogate and its solver share everything but the Source.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from typing import Any, Protocol

import numpy as np

from sensorforge.arrays import Array, Columns, row_count
from sensorforge.contract import Inputs, Model
from sensorforge.errors import InputError, unknown_name
from sensorforge.grid import Grid
from sensorforge.specs import Check, Input, Limit, Output


class Source(Protocol):
    """Dimensionless solutions for (n, f) features."""

    def scalars(self, features: Array) -> Array:
        """(n, k) values."""

    def fields(self, features: Array, names: list[str]) -> Columns:
        """(n, *grid[, components]) float32 by name, NaN where masked; the caller may alter them."""


@dataclass(frozen=True)
class Run:
    """One solver run, dimensionless. A failed one is NaN throughout and says why."""

    scalars: Array
    fields: Columns
    diagnostics: dict[str, float] = field(default_factory=dict)
    failure: str = ""


class Sensor(ABC):
    """The physics of one kind of sensor. `x` is always a full set of input columns in SI."""

    name: str
    description: str
    inputs: Mapping[str, Input]
    outputs: Mapping[str, Output]
    solver: str
    """Names the solver and its settings. Change it with them: cached runs are keyed on it."""
    sampled_dimensions: int
    corrected: Mapping[str, str]
    """Best-estimate outputs, each with the solver output that it corrects."""
    exact: tuple[str, ...]
    """Outputs that need no Source."""

    @abstractmethod
    def place(self, unit: Array) -> Columns:
        """Inputs that cover the envelope, from (n, sampled_dimensions) points of the unit cube."""

    @abstractmethod
    def features(self, x: Columns) -> Array:
        """(n, f) numbers that alone decide the dimensionless solution."""

    @abstractmethod
    def solve(self, features: Array) -> Run:
        """Run the solver for one (f,) row."""

    @abstractmethod
    def decode(
        self, x: Columns, names: list[str], source: Source, anchor: Source | None
    ) -> Columns:
        """The named outputs in SI. Corrections are fixed on the smooth Source `anchor`."""

    @abstractmethod
    def encode(self, data: Columns) -> tuple[Array, Columns]:
        """The dimensionless scalars and fields behind a table of inputs and solver outputs."""

    @abstractmethod
    def limits(self, x: Columns, names: list[str]) -> list[Limit]:
        """The derived limits of the envelope for these outputs."""

    @abstractmethod
    def grid(self, x: Columns) -> Grid:
        """Where the fields' cells lie."""

    @abstractmethod
    def checks(self, x: Columns, model: Model) -> list[Check]:
        """Conformity of one design."""

    @abstractmethod
    def comparisons(self, x: Columns) -> dict[str, Columns]:
        """Outputs by independent methods; NaN where one does not apply."""

    @abstractmethod
    def envelope(self) -> dict[str, Any]:
        """The derived limits, for the model card."""

    def datum(self, name: str, x: Columns) -> Array | float:
        """The level that a field's relative error is measured from."""
        return 0.0

    def solver_uncertainty(self, x: Columns, values: Columns) -> Columns:
        """Standard uncertainties against reality, for those of the outputs `values` with one."""
        return {}

    def error_scale(self, name: str, x: Columns) -> Array | None:
        """What to measure an output's error against, if not its own value. Fields need one."""
        return None


class SensorModel(Model):
    """A sensor's physics around a Source. Without an anchor it has no corrected outputs."""

    def __init__(self, sensor: Sensor, source: Source, anchor: Source | None) -> None:
        self.sensor, self.source, self.anchor = sensor, source, anchor
        self.name, self.inputs = sensor.name, sensor.inputs
        self.outputs = {
            name: spec
            for name, spec in sensor.outputs.items()
            if anchor is not None or name not in sensor.corrected
        }

    def grid(self, inputs: Inputs | None = None) -> Grid:
        with np.errstate(all="ignore"):  # a row without a geometry is NaN
            return self.sensor.grid(self.complete(inputs))

    def checks(self, inputs: Inputs | None = None) -> list[Check]:
        if (count := row_count(x := self.complete(inputs))) != 1:
            raise InputError(f"checks judges one design at a time; got {count} rows.")
        return self.sensor.checks(x, self)

    def comparisons(self, inputs: Inputs | None = None) -> dict[str, Columns]:
        with np.errstate(all="ignore"):
            return self.sensor.comparisons(self.complete(inputs))

    def solver_uncertainty(self, inputs: Inputs | None, outputs: Iterable[str]) -> Columns:
        values = self.evaluate(inputs, outputs).columns
        return self.sensor.solver_uncertainty(self.complete(inputs), values)

    @property
    def card(self) -> dict[str, Any]:
        card = super().card
        card["description"] = self.sensor.description
        card["envelope"] |= self.sensor.envelope()
        card["provenance"] = {"solver": self.sensor.solver}
        return card

    def _compute(self, x: Columns, outputs: list[str]) -> Columns:
        return self.sensor.decode(x, outputs, self.source, self.anchor)

    def _derived_limits(self, x: Columns, outputs: list[str]) -> list[Limit]:
        return self.sensor.limits(x, outputs)


def sensor_names() -> list[str]:
    """The sensors that have a folder in `assets`."""
    folders = files("sensorforge.assets").iterdir()
    return sorted(folder.name for folder in folders if folder.joinpath("recipe.py").is_file())


def find_sensor(name: str) -> Sensor:
    """The sensor called `name`: the `SENSOR` of the physics module of that name."""
    if name not in sensor_names():
        raise unknown_name("sensor", name, sensor_names())
    sensor: Sensor = import_module(f"sensorforge.physics.{name}").SENSOR
    return sensor
