"""The inputs of an analysis: fixed values, distributions, and correlations between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.errors import InputError, unknown_name
from sensorforge.uq.distributions import Distribution

Value = float | str


@dataclass(frozen=True)
class UncertainInputs:
    """Inputs in SI. `correlations` are Pearson's r of the variables themselves, by pair."""

    fixed: Mapping[str, Value]
    random: Mapping[str, Distribution]
    correlations: Mapping[tuple[str, str], float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for pair in self.correlations:
            for name in pair:
                if name not in self.random:
                    raise unknown_name("uncertain input in a correlation", name, self.random)

    @property
    def nominal(self) -> dict[str, Value]:
        """Every input at its mean."""
        return {**self.fixed, **{name: dist.mean for name, dist in self.random.items()}}

    def groups(self) -> list[list[str]]:
        """The random inputs in sets that are independent of each other."""
        group = {name: {name} for name in self.random}
        for (a, b), r in self.correlations.items():
            if r:
                merged = group[a] | group[b]
                group |= dict.fromkeys(merged, merged)
        ordered = (tuple(n for n in self.random if n in members) for members in group.values())
        return [list(members) for members in dict.fromkeys(ordered)]

    def from_uniform(self, uniform: Array) -> Columns:
        """Inputs from (n, d) independent uniforms, in the order of `random`."""
        probability = dict(zip(self.random, uniform.T, strict=True))
        for names, factor in self._copulas:
            from scipy.special import ndtr, ndtri

            normal = ndtri(np.clip([probability[name] for name in names], 1e-15, 1 - 1e-15))
            probability |= dict(zip(names, ndtr(factor @ normal), strict=True))
        drawn = {name: dist.quantile(probability[name]) for name, dist in self.random.items()}
        return {name: np.array([value]) for name, value in self.fixed.items()} | drawn

    def check_correlations(self) -> None:
        """Raise now if no joint distribution has these correlations."""
        _ = self._copulas

    @cached_property
    def _copulas(self) -> list[tuple[list[str], Array]]:
        """For each correlated set, a square root of the covariance of its Gaussian copula."""
        copulas = []
        for names in (group for group in self.groups() if len(group) > 1):
            matrix = np.eye(len(names))
            for (a, b), r in self.correlations.items():
                if a in names and b in names:
                    i, j = names.index(a), names.index(b)
                    matrix[i, j] = matrix[j, i] = self._normal_correlation(a, b, r)
            values, vectors = np.linalg.eigh(matrix)
            if values[0] < -1e-6:
                raise InputError(f"The correlations of {', '.join(names)} contradict each other.")
            copulas.append((names, vectors * np.sqrt(values.clip(0)) @ vectors.T))
        return copulas

    def _normal_correlation(self, a: str, b: str, r: float) -> float:
        """The copula's correlation that gives Pearson's `r` between the two (Nataf's method)."""
        from scipy.optimize import brentq
        from scipy.special import ndtr

        nodes, weights = np.polynomial.hermite_e.hermegauss(48)
        weight = np.outer(weights, weights).ravel()
        z, other = np.repeat(nodes, len(nodes)), np.tile(nodes, len(nodes))
        first = self.random[a].quantile(ndtr(z))

        def pearson(rho: float) -> float:
            second = self.random[b].quantile(ndtr(rho * z + np.sqrt(1 - rho**2) * other))
            covariance = np.cov(first, second, aweights=weight)
            return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))

        lowest, highest = pearson(-1), pearson(1)
        if not lowest - 1e-6 <= r <= highest + 1e-6:
            raise InputError(
                f"The distributions of {a} and {b} allow a correlation from {lowest:.3f} to "
                f"{highest:.3f}; got {r}."
            )
        target = min(max(r, lowest), highest)
        return float(brentq(lambda rho: pearson(rho) - target, -1, 1))
