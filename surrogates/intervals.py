"""95 % bounds on the solver's value, by split conformal prediction on held-out runs."""

import math

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.errors import InputError
from sensorforge.physics.sensor import SensorModel

COVERAGE = 0.95


def error_scale(model: SensorModel, name: str, x: Columns, values: Array) -> Array:
    """What an output's error is measured against, shaped to broadcast with its (n, ...) values."""
    shape = (-1, *[1] * (values.ndim - 1))
    if (scale := model.sensor.error_scale(name, x)) is not None:
        return scale.reshape(shape)
    return np.asarray(np.abs(values))


def calibrate(model: SensorModel, shaping: Columns, calibration: Columns) -> Columns:
    """Relative half-widths by output: a number for a scalar, and a map for a field.

    Args:
        shaping: Runs that show where in a field the errors are large.
        calibration: Other runs, used for nothing else, that set the overall width.
    """
    margins = {}
    names = [n for n in model.outputs if n in calibration and n not in model.sensor.exact]
    usual, errors = (_relative_errors(model, names, runs) for runs in (shaping, calibration))
    for name in names:
        count = len(errors[name])
        level = math.ceil((count + 1) * COVERAGE) / count
        if level > 1:
            raise InputError(f"Calibrating needs at least 19 runs; got {count}.")
        pattern = np.sqrt(np.mean(np.square(usual[name]), axis=0)) + 1e-12
        width = np.nanquantile(errors[name] / pattern, level, method="inverted_cdf")
        margins[name] = np.asarray(width * pattern, dtype=np.float32)
    return margins


def _relative_errors(model: SensorModel, names: list[str], runs: Columns) -> Columns:
    x = {name: runs[name] for name in model.inputs}
    result = model.evaluate(x, names)
    return {n: np.abs(result[n] - runs[n]) / error_scale(model, n, x, result[n]) for n in names}
