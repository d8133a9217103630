"""A small 3-D case: steady conduction in a rod with a heater off its axis, by finite volumes.

The rod is 1 in radius and 4 long. Its root is held at 0, and its tip and side are cooled at a
Biot number from 0.3 to 3. Axes: n runs, x along the rod, r, the angle, and channels.
"""

import numpy as np
import torch
from torch import Tensor

GRID, LENGTH = (16, 6, 12), 4.0
HEAT, LOG_BIOT = 0, 1  # input channels; the other two are x and r


def operators(biot: float, grid: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Minus the Laplacian's axial and radial matrices, and the radii of the cells."""
    dx, dr = LENGTH / grid[0], 1 / grid[1]
    r = (np.arange(grid[1]) + 0.5) * dr

    def chain(faces: np.ndarray) -> np.ndarray:
        inner = faces[1:-1]
        return np.diag(faces[:-1] + faces[1:]) - np.diag(inner, 1) - np.diag(inner, -1)

    axial = chain(np.r_[1 / (1 / biot + dx / 2), np.full(grid[0] - 1, 1 / dx), 2 / dx]) / dx
    radial = chain(np.r_[np.arange(grid[1]), 1 / (1 / biot + dr / 2)]) / (r * dr)[:, None]
    return axial, radial, r


def solve(heat: np.ndarray, biot: float) -> np.ndarray:
    """The temperature for (x, r, angle) heating, mode by mode in x and in the angle."""
    axial, radial, r = operators(biot, heat.shape)
    rates, shapes = np.linalg.eigh(axial)
    turn = 2 * np.pi / heat.shape[2]
    modes = np.fft.rfft(np.tensordot(shapes.T, heat, 1))
    for order in range(modes.shape[2]):
        values, vectors = np.linalg.eig(
            radial + np.diag((2 * np.sin(order * turn / 2) / turn / r) ** 2)
        )
        amounts = np.linalg.solve(vectors, modes[..., order].T) / (values[:, None] + rates)
        modes[..., order] = (vectors @ amounts).T
    return np.tensordot(shapes, np.fft.irfft(modes), 1)


def runs(count: int, seed: int, refinement: int) -> tuple[Tensor, Tensor]:
    """Inputs and temperatures on a grid this many times finer than GRID."""
    spans = zip(GRID, (LENGTH, 1, 2 * np.pi), strict=True)
    centres = [(np.arange(n * refinement) + 0.5) * span / (n * refinement) for n, span in spans]
    x, r, angle = np.meshgrid(*centres, indexing="ij")
    inputs, fields = [], []
    low, high = (0.7, 0.2, 0, 0.35, np.log(0.3)), (3.3, 0.7, 2 * np.pi, 0.5, np.log(3))
    for at, off, turn, size, log_biot in np.random.default_rng(seed).uniform(low, high, (count, 5)):
        squared = (x - at) ** 2 + r**2 + off**2 - 2 * r * off * np.cos(angle - turn)
        heat = 4 * np.exp(-squared / (2 * size**2))
        inputs.append(np.stack([heat, np.full_like(x, log_biot), x / 2 - 1, 2 * r - 1], -1))
        fields.append(solve(heat, np.exp(log_biot))[..., None])
    return torch.tensor(np.array(inputs, "f4")), torch.tensor(np.array(fields, "f4"))


def residual(inputs: Tensor, fields: Tensor) -> Tensor:
    """Minus the Laplacian less the heating, over the heating's root mean square."""
    heat, t = inputs[..., HEAT], fields[..., 0]
    biots = inputs[..., LOG_BIOT].mean((1, 2, 3)).exp().tolist()
    parts = zip(*(operators(biot, tuple(t.shape[1:])) for biot in biots), strict=True)
    axial, radial, r = (torch.tensor(np.array(part, "f4")) for part in parts)
    arc = r[:, None, :, None] * 2 * np.pi / t.shape[3]
    around = (2 * t - t.roll(1, 3) - t.roll(-1, 3)) / arc**2
    total = torch.einsum("nij,njra->nira", axial, t) + radial[:, None] @ t + around
    return (total - heat) / heat.square().mean((1, 2, 3), keepdim=True).sqrt()
