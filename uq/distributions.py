"""Distributions by named parameters, in SI, on chaospy.

Each is a standard shape, shifted and scaled here in float64. Samples come from inverting our own
uniforms, never from chaospy's use of numpy's global generator.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sensorforge.arrays import Array
from sensorforge.errors import InputError, located, unknown_name
from sensorforge.units import parse_quantity, unit_of

PARAMETERS = {
    "normal": ("mean", "std"),
    "lognormal": ("mean", "std"),  # of the variable itself, not of its logarithm
    "uniform": ("low", "high"),
    "triangular": ("low", "high", "mode"),
    "arcsine": ("low", "high"),
    "t": ("mean", "scale", "dof"),
}
_LEVELS = ("mean", "low", "high", "mode")
_SHARES = ("%", "percent", "ppm")
_FIXED = "Give a fixed input as a plain value."
_OPEN = 1e-15  # a probability of exactly 0 or 1 would give an infinite sample


@dataclass(frozen=True)
class Distribution:
    """`location + scale * shape`, where `shape` maps probabilities to a standard variable."""

    table: Mapping[str, Any]  # its name as "dist", and its parameters
    mean: float
    location: float
    scale: float
    shape: Callable[[Array], Array]
    bounded: bool

    def quantile(self, probability: Array) -> Array:
        return self.location + self.scale * self.shape(np.clip(probability, _OPEN, 1 - _OPEN))

    def shifted(self, offset: float) -> "Distribution":
        levels = {key: self.table[key] + offset for key in _LEVELS if key in self.table}
        table = {**self.table, **levels}
        return replace(self, table=table, mean=self.mean + offset, location=self.location + offset)


def distribution(
    table: Mapping[str, Any], unit: str | None, *, deviation: bool = False
) -> Distribution:
    """Read a table such as {"dist": "normal", "mean": "50 mm", "std": "0.1 mm"}.

    Args:
        deviation: It describes a departure from some value, so its mean is 0 unless given.
    """
    kind = table.get("dist")
    if not isinstance(kind, str) or kind not in PARAMETERS:
        raise unknown_name("distribution", kind, PARAMETERS)
    p = {"mean": 0.0} if deviation and "mean" in PARAMETERS[kind] else {}
    for key, value in table.items():
        if key != "dist":
            if key not in PARAMETERS[kind]:
                raise unknown_name(f"key of a {kind} distribution", key, PARAMETERS[kind])
            with located(key):
                step = deviation or key not in _LEVELS
                if step and unit_of(value) in _SHARES and unit_of(table.get("mean")) not in _SHARES:
                    raise InputError(f"'{value}' of what? Give the spread itself, not a share.")
                p[key] = parse_quantity(value, "" if key == "dof" else unit, difference=step)
    if missing := [key for key in PARAMETERS[kind] if key not in p and key != "mode"]:
        raise InputError(f"a {kind} distribution needs {' and '.join(missing)}")
    return _bounded(kind, p) if "low" in p else _unbounded(kind, p)


def _bounded(kind: str, p: dict[str, float]) -> Distribution:
    low, width = p["low"], p["high"] - p["low"]
    if not width > 0:
        raise InputError(f"low must be below high; got {low:g} and {p['high']:g}. {_FIXED}")
    peak = (p["mode"] - low) / width if "mode" in p else 0.5
    if not 0 <= peak <= 1:
        raise InputError(f"the mode must lie from {low:g} to {p['high']:g}; got {p['mode']:g}")
    shape = {
        "uniform": _inverse("Uniform", lower=0, upper=1),
        "triangular": _inverse("Triangle", lower=0, midpoint=peak, upper=1),
        "arcsine": _inverse("Beta", alpha=0.5, beta=0.5),
    }[kind]
    return Distribution({"dist": kind, **p}, low + width * (1 + peak) / 3, low, width, shape, True)


def _unbounded(kind: str, p: dict[str, float]) -> Distribution:
    key = PARAMETERS[kind][1]
    table, mean, spread = {"dist": kind, **p}, p["mean"], p[key]
    if not spread > 0:
        raise InputError(f"{key} must be above 0; got {spread:g}. {_FIXED}")
    normal = _inverse("Normal", mu=0, sigma=1)
    if kind == "normal":
        return Distribution(table, mean, mean, spread, normal, False)
    if kind == "t":
        if not p["dof"] > 2:
            raise InputError(f"dof must be above 2 for a finite variance; got {p['dof']:g}")
        return Distribution(table, mean, mean, spread, _inverse("StudentT", df=p["dof"]), False)
    if not mean > 0:
        raise InputError(f"a lognormal's mean must be above 0; got {mean:g}")
    sigma = math.sqrt(math.log1p((spread / mean) ** 2))
    median = mean * math.exp(-(sigma**2) / 2)
    return Distribution(table, mean, 0, median, lambda u: np.exp(sigma * normal(u)), False)


def _inverse(family: str, **parameters: float) -> Callable[[Array], Array]:
    def inverse(probability: Array) -> Array:
        import chaospy  # a second to import, so not before a study has been checked

        return np.asarray(getattr(chaospy, family)(**parameters).inv(probability))

    return inverse
