"""The network that runs after training: sensors to tokens, tokens to a code, a code to a field.

On a 2-D grid the decoder may be the autoencoder's. Without one, the code is the coefficients of
the prior's modes, which suits any mesh and trains in seconds.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sensorforge.domain import Domain
from sensorforge.errors import InputError
from sensorforge.surrogates.flrnet.attention import SensorEncoder
from sensorforge.surrogates.flrnet.autoencoder import Decoder
from sensorforge.surrogates.flrnet.settings import Attention, Autoencoder
from sensorforge.surrogates.reconstruction.prior import Prior

OCTAVES = 6  # of a sensor's position
READING_FEATURES = 6


class Observed(NamedTuple):
    """What the sensor encoder takes."""

    tokens: Tensor
    live: Tensor
    linear: Tensor


class FLRNet(nn.Module):
    """Fields are (n, m) departures from the prior's mean, in its overall standard deviations."""

    modes: Tensor
    sites: Tensor
    spread: Tensor

    def __init__(
        self, domain: Domain, prior: Prior, attention: Attention, autoencoder: Autoencoder | None
    ) -> None:
        super().__init__()
        self.attention, self.autoencoder = attention, autoencoder
        self.size = math.sqrt(prior.energy.sum() + prior.floor)
        rank, points = prior.modes.shape[1], domain.points
        variance = prior.variance / self.size**2
        doubt = (prior.leftover + prior.nugget) / self.size**2 + 1e-5  # float32 must invert it
        unit = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1)
        tables = {
            "modes": prior.modes / self.size,
            "sites": np.column_stack([prior.leftover / self.size**2, doubt, unit]),
            "spread": np.sqrt(variance + 0.01) * domain.known,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)
        self.decoder, latent = None, (1, rank)
        if autoencoder:
            if domain.mask.ndim != 2 or not domain.gridded:
                raise InputError("The convolutional autoencoder needs a field on a 2-D grid.")
            height, width = domain.mask.shape
            self.decoder = Decoder((height, width, domain.components), autoencoder)
            latent = (math.prod(self.decoder.grid), autoencoder.latent)
        features = 2 * rank + 2 * OCTAVES * points.shape[1] + READING_FEATURES
        self.encoder = SensorEncoder(features, rank, *latent, attention)

    @torch.no_grad()
    def observe(
        self, entries: Tensor, weights: Tensor, readings: Tensor, noise: Tensor
    ) -> Observed:
        """Describe each sensor by its reading, its position, and the modes' values there.

        Args:
            entries, weights: (n, k, s), the sensors' stencil.
            readings: (n, k), NaN for a dead sensor.
            noise: (n,) standard deviation of the readings; 0 if not stated.
        """
        live = ~readings.isnan()
        y, weights = readings.nan_to_num()[..., None], weights[..., None]
        modes = (self.modes[entries] * weights).sum(dim=2) * live[..., None]
        site = (self.sites[entries] * weights).sum(dim=2)
        noise = noise[:, None, None].expand_as(y)
        doubt = torch.where(live[..., None], site[..., 1:2] + noise.square(), 1.0)
        spread = (modes.square().sum(dim=-1, keepdim=True) + doubt).sqrt()
        modes, z = modes / spread, y / spread
        linear, surprise = modes.new_zeros(len(y), modes.shape[-1]), torch.zeros_like(y)
        if self.attention.linear_start:
            gram = modes @ modes.mT + torch.diag_embed((doubt / spread.square())[..., 0])
            inverse = torch.linalg.inv_ex(gram).inverse
            pull = inverse @ z
            linear = (modes.mT @ pull)[..., 0]
            surprise = pull / inverse.diagonal(dim1=1, dim2=2)[..., None].abs().sqrt()
        octaves = math.pi * 2.0 ** torch.arange(OCTAVES, device=y.device)
        angles = (site[..., 2:, None] * octaves).flatten(2)
        z = 3 * (z / 3).asinh()
        values = [3 * z, 3 * y, surprise.asinh(), spread.log(), (50 * noise).asinh(), noise > 0]
        tokens = torch.cat([3 * modes, 3 * modes * z, angles.sin(), angles.cos(), *values], dim=-1)
        return Observed(tokens * live[..., None], live, linear)

    def decode(
        self, mean: Tensor, log_variance: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The field of a code and, given the code's variance, its uncalibrated error map."""
        if self.decoder is None:
            field = mean[:, 0] @ self.modes.T
            if log_variance is None:
                return field, None
            return field, (
                log_variance[:, 0].exp() @ self.modes.square().T + self.sites[:, 0]
            ).sqrt()
        value, log_error = self.decoder(mean, log_variance is not None)
        error = None if log_error is None else 0.1 * log_error.flatten(1).clamp(-9, 6).exp()
        return value.flatten(1) * self.spread, None if error is None else error * self.spread
