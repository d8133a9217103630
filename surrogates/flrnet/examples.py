"""Training examples: random snapshots, read by random sets of noisy sensors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from sensorforge.arrays import Array
from sensorforge.domain import Stencil
from sensorforge.surrogates.flrnet.network import FLRNet, Observed
from sensorforge.surrogates.flrnet.settings import Readings


@dataclass(frozen=True)
class Examples:
    """Snapshots to learn from, and where sensors may be.

    Attributes:
        fields: (n, m), NaN where masked.
        sites: Shaped (families, sites). A layout is drawn from the sites of one family.
        chances: (n,) how often to draw each snapshot; by default, equally.
        augment: Alters a batch of (n, m) fields, zero where masked, given their rows.
    """

    fields: Array
    sites: Stencil
    chances: Array | None = None
    augment: Callable[[Tensor, Tensor], Tensor] | None = None


class Sampler:
    """Draws batches on the network's device, in its scaled units."""

    def __init__(self, network: FLRNet, mean: Array, examples: Examples, plan: Readings) -> None:
        self.network, self.plan, self.augment = network, plan, examples.augment
        self.device = network.modes.device
        self.fields, self.mean = self._floats(examples.fields), self._floats(mean)
        self.entries = torch.tensor(examples.sites.entries, device=self.device)
        self.weights = self._floats(examples.sites.weights)
        given = examples.chances
        chances = torch.ones_like(self.fields[:, 0]) if given is None else self._floats(given)
        self.cumulative = chances.cumsum(0) / chances.sum()

    def snapshots(self, count: int) -> Tensor:
        """(count, m) departures from the mean."""
        rows = torch.searchsorted(self.cumulative[:-1], torch.rand(count, device=self.device))
        fields = self.fields[rows]
        fields = self.augment(fields, rows) if self.augment else fields
        return (fields - self.mean) * ((self.network.spread > 0) / self.network.size)

    def observe(self, fields: Tensor) -> Observed:
        """The fields as a new layout each would read them."""
        count, (least, most) = len(fields), self.plan.counts
        families, sites = self.entries.shape[:2]
        family = torch.randint(families, (count, 1), device=self.device)
        site = torch.randint(sites, (count, most), device=self.device)
        entries, weights = self.entries[family, site], self.weights[family, site]
        readings = (fields.gather(1, entries.flatten(1)).view_as(weights) * weights).sum(dim=-1)
        live = torch.arange(1, most + 1, device=self.device) <= self._between(
            least, most + 1, count
        )
        chance = torch.rand(count, 1, device=self.device) / self.plan.noisy_share
        noise = self._between(*self.plan.noise, count) * (chance < 1)
        readings = torch.where(live, readings + noise * torch.randn_like(readings), torch.nan)
        return self.network.observe(entries, weights, readings, (noise * (chance < 0.5))[:, 0])

    def _between(self, low: float, high: float, count: int) -> Tensor:
        return low * (torch.rand(count, 1, device=self.device) * math.log(high / low)).exp()

    def _floats(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device).nan_to_num_()
