"""The linear estimate, corrected by what it got wrong on stored snapshots with like readings.

A Gaussian process on the residual. It needs no training for a layout, so it serves any sensors,
and far from every stored snapshot it falls back to the linear estimate.
"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.spatial.distance import cdist

from sensorforge.arrays import Array, Columns
from sensorforge.surrogates.reconstruction.linear import LinearReconstructor, Posterior
from sensorforge.surrogates.reconstruction.prior import Prior
from sensorforge.surrogates.reconstruction.subject import Sensors, Subject

MAX_STORED = 1000  # the cost of each distinct set of live sensors grows as its cube


class KernelReconstructor(LinearReconstructor):
    """Args:
    stored: (snapshots, r) coefficients of the prior's modes.
    length: Of the kernel, relative to the spread of the linear estimates.
    ridge: The share of a stored residual that is taken for noise.
    """

    method = "kernel"

    def __init__(
        self, subject: Subject, prior: Prior, stored: Array, length: float, ridge: float
    ) -> None:
        super().__init__(subject, prior)
        kept = np.random.default_rng(0).permutation(len(stored))[:MAX_STORED]
        self.stored = stored if len(stored) <= MAX_STORED else stored[np.sort(kept)]
        self.length, self.ridge = length, ridge

    def state(self) -> tuple[dict[str, Any], Columns]:
        return {"length": self.length, "ridge": self.ridge}, {"stored": self.stored}

    @classmethod
    def restore(
        cls, subject: Subject, prior: Prior, settings: dict[str, Any], arrays: Columns, device: str
    ) -> "KernelReconstructor":
        return cls(subject, prior, arrays["stored"], **settings)

    def estimate(self, sensors: Sensors, with_error: bool) -> tuple[Array, Array | None]:
        posterior = self.posterior(sensors)
        coefficients = posterior.coefficients(sensors.readings)
        novelty = np.ones(len(coefficients))
        for group, row in enumerate(posterior.first):
            if sensors.live[row].any():
                rows = posterior.group == group
                own = slice(group, group + 1)
                alone = Posterior(
                    *(np.zeros(1, int),) * 2, posterior.whiten[own], posterior.directions[own]
                )
                correction, novelty[rows] = self._correct(sensors, row, alone, coefficients[rows])
                coefficients[rows] += correction
        if not with_error:
            return self.synthesise(coefficients), None
        unresolved = self.unresolved(posterior).astype(np.float32)[posterior.group]
        variance = unresolved * novelty[:, None].astype(np.float32) + self.prior.leftover
        return self.synthesise(coefficients), np.sqrt(variance, dtype=np.float32)

    def _correct(
        self, sensors: Sensors, row: int, layout: Posterior, estimates: Array
    ) -> tuple[Array, Array]:
        """For rows with one layout: the change to their coefficients, and the variance left."""
        rows = np.array([row])
        readings = self.stored @ sensors.gather(self.prior.modes, rows)[0].T
        scatter = np.sqrt(sensors.gather(self.prior.leftover, rows) + sensors.noise[row] ** 2)
        # Seeded by entry, so that the order of the sensors makes no difference.
        entries = sensors.stencil.entries[row % len(sensors.stencil.entries), :, 0]
        noise = [np.random.default_rng(entry).standard_normal(len(readings)) for entry in entries]
        known = layout.coefficients((readings + scatter * np.transpose(noise)) * sensors.live[row])
        # Distance is between the estimated fields, which span at most k directions.
        metric = np.sqrt(self.prior.energy)
        basis = (
            metric[:, None]
            * np.linalg.qr((layout.directions[0] * metric).T[:, sensors.live[row]])[0]
        )
        points = known @ basis
        reach = self.length * np.sqrt(points.var(axis=0).sum()) + 1e-30

        def kernel(others: Array) -> Array:
            distance = np.sqrt(5) * cdist(others, points) / reach  # Matérn 5/2
            return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance))

        gram = kernel(points)
        gram[np.diag_indices_from(gram)] += self.ridge
        factor, similar = (
            cho_factor(gram, lower=True, check_finite=False),
            kernel(estimates @ basis),
        )
        explained = np.square(solve_triangular(factor[0], similar.T, lower=True)).sum(axis=0)
        correction = similar @ cho_solve(factor, self.stored - known, check_finite=False)
        return correction, (1 - explained).clip(0) + self.ridge
