"""Rank the sources of an output's variance by Sobol indices, on Saltelli's design.

A source is an input or a set of them. Correlated inputs always form one, since their separate
indices would mean nothing. The estimators are SALib's (Saltelli 2010 for first order, Jansen for
total, Saltelli 2002 for second). The intervals come from the delta method rather than a bootstrap:
as wide, but repeatable and in linear memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from sensorforge.arrays import Array, Columns, blocks
from sensorforge.contract import Model
from sensorforge.errors import InputError
from sensorforge.parallel import progress
from sensorforge.uq.inputs import UncertainInputs
from sensorforge.uq.model_error import Z_95
from sensorforge.uq.sampling import evaluate_all, power_of_two, propagate, uniforms, unwrapped

MAX_DESIGN_VALUES = 2e8
PROBES, NUDGE = 256, 1e-4  # rows run again for noise, and how far they move in probability

Sources = Mapping[str, Sequence[str]]
Intervals = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Indices:
    """Indices and their 95 % confidence intervals by source; empty if there are none to give."""

    samples: int
    evaluations: int
    note: str = ""
    first: dict[str, float] = field(default_factory=dict)
    first_interval: Intervals = field(default_factory=dict)
    total: dict[str, float] = field(default_factory=dict)
    total_interval: Intervals = field(default_factory=dict)
    second: dict[str, float] = field(default_factory=dict)
    """By pair, named "a × b": what the two add by acting together."""
    second_interval: Intervals = field(default_factory=dict)
    expansion: dict[str, Any] | None = None
    """The order, terms and validation error of the polynomial that they come from, if any."""


class Design:
    """Two samples of the inputs, A and B, and mixtures of them. Never sort or filter the rows."""

    def __init__(
        self,
        inputs: UncertainInputs,
        sources: Sources,
        samples: int,
        seed: int,
        second: bool = False,
    ) -> None:
        inputs.require_variance()
        self.inputs, self.base, size = inputs, power_of_two(samples), len(inputs.random)
        swaps = [[name in members for name in inputs.random] for members in sources.values()]
        mirrored = np.logical_not(swaps).tolist() if second else []
        self._from_b = np.array([[False] * size, *swaps, *mirrored, [True] * size])
        self.width = len(self._from_b)
        if self.base * self.width * size > MAX_DESIGN_VALUES:
            raise InputError(
                f"{self.base:,} base samples of {size} inputs make a design above the limit "
                f"of {MAX_DESIGN_VALUES:,.0f} values. Use fewer samples."
            )
        self.unit = np.hsplit(uniforms("sobol", self.base, 2 * size, seed), 2)

    def rows(self, part: slice) -> Columns:
        """(rows * width,) inputs. Each base row gives A, each AB, each BA if wanted, then B."""
        a, b = (self.inputs.from_uniform(unit[part]) for unit in self.unit)
        pairs = zip(self.inputs.random, self._from_b.T, strict=True)
        return a | {n: np.where(swap, b[n][:, None], a[n][:, None]).ravel() for n, swap in pairs}

    def parts(self, model: Model, outputs: list[str]) -> list[slice]:
        return blocks(self.base, max(model.block_rows(outputs) // self.width, 1))


def sobol(
    model: Model,
    inputs: UncertainInputs,
    outputs: list[str],
    samples: int,
    seed: int,
    groups: Sources | None = None,
    second: bool = False,
) -> dict[str, Indices]:
    """Indices of each scalar output. `samples` is rounded up to a power of two."""
    sources = inputs.sources(groups)
    design = Design(inputs, sources, samples, seed, second)
    values = {name: np.empty((design.base, design.width)) for name in outputs}
    for part in progress(design.parts(model, outputs), "Sobol"):
        for name, y in evaluate_all(model, design.rows(part), outputs, "Sobol").items():
            values[name][part] = y.reshape(-1, design.width)
    noises = noise_shares(model, inputs, outputs, design.unit[0])
    found = {}
    for name, y in values.items():
        y = unwrapped(y.ravel()).reshape(y.shape) if model.outputs[name].is_angle else y
        if refusal := no_variance(y, noises[name]):
            found[name] = Indices(design.base, y.size, refusal)
            continue
        notes = grouping_notes(sources, groups)
        if noises[name] > 0.02:
            notes.append(f"Noise in the model adds about {noises[name]:.2f} to every total index.")
        elif y.std() <= model.rounding * np.abs(y).max():
            notes.append("The spread is near the model's rounding, so the indices may be rough.")
        found[name] = analyze(y, list(sources), notes)
    return found


def noise_shares(
    model: Model, inputs: UncertainInputs, outputs: list[str], unit: Array
) -> dict[str, float]:
    """The share of each output's variance that remains when the inputs all but stand still.

    Rounding, or a model's own randomness, would pass for an effect of every input at once.
    """
    probes = np.vstack([unit[:PROBES], unit[:PROBES] * (1 - NUDGE) + NUDGE / 2])
    values = propagate(model, inputs.from_uniform(probes), outputs, "Noise")
    steps = {name: np.subtract(*np.split(y, 2)) for name, y in values.items()}
    return {n: float(np.mean(steps[n] ** 2) / 2 / (y.var() or 1)) for n, y in values.items()}


def no_variance(values: Array, noise: float) -> str:
    """Why these values of an output have no variance to rank, or "" if they have."""
    if values.std() <= 1e-14 * np.abs(values).max():
        return "No variance to rank: it is constant."
    return "No variance to rank: it varies by rounding or chance." if noise > 0.3 else ""


def grouping_notes(sources: Sources, named: Sources | None) -> list[str]:
    tied = (label for label, members in sources.items() if len(members) > 1)
    return [
        f"{s} are correlated, so they count as one source." for s in tied if s not in (named or {})
    ]


def analyze(values: Array, sources: list[str], notes: list[str]) -> Indices:
    """Indices from finite (base, width) values in the order of `Design.rows`, which is SALib's."""
    count, centred = len(sources), np.ascontiguousarray((values - values.mean()).T)
    a, mixed, mirrored, b = centred[0], centred[1 : count + 1], centred[count + 1 : -1], centred[-1]
    centre = (a.mean() + b.mean()) / 2
    variance = (np.square(a - centre) + np.square(b - centre)) / 2  # per sample; its mean is V
    first = b * (mixed - a)
    second: dict[str, float] = {}
    second_interval: Intervals = {}
    for i, j in combinations(range(len(mirrored)), 2):
        term = mirrored[i] * mixed[j] - a * b - first[i] - first[j]
        index, interval = shares([pair_name(sources[i], sources[j])], term[None], variance)
        second, second_interval = second | index, second_interval | interval
    total = shares(sources, np.square(a - mixed) / 2, variance)
    note = " ".join([*notes, *order_notes(*total)])
    found = shares(sources, first, variance)
    return Indices(len(a), values.size, note, *found, *total, second, second_interval)


def shares(sources: list[str], terms: Array, variance: Array) -> tuple[dict[str, float], Intervals]:
    """The mean of (sources, n) terms over that of the (n,) variance, with 95 % intervals."""
    index = terms.mean(axis=1) / variance.mean()
    spread = (terms - index[:, None] * variance).std(axis=1, ddof=1) / variance.mean()
    return with_intervals(sources, index, Z_95 * spread / len(variance) ** 0.5)


def with_intervals(
    names: list[str], values: Array, half: Array
) -> tuple[dict[str, float], Intervals]:
    ends = zip((values - half).tolist(), (values + half).tolist(), strict=True)
    return dict(zip(names, values.tolist(), strict=True)), dict(zip(names, ends, strict=True))


def order_notes(values: dict[str, float], intervals: Intervals) -> list[str]:
    top = sorted(values, key=values.__getitem__, reverse=True)[:2]
    if len(top) == 2 and intervals[top[0]][0] < intervals[top[1]][1]:
        return [f"The intervals of {top[0]} and {top[1]} overlap: their order is not settled."]
    return []


def pair_name(first: str, second: str) -> str:
    return f"{first} × {second}"
