"""The probe in dimensionless terms, and closed-form estimates that the networks refine.

Lengths are in radii, with x from the tip to the root, and time is the Fourier number.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sensorforge.arrays import Array, Columns

HEAT_CAPACITY = 3.95e6  # J/(m^3 K)
ELEMENT_RADIUS = 1 / 3
ELEMENT_CENTRE = 1.0
ELEMENT_SPAN = (ELEMENT_CENTRE - 0.5, ELEMENT_CENTRE + 0.5)
ELEMENT_VOLUME = np.pi * ELEMENT_RADIUS**2 * (ELEMENT_SPAN[1] - ELEMENT_SPAN[0])
GRID = (64, 16)
EARLIEST = 3e-5  # before this, heat has crossed only a skin, for which there is a closed form
SETTLED = 30.0  # slowest time constants, after which nothing changes


@dataclass(frozen=True)
class Probe:
    """(n,) or (1,) values of the three numbers that decide the dimensionless solution."""

    biot: Array
    length: Array
    fourier: Array

    @classmethod
    def of(cls, x: Columns) -> "Probe":
        radius = x["diameter"] / 2
        biot = x["convection"] * radius / x["conductivity"]
        return cls(biot, x["immersion"] / radius, x["time"] / diffusion_time(x))

    @classmethod
    def from_features(cls, features: Array) -> "Probe":
        biot, length, age = np.exp(features[:, :3].T)
        progress = features[:, 3]
        return cls(biot, length, age * -np.log1p(-progress) / progress)

    def features(self) -> Array:
        """(n, 4). The last two both tell the time: one well at first, and one near the end."""
        held = self.held
        parts = np.log(self.biot), np.log(self.length), np.log(held.age), held.progress
        return np.stack(np.broadcast_arrays(*parts), axis=1)

    @cached_property
    def held(self) -> "Probe":
        """The same probe, at the nearest time that the solver is asked about."""
        return self.at(np.clip(self.fourier, EARLIEST, SETTLED / self.rate))

    def at(self, fourier: Array) -> "Probe":
        return replace(self, fourier=fourier)

    @cached_property
    def decay(self) -> Array:
        """The first root of m J1(m) = Bi J0(m), from the continued fraction, to 0.15 %."""
        half = 36 * self.biot + 96
        root = np.sqrt(np.square(half) - 384 * self.biot * (self.biot + 12))
        return np.sqrt(384 * self.biot / (half + root))

    @cached_property
    def rate(self) -> Array:
        """About the rate at which the slowest mode dies away."""
        cooled = self.biot * self.length
        axial = np.pi / 2 * (1 + cooled / (cooled + 2.5)) / self.length
        return np.square(self.decay) + np.square(axial)

    @cached_property
    def progress(self) -> Array:
        """0 at the start and 1 at steady state."""
        return -np.expm1(-self.rate * self.fourier / 2)

    @cached_property
    def age(self) -> Array:
        """The Fourier number at first, levelling off as the probe settles."""
        return 2 * self.progress / self.rate

    def log_fin(self, x: Array | float = ELEMENT_CENTRE) -> Array:
        """ln of the root's share in the settled temperature at x, for a fin with a cooled tip."""
        echo = (self.decay - self.biot) / (self.decay + self.biot)
        here, root = (np.log1p(echo * np.exp(-2 * self.decay * at)) for at in (x, self.length))
        return here - root - self.decay * (self.length - x)

    @cached_property
    def resistance(self) -> Array:
        """About the settled rise of the element for unit heating: a constriction and a fin."""
        return 0.15 + np.tanh(self.decay * (self.length - 1)) / (np.pi * self.decay)

    def centres(self, refinement: int = 1) -> tuple[Array, Array]:
        """The cell centres along x, (n, cells), and along the radius, (1, cells)."""
        along, across = self.faces(refinement)
        return (along[:, 1:] + along[:, :-1]) / 2, (across[:, 1:] + across[:, :-1]) / 2

    def faces(self, refinement: int = 1) -> tuple[Array, Array]:
        """Cell faces, which crowd toward the tip, the root and the side."""
        along, across = (np.linspace(0, 1, size * refinement + 1)[None] for size in GRID)
        length = self.length[:, None]
        odds = 0.5 / (length + 1) * ((2 * length + 1) * (length + 1)) ** along
        x = np.clip(((length + 1) * odds - 0.5) / (1 + odds), 0, length)
        return x, 0.8 * np.sin(np.pi / 2 * across) + 0.2 * across


def diffusion_time(x: Columns) -> Array:
    """The seconds in one unit of the Fourier number."""
    return HEAT_CAPACITY * np.square(x["diameter"] / 2) / x["conductivity"]


def heating(x: Columns) -> Array:
    """The kelvins in one unit of the response to heating."""
    return x["heat_power"] / (x["conductivity"] * x["diameter"] / 2)


def step(x: Columns) -> Array:
    return x["process_temperature"] - x["ambient_temperature"]
