"""The dimensionless scalars of one flow: what the taps read, the loss and the lowest pressure.

Pressures are in units of the ideal dp, and lengths in pipe diameters. One run serves every tap
arrangement and pipe size, as it holds ln Cd for flange taps at a ladder of distances.
"""

from collections.abc import Callable

import numpy as np

from sensorforge.arrays import Array
from sensorforge.physics.orifice.flow import DIAMETER, FLANGE_DISTANCE, Flow
from sensorforge.physics.orifice.mesh import AXIAL_CELLS, DOWNSTREAM_LENGTH, build_mesh

Wall = Callable[[Array | float], Array]

LOG_LOSS, EDGE_PRESSURE, LOG_CD_CORNER, LOG_CD_D_D2, LOG_CD_FLANGE = range(5)

# Rungs are even in the root of the distance, with a spare at each end for the cubic.
_RUNGS = 24
_NEAREST, _FARTHEST = np.sqrt(FLANGE_DISTANCE / np.array(DIAMETER[::-1])).tolist()
_STEP = (_FARTHEST - _NEAREST) / (_RUNGS - 3)
_DISTANCES = np.square(_NEAREST + _STEP * np.arange(-1, _RUNGS - 1))
COUNT = LOG_CD_FLANGE + _RUNGS


def plate_loss(pressure: Array, beta: float, thickness: float, pipe_gradient: float) -> float:
    """The drop from 1 D upstream to the outlet, less what the bare pipe loses over that length."""
    upstream, _ = _walls(pressure, beta, thickness)
    return float(upstream(1.0)) - pipe_gradient * (1 + thickness + DOWNSTREAM_LENGTH)


def scalars_of(pressure: Array, beta: float, thickness: float, loss: float) -> Array:
    """(COUNT,) scalars from an (axial, radial) pressure field that is zero at the outlet."""
    upstream, downstream = _walls(pressure, beta, thickness)
    plate_start, plate_end = np.cumsum(AXIAL_CELLS[:2])
    dp = [
        pressure[plate_start - 1, -1] - pressure[plate_end, -1],
        upstream(1.0) - downstream(0.5 - thickness),  # D/2 counts from the upstream face
        *(upstream(_DISTANCES) - downstream(_DISTANCES)),
    ]
    # In very viscous flow the pressure falls all the way to the outlet. Looking only near the
    # plate keeps this value smooth; the outlet is brought in again when it is decoded.
    near = build_mesh(beta, thickness).x < thickness + 2
    return np.array([np.log(loss), np.nanmin(pressure[near]), *(-np.log(dp) / 2)])


def log_cd(scalars: Array, flow: Flow) -> Array:
    """(n,) ln Cd at each row's taps, from (n or 1, COUNT) scalars."""
    fixed = np.where(flow.d_d2, scalars[:, LOG_CD_D_D2], scalars[:, LOG_CD_CORNER])
    if not flow.flange.any():
        return fixed.astype(np.float64)
    position = (np.sqrt(FLANGE_DISTANCE / flow.diameter) - _NEAREST) / _STEP
    rung = np.nan_to_num(position).clip(0, _RUNGS - 4).astype(int)
    flat, step = scalars.T.ravel(), len(scalars)
    index = (LOG_CD_FLANGE + rung) * step + np.arange(step)
    a, b, c, d = (flat[index + i * step] for i in range(4))
    s = position - rung  # a Catmull-Rom cubic between rungs b and c
    curve = c - a + s * (2 * (a - b) + 3 * (c - b) + c - d + s * (3 * (b - c) + d - a))
    return np.where(flow.flange, b + s / 2 * curve, fixed)


def _walls(pressure: Array, beta: float, thickness: float) -> tuple[Wall, Wall]:
    """Wall pressure against distance from the plate's upstream and downstream faces."""
    from scipy.interpolate import CubicSpline  # slow to import, and not needed for a prediction

    x, wall = build_mesh(beta, thickness).x, pressure[:, -1].astype(np.float64)
    before, after = x < 0, x > thickness
    return (
        CubicSpline(-x[before][::-1], wall[before][::-1]),
        CubicSpline(x[after] - thickness, wall[after]),
    )
