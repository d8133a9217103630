"""A surrogate's networks: one of two H-FNOs for its fields, and a head for its scalars."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn

from sensorforge.surrogates.hfno import HFNO, Architecture, gelu


@dataclass(frozen=True)
class Folded:
    """What a FieldNet computes the same way for every row. Each row is then [1, features] @ it."""

    first: Tensor  # (1 + f, cells * width): the first layer, before its activation
    trend: Tensor  # (1 + f, channels * cells)
    mixings: list[Tensor]


class FieldNet(nn.Module):
    """An H-FNO from a few numbers to (n, *grid, channels), as a departure from a linear trend.

    The features come scaled to about [-1, 1].
    Its input channels are the features, constant over the grid; the cell indices and the mask;
    and the training fields' mean and least-squares trend in the features. All are affine in the
    features, and so is the first layer: it is computed once for a basis, and combined per row.
    """

    trend: Tensor  # (1 + f, *grid, channels): the field at zero, and its slope in each feature
    spread: Tensor  # (channels,): the size of what the trend leaves
    valid: Tensor

    def __init__(
        self, features: int, grid: tuple[int, ...], channels: int, architecture: Architecture
    ) -> None:
        super().__init__()
        architecture.check(grid)
        self.grid = grid
        self.operator = HFNO(features + len(grid) + 1 + 2 * channels, channels, architecture)
        self.register_buffer("trend", torch.zeros(1 + features, *grid, channels))
        self.register_buffer("spread", torch.ones(channels))
        self.register_buffer("valid", torch.ones(*grid, 1))

    def adapt(self, features: Tensor, fields: Tensor) -> None:
        """Take the mask, trend and spread from (n, *grid, channels) training fields."""
        known, terms = fields.nan_to_num(), _with_one(features)
        self.valid.copy_(fields[0, ..., :1].isfinite())
        self.trend.copy_(torch.tensordot(torch.linalg.pinv(terms), known, 1))
        self.spread.copy_(_rms(known - torch.tensordot(terms, self.trend, 1)))

    def input_fields(self, features: Tensor) -> Tensor:
        """The operator's input: (n, *grid, inputs)."""
        axes = [torch.linspace(-1, 1, size, device=features.device) for size in self.grid]
        indices, mean = torch.stack(torch.meshgrid(axes, indexing="ij"), -1), self.trend[0]
        fixed = torch.cat([indices, self.valid, mean / _rms(mean)], -1)
        constant = features.view(len(features), *[1] * len(self.grid), -1)
        sloped = torch.tensordot(features, self.trend[1:], 1) / _rms(self.trend[1:])
        parts = (constant, fixed[None], sloped)
        return torch.cat([part.expand(len(features), *self.grid, -1) for part in parts], -1)

    def fold(self, blank: bool = False) -> Folded:
        """With `blank`, predictions are NaN in the masked cells, at no cost per row."""
        points = torch.eye(len(self.trend), device=self.trend.device)[:, 1:].contiguous()
        first = self.operator.start(self.input_fields(points)).flatten(1)
        trend = self.trend.masked_fill((self.valid == 0) & blank, torch.nan)
        basis = torch.cat([first[:1], first[1:] - first[:1]])
        return Folded(basis, trend.movedim(-1, 1).flatten(1), self.operator.mixings())

    def forward(
        self, features: Tensor, folded: Folded | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """The result is laid out channel by channel in memory."""
        folded, terms, count = folded or self.fold(), _with_one(features), len(features)
        first = (terms @ folded.first).view(count, *self.grid, -1)
        departure = self.operator.finish(first, folded.mixings, mask)
        trend = (terms @ folded.trend).view(count, -1, *self.grid).movedim(1, -1)
        return trend.addcmul_(departure, self.spread)


def _with_one(features: Tensor) -> Tensor:
    return nn.functional.pad(features, (1, 0), value=1.0)


def _rms(fields: Tensor) -> Tensor:
    """(channels,) root mean squares."""
    return fields.square().flatten(0, -2).mean(0).sqrt() + 1e-12


class OperatorNet(nn.Module):
    """An H-FNO from a sensor's input fields to (n, *grid, channels), on any finer grid too."""

    centre: Tensor
    scale: Tensor
    spread: Tensor

    def __init__(
        self,
        inputs: int,
        carriers: int,
        grid: tuple[int, ...],
        channels: int,
        architecture: Architecture,
    ) -> None:
        super().__init__()
        architecture.check(grid)
        self.grid, self.inputs = grid, inputs
        self.operator = HFNO(inputs, channels * max(carriers, 1), architecture)
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.register_buffer("spread", torch.ones(channels))

    def adapt(self, stimulus: Tensor, fields: Tensor) -> None:
        """Take the sizes of the channels from training data."""
        seen = stimulus[..., : self.inputs].flatten(0, -2)
        self.centre.copy_(seen.mean(0))
        self.scale.copy_(seen.std(0).where(seen.amax(0) > seen.amin(0), 1))
        spread = _rms(fields.nan_to_num())
        self.spread.copy_(spread.clamp_min(0.05 * spread.max()))

    def forward(self, stimulus: Tensor, mask: Tensor | None = None) -> Tensor:
        seen = (stimulus[..., : self.inputs] - self.centre) / self.scale
        amplitudes = self.operator(seen.contiguous(), mask, stimulus.shape[1] // self.grid[0])
        return modulated(amplitudes, stimulus[..., self.inputs :]) * self.spread


def modulated(amplitudes: Tensor, carriers: Tensor) -> Tensor:
    """The sum of amplitude times carrier, in (real, imaginary) pairs; without carriers, as is."""
    if not carriers.shape[-1]:
        return amplitudes
    parts, waves = amplitudes.chunk(carriers.shape[-1], -1), torch.split(carriers, 1, -1)
    terms = list(zip(parts[::2], parts[1::2], waves[::2], waves[1::2], strict=True))
    real = reduce(torch.add, (torch.addcmul(a * c, b, d, value=-1) for a, b, c, d in terms))
    imaginary = reduce(torch.add, (torch.addcmul(a * d, b, c) for a, b, c, d in terms))
    return torch.stack([real, imaginary], -1).flatten(-2)


class ScalarHead(nn.Module):
    """A small perceptron with dropout before its last layer.

    It maps (n, *points, features) scaled to about [-1, 1], with any carriers after them, to
    (n, points * outputs).
    """

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        features: int,
        hidden: tuple[int, ...],
        outputs: int,
        dropout: float,
        carriers: int = 0,
    ) -> None:
        super().__init__()
        self.features, self.dropout, self.carriers = features, dropout, carriers
        outputs *= max(carriers, 1)
        self.stack = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise((features, *hidden)))
        self.last = nn.Linear(hidden[-1], outputs)
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("spread", torch.ones(outputs))

    def adapt(self, scalars: Tensor) -> None:
        """Take the mean and spread from training values. Amplitudes are about 1 as they are."""
        if not self.carriers:
            self.mean.copy_(scalars.reshape(-1, len(self.mean)).mean(0))
            self.spread.copy_(scalars.reshape(-1, len(self.mean)).std(0) + 1e-12)

    def forward(self, stimulus: Tensor, mask: Tensor | None = None) -> Tensor:
        """`mask` holds frozen dropout gains, one for each unit of the last hidden layer."""
        flat = stimulus.flatten(0, -2)
        hidden = self.hidden(flat[:, : self.features])
        if self.training:
            hidden = nn.functional.dropout(hidden, self.dropout)
        out = modulated(self.read_out(hidden, mask), flat[:, self.features :])
        return out.reshape(len(stimulus), -1)

    def hidden(self, features: Tensor) -> Tensor:
        """(units, n): with the rows along the last axis, each output comes back contiguous."""
        h = features.T
        for layer in self.stack:
            assert isinstance(layer, nn.Linear)
            h = gelu(torch.addmm(layer.bias[:, None], layer.weight, h))
        return h

    def read_out(self, hidden: Tensor, mask: Tensor | None = None) -> Tensor:
        weight = self.last.weight * self.spread[:, None]
        bias = self.last.bias * self.spread + self.mean
        return torch.addmm(bias[:, None], weight if mask is None else weight * mask, hidden).T
