"""The rectilinear grid that a field lies on. It may differ from row to row."""

import itertools
from dataclasses import dataclass

import numpy as np

from sensorforge.arrays import Array, Columns


@dataclass(frozen=True)
class Grid:
    """Cell faces in metres, by axis name: each (n, cells + 1), or (1, cells + 1) if shared.

    In an axisymmetric grid the last axis is the radius.
    """

    faces: Columns
    axisymmetric: bool = False

    @property
    def coordinates(self) -> Columns:
        """Cell centres by axis name: each (n, cells)."""
        return {name: midpoints(faces) for name, faces in self.faces.items()}

    def volumes(self) -> Array:
        """(n, *grid) cell sizes, to weigh a mean with."""
        spans = list(self.faces.values())
        if self.axisymmetric:
            spans[-1] = np.pi * spans[-1] ** 2
        volume = np.ones(1)
        for axis, span in enumerate(spans):
            volume = volume[..., None] * np.diff(span).reshape(len(span), *[1] * axis, -1)
        return volume

    def value_at(self, field: Array, point: list[Array]) -> Array:
        """Interpolate an (n, *grid) field at one point per row; NaN in a solid or off the grid."""
        rows = np.arange(len(field))
        inside = np.ones(len(field), dtype=bool)
        home, pairs = [], []
        for faces, position in zip(self.faces.values(), point, strict=True):
            faces = np.broadcast_to(faces, (len(field), faces.shape[1]))
            centres, position = midpoints(faces), np.broadcast_to(position, len(field))
            slack = 1e-9 * (faces[:, -1] - faces[:, 0])
            inside &= (position >= faces[:, 0] - slack) & (position <= faces[:, -1] + slack)
            home.append((faces[:, 1:-1] < position[:, None]).sum(axis=1))
            below = (centres[:, 1:-1] < position[:, None]).sum(axis=1)
            start, end = centres[rows, below], centres[rows, below + 1]
            share = np.clip((position - start) / (end - start), 0, 1)
            pairs.append([(below, 1 - share), (below + 1, share)])
        total, weight = np.zeros(len(field)), np.zeros(len(field))
        for corner in itertools.product(*pairs):
            cells, shares = zip(*corner, strict=True)
            value = field[(rows, *cells)]
            share = np.prod(shares, axis=0) * np.isfinite(value)  # next to a wall, skip the solid
            total, weight = total + share * np.nan_to_num(value), weight + share
        inside &= np.isfinite(field[(rows, *home)])
        return np.where(inside, total / np.where(inside, weight, 1), np.nan)


def midpoints(faces: Array) -> Array:
    """Cell centres along the last axis."""
    return np.asarray((faces[..., 1:] + faces[..., :-1]) / 2)
