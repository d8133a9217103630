"""How far the orifice's outputs may lie from a real meter's, as relative standard uncertainties.

Within ISO 5167-2 these are the standard's own. Outside, terms add to it linearly, as its own extra
terms do. They rest on the solver's checks in docs/orifice-solver.md, and on no experiment.
"""

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.physics.orifice import gas, iso5167
from sensorforge.physics.orifice.flow import DIAMETER, REYNOLDS, THICKNESS, Flow

# Half-widths of rectangular distributions, each growing from 0 at a limit of the standard.
# At Re 2,000 laminar and SST runs differ by 4 %; below, independent CFD differs by a little more.
_LOW_REYNOLDS = np.log([REYNOLDS[0], 2000, iso5167.MIN_REYNOLDS]), (0.05, 0.04, 0)
_THICK_PLATE = (iso5167.MAX_THICKNESS, THICKNESS[1]), (0, 0.03)  # the mesh's error at 0.1 D
_SMALL_PIPE = (DIAMETER[0], iso5167.MIN_DIAMETER), (0.01, 0)
_SMALL_BORE = (0.0075, iso5167.MIN_BORE), (0.005, 0)
_PER_LOG_REYNOLDS = 0.005  # below the standard's least Re for this beta, down to 5,000
_SOLVER_BIAS = (0.6, 0.7, 0.75), (0.01, 0.015, 0.024)  # against the standard, by beta


def cd_uncertainty(flow: Flow) -> Array:
    """Of the best estimate of Cd."""
    short = iso5167.lowest_reynolds(flow) / np.maximum(flow.reynolds, iso5167.MIN_REYNOLDS)
    beyond = (
        np.interp(np.log(flow.reynolds), *_LOW_REYNOLDS)
        + _PER_LOG_REYNOLDS * np.log(np.maximum(short, 1))
        + np.interp(flow.thickness, *_THICK_PLATE)
        + np.interp(flow.diameter, *_SMALL_PIPE)
        + np.interp(flow.beta * flow.diameter, *_SMALL_BORE)
    )
    return iso5167.cd_uncertainty(flow) / iso5167.COVERAGE_FACTOR + beyond / 3**0.5


def relative_uncertainties(x: Columns) -> Columns:
    """By output. A pressure goes as 1 / Cd^2, and the loss is taken to be as good as dp."""
    flow, exponent = Flow.of(x), np.maximum(x["isentropic_exponent"], 1)
    cd, ratio = cd_uncertainty(flow), gas.pressure_ratio(x, flow)
    expansion = iso5167.expansibility_uncertainty(ratio, exponent) / iso5167.COVERAGE_FACTOR
    raw = np.hypot(cd, np.interp(flow.beta, *_SOLVER_BIAS) / 3**0.5)
    ignored = 1 - iso5167.expansibility(flow.beta, ratio, exponent)  # the solver knows no gas
    found = {"cd": cd, "cd_cfd": raw}
    for name in ("dp", "pressure_loss"):
        found |= {name: 2 * np.hypot(cd, expansion), f"{name}_cfd": 2 * np.hypot(raw, ignored)}
    return found
