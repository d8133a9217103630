"""The pressure anywhere in the air, from the pressure on the capsule, by the boundary integral."""

import numpy as np
from numpy.typing import ArrayLike

from sensorforge.arrays import Array, blocks
from sensorforge.contract import Inputs, Model
from sensorforge.errors import InputError
from sensorforge.physics.array import waves
from sensorforge.physics.array.housing import HOUSING
from sensorforge.physics.sensor import SensorModel

CLEARANCE = 2  # cells between a point and the surface, for the sum over cells to be the integral


def pressure_at(
    model: Model, inputs: Inputs | None, points: ArrayLike, refinement: int = 2
) -> Array:
    """(n, points) complex RMS pressures in Pa, at (points, 3) positions in m.

    Args:
        model: The array's surrogate or its solver.
        refinement: Of the grid that is summed over. A finer one reaches nearer the capsule.
    """
    if not isinstance(model, SensorModel) or model.name != "array":
        raise InputError(f"Expected the array's surrogate or its solver; got {model!r}.")
    model = model.refined(refinement)
    x, grid = model.complete(inputs), model.grid(inputs)
    along, angle = grid.coordinates["x"][0], grid.coordinates["arc"][0] / HOUSING.radius
    targets = _checked(points, CLEARANCE * (along[1] - along[0]))
    outline = HOUSING.outline(HOUSING.arcs(along[:, None]))
    cells, normals = (
        np.stack(np.broadcast_arrays(a, r * np.cos(angle), r * np.sin(angle)), -1).reshape(-1, 3)
        for a, r in (outline[:2], outline[2:])
    )
    surface = model.evaluate(x, ["pressure_field"])["pressure_field"]
    loads = surface.reshape(len(surface), -1) * grid.volumes().ravel() / (4 * np.pi)
    parts = [waves.wavenumber(x), waves.strength(x), *(x[f"source_{axis}"] for axis in "xyz")]
    rows = np.column_stack([np.broadcast_to(part, len(surface)) for part in parts])
    pressures = np.empty((len(rows), len(targets)), complex)
    for block in blocks(len(targets), 64):
        offsets = targets[block, None] - cells
        distance = np.linalg.norm(offsets, axis=-1)
        static = (offsets * normals).sum(axis=-1) / distance**3
        for row, (k, strength, *source) in enumerate(rows):
            direct = np.linalg.norm(targets[block] - source, axis=-1)
            if not direct.all():
                raise InputError("A point lies at the source, where the pressure is infinite.")
            scattered = (static * (1 + 1j * k * distance) * np.exp(-1j * k * distance)) @ loads[row]
            pressures[row, block] = 1j * strength * np.exp(-1j * k * direct) / direct + scattered
    return pressures


def _checked(points: ArrayLike, clearance: float) -> Array:
    targets = np.atleast_2d(np.asarray(points, dtype=float))
    if targets.ndim != 2 or targets.shape[1] != 3 or not np.isfinite(targets).all():
        raise InputError(f"Expected finite points of shape (points, 3); got {targets.shape}.")
    beyond = np.maximum(np.abs(targets[:, 0]) - HOUSING.straight / 2, 0)
    gap = np.hypot(beyond, np.hypot(*targets[:, 1:].T)) - HOUSING.radius
    if (gap < clearance).any():
        raise InputError(
            f"Point {gap.argmin()} is inside the capsule or within {1e3 * clearance:.1f} mm of it. "
            "Read pressure_field on the surface, or raise `refinement` to come nearer."
        )
    return targets
