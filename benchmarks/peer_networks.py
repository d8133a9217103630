"""The H-FNO paper's nine architectures, each from (n, x, r, 6) inputs to (n, x, r, 2) fields.

The inputs are the probe's four features and each cell's two coordinates. The sizes suit a CPU and
a minute's training; the paper's would take a few hundred steps in that time.
"""

import os
from collections.abc import Callable
from functools import partial

import torch
from monai.networks.blocks import Convolution
from monai.networks.nets import FullyConnectedNet, SegResNet, UNet, ViTAutoEnc
from neuralop.layers.spectral_convolution import SpectralConv
from neuralop.models import FNO
from torch import Tensor, nn

from sensorforge.physics.rtd.probe import GRID
from sensorforge.surrogates.hfno import HFNO, Architecture

os.environ["DDE_BACKEND"] = "pytorch"  # read when deepxde is imported
from deepxde.nn.pytorch import DeepONetCartesianProd

FEATURES, INPUTS, OUTPUTS = 4, 6, 2
WIDTH, MODES, LAYERS = 24, (6, 4), 3  # of the three Fourier networks: the shipped model's
BOTH_SIGNS = tuple(2 * m for m in MODES)


class ChannelsFirst(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, fields: Tensor) -> Tensor:
        out = self.inner(fields.movedim(-1, 1))
        return (out[0] if isinstance(out, tuple) else out).movedim(1, -1)


class Perceptron(nn.Module):
    """From the features to every cell at once."""

    def __init__(self) -> None:
        super().__init__()
        cells = GRID[0] * GRID[1] * OUTPUTS
        self.inner = FullyConnectedNet(FEATURES, cells, [128] * 3, act="gelu")

    def forward(self, fields: Tensor) -> Tensor:
        return self.inner(fields[:, 0, 0, :FEATURES]).view(-1, *GRID, OUTPUTS)


class DeepONet(nn.Module):
    """The branch takes the features, and the trunk each cell's place in the grid."""

    def __init__(self) -> None:
        super().__init__()
        branch, trunk = [FEATURES, 96, 96, 64 * OUTPUTS], [2, 64, 64, 64]
        self.inner = DeepONetCartesianProd(
            branch, trunk, "gelu", "He normal", OUTPUTS, "split_branch"
        )
        self.cells = torch.cartesian_prod(*(torch.linspace(-2, 2, size) for size in GRID))

    def forward(self, fields: Tensor) -> Tensor:
        return self.inner((fields[:, 0, 0, :FEATURES], self.cells)).view(-1, *GRID, OUTPUTS)


class UFNO(nn.Module):
    """Put together from library parts: the later Fourier layers gain a U-Net branch."""

    def __init__(self) -> None:
        super().__init__()
        self.lift = nn.Conv2d(INPUTS, WIDTH, 1)
        self.layers = nn.ModuleList(
            nn.ModuleList([SpectralConv(WIDTH, WIDTH, BOTH_SIGNS), nn.Conv2d(WIDTH, WIDTH, 1)])
            for _ in range(LAYERS)
        )
        for branches in self.layers[(LAYERS + 1) // 2 :]:
            branches.append(UNet(2, WIDTH, WIDTH, (WIDTH,) * 3, (2, 2), act="gelu", norm=None))
        self.project = nn.Sequential(nn.Conv2d(WIDTH, 32, 1), nn.GELU(), nn.Conv2d(32, OUTPUTS, 1))

    def forward(self, fields: Tensor) -> Tensor:
        v = self.lift(fields)
        for branches in self.layers:
            v = nn.functional.gelu(sum(branch(v) for branch in branches))
        return self.project(v)


def cnn() -> nn.Module:
    sizes = [INPUTS, *[WIDTH] * 4]
    layers = [Convolution(2, a, WIDTH, act="gelu", norm=None) for a in sizes[:-1]]
    return ChannelsFirst(nn.Sequential(*layers, nn.Conv2d(WIDTH, OUTPUTS, 1)))


def unet() -> nn.Module:
    # Instance norm would wipe out the features, which are constant over the grid.
    body = UNet(2, INPUTS, 16, (16, 32, 48), (2, 2), num_res_units=1, act="gelu", norm=None)
    return ChannelsFirst(nn.Sequential(body, nn.GELU(), nn.Conv2d(16, OUTPUTS, 1)))


def resnet() -> nn.Module:
    depths = {"blocks_down": (1, 1, 1), "blocks_up": (1, 1)}
    return ChannelsFirst(SegResNet(2, 16, INPUTS, OUTPUTS, act="gelu", norm="", **depths))


def vit() -> nn.Module:
    sizes = {"hidden_size": 64, "mlp_dim": 128, "num_layers": 3, "num_heads": 4}
    return ChannelsFirst(ViTAutoEnc(INPUTS, GRID, 4, OUTPUTS, spatial_dims=2, **sizes))


def fno() -> nn.Module:
    options = {"use_channel_mlp": False, "positional_embedding": None}
    whole = FNO(BOTH_SIGNS, INPUTS, OUTPUTS, WIDTH, LAYERS, **options)
    # Its own state_dict adds an entry that a parent module cannot load back.
    whole.state_dict = partial(nn.Module.state_dict, whole)
    return ChannelsFirst(whole)


NETWORKS: dict[str, tuple[str, Callable[[], nn.Module]]] = {
    "MLP": ("MONAI", Perceptron),
    "CNN": ("MONAI", cnn),
    "U-Net": ("MONAI", unet),
    "ResNet": ("MONAI", resnet),
    "ViT": ("MONAI", vit),
    "DeepONet": ("DeepXDE", DeepONet),
    "FNO": ("neuraloperator", fno),
    "U-FNO": ("neuraloperator and MONAI", lambda: ChannelsFirst(UFNO())),
    "H-FNO": ("ours", lambda: HFNO(INPUTS, OUTPUTS, Architecture(WIDTH, MODES, LAYERS, 32, 0.0))),
}
