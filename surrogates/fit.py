"""Train a sensor's surrogate, its H-FNO and its scalar head, on the same solver runs."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sensorforge.arrays import Columns
from sensorforge.physics.sensor import Sensor
from sensorforge.surrogates.hfno import Architecture
from sensorforge.surrogates.inference import (
    channel_slices,
    choose_device,
    new_field_net,
    new_head,
    scaled,
)
from sensorforge.surrogates.modelfile import ModelFile
from sensorforge.surrogates.regression import Regression, regress
from sensorforge.surrogates.training import Schedule, relative_l2, train


@dataclass(frozen=True)
class Settings:
    architecture: Architecture = field(default_factory=Architecture)
    schedule: Schedule = field(default_factory=Schedule)
    head: tuple[int, ...] = (48, 48)
    regression: Regression = field(default_factory=Regression)


def fit(
    sensor: Sensor,
    training: Columns,
    validation: Columns,
    settings: Settings,
    checkpoint: Path | None = None,
    device: str = "auto",
) -> ModelFile:
    """Fit both networks to tables of converged runs. `validation` decides when each stops."""
    features = [sensor.features(runs) for runs in (training, validation)]
    encoded = sensor.encode(training), sensor.encode(validation)
    scalars, fields = [part[0] for part in encoded], [part[1] for part in encoded]
    low, high = features[0].min(axis=0), features[0].max(axis=0)
    scaling = {"centre": (high + low) / 2, "scale": (high - low) / 2}
    specs = {name: sensor.outputs[name] for name in fields[0]}
    grid = next(spec.shape[: spec.grid_axes] for spec in specs.values())
    layout = {
        "features": len(low),
        "scalars": scalars[0].shape[1],
        "head": list(settings.head),
        "grid": list(grid),
        "fields": {name: list(spec.shape[len(grid) :]) for name, spec in specs.items()},
        "architecture": asdict(settings.architecture)
        | {"modes": list(settings.architecture.modes)},
    }
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.schedule.seed)
        head, network = new_head(layout), new_field_net(layout)
    x, x_check = (scaled(part, scaling) for part in features)

    y, y_check = (
        torch.from_numpy(np.concatenate([f.reshape(len(f), *grid, -1) for f in part.values()], -1))
        for part in fields
    )
    slices = channel_slices(layout).values()

    def loss(predicted: Tensor, target: Tensor) -> Tensor:
        return torch.stack([relative_l2(predicted[..., s], target[..., s]) for s in slices]).mean()

    network.adapt(x, y)
    network.to(choose_device(device))
    history = train(network, (x, y), (x_check, y_check), settings.schedule, loss, checkpoint)

    y, y_check = map(torch.from_numpy, scalars)
    regress(head, (x, y), (x_check, y_check), settings.regression)

    arrays = {f"features.{name}": values for name, values in scaling.items()}
    for prefix, module in (("head", head), ("field", network)):
        arrays |= {f"{prefix}.{n}": w.cpu().numpy() for n, w in module.state_dict().items()}
    provenance = {
        "training_runs": len(x),
        "validation_runs": len(x_check),
        "epochs": len(history),
        "parameters": sum(p.numel() for module in (head, network) for p in module.parameters()),
    }
    return ModelFile(sensor.name, layout, arrays, {"provenance": provenance})
