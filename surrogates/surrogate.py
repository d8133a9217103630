"""A trained surrogate behind the Model interface. torch loads only when a network first runs."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.contract import Model
from sensorforge.errors import InputError, unknown_name
from sensorforge.physics.sensor import Sensor, SensorModel, find_sensor
from sensorforge.surrogates.intervals import half_width
from sensorforge.surrogates.modelfile import ModelFile

if TYPE_CHECKING:
    from sensorforge.surrogates.inference import Networks

DEVICES = ("auto", "cpu", "cuda")
GPU_CHUNK_FACTOR = 32


@dataclass(frozen=True)
class NetworkSource:
    """The networks as a Source, with one frozen set of dropout gains or none."""

    networks: Callable[[], "Networks"]
    sensor: Sensor
    head_mask: Array | None = None
    field_mask: Array | None = None

    def scalars(self, features: Array) -> Array:
        return self.networks().scalars(self.sensor, features, self.head_mask)

    def fields(self, features: Array, names: list[str]) -> Columns:
        return self.networks().fields(self.sensor, features, names, self.field_mask)


class Surrogate(SensorModel):
    """A sensor's physics around its trained networks."""

    has_dropout = True
    rounding = 2e-7  # the networks run in float32

    def __init__(self, stored: ModelFile, device: str = "auto") -> None:
        if device not in DEVICES:
            raise unknown_name("device", device, DEVICES)

        @cache
        def networks() -> "Networks":
            from sensorforge.surrogates.inference import Networks

            return Networks(stored, device)

        self.stored, self._plain = stored, NetworkSource(networks, find_sensor(stored.sensor))
        self._masked = self._plain
        super().__init__(self._plain.sensor, self._plain, self._plain)
        if device == "cuda":
            networks()  # fail now if there is none

    @property
    def device(self) -> str:
        """Where the networks run: "cpu" or "cuda"."""
        return self._plain.networks().device.type

    @property
    def card(self) -> dict[str, Any]:
        layout, card = deepcopy(self.stored.layout), super().card
        provenance = card["provenance"] | self.stored.card.get("provenance", {})
        return (card | deepcopy(self.stored.card)) | {
            "network": layout["architecture"] | {"grid": layout["grid"], "head": layout["head"]},
            "provenance": provenance | {"sha256": self.stored.digest()},
        }

    def _with_sensor(self, sensor: Sensor) -> "Surrogate":
        return self._with_source(replace(self._masked, sensor=sensor))

    def _with_source(self, source: NetworkSource) -> "Surrogate":
        model = copy(self)  # its anchor stays the plain network: one correction for all
        model._masked = source
        SensorModel.__init__(model, source.sensor, source, self._plain)
        return model

    def _realizations(self, count: int, seed: int) -> list[Model]:
        layout, rng = self.stored.layout, np.random.default_rng(seed)
        keep = 1 - layout["architecture"]["dropout"]
        sizes = layout["head"][-1], layout["architecture"]["projection"]
        pairs = list(zip(sizes, layout.get("dropout_gains", (1, 1)), strict=True))
        models: list[Model] = []
        for _ in range(count):
            head, field = (
                (1 + gain * ((rng.random(size) < keep) / keep - 1)).astype(np.float32)
                for size, gain in pairs
            )
            models.append(
                self._with_source(replace(self._masked, head_mask=head, field_mask=field))
            )
        return models

    def _margin(self, name: str, x: Columns, values: Array) -> Array | float:
        if name in self.sensor.exact:
            return 0.0
        if self.outputs[name].is_field and self.sensor.refinement > 1:
            raise InputError(
                f"The interval of '{name}' is calibrated only on the model's own grid."
            )
        return half_width(self, self.stored.arrays, name, x, values)

    def _chunk_rows(self, outputs: list[str]) -> int:
        on_gpu = not set(outputs) <= set(self.sensor.exact) and self.device == "cuda"
        return super()._chunk_rows(outputs) * (GPU_CHUNK_FACTOR if on_gpu else 1)
