"""The waves that make up the pressure on the capsule, and the networks' inputs.

Everything is relative to the free field on the axis, which takes out the source's own wave.
What is left still ripples up to fifty times along the capsule, because each end sends a wave back
along it. So the networks give three slowly varying amplitudes, and the phases are exact.
Features are (n, 5): the wavenumber; the source's x, radius and angle; and the spacing.
"""

import numpy as np

from sensorforge.arrays import Array, Columns, wrapped
from sensorforge.physics.array.housing import HOUSING
from sensorforge.physics.sensor import Stimulus

VOLUME_VELOCITY = 1e-4  # m^3/s, root mean square
REFERENCE_PRESSURE = 20e-6


def wavenumber(x: Columns) -> Array:
    return 2 * np.pi * x["frequency"] / x["sound_speed"]


def strength(x: Columns) -> Array:
    """Pressure times distance in the free field, which is i * strength * exp(-ikr) / r."""
    return x["density"] * x["frequency"] * VOLUME_VELOCITY / 2


def features_of(x: Columns) -> Array:
    y, z = x["source_y"], x["source_z"]
    parts = wavenumber(x), x["source_x"], np.hypot(y, z), np.arctan2(z, y), x["spacing"]
    return np.stack(np.broadcast_arrays(*parts), axis=1)


def axis_distance(features: Array, along: Array | float) -> Array:
    """(n, points) distances from the source to points of the axis."""
    return np.sqrt(np.square(along - features[:, 1:2]) + np.square(features[:, 2:3]))


def axis_wave(features: Array, along: Array) -> Array:
    """(n, points) free field of a unit source, on the axis."""
    distance = axis_distance(features, along)
    return np.exp(-1j * features[:, :1] * distance) / distance


def level_and_phase(x: Columns, distance: Array, real: Array, imaginary: Array) -> Columns:
    """Of a pressure that is this complex factor times the free field at (n, points) distances."""
    gain = np.sqrt(np.square(real) + np.square(imaginary))
    size = strength(x)[:, None] / REFERENCE_PRESSURE * gain / distance
    phase = np.pi / 2 - wavenumber(x)[:, None] * distance + np.arctan2(imaginary, real)
    return {"level": 20 * np.log10(size), "phase": wrapped(phase)}


def stimulus(features: Array, along: Array, extra: list[Array]) -> Stimulus:
    """The inputs and the three carriers at (n, points) or (1, points) positions along the axis."""
    k, source_x, source_r = (features[:, i : i + 1] for i in range(3))
    distance, size = axis_distance(features, along), k * HOUSING.radius
    nearness = 1 / distance
    channels = [size, np.log(size), (along - source_x) * nearness, nearness]
    channels += [size * source_r * nearness, *extra]
    carriers = [np.ones(1, np.float32), np.zeros(1, np.float32)]
    for side in (-1, 1):
        end = side * HOUSING.straight / 2
        to_end, travelled = axis_distance(features, end), side * (end - along)
        fading = 1 / (1 + np.maximum(travelled, 0) / (3 * HOUSING.radius))
        delay = wrapped(k * (distance - to_end - travelled)).astype(np.float32)
        gain = (fading * distance / to_end).astype(np.float32)
        channels += [(end - source_x) / to_end, fading]
        carriers += [gain * np.cos(delay), gain * np.sin(delay)]
    return Stimulus.of(channels, carriers)
