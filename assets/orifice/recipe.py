"""Rebuild the orifice model, its test data and the table of solver results.

    python -m sensorforge.assets.orifice.recipe --work DIR

Needs OpenFOAM. Solver runs and training checkpoints stay in DIR, so a stopped job resumes.
"""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensorforge.app.catalog import asset
from sensorforge.app.formatting import heading
from sensorforge.app.tables import write_table
from sensorforge.arrays import Array, Columns, take
from sensorforge.physics.data import write_data
from sensorforge.physics.generate import generate, latin_hypercube
from sensorforge.physics.orifice import SENSOR
from sensorforge.physics.reference import Solver, SolverModel
from sensorforge.surrogates.fit import Settings, fit
from sensorforge.surrogates.hfno import Architecture
from sensorforge.surrogates.intervals import calibrate
from sensorforge.surrogates.regression import Regression
from sensorforge.surrogates.surrogate import Surrogate
from sensorforge.surrogates.training import Schedule
from sensorforge.surrogates.validation import validate

SETTINGS = Settings(
    Architecture(width=16, modes=(6, 6), layers=2, projection=16, dropout=0.1),
    Schedule(epochs=240, batch=4, rate=8e-3, mixed_precision=False),
    head=(32, 32),
    regression=Regression(iterations=12_000, dropout_weight=0.03),
)
KEPT_BITS = 13  # of a test field's 24: a relative step of 1e-4, and a third of the file size


def splits() -> dict[str, Array]:
    """Points of the unit cube for each split; the first three columns are beta, Re, thickness."""
    lattice = [[*point, 0.5, 0.5, 0.5, 0.5] for point in itertools.product([0, 0.5, 1], repeat=3)]
    # Below Re 5,000 Cd bends most sharply on the envelope's faces, so training gets runs on them.
    faces = latin_hypercube(SENSOR, 120, seed=5)
    faces[:, 1] *= 0.6
    for first, (axis, side) in enumerate([(2, 1), (0, 1), (2, 1), (0, 0), (1, 0)]):
        faces[first::5, axis] = side
    return {
        "training": np.vstack([lattice, latin_hypercube(SENSOR, 560, seed=1), faces]),
        "validation": latin_hypercube(SENSOR, 160, seed=2),
        "calibration": latin_hypercube(SENSOR, 160, seed=3),
        "test": latin_hypercube(SENSOR, 160, seed=4),
    }


def build(work: Path, out: Path) -> None:
    """Solve, train, calibrate and only then test. Write model.h5, test.h5 and runs.csv."""
    solver = Solver(SENSOR, work / "runs")
    bare = SolverModel(solver, anchor=None)  # no corrected outputs until there is a head
    inputs = {name: SENSOR.place(unit) for name, unit in splits().items()}
    tables = {name: generate(bare, x).arrays for name, x in inputs.items()}
    runs = {name: take(table, table["converged"]) for name, table in tables.items()}
    _write_runs(out / "runs.csv", tables, bare)

    stored = fit(SENSOR, runs["training"], runs["validation"], SETTINGS, work / "checkpoint.pt")
    margins = calibrate(Surrogate(stored), runs["validation"], runs["calibration"])
    stored = replace(stored, arrays=stored.arrays | {f"margin.{n}": m for n, m in margins.items()})
    model = Surrogate(stored)

    test = generate(
        SolverModel(solver, model.anchor), take(inputs["test"], tables["test"]["converged"])
    )
    for name, spec in SENSOR.outputs.items():
        if spec.is_field:
            test.arrays[name] = _rounded(test.arrays[name])
    write_data(out / "test.h5", test)
    stored.card["errors"] = validate(model, test.arrays)
    stored.card["provenance"] |= {
        "calibration_runs": len(runs["calibration"]["beta"]),
        "test_runs": len(runs["test"]["beta"]),
        "unconverged_runs": sum(int(np.sum(~table["converged"])) for table in tables.values()),
    }
    stored.save(out / "model.h5")


def _write_runs(path: Path, tables: dict[str, Columns], model: SolverModel) -> None:
    """Every run's scalars, converged or not, to ten digits."""
    first, specs = tables["training"], model.specs
    headings = ["split"]
    columns: list[Array | Sequence[str]] = [[n for n, t in tables.items() for _ in t["beta"]]]
    for name in (name for name, values in first.items() if values.ndim == 1):
        headings.append(heading(name, specs[name].unit if name in specs else None))
        values = np.concatenate([table[name] for table in tables.values()])
        if values.dtype.kind == "f":
            values = np.array([float(f"{value:.10g}") for value in values])
        columns.append(values)
    write_table(path, headings, columns)


def _rounded(field: Array) -> Array:
    fraction, exponent = np.frexp(field)
    return np.asarray(np.ldexp(np.round(fraction * 2**KEPT_BITS), exponent - KEPT_BITS), "f4")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder outside the checkout")
    parser.add_argument("--out", type=Path, default=asset("orifice"))
    build(**vars(parser.parse_args()))
