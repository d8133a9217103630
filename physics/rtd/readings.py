"""The probe's dimensionless scalars, each a smooth departure from a closed-form estimate.

The two that change with time are in forms that are exact at the start and at steady state,
whatever a network makes of them.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.physics.rtd.probe import Probe

if TYPE_CHECKING:
    from sensorforge.physics.rtd.solver import Conduction

FRACTIONS = {"tau63": 1 - 1 / math.e, "t50": 0.5, "t90": 0.9}
COUNT = len(FRACTIONS) + 4
STEM, RESISTANCE, STEP_LAG, HEATING_LAG = range(len(FRACTIONS), COUNT)


def scalars_of(conduction: "Conduction", probe: Probe) -> Array:
    """(7,) scalars for a single probe."""
    times = [conduction.response_time(share) for share in FRACTIONS.values()]
    settled, progress = conduction.readings(np.inf), probe.progress
    stepped, heated = conduction.readings(probe.fourier.item()) / settled
    return np.concatenate(
        [
            np.log(times * probe.rate),
            _log_odds(np.array(conduction.log_stem_share)) - _log_odds(probe.log_fin()),
            np.log(settled[1] / probe.resistance),
            (stepped / progress - 2 + progress) / (1 - progress),
            np.log(heated / progress) / (1 - progress),
        ]
    )


def response_times(scalars: Array, probe: Probe) -> Columns:
    """Fourier numbers, by output name."""
    return {name: np.exp(scalars[:, i]) / probe.rate for i, name in enumerate(FRACTIONS)}


def stem_share(scalars: Array, probe: Probe) -> Array:
    """The share of a step that the settled reading lacks."""
    odds = np.exp(scalars[:, STEM] + _log_odds(probe.log_fin()))
    return odds / (1 + odds)


def resistance(scalars: Array, probe: Probe) -> Array:
    """The settled rise of the reading for unit heating."""
    return np.exp(scalars[:, RESISTANCE]) * probe.resistance


def shares_made(scalars: Array, probe: Probe) -> tuple[Array, Array]:
    """How much of its settled change the reading has made by now: for the step, and the heating."""
    progress = probe.progress
    stepped = progress * (2 - progress + (1 - progress) * scalars[:, STEP_LAG])
    heated = progress * np.exp((1 - progress) * scalars[:, HEATING_LAG])
    return np.clip(stepped, 0, 1), np.minimum(heated, 1)


def _log_odds(log_share: Array) -> Array:
    return log_share - np.log(-np.expm1(log_share))
