"""The perceptual loss: how far apart two fields look to Inception-V3, trained on ImageNet."""

from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor, nn

from sensorforge.errors import InputError

WEIGHTS = "inception_v3.tv_in1k"


def inception(file: Path | None = None) -> nn.Module:
    """Images to 2,048 pooled features. The weights come from `file`, or else from Hugging Face."""
    try:
        timm = import_module("timm")
    except ImportError:
        raise InputError(
            'The perceptual loss needs timm: pip install ".[perceptual]" in the checkout.'
        ) from None
    source = {"file": str(file)} if file else None
    network: nn.Module = timm.create_model(
        WEIGHTS, pretrained=True, num_classes=0, pretrained_cfg_overlay=source
    )
    return network.eval().requires_grad_(False)


def perceptual_distance(features: nn.Module, made: Tensor, truth: Tensor) -> Tensor:
    """The squared distance between features, for (n, height, width, components) of order one."""

    def seen(field: Tensor) -> Tensor:
        grey = field.permute(0, 3, 1, 2).flatten(0, 1)[:, None].expand(-1, 3, -1, -1)
        found: Tensor = features(grey.contiguous(memory_format=torch.channels_last))
        return found.float()

    with torch.no_grad():
        target = seen(truth)
    return (seen(made) - target).square().sum(dim=1).mean()
