"""The convolutional variational autoencoder, with Fourier features at every stage.

Fields cross it as (n, height, width, components), scaled to order one, and latent codes as
(n, cells, channels).
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sensorforge.surrogates.flrnet.settings import Autoencoder

SLOPE = 0.2


def latent_grid(shape: tuple[int, ...], sizes: Autoencoder) -> tuple[int, int]:
    """The latent grid of a field's. A grid that does not divide evenly is padded."""
    factor = sizes.patch * 2 ** len(sizes.channels)
    return math.ceil(shape[0] / factor), math.ceil(shape[1] / factor)


class FourierConvolution(nn.Module):
    """A 3 x 3 convolution of its input joined with the Fourier features of position.

    The features are the same in every row, so their part of the sum is computed once a batch.
    """

    features: Tensor

    def __init__(self, inputs: int, outputs: int, features: Tensor, level: int) -> None:
        super().__init__()
        self.main = _convolution(inputs, outputs, 3)
        self.place = (
            nn.Conv2d(len(features), outputs, 3, 1, 1, bias=False) if len(features) else None
        )
        pooled = functional.avg_pool2d(features, level) if self.place else features
        self.register_buffer("features", pooled[None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.main(x)
        return out.add_(self.place(self.features)) if self.place else out


class Encoder(nn.Module):
    """From a field to the mean and log-variance of its latent code."""

    def __init__(self, shape: tuple[int, int, int], sizes: Autoencoder) -> None:
        super().__init__()
        features, layers = _fourier_features(shape, sizes, seed=1), list[nn.Module]()
        self.padded, self.patch = features.shape[1:], sizes.patch
        channels = (shape[2] * sizes.patch**2, *sizes.channels)
        for stage, (inputs, outputs) in enumerate(pairwise(channels)):
            level = sizes.patch * 2**stage
            layers += [*_stage(inputs, outputs, features, level), nn.MaxPool2d(2)]
        self.stages = nn.Sequential(*layers, nn.Conv2d(channels[-1], 2 * sizes.latent, 3, 1, 1))

    def forward(self, field: Tensor) -> tuple[Tensor, Tensor]:
        margins = (0, self.padded[1] - field.shape[2], 0, self.padded[0] - field.shape[1])
        x = functional.pad(field.permute(0, 3, 1, 2), margins)
        x = functional.pixel_unshuffle(x, self.patch).contiguous(memory_format=torch.channels_last)
        mean, log_variance = self.stages(x).float().permute(0, 2, 3, 1).flatten(1, 2).chunk(2, -1)
        return mean, log_variance.clamp(-12, 6)


class Decoder(nn.Module):
    """From a latent code to the field, and to the logarithm of its expected absolute error."""

    def __init__(self, shape: tuple[int, int, int], sizes: Autoencoder) -> None:
        super().__init__()
        self.shape, self.patch, self.grid = shape, sizes.patch, latent_grid(shape, sizes)
        features = _fourier_features(shape, sizes, seed=2)
        channels = (sizes.channels[-1], *sizes.channels[::-1])
        layers: list[nn.Module] = [_convolution(sizes.latent, channels[0], 3), _activation()]
        for stage, (inputs, outputs) in enumerate(pairwise(channels), start=1):
            level = sizes.patch * 2 ** (len(sizes.channels) - stage)
            layers.append(nn.Upsample(scale_factor=2, mode="bilinear"))
            layers += _stage(inputs, outputs, features, level)
        self.stages, folded = nn.Sequential(*layers), shape[2] * sizes.patch**2
        self.value = FourierConvolution(channels[-1], folded, features, sizes.patch)
        self.error = nn.Conv2d(channels[-1], folded, 3, 1, 1)
        with torch.no_grad():
            self.value.main.weight.mul_(0.1)

    def forward(self, latent: Tensor, with_error: bool = False) -> tuple[Tensor, Tensor | None]:
        x = self.stages(torch.unflatten(latent, 1, self.grid).permute(0, 3, 1, 2))
        return self._unfold(self.value(x)), self._unfold(self.error(x)) if with_error else None

    def _unfold(self, x: Tensor) -> Tensor:
        x = functional.pixel_shuffle(x, self.patch)[:, :, : self.shape[0], : self.shape[1]]
        return x.permute(0, 2, 3, 1).float()


def _stage(inputs: int, outputs: int, features: Tensor, level: int) -> list[nn.Module]:
    wide = FourierConvolution(inputs, outputs, features, level)
    return [wide, _activation(), _convolution(outputs, outputs, 1), _activation()]


def _activation() -> nn.Module:
    return nn.LeakyReLU(SLOPE, inplace=True)


def _convolution(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    nn.init.kaiming_normal_(layer.weight, SLOPE)  # the default fades the signal over ten layers
    return layer


def _fourier_features(shape: tuple[int, ...], sizes: Autoencoder, seed: int) -> Tensor:
    """(2 x frequencies, height, width) on the padded grid."""
    from numpy.random import RandomState  # whose stream is frozen, so no file need store it

    factor = sizes.patch * 2 ** len(sizes.channels)
    axes = [torch.linspace(0, 1, cells * factor) for cells in latent_grid(shape, sizes)]
    drawn = RandomState(seed).standard_normal((sizes.frequencies, 2)).clip(-2, 2)
    frequencies = torch.tensor(drawn * sizes.frequency_scale, dtype=torch.float32)
    position = torch.stack(torch.meshgrid(*axes, indexing="ij"))
    angles = 2 * math.pi * torch.einsum("fd,dhw->fhw", frequencies, position)
    return torch.cat([angles.sin(), angles.cos()])
