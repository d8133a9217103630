"""More wakes from the solved ones, so that the network cannot learn the chaotic runs by heart.

A snapshot may be mirrored, which is exact. A chaotic one is also warped a little, as if its
vortices had drifted otherwise; the regular ones must be learnt to their last digit.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sensorforge.arrays import Array
from sensorforge.physics.wake.solver import FLUID, X, Y

SETTLED = 2.5  # s. Until then the cylinder's spin has set the wake's side.


class Augment:
    """Alters (n, m) fields, given their rows in the (rows,) `reynolds` and `time`.

    Args:
        shift: The warp's standard deviation, in metres.
        gain: That of the vortices' relative strength.
    """

    def __init__(
        self, reynolds: Array, time: Array, device: torch.device, shift: float, gain: float
    ) -> None:
        def floats(values: Array) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        chaos = np.interp(reynolds, [1500, 4000], [0, 1]) * np.interp(time, [1.5, 3], [0, 1])
        self.chaos, self.mirrored = floats(chaos), floats(np.where(time > SETTLED, 0.5, 0))
        x, y = np.meshgrid(X, Y)
        free = np.interp(np.hypot(x - 0.5, y - 0.5), [0.14, 0.45], [0, 1])
        free *= np.interp(x, [0.4, 0.7], [0, 1])
        # grid_sample counts each axis from -1 to 1. Nothing moves across the channel's edges.
        along = shift * np.interp(x, [1.85, 2], [1, 0])
        self.reach = floats(free * np.stack([along, 2 * shift * np.sin(np.pi * y), gain + 0 * x]))
        self.cells, self.fluid = floats(np.stack([x - 1, 2 * y - 1], axis=-1)), floats(FLUID)

    def __call__(self, fields: Tensor, rows: Tensor) -> Tensor:
        fields, count = fields.view(-1, 1, *FLUID.shape), len(fields)
        luck = torch.rand(2, count, 1, 1, 1, device=fields.device)
        fields = torch.where(
            luck[0] < self.mirrored[rows].view(-1, 1, 1, 1), fields.flip(2), fields
        )
        coarse = torch.randn(count, 3, 3, 6, device=fields.device)
        coarse *= self.chaos[rows].view(-1, 1, 1, 1) * (1.5 * luck[1]).clamp_max(1)
        # Cubic to a middling grid and linear from there: as smooth, at a fraction of the cost.
        smooth = functional.interpolate(coarse, (17, 33), mode="bicubic", align_corners=True)
        change = functional.interpolate(smooth, FLUID.shape, mode="bilinear") * self.reach
        grid = self.cells + change[:, :2].permute(0, 2, 3, 1)
        warped = functional.grid_sample(fields, grid, "bicubic", "border", align_corners=False)
        return ((1 + (warped - 1) * (1 + change[:, 2:])).clamp_min(0) * self.fluid).flatten(1)
