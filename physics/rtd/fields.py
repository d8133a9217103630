"""The probe's two unit fields: their sizes, their first instants, and the H-FNO's input.

One is the response to a step in the process temperature, and the other to heating.
Axes: n rows, x along the probe, r across it.
"""

import numpy as np

from sensorforge.arrays import Array
from sensorforge.physics.rtd.probe import ELEMENT_RADIUS, ELEMENT_SPAN, ELEMENT_VOLUME, Probe

NAMES = ("step", "heating")


def sizes(probe: Probe) -> Array:
    """(2, n) rough root mean squares of the two fields, which they are learnt in units of."""
    age, skin = probe.age, _half_space(probe.biot[:, None], probe.age[:, None], _depths(probe))
    bulk = -np.expm1(-np.square(probe.decay * age) / (age + 0.3))
    heating = 0.4 * age / (1 + 10 * age) + 0.12 * age / (1 + np.sqrt(age))
    return np.stack(np.broadcast_arrays(np.sqrt(np.square(skin).mean(axis=1)) + bulk, heating))


def first_instants(probe: Probe, refinement: int) -> Array:
    """(2, n, x, r) fields while heat has moved so little that every surface is as if flat."""
    biot, fourier, x, r = _spread(probe, np.maximum(probe.fourier, 1e-200), refinement)
    side, tip = _half_space(biot, fourier, 1 - r) / np.sqrt(r), _half_space(biot, fourier, x)
    heated = probe.fourier[:, None, None] / ELEMENT_VOLUME * _element(x, r, fourier / 2)
    return np.stack(np.broadcast_arrays(side + tip - side * tip, heated))


def stimulus(probe: Probe, refinement: int) -> list[Array]:
    """The H-FNO's input channels, each of which broadcasts to (n, x, r).

    They are the probe's numbers, where each cell lies, and how far each boundary reaches.
    """
    from scipy.special import erf

    biot, age, x, r = _spread(probe, probe.age, refinement)
    to_root, size = probe.length[:, None, None] - x, sizes(probe)[0, :, None, None]
    along = Probe(probe.biot[:, None, None], probe.length[:, None, None], age)
    from_element = np.hypot(np.maximum(np.abs(x - 1) - 0.5, 0), r)
    return [
        *probe.features().T[..., None, None],
        np.log((x + 0.5) / (to_root + 1)),
        r,
        _half_space(biot, age, 1 - r) / size,
        _half_space(biot, age, x) / size,
        erf(to_root / (2 * np.sqrt(age))),
        np.expm1(along.log_fin(x)) / np.expm1(along.log_fin(0.0)),
        1 / (1 + 3 * np.hypot(to_root, 1 - r)),
        _element(x, r, age / (2 + 60 * age)),
        1 / (1 + 3 * from_element),
        np.exp(-np.abs(x - 1) / np.sqrt(age)),
    ]


def _spread(probe: Probe, time: Array, refinement: int) -> tuple[Array, Array, Array, Array]:
    x, r = probe.centres(refinement)
    return probe.biot[:, None, None], time[:, None, None], x[:, :, None], r[:, None, :]


def _depths(probe: Probe) -> Array:
    return 1 - probe.centres()[1]


def _half_space(biot: Array, fourier: Array, depth: Array) -> Array:
    """The rise below a flat surface that meets a unit step by convection."""
    from scipy.special import erfcx

    scaled = depth / (2 * np.sqrt(fourier))
    gap = erfcx(scaled) - erfcx(scaled + biot * np.sqrt(fourier))
    return np.exp(-np.square(scaled)) * gap


def _element(x: Array, r: Array, fourier: Array) -> Array:
    """1 in the element and 0 outside, with edges blurred by diffusion."""
    from scipy.special import erf

    blur, (near, far) = 2 * np.sqrt(fourier), ELEMENT_SPAN
    along = erf((far - x) / blur) + erf((x - near) / blur)
    across = erf((ELEMENT_RADIUS - r) / blur) + erf((ELEMENT_RADIUS + r) / blur)
    return along * across / 4
