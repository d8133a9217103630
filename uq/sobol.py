"""Rank the sources of an output's variance by Sobol indices, on SALib's Saltelli design.

Correlated inputs form one source, since their separate indices would mean nothing. The
estimators are SALib's (Saltelli 2010 for first order, Jansen for total). The intervals come from
the delta method rather than a bootstrap: as wide, but repeatable and in linear memory.
"""

from dataclasses import dataclass

import numpy as np

from sensorforge.arrays import Array
from sensorforge.contract import Model
from sensorforge.errors import InputError
from sensorforge.uq.inputs import UncertainInputs
from sensorforge.uq.sampling import propagate

Z_95 = 1.959964
MAX_DESIGN_VALUES = 2e8
PROBES, NUDGE = 256, 1e-4  # rows run again for noise, and how far they move in probability


@dataclass(frozen=True)
class Indices:
    """Indices and their 95 % confidence intervals by source; empty if nothing varies."""

    first: dict[str, float]
    total: dict[str, float]
    first_interval: dict[str, tuple[float, float]]
    total_interval: dict[str, tuple[float, float]]
    samples: int
    evaluations: int
    note: str = ""


def sobol(
    model: Model, inputs: UncertainInputs, outputs: list[str], samples: int, seed: int
) -> dict[str, Indices]:
    """Indices of each scalar output. `samples` is rounded up to a power of two."""
    groups = {" & ".join(members): members for members in inputs.groups()}
    base = 1 << (samples - 1).bit_length()
    if base * (len(groups) + 2) * len(inputs.random) > MAX_DESIGN_VALUES:
        raise InputError(
            f"{base:,} base samples of {len(inputs.random)} inputs make a design above the limit "
            f"of {MAX_DESIGN_VALUES:,.0f} values. Use fewer samples."
        )
    design = _design(list(inputs.random), groups, base, seed)
    values = propagate(model, inputs, outputs, len(design), design.__getitem__, "Sobol")
    # Rounding, or a model's own randomness, passes for an effect of every input at once. It shows
    # as a change in the output when the inputs all but stand still.
    probed = np.arange(min(base, PROBES)) * (len(groups) + 2)
    nudged = design[probed] * (1 - NUDGE) + NUDGE / 2
    again = propagate(model, inputs, outputs, len(nudged), nudged.__getitem__, "Sobol")
    grouped = [name for name, members in groups.items() if len(members) > 1]
    found = {}
    for name, y in values.items():
        spread, size = y.std(), np.abs(y).max()
        noise = np.mean(np.square(again[name] - y[probed])) / 2 / spread**2 if spread else 0.0
        if spread <= 1e-14 * size or noise > 0.3:
            cause = "is constant" if spread <= 1e-14 * size else "varies by rounding or chance"
            found[name] = Indices({}, {}, {}, {}, base, len(y), f"No variance to rank: it {cause}.")
            continue
        notes = [f"{source} are correlated, so they count as one source." for source in grouped]
        if noise > 0.02:
            notes.append(f"Noise in the model adds about {noise:.2f} to every total index.")
        elif spread <= model.rounding * size:
            notes.append("The spread is near the model's rounding, so the indices may be rough.")
        found[name] = analyze(y.reshape(base, -1), list(groups), notes)
    return found


def analyze(values: Array, sources: list[str], notes: list[str]) -> Indices:
    """Indices from (base, sources + 2) finite values in SALib's order: A, each AB, then B."""
    base, centred = len(values), values - values.mean()
    a, mixed, b = centred[:, :1], centred[:, 1:-1], centred[:, -1:]
    centre = (a.mean() + b.mean()) / 2
    variance = (np.square(a - centre) + np.square(b - centre)) / 2  # per sample; its mean is V

    def estimate(terms: Array) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
        index = terms.mean(axis=0) / variance.mean()
        half = Z_95 * (terms - index * variance).std(axis=0, ddof=1) / variance.mean() / base**0.5
        ends = zip((index - half).tolist(), (index + half).tolist(), strict=True)
        return dict(zip(sources, index.tolist(), strict=True)), dict(
            zip(sources, ends, strict=True)
        )

    first, first_interval = estimate(b * (mixed - a))
    total, total_interval = estimate(np.square(a - mixed) / 2)
    top = sorted(total, key=total.__getitem__, reverse=True)[:2]
    if len(top) == 2 and total_interval[top[0]][0] < total_interval[top[1]][1]:
        notes = [
            *notes,
            f"The intervals of {top[0]} and {top[1]} overlap: their order is not settled.",
        ]
    return Indices(first, total, first_interval, total_interval, base, values.size, " ".join(notes))


def _design(names: list[str], groups: dict[str, list[str]], base: int, seed: int) -> Array:
    """(base * (groups + 2), d) uniforms. Their order is the method: never sort or filter them."""
    from SALib.sample import sobol as saltelli  # slow to import

    problem: dict[str, object] = {"num_vars": len(names), "names": names}
    problem["bounds"] = [[0.0, 1.0]] * len(names)
    if 1 < len(groups) < len(names):
        problem["groups"] = [next(g for g in groups if name in groups[g]) for name in names]
    design: Array = saltelli.sample(problem, base, calc_second_order=False, seed=seed)
    if len(groups) == 1:  # SALib ignores a single group. With every column swapped, AB is B.
        return design.reshape(base, -1, len(names))[:, [0, -1, -1]].reshape(-1, len(names))
    return design
