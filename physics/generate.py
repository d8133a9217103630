"""Make a data file of solver runs: in parallel, and resumable after a kill."""

import numpy as np

from sensorforge import hdf5
from sensorforge.arrays import Array, Columns
from sensorforge.errors import InputError
from sensorforge.physics.reference import SolverModel
from sensorforge.physics.sensor import Sensor

MAX_RUNS = 50_000


def latin_hypercube(sensor: Sensor, count: int, seed: int) -> Array:
    """(count, d) points of the unit cube, for `sensor.place`."""
    from scipy.stats import qmc

    if not 1 <= count <= MAX_RUNS:
        raise InputError(f"Expected 1 to {MAX_RUNS:,} samples; got {count:,}.")
    return np.asarray(qmc.LatinHypercube(sensor.sampled_dimensions, rng=seed).random(count))


def generate(model: SolverModel, inputs: Columns) -> hdf5.Contents:
    """Solve every row, and tabulate inputs, outputs, coordinates and diagnostics.

    A failed run keeps its row: `converged` is False, `failure` says why, and its outputs are NaN.
    """
    x = model.complete(inputs)
    runs = model.solver.runs(model.sensor.features(x))
    result = model.evaluate(x, model.outputs, outside="mask")
    coordinates = model.grid(x).coordinates
    columns = {name: np.broadcast_to(column, len(runs)) for name, column in x.items()}
    columns |= result.columns | coordinates
    columns |= {"converged": result.valid, "failure": np.array(list(result.reasons))}
    for name in dict.fromkeys(name for run in runs for name in run.diagnostics):
        columns[name] = np.array([run.diagnostics.get(name, np.nan) for run in runs], dtype=float)
    units = {name: spec.unit for name, spec in model.specs.items()}
    return hdf5.Contents(columns, units | dict.fromkeys(coordinates, "m"))
