"""Propagate input uncertainty by Monte Carlo, and apart from it, a network's dropout spread."""

import math
from dataclasses import dataclass

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.contract import Inputs, Model
from sensorforge.parallel import progress
from sensorforge.uq.inputs import UncertainInputs
from sensorforge.uq.sampling import propagate

COVERAGE = 0.95
DROPOUT_PASSES = 100


@dataclass(frozen=True)
class Spread:
    """Statistics of one output, in its SI unit. Both intervals hold 95 % of the samples."""

    mean: float
    std: float
    interval: tuple[float, float]
    shortest_interval: tuple[float, float]
    samples: int

    @classmethod
    def of(cls, values: Array) -> "Spread":
        """From (n,) values, with the intervals as in JCGM 101, clause 7.7."""
        ordered, count = np.sort(values), len(values)
        span = min(math.floor(COVERAGE * count + 0.5), count - 1)
        symmetric = (count - span + 1) // 2 - 1
        shortest = int(np.argmin(ordered[span:] - ordered[: count - span]))
        ends = [(float(ordered[i]), float(ordered[i + span])) for i in (symmetric, shortest)]
        middle = ordered[count // 2]  # taken off first, so a constant has a spread of exactly 0
        ordered -= middle
        return cls(
            float(middle + ordered.mean()), float(ordered.std(ddof=1)), ends[0], ends[1], count
        )


def monte_carlo(
    model: Model, inputs: UncertainInputs, outputs: list[str], samples: int, seed: int
) -> tuple[dict[str, Spread], Columns]:
    """The spread of each scalar output due to the inputs alone, and the samples behind it."""
    # A stream per name: adding or reordering inputs leaves the others' samples as they were.
    streams = [np.random.default_rng([seed, *name.encode()]) for name in inputs.random]

    def uniforms(rows: slice) -> Array:
        size = rows.stop - rows.start
        return np.reshape([stream.random(size) for stream in streams], (-1, size)).T

    drawn = propagate(model, inputs, outputs, samples, uniforms, "Monte Carlo", keep_inputs=True)
    return {name: Spread.of(drawn[name]) for name in outputs}, drawn


def dropout_spread(
    model: Model, nominal: Inputs, outputs: list[str], seed: int
) -> dict[str, Spread]:
    """The spread of each scalar output at one design, over frozen dropout masks.

    It shows where the network is unsure. It is not calibrated, and so is no error bar.
    """
    passes = progress(model.realizations(DROPOUT_PASSES, seed), "Dropout")
    results = [realization.evaluate(nominal, outputs) for realization in passes]
    return {name: Spread.of(np.concatenate([r[name] for r in results])) for name in outputs}
