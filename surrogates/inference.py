"""Run a stored surrogate's networks, on the CPU or a GPU, in cache-sized pieces."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sensorforge.arrays import Array, Columns
from sensorforge.errors import InputError
from sensorforge.physics.sensor import Sensor
from sensorforge.surrogates.gpu import Graphed, full_precision, in_pieces
from sensorforge.surrogates.hfno import Architecture
from sensorforge.surrogates.modelfile import ModelFile
from sensorforge.surrogates.networks import FieldNet, OperatorNet, ScalarHead

# Values in one layer's activations, per thread. Larger pieces fall out of the cache.
CPU_PIECE = 2**19
GPU_PIECE = 2**26

Network = TypeVar("Network", bound=nn.Module)


def choose_device(name: str) -> torch.device:
    """ "auto" takes a CUDA device if there is one."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device='cuda' was asked for, but torch sees no GPU. Use 'auto' or 'cpu'.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def new_head(layout: dict[str, Any]) -> ScalarHead:
    sizes = layout["features"], tuple(layout["head"]), layout["scalars"]
    return ScalarHead(*sizes, layout["architecture"]["dropout"], layout.get("carriers", 0))


def new_field_net(layout: dict[str, Any]) -> FieldNet | OperatorNet:
    sizes = layout["architecture"] | {"modes": tuple(layout["architecture"]["modes"])}
    channels = sum(part.stop - part.start for part in channel_slices(layout).values())
    common = tuple(layout["grid"]), channels, Architecture(**sizes)
    if "maps" in layout:
        inputs, carriers = layout["maps"]
        return OperatorNet(inputs, carriers, *common)
    return FieldNet(layout["features"], *common)


def channel_slices(layout: dict[str, Any]) -> dict[str, slice]:
    """Which of the H-FNO's output channels hold each field."""
    slices, start = {}, 0
    for name, components in layout["fields"].items():
        slices[name] = slice(start, start := start + int(np.prod(components)))
    return slices


def scaled(features: Array, scaling: Columns) -> Tensor:
    """Centre and scale in the features' own precision, and only then round to float32."""
    centre, scale = (scaling[name].astype(features.dtype) for name in ("centre", "scale"))
    return torch.from_numpy(((features - centre) / scale).astype(np.float32, copy=False))


def _copy(target: Array, values: Tensor) -> None:
    if values.is_cuda:
        torch.from_numpy(target).copy_(values)
        return
    for component in range(target.shape[-1]):  # far faster than one strided copy
        target[..., component] = values.numpy()[..., component]


class Networks:
    """Both networks of a model file. Each is built when first used."""

    def __init__(self, stored: ModelFile, device: str) -> None:
        self.stored, self.device = stored, choose_device(device)
        self.scaling, self._channels = stored.part("features"), channel_slices(stored.layout)

    @torch.inference_mode()
    def scalars(self, sensor: Sensor, features: Array, mask: Array | None) -> Array:
        x = scaled(sensor.head_stimulus(features).values, self.scaling)
        head, gains = self._head, self._on_device(mask)
        size = max(self.stored.layout["head"]) * math.prod(x.shape[1:-1])
        pieces: list[Tensor] = []
        in_pieces(
            lambda rows: pieces.append(head(x[rows].to(self.device), gains).T.cpu()),
            len(x),
            self._rows_per_piece(size),
        )
        return torch.cat(pieces, dim=1).numpy().T

    @torch.inference_mode()
    def fields(
        self, sensor: Sensor, features: Array, names: list[str], mask: Array | None
    ) -> Columns:
        layout, gains, maps = (
            self.stored.layout,
            self._on_device(mask),
            sensor.field_stimulus(features),
        )
        x = scaled(features, self.scaling) if maps is None else torch.from_numpy(maps.values)
        grid = [size * sensor.refinement for size in layout["grid"]]
        out = {n: np.empty((len(x), *grid, *layout["fields"][n]), "f4") for n in names}
        size = math.prod(layout["grid"]) * layout["architecture"]["width"]
        # One row is all launches and no work, so a GPU replays it from a recording.
        replay = (
            self.device.type == "cuda" and len(x) == 1 and mask is None and sensor.refinement == 1
        )

        def fill(rows: slice) -> None:
            given = x[rows].to(self.device)
            values = self._replayed(given) if replay else self._field_net(given, mask=gains)
            for name, target in out.items():
                piece = target[rows].reshape(*values.shape[:-1], -1)
                _copy(piece, values[..., self._channels[name]])

        with full_precision():
            in_pieces(fill, len(x), self._rows_per_piece(size))
        return out

    @cached_property
    def _head(self) -> ScalarHead:
        return self._restored(new_head, "head")

    @cached_property
    def _field_net(self) -> Callable[..., Tensor]:
        network = self._restored(new_field_net, "field")
        if isinstance(network, FieldNet):
            return partial(network, folded=network.fold(blank=True))
        return network

    @cached_property
    def _replayed(self) -> Graphed[Tensor]:
        return Graphed(self._field_net)

    def _restored(self, build: Callable[[dict[str, Any]], Network], prefix: str) -> Network:
        weights = {name: torch.from_numpy(a) for name, a in self.stored.part(prefix).items()}
        try:
            with torch.random.fork_rng([]):  # leave the user's random stream as it was
                network = build(self.stored.layout)
            network.load_state_dict(weights)
        except (KeyError, RuntimeError, TypeError) as error:
            raise InputError(f"The model file's weights do not fit its layout: {error}") from None
        return network.to(self.device).eval().requires_grad_(False)

    def _rows_per_piece(self, values_per_row: int) -> int:
        on_gpu = self.device.type == "cuda"
        return max(
            (GPU_PIECE if on_gpu else CPU_PIECE * torch.get_num_threads()) // values_per_row, 1
        )

    def _on_device(self, mask: Array | None) -> Tensor | None:
        return None if mask is None else torch.from_numpy(mask).to(self.device)
