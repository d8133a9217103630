"""Design variables. The search sees each as a number from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from sensorforge.arrays import Array
from sensorforge.uq.inputs import Value

NUDGE = 0.002  # of a range: a constraint or bound this close to a design counts as binding it


@dataclass(frozen=True)
class Continuous:
    """Any value from `low` to `high`, in SI."""

    low: float
    high: float

    def decode(self, unit: Array) -> Array:
        return np.asarray((1 - unit) * self.low + unit * self.high)

    def neighbours(self, unit: Array) -> list[Array]:
        return [np.clip(unit + side * self.nudge(unit), 0, 1) for side in (-1, 1)]

    def nudge(self, unit: Array) -> Array:
        """A small step from each position: of the range, or of a positive value if that is less."""
        size = self.decode(unit) if self.low > 0 else np.inf
        return np.asarray(NUDGE * np.minimum(size / (self.high - self.low), 1))


@dataclass(frozen=True)
class Discrete:
    """One of some numbers in rising order, or of some labels."""

    choices: tuple[Value, ...]

    def decode(self, unit: Array) -> Array:
        count = len(self.choices)
        return np.asarray(np.array(self.choices)[np.minimum(unit * count, count - 1).astype(int)])

    def neighbours(self, unit: Array) -> list[Array]:
        if isinstance(self.choices[0], str):
            return [np.full_like(unit, position) for position in self.positions()]
        return [np.clip(unit + step / len(self.choices), 0, 1) for step in (-1, 1)]

    def positions(self) -> Array:
        """A number from 0 to 1 for each choice."""
        return (np.arange(len(self.choices)) + 0.5) / len(self.choices)


Variable = Continuous | Discrete
