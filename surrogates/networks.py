"""The two networks of a surrogate. Both take (n, f) features already scaled to about [-1, 1]."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from sensorforge.surrogates.hfno import HFNO, Architecture, gelu


@dataclass(frozen=True)
class Folded:
    """What a FieldNet computes the same way for every row."""

    basis: Tensor  # (1 + f, *grid, width): the first layer at zero, and its change per feature
    mixings: list[Tensor]


class FieldNet(nn.Module):
    """An H-FNO from a few numbers to (n, *grid, channels), as a departure from the mean field.

    Its input channels are the features, constant over the grid, and fixed maps: the cell indices,
    the mask and the mean field. The first layer is affine in them, so it is computed once for a
    basis and only combined per row.
    """

    mean: Tensor
    spread: Tensor
    valid: Tensor

    def __init__(
        self, features: int, grid: tuple[int, ...], channels: int, architecture: Architecture
    ) -> None:
        super().__init__()
        architecture.check(grid)
        self.features = features
        self.operator = HFNO(features + len(grid) + 1 + channels, channels, architecture)
        self.register_buffer("mean", torch.zeros(*grid, channels))
        self.register_buffer("spread", torch.ones(channels))
        self.register_buffer("valid", torch.ones(*grid, 1))

    def adapt(self, fields: Tensor) -> None:
        """Take the mask, mean and spread from (n, *grid, channels) training fields."""
        self.valid.copy_(fields[0, ..., :1].isfinite())
        self.mean.copy_(fields.mean(0).nan_to_num())
        self.spread.copy_((fields - self.mean).square().flatten(0, -2).nanmean(0).sqrt() + 1e-12)

    def input_fields(self, features: Tensor) -> Tensor:
        """The operator's input: (n, *grid, inputs)."""
        grid = self.mean.shape[:-1]
        axes = [torch.linspace(-1, 1, size, device=features.device) for size in grid]
        mean = self.mean / (self.mean.square().flatten(0, -2).mean(0).sqrt() + 1e-12)
        fixed = torch.cat(
            [torch.stack(torch.meshgrid(axes, indexing="ij"), -1), self.valid, mean], -1
        )
        constant = features.view(len(features), *[1] * len(grid), -1).expand(-1, *grid, -1)
        return torch.cat([constant, fixed.expand(len(features), *fixed.shape)], -1)

    def fold(self) -> Folded:
        points = torch.eye(self.features + 1, device=self.mean.device)[:, 1:].contiguous()
        first = self.operator.start(self.input_fields(points))
        return Folded(torch.cat([first[:1], first[1:] - first[:1]]), self.operator.mixings())

    def forward(
        self, features: Tensor, folded: Folded | None = None, mask: Tensor | None = None
    ) -> Tensor:
        folded = folded or self.fold()
        first = torch.addmm(folded.basis[0].flatten(), features, folded.basis[1:].flatten(1))
        first = first.view(len(features), *folded.basis.shape[1:])
        departure = self.operator.finish(first, folded.mixings, mask)
        return torch.addcmul(self.mean, departure, self.spread)


class ScalarHead(nn.Module):
    """A small perceptron from features to (n, outputs), with dropout before its last layer."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self, features: int, hidden: tuple[int, ...], outputs: int, dropout: float
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.stack = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise((features, *hidden)))
        self.last = nn.Linear(hidden[-1], outputs)
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("spread", torch.ones(outputs))

    def adapt(self, scalars: Tensor) -> None:
        """Take the mean and spread from (n, outputs) training values."""
        self.mean.copy_(scalars.mean(0))
        self.spread.copy_(scalars.std(0) + 1e-12)

    def forward(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        """`mask` holds frozen dropout gains, one for each unit of the last hidden layer."""
        return self.read_out(self.hidden(features), mask)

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
