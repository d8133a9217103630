"""Sensor layouts in the wake: the paper's three, and random ones to train on. (x, y) in metres."""

import numpy as np

from sensorforge.arrays import Array
from sensorforge.physics.wake.solver import FLUID, X, Y

RING_ROW, RING_COLUMN, RING_CELLS = 64, 66, 22  # the paper's circle of sensors, in cells


def random_layout(count: int, seed: int) -> Array:
    """(count, 2) cell centres on a Latin hypercube, behind the cylinder's centre and its ring."""
    from scipy.stats import qmc

    sampler = qmc.LatinHypercube(2, rng=seed)
    while True:
        low, high = [RING_COLUMN, 0], [len(X), len(Y)]
        columns, rows = qmc.scale(sampler.random(count), low, high).astype(int).T
        if (np.hypot(rows - RING_ROW, columns - RING_COLUMN) > RING_CELLS).all():
            return np.column_stack([X[columns], Y[rows]])


def ring_layout(count: int) -> Array:
    """Evenly spaced around the cylinder's downstream side."""
    angles = np.radians(np.linspace(-80, 80, count, endpoint=False))
    columns = np.rint(RING_COLUMN + RING_CELLS * np.cos(angles)).astype(int)
    rows = np.rint(RING_ROW + RING_CELLS * np.sin(angles)).astype(int)
    return np.column_stack([X[columns], Y[rows]])


def edge_layout(count: int, seed: int) -> Array:
    """Half along each side of the channel."""
    rng, sides = np.random.default_rng(seed), []
    for row, share in ((1, count // 2), (-2, count - count // 2)):
        along = (np.arange(share) + rng.random(share)) / share
        columns = RING_COLUMN + (along * (len(X) - RING_COLUMN)).astype(int)
        sides.append(np.column_stack([X[columns], np.full(share, Y[row])]))
    return np.concatenate(sides)


def paper_layouts(seed: int = 0) -> dict[str, Array]:
    """The five layouts of the paper's Table 3."""
    random = {f"random {count}": random_layout(count, seed) for count in (8, 16, 32)}
    return random | {"ring 32": ring_layout(32), "edge 32": edge_layout(32, seed)}


def site_families(seed: int, sites: int = 4096) -> Array:
    """(families, sites, 2): places from which to draw a layout, as engineers might choose them."""
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(X, Y)
    radius, off_axis = np.hypot(x - 0.5, y - 0.5), np.abs(y - 0.5)
    behind, street = x > 0.5, (x > 0.6) * np.exp(-((off_axis / 0.3) ** 4))
    densities = [np.ones_like(x)] * 24 + [behind] * 44 + [street + 0.02] * 24
    densities += [off_axis > 0.5 - width for width in (0.02, 0.06) for _ in range(2)]
    densities += [behind & (off_axis > 0.48)] * 3 + [radius < 0.14, radius < 0.25]
    densities += [behind & (np.abs(radius - 0.185) < 0.012)] * 3
    for _ in range(24):  # clusters, and rakes along or across the flow
        centre, widths = rng.random(2) * [2, 1], 0.01 * 100 ** rng.random(2)
        widths[rng.integers(2)] = rng.uniform(0.15, 0.8)
        densities.append(
            np.exp(-(((x - centre[0]) / widths[0]) ** 2 + ((y - centre[1]) / widths[1]) ** 2))
        )
    chances = [(density * FLUID).ravel() for density in densities]
    cells = np.array([rng.choice(x.size, sites, p=chance / chance.sum()) for chance in chances])
    shift = rng.uniform(-0.49, 0.49, (*cells.shape, 2)) * (rng.random((*cells.shape, 1)) < 0.5)
    return np.asarray(np.stack([x.ravel()[cells], y.ravel()[cells]], -1) + shift * (X[1] - X[0]))
