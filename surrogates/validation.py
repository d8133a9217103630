"""Measure a surrogate against solver runs that it has not seen."""

from typing import Any

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.errors import InputError
from sensorforge.physics.sensor import SensorModel
from sensorforge.surrogates.intervals import error_scale


def validate(model: SensorModel, runs: Columns) -> dict[str, Any]:
    """Errors by output, as fractions, for every output that `runs` holds.

    Each comes with the score of the best constant, and again over the runs where an independent
    method (a standard) applies, beside that method's own distance from the solver.
    """
    x = model.complete({name: runs[name] for name in model.inputs if name in runs})
    names = [n for n in model.outputs if n in runs and n not in model.sensor.exact]
    result, bounds = model.evaluate(x, names), model.interval(x, names)
    methods, errors = model.comparisons(x), {}
    solver_name = {raw: best for best, raw in model.sensor.corrected.items()}
    for name in names:
        truth, predicted, (low, high) = runs[name].astype(np.float64), result[name], bounds[name]
        known = np.isfinite(predicted)
        if (
            missing := np.flatnonzero((known & ~np.isfinite(truth)).reshape(len(truth), -1).any(1))
        ).size:
            raise InputError(f"'{name}' is NaN in converged run {missing[0]}.")
        if model.outputs[name].is_field:
            datum = np.reshape(model.sensor.datum(name, x), (-1, *[1] * (truth.ndim - 1)))
            axes = model.outputs[name].grid_axes
            errors[name] = field_errors(predicted - datum, truth - datum, axes)
        else:
            scale = np.broadcast_to(error_scale(model, name, x, truth), truth.shape)
            plain = model.outputs[name].unit == ""
            errors[name] = _scalar_errors(predicted, truth, scale, plain)
            for method, columns in methods.items():
                other = columns.get(solver_name.get(name, ""))
                if other is not None and (rows := np.isfinite(other)).any():
                    within = _scalar_errors(predicted[rows], truth[rows], scale[rows], plain)
                    within["method"] = _summary(other[rows], truth[rows], scale[rows])
                    errors[name].setdefault("within", {})[method] = within
        errors[name]["coverage"] = float(np.mean(((truth >= low) & (truth <= high))[known]))
    return errors


def field_errors(predicted: Array, truth: Array, grid_axes: int) -> dict[str, Any]:
    """R² and relative L2, run by run over the fluid cells, each component about its own mean."""
    cells, every = tuple(range(1, grid_axes + 1)), tuple(range(1, truth.ndim))
    squared = np.nansum(np.square(predicted - truth), axis=every)
    variance = np.nansum(np.square(truth - np.nanmean(truth, cells, keepdims=True)), axis=every)
    r2, l2 = 1 - squared / variance, np.sqrt(squared / np.nansum(np.square(truth), axis=every))
    return {
        "runs": len(truth),
        "r2": {"mean": float(r2.mean()), "worst": float(r2.min())},
        "relative_l2": {"mean": float(l2.mean()), "worst": float(l2.max())},
    }


def _scalar_errors(predicted: Array, truth: Array, scale: Array, plain: bool) -> dict[str, Any]:
    errors: dict[str, Any] = {"runs": len(truth), **_summary(predicted, truth, scale)}
    if plain:  # a constant is no baseline for a quantity that scales with the inputs
        errors["constant"] = _summary(np.median(truth), truth, scale)
    return errors


def _summary(predicted: Array, truth: Array, scale: Array) -> dict[str, float]:
    error = np.abs(predicted - truth) / scale
    return {"mean": float(error.mean()), "worst": float(error.max())}
