"""Train a network: Adam with cosine decay, early stopping, mixed precision and checkpoints."""

import hashlib
import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sensorforge.errors import InputError, ModelError
from sensorforge.files import atomic
from sensorforge.parallel import progress

Pairs = tuple[Tensor, Tensor]  # inputs and targets, with the samples along axis 0
Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Schedule:
    """How to train. The defaults are the paper's."""

    epochs: int = 500
    batch: int = 20
    rate: float = 1e-3
    final_rate: float = 1e-5
    weight_decay: float = 1e-4
    patience: int = 50
    mixed_precision: bool | None = None
    """float16 on a GPU, bfloat16 on a CPU. None turns it on for a GPU only."""
    seed: int = 0


def relative_l2(predicted: Tensor, target: Tensor) -> Tensor:
    """The mean over samples of |error| / |target|, skipping cells where the target is NaN."""
    if predicted.shape != target.shape:
        raise ValueError(f"Predicted shape {predicted.shape} differs from target {target.shape}.")
    known = target.nan_to_num()
    error = (predicted - known) * ~target.isnan()
    ratio: Tensor = error.flatten(1).norm(dim=1) / known.flatten(1).norm(dim=1).clamp_min(1e-30)
    return ratio.mean()


def train(
    network: nn.Module,
    training: Pairs,
    validation: Pairs,
    schedule: Schedule,
    loss: Loss = relative_l2,
    checkpoint: Path | None = None,
) -> list[float]:
    """Fit `network` on its own device, and leave it with the weights that validated best.

    Args:
        checkpoint: Written after every epoch. If it exists, training goes on from it, to the
            same result as if it had never stopped.

    Returns:
        The validation loss after each epoch.
    """
    device = next(network.parameters()).device
    on_gpu = device.type == "cuda"
    mixed = on_gpu if schedule.mixed_precision is None else schedule.mixed_precision
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=schedule.weight_decay, fused=True
    )
    scaler = torch.GradScaler(device.type, enabled=mixed and on_gpu)
    parts: dict[str, Any] = {"network": network, "optimizer": optimizer, "scaler": scaler}
    job = _fingerprint(network, schedule, (*training, *validation))
    history: list[float] = []
    best = deepcopy(network.state_dict())
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if saved["job"] != job:
            raise InputError(f"{checkpoint} belongs to other data or settings. Move it away.")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        history, best = saved["history"], saved["best"]

    inputs, targets = (tensor.to(device) for tensor in training)
    for epoch in progress(range(len(history), schedule.epochs), "Training"):
        if history and epoch - history.index(min(history)) > schedule.patience:
            break
        decay = (1 + math.cos(math.pi * epoch / max(schedule.epochs - 1, 1))) / 2
        optimizer.param_groups[0]["lr"] = schedule.final_rate * (1 - decay) + schedule.rate * decay
        network.train()
        with torch.random.fork_rng([device] if on_gpu else []):
            torch.manual_seed(schedule.seed * 1_000_003 + epoch)
            for rows in torch.split(torch.randperm(len(inputs)), schedule.batch):
                with torch.autocast(device.type, enabled=mixed):
                    predicted = network(inputs[rows])
                optimizer.zero_grad()
                torch.autograd.backward(scaler.scale(loss(predicted.float(), targets[rows])))
                scaler.step(optimizer)
                scaler.update()
        history.append(_score(network, validation, loss, schedule.batch))
        if not math.isfinite(history[-1]):
            raise ModelError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        if history[-1] == min(history):
            best = deepcopy(network.state_dict())
        if checkpoint:
            states = {name: part.state_dict() for name, part in parts.items()}
            with atomic(checkpoint) as temporary:
                torch.save({**states, "job": job, "history": history, "best": best}, temporary)
    network.load_state_dict(best)
    network.eval()
    return history


@torch.no_grad()
def _score(network: nn.Module, data: Pairs, loss: Loss, batch: int) -> float:
    network.eval()
    device = next(network.parameters()).device
    batches = zip(torch.split(data[0], batch), torch.split(data[1], batch), strict=True)
    total = sum(len(x) * float(loss(network(x.to(device)), y.to(device))) for x, y in batches)
    return total / len(data[0])


def _fingerprint(network: nn.Module, schedule: Schedule, data: tuple[Tensor, ...]) -> str:
    shapes = [tuple(tensor.shape) for tensor in network.state_dict().values()]
    digest = hashlib.sha256(f"{schedule} {shapes}".encode())
    for tensor in data:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
