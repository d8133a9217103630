"""The channel around the cylinder: an O-grid inside a block mesh. Lengths in metres."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sensorforge.physics import openfoam

DIAMETER = 0.25
CENTRE = (0.5, 0.5)
DEPTH = 0.1  # of the single layer of cells; it has no effect

Sections = tuple[tuple[float, int, float], ...]
"""Consecutive stretches along one axis: (length, cells, last cell's size over the first's)."""


@dataclass(frozen=True)
class Channel:
    """The cells outside the O-grid's square, each direction counted away from the cylinder."""

    upstream: Sections = ((0.25, 12, 2.0),)
    downstream: Sections = ((1.25, 96, 1.0), (1.0, 12, 14.0))
    sideways: Sections = ((0.25, 18, 1.2),)
    around: int = 40
    """Cells along each side of the square."""
    radial: Sections = ((1.0, 26, 7.0),)


STANDARD = Channel()
"""2 x 1 m, so the cylinder blocks a quarter of it. A further metre of coarse cells damps the
vortices: at a fixed-pressure outlet they draw fluid back in, and stall there."""

VISCOUS = Channel(radial=((1.0, 18, 2.0),))
"""The same with thicker wall cells, for a thick boundary layer."""

WIDE = Channel(
    upstream=((2.75, 20, 25.0),),
    downstream=((1.25, 50, 1.5), (3.5, 24, 8.0)),
    sideways=((4.75, 26, 36.0),),
    around=24,
    radial=((1.0, 16, 3.0),),
)
"""32 x 40 diameters: 2.5 % blockage, for comparison with unconfined flow."""


def block_mesh(channel: Channel) -> str:
    """The blockMeshDict of a channel."""
    (cx, cy), half, radius = CENTRE, DIAMETER, DIAMETER / 2
    middle = ((2 * half, channel.around, 1.0),)
    columns = (_mirrored(channel.upstream), middle, channel.downstream)
    rows = (_mirrored(channel.sideways), middle, channel.sideways)
    xs = cx - half + np.cumsum([-_length(columns[0]), *map(_length, columns)])
    ys = cy - half + np.cumsum([-_length(rows[0]), *map(_length, rows)])

    def on_wall(angle: float) -> tuple[float, float]:
        return cx + radius * np.cos(angle), cy + radius * np.sin(angle)

    # Points 0-15 are the corners of 3 x 3 blocks; 16-19 lie on the cylinder, facing `square`.
    square, angles = [5, 6, 10, 9], np.radians([-135, -45, 45, 135])
    plane = [(x, y) for y in ys for x in xs] + [on_wall(angle) for angle in angles]
    points = np.array([(x, y, z) for z in (0, DEPTH) for x, y in plane])

    def block(ring: list[int], along: Sections, across: Sections) -> str:
        corners = " ".join(str(corner + layer) for layer in (0, len(plane)) for corner in ring)
        cells = " ".join(str(sum(part[1] for part in side)) for side in (along, across))
        return f"hex ({corners}) ({cells} 1) simpleGrading ({_graded(along)} {_graded(across)} 1)"

    def faces(*paths: list[int]) -> str:
        pairs = [pair for path in paths for pair in pairwise(path)]
        return " ".join(f"({a} {b} {b + len(plane)} {a + len(plane)})" for a, b in pairs)

    blocks, arcs = [], []
    for j, i in np.ndindex(3, 3):
        if (i, j) != (1, 1):
            first = 4 * j + i
            blocks.append(block([first, first + 1, first + 5, first + 4], columns[i], rows[j]))
    for side in range(4):
        after = (side + 1) % 4
        ring = [16 + side, square[side], square[after], 16 + after]
        blocks.append(block(ring, channel.radial, middle))
        x, y = on_wall(angles[side] + np.pi / 4)
        for layer, z in ((0, 0), (len(plane), DEPTH)):
            arcs.append(f"arc {16 + side + layer} {16 + after + layer} ({x:.12g} {y:.12g} {z})")
    patches = {
        "inlet": ("patch", faces([0, 4, 8, 12])),
        "outlet": ("patch", faces([3, 7, 11, 15])),
        "sides": ("patch", faces([0, 1, 2, 3], [12, 13, 14, 15])),
        "cylinder": ("wall", faces([16, 17, 18, 19, 16])),
    }
    boundary = [f"{name} {{ type {t}; faces ({f}); }}" for name, (t, f) in patches.items()]
    return (
        f"vertices {openfoam.listed(points)};\nblocks ({' '.join(blocks)});\n"
        f"edges ({' '.join(arcs)});\nboundary ({' '.join(boundary)});\n"
        "defaultPatch { name planes; type empty; }\n"
    )


def _length(sections: Sections) -> float:
    return sum(length for length, _, _ in sections)


def _mirrored(sections: Sections) -> Sections:
    return tuple((length, cells, 1 / growth) for length, cells, growth in reversed(sections))


def _graded(sections: Sections) -> str:
    return "(" + " ".join(f"({size} {cells} {growth})" for size, cells, growth in sections) + ")"
