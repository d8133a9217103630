"""The FLRNet paper's measures of a reconstruction. Fields are (n, *grid), NaN where masked."""

import numpy as np

from sensorforge.arrays import Array


def mean_absolute_error(made: Array, truth: Array) -> Array:
    """(n,) over the cells that have a value."""
    return np.asarray(np.nanmean(np.abs(made - truth).reshape(len(truth), -1), 1, dtype=float))


def unexplained(made: Array, truth: Array) -> tuple[Array, Array]:
    """(n,) each: the fraction of variance unexplained (FVU), and the spectral bias.

    After Kiessling and Thor (2022). The cutoff wavenumber halves the truth's variance. The bias is
    (high - low) / (high + low) of the residual's energy: 1 if all of it lies above the cutoff.
    """
    wavenumber = _wavenumbers(truth.shape[1:]).ravel()
    order = np.argsort(wavenumber, kind="stable")
    signal, residual = (_power(field)[:, order] for field in (truth, truth - made))
    total = signal.sum(axis=1)
    half = (signal.cumsum(axis=1) < total[:, None] / 2).sum(axis=1)
    low = (residual * (wavenumber[order] <= wavenumber[order][half, None])).sum(axis=1)
    missed = residual.sum(axis=1)
    return missed / total, (missed - 2 * low) / np.maximum(missed, 1e-300)


def energy_ratio(made: Array, truth: Array) -> Array:
    """The energy of `made` over the truth's, at 1, 2, ... waves along the longest axis."""
    longest = max(truth.shape[1:])
    shell = np.rint(_wavenumbers(truth.shape[1:]).ravel() * longest).astype(int)
    ours, theirs = (np.bincount(shell, _power(field).sum(axis=0)) for field in (made, truth))
    return np.asarray(ours[1 : longest // 2 + 1] / theirs[1 : longest // 2 + 1])


def _power(fields: Array) -> Array:
    """(n, cells) the spectrum of each field about its mean, which also stands in masked cells."""
    from scipy.fft import fftn

    axes = tuple(range(1, fields.ndim))
    centred = np.nan_to_num(fields - np.nanmean(fields, axes, keepdims=True))
    return np.asarray(np.abs(fftn(centred, axes=axes)) ** 2, dtype=float).reshape(len(fields), -1)


def _wavenumbers(shape: tuple[int, ...]) -> Array:
    """In waves per cell."""
    axes = np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij")
    return np.asarray(np.sqrt(sum(axis**2 for axis in axes)))
