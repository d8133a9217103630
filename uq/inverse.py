"""A Model turned round, as an instrument uses it: from a reading to the quantity behind it."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from sensorforge.arrays import Array, Columns, row_count, take
from sensorforge.contract import Inputs, Model, Outside
from sensorforge.derived import DerivedModel, require_scalar
from sensorforge.errors import ModelError, unknown_name
from sensorforge.result import Result
from sensorforge.specs import Input, Limit
from sensorforge.units import with_unit

MAX_STEPS, SECANT_STEPS, MAX_RETREATS = 100, 12, 10
FIRST_STEP = 0.003  # of the first guess


class InvertedModel(Model):
    """`forward`, with its output `reading` as an input, and its input `quantity` solved for.

    Every output is taken at the solved quantity, whose given value is only the first guess.
    Without a reading there is nothing to solve, and this is the forward model.
    """

    def __init__(self, forward: DerivedModel, quantity: str, reading: str) -> None:
        numeric = [name for name, spec in forward.inputs.items() if spec.choices is None]
        if quantity not in numeric:
            raise unknown_name("quantity (an input with a value)", quantity, numeric)
        if reading in forward.inputs or reading not in forward.outputs:
            outputs = (name for name in forward.outputs if name not in forward.inputs)
            raise unknown_name("reading (an output)", reading, outputs)
        require_scalar(reading, forward.outputs[reading])
        self.forward, self.quantity, self.reading = forward, quantity, reading
        self.name, self.outputs = forward.name, forward.outputs
        self.has_dropout, self.rounding = forward.has_dropout, forward.rounding
        self.inputs = {**forward.inputs, reading: Input(forward.outputs[reading].unit)}

    def evaluate(
        self,
        inputs: Inputs | None = None,
        outputs: Iterable[str] | None = None,
        *,
        outside: Outside = "raise",
    ) -> Result:
        if self.reading not in (inputs or {}):
            return self.forward.evaluate(inputs, outputs, outside=outside)
        given = self.complete(inputs)
        x, names = self._settled(given), self.forward._select(outputs, given)
        solved, target = np.isfinite(x[self.quantity]), given[self.reading]

        def unsolved(row: int) -> str:
            if np.isnan(target[row % len(target)]):
                return f"{self.reading} has no reading"
            value = with_unit(target[row % len(target)], self.outputs[self.reading].unit)
            return f"no value of {self.quantity} gives {self.reading} = {value}"

        if outside == "raise" and not solved.all():
            raise ModelError(f"In {self.name}, {unsolved(int(np.argmin(solved)))}.")
        # The reading is asked for too, since its envelope must hold for every output.
        result = self.forward.evaluate(x, [*names, self.reading], outside=outside)
        columns = {name: result[name] for name in names}
        if self.reading in columns:
            columns[self.reading] = np.where(np.isfinite(columns[self.reading]), target, np.nan)
        return Result(
            columns, result.valid, lambda r: result.reasons[r] if solved[r] else unsolved(r)
        )

    def settle(self, inputs: Inputs) -> Columns:
        """The forward model's inputs. The quantity is NaN where no value gives the reading."""
        if self.reading not in inputs:
            return self.forward.complete(inputs)
        return self._settled(self.complete(inputs))

    def limits(self, inputs: Inputs | None, outputs: Iterable[str] | None = None) -> list[Limit]:
        names = None if outputs is None else [*outputs, self.reading]
        return self.forward.limits(self.settle(inputs or {}), names)

    def block_rows(self, outputs: list[str]) -> int:
        return self.forward.block_rows([*outputs, self.reading])

    @property
    def card(self) -> dict[str, Any]:
        return self.forward.card

    def _compute(self, x: Columns, outputs: list[str]) -> Columns:
        return self.evaluate(x, outputs, outside="extrapolate").columns

    def _realizations(self, count: int, seed: int) -> list[Model]:
        models: list[Model] = []
        for base in self.forward.base.realizations(count, seed):
            model = copy(self)
            model.forward = self.forward.on(base)
            models.append(model)
        return models

    def _settled(self, given: Columns) -> Columns:
        x = {name: column for name, column in given.items() if name != self.reading}
        count = row_count(given)
        with np.errstate(all="ignore"):
            return x | {self.quantity: self._solve(x, np.broadcast_to(given[self.reading], count))}

    def _solve(self, x: Columns, target: Array) -> Array:
        """The secant method on all rows at once, stepping back from where the model has no value.

        Positive rows step in logarithms, where a power law such as dp ~ flow^2 is a straight line.
        Once a row has been on both sides of its reading, it bisects where the secant strays.
        """
        spec = self.outputs[self.reading]

        def read(rows: Array, values: Array) -> Array:
            moved = take(x, rows) | {self.quantity: values}
            # The envelope is applied once, at the solution.
            found = self.forward._compute(moved, [self.reading])[self.reading]
            return np.broadcast_to(found, len(rows))

        rows, solved = np.arange(len(target)), np.full(len(target), np.nan)
        old = np.broadcast_to(x[self.quantity], len(rows))
        old_y, new = read(rows, old), old + FIRST_STEP * np.where(old == 0, 1, old)
        tolerance, first = max(5 * self.rounding, 1e-10), np.abs(old)
        under, over, retreats = np.full((3, len(rows)), [[np.nan], [np.nan], [0]])
        for step in range(MAX_STEPS):
            y, wanted = read(rows, new), target[rows]
            miss, slope = spec.difference(wanted, y), spec.difference(y, old_y) / (new - old)
            power = np.log(y / old_y) / np.log(new / old)
            curved = new * np.exp(np.clip(np.log(wanted / y) / power, -3, 3))
            plain = new + miss / slope
            logs = np.isfinite(curved) & (np.abs(power) > 0.1) & (np.abs(power) < 10)
            guess = np.where(logs & (not spec.is_angle), curved, plain)
            size = np.where(wanted == 0, np.abs(slope) * first[rows] * 1e-3, np.abs(wanted))
            done = (np.abs(miss) <= tolerance * size) & np.isfinite(guess)
            solved[rows[done]] = guess[done]
            under, over = np.where(miss > 0, new, under), np.where(miss < 0, new, over)
            inside = (guess - under) * (guess - over) < 0
            strays = np.isfinite(under + over) & ~(inside & (step < SECANT_STEPS or step % 2 == 0))
            guess, lost = np.where(strays, (under + over) / 2, guess), ~np.isfinite(y)
            retreats = retreats + lost
            guess = np.where(lost, (old + new) / 2, guess)
            old, old_y = np.where(lost, old, new), np.where(lost, old_y, y)
            going = ~done & np.isfinite(guess) & np.isfinite(old_y) & (retreats < MAX_RETREATS)
            under, over, retreats = under[going], over[going], retreats[going]
            rows, old, old_y, new = rows[going], old[going], old_y[going], guess[going]
            if not len(rows):
                break
        return solved


def forward_of(model: Model, inputs: Inputs) -> tuple[Model, Columns]:
    """The model behind an inverted one, and its inputs; or any other model as it is."""
    if isinstance(model, InvertedModel):
        return model.forward, model.settle(inputs)
    return model, model.complete(inputs)
