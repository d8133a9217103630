"""NSGA-II and differential evolution in the unit cube, from pymoo's operators.

pymoo's own loops keep an object for each design, which costs many times what scoring it does.
These keep the population as arrays. Axes: n designs, d variables, m objectives.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.functions import load_function
from pymoo.operators.crossover.binx import mut_binomial
from pymoo.operators.crossover.dex import bounce_back, de_differential
from pymoo.operators.crossover.sbx import cross_sbx
from pymoo.operators.mutation.pm import mut_pm

from sensorforge.arrays import Array


@dataclass(frozen=True)
class Population:
    unit: Array  # (n, d)
    objectives: Array  # (n, m), finite, to minimise
    violation: Array  # (n,), 0 for a feasible design

    def __getitem__(self, rows: Array) -> "Population":
        return Population(self.unit[rows], self.objectives[rows], self.violation[rows])

    def __add__(self, other: "Population") -> "Population":
        return Population(*map(np.concatenate, zip(*map(_arrays, (self, other)), strict=True)))


class Nsga2:
    """For several objectives. The population is kept in order, best first."""

    def __init__(self, first: Population, rng: np.random.Generator) -> None:
        self.size, self.rng = len(first.unit), rng
        self.population = self._fittest(first)

    def ask(self) -> Array:
        unit, pairs = self.population.unit, -(-self.size // 2)
        parents = unit[self.rng.integers(self.size, size=(2, 2, pairs)).min(axis=0)]  # tournaments
        spread, chance = np.full((pairs, 1), 15.0), np.full((pairs, 1), 0.5)
        children = cross_sbx(parents, *_box(unit), spread, chance, chance, random_state=self.rng)
        return _mutated(np.vstack(children)[: self.size], 1.0, self.rng)

    def tell(self, children: Population) -> None:
        self.population = self._fittest(self.population + children)

    def _fittest(self, pool: Population) -> Population:
        """Feasible designs by rank and crowding, then their repeats, then the least infeasible."""
        feasible = np.flatnonzero(pool.violation == 0)
        distinct = feasible[np.unique(pool.objectives[feasible], axis=0, return_index=True)[1]]
        rank, crowding = np.full(len(pool.unit), np.inf), np.zeros(len(pool.unit))
        room = self.size
        fronts = _sorter().do(pool.objectives[distinct], n_stop_if_ranked=room)
        for number, front in enumerate(distinct[rows] for rows in fronts):
            rank[front] = number
            crowding[front] = _crowding(pool.objectives[front], max(len(front) - room, 0))
            room -= len(front)
        return pool[np.lexsort((-crowding, rank, pool.violation))[: self.size]]


class DifferentialEvolution:
    """DE/rand/1/bin, for one objective. Each trial competes only with the design it came from."""

    def __init__(self, first: Population, rng: np.random.Generator) -> None:
        self.population, self.rng = first, rng

    def ask(self) -> Array:
        unit, rng = self.population.unit, self.rng
        # Three other designs for each, all different.
        shifts = rng.choice(len(unit) - 1, (3, 1), replace=False) + 1
        order = rng.permutation(len(unit))
        parents = unit[order[(np.argsort(order) + shifts) % len(unit)]]
        donors = de_differential(parents, 0.5, random_state=rng)
        donors = bounce_back(donors, parents[0], *_box(unit), random_state=rng)
        taken = mut_binomial(*unit.shape, 0.9, random_state=rng)
        return _mutated(np.where(taken, donors, unit), 0.1, rng)

    def tell(self, trials: Population) -> None:
        old, count = self.population, len(trials.unit)
        no_worse = trials.objectives[:, 0] <= old.objectives[:, 0]
        wins = np.where(
            trials.violation == old.violation, no_worse, trials.violation < old.violation
        )
        self.population = (old + trials)[np.arange(count) + count * wins]


def nondominated(objectives: Array) -> Array:
    """The rows of (n, m) objectives that no other beats in every one."""
    return np.asarray(_sorter().do(objectives, only_non_dominated_front=True))


def _sorter() -> Any:
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting  # slow to import

    return NonDominatedSorting()


def _crowding(front: Array, surplus: int) -> Array:
    """How much room each of a front's distinct points has."""
    front = front[:, np.ptp(front, axis=0) > 0]
    if len(front) <= max(front.shape[1], 2):
        return np.full(len(front), np.inf)
    # Both measures are found again after each removal, which spreads the front far more evenly.
    # The first reads outside its arrays where points tie in an objective, as they can among three.
    measure = load_function("calc_pcd" if front.shape[1] == 2 else "calc_mnn")
    return np.asarray(measure(front, n_remove=surplus))


def _mutated(unit: Array, share: float, rng: np.random.Generator) -> Array:
    """Polynomial mutation of about one variable in each of this share of the designs."""
    count, size = unit.shape
    chance = min(1 / size, 0.5) * (rng.random(count) < share)
    spread = np.full(count, 20.0)
    return np.asarray(mut_pm(unit, *_box(unit), spread, chance, False, random_state=rng))


def _box(unit: Array) -> tuple[Array, Array]:
    return np.zeros(unit.shape[1]), np.ones(unit.shape[1])


def _arrays(population: Population) -> tuple[Array, ...]:
    return population.unit, population.objectives, population.violation
