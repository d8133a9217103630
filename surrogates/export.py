"""A bundled surrogate's networks as ONNX files, and the same surrogate running on those files.

The networks work on dimensionless numbers; the sensor's exact physics stays around them.
"""

import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sensorforge.arrays import Array, Columns
from sensorforge.physics.sensor import Sensor
from sensorforge.surrogates.inference import Networks, channel_slices
from sensorforge.surrogates.networks import ScalarHead, modulated
from sensorforge.surrogates.surrogate import NetworkSource, Surrogate

SCALARS, FIELDS = "scalars.onnx", "fields.onnx"


class _Graph(nn.Module):
    """A network with its features' scaling, which is done in float64 before it."""

    centre: Tensor
    scale: Tensor

    def __init__(self, network: Any, scaling: Columns | None) -> None:
        super().__init__()
        self.network, self.is_scaled = network, scaling is not None
        for name, values in (scaling or {}).items():
            self.register_buffer(name, torch.from_numpy(values).double())

    def forward(self, stimulus: Tensor) -> Tensor:
        x = ((stimulus - self.centre) / self.scale).float() if self.is_scaled else stimulus
        if not isinstance(head := self.network, ScalarHead):
            fields: Tensor = self.network(x)
            return fields
        # The head's own `forward` takes len(x), which would fix the number of rows.
        flat = x.flatten(0, -2)
        out = modulated(
            head.read_out(head.hidden(flat[:, : head.features])), flat[:, head.features :]
        )
        return out.reshape(x.shape[0], -1)


def write_networks(model: Surrogate, folder: Path) -> None:
    """`scalars.onnx` takes any number of rows, and `fields.onnx` one row at a time."""
    networks, sensor = Networks(model.stored, "cpu"), model.sensor
    features = sensor.features(
        sensor.place(np.linspace([0.3], [0.7], 3).repeat(sensor.sampled_dimensions, 1))
    )
    points, maps = _stimuli(sensor, features)
    graphs = [
        (SCALARS, _Graph(networks._head, networks.scaling), points, [{0: "rows"}]),
        (
            FIELDS,
            _Graph(networks._field_net, networks.scaling if maps.ndim == 2 else None),
            maps[:1],
            None,
        ),
    ]
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it lists the operators of libraries that are not installed
    try:
        for name, graph, example, sizes in graphs:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                graph(given := torch.tensor(example))  # fills caches, which must not be traced
                names = {"input_names": ["stimulus"], "output_names": [Path(name).stem]}
                options: Any = names | {
                    "dynamic_shapes": sizes,
                    "external_data": False,
                    "verbose": False,
                }
                torch.onnx.export(graph.eval(), (given,), folder / name, dynamo=True, **options)
    finally:
        logger.setLevel(level)


def running_on(model: Surrogate, folder: Path) -> Surrogate:
    """The same sensor, with ONNX Runtime in the place of torch."""
    import onnxruntime

    sessions = [onnxruntime.InferenceSession(folder / name) for name in (SCALARS, FIELDS)]
    runtime: Any = _Runtime(model.stored.layout, *sessions)
    twin = Surrogate(model.stored, "cpu")
    twin._plain = NetworkSource(lambda: runtime, model.sensor)
    return twin._with_source(twin._plain)


@dataclass(frozen=True)
class _Runtime:
    """Stands in for Networks."""

    layout: dict[str, Any]
    head: Any
    field_net: Any
    device = torch.device("cpu")

    def scalars(self, sensor: Sensor, features: Array, mask: None) -> Array:
        stimulus = sensor.head_stimulus(features).values.astype(np.float64)
        return np.asarray(self.head.run(None, {"stimulus": stimulus})[0])

    def fields(self, sensor: Sensor, features: Array, names: list[str], mask: None) -> Columns:
        rows = [
            self.field_net.run(None, {"stimulus": row[None]})[0]
            for row in _stimuli(sensor, features)[1]
        ]
        values, channels = np.concatenate(rows), channel_slices(self.layout)
        shapes = {name: (*values.shape[:-1], *self.layout["fields"][name]) for name in names}
        return {name: values[..., channels[name]].reshape(shapes[name]).copy() for name in names}


def _stimuli(sensor: Sensor, features: Array) -> tuple[Array, Array]:
    """What the two graphs take."""
    maps = sensor.field_stimulus(features)
    points = sensor.head_stimulus(features).values.astype(np.float64)
    return points, features.astype(np.float64) if maps is None else np.ascontiguousarray(
        maps.values
    )
