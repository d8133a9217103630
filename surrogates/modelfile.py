"""The model file: one HDF5 file of plain arrays and JSON. Reading it needs no torch."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sensorforge import hdf5
from sensorforge.arrays import Columns
from sensorforge.errors import InputError

MODEL_FORMAT = ("sensorforge-model", 1)


@dataclass(frozen=True)
class ModelFile:
    """A trained surrogate, as stored.

    Attributes:
        layout: What it takes to rebuild the networks around `arrays`.
        arrays: Weights as `head.*` and `field.*`, the feature scaling as `features.*`, and the
            calibrated interval widths as `margin.<output>`.
    """

    sensor: str
    layout: dict[str, Any]
    arrays: Columns
    card: dict[str, Any] = field(default_factory=dict)

    def part(self, prefix: str) -> Columns:
        """The arrays under one prefix, without it."""
        lead = f"{prefix}."
        return {n.removeprefix(lead): a for n, a in self.arrays.items() if n.startswith(lead)}

    def digest(self) -> str:
        """SHA-256 of all the arrays: it identifies the model, and reveals a damaged file."""
        digest = hashlib.sha256()
        for name in sorted(self.arrays):
            digest.update(name.encode() + np.ascontiguousarray(self.arrays[name]).tobytes())
        return digest.hexdigest()

    def save(self, path: Path, compress: bool = False) -> None:
        meta = {"sensor": self.sensor, "layout": self.layout, "card": self.card}
        contents = hdf5.Contents(self.arrays, meta=meta | {"sha256": self.digest()})
        hdf5.write(path, contents, *MODEL_FORMAT, compress)

    @classmethod
    def open(cls, path: Path) -> "ModelFile":
        contents = hdf5.read(path, *MODEL_FORMAT)
        meta = contents.meta
        if meta.keys() >= {"sensor", "layout", "card", "sha256"}:
            stored = cls(meta["sensor"], meta["layout"], contents.arrays, meta["card"])
            if stored.digest() == meta["sha256"]:
                return stored
        raise InputError(f"{path} is damaged: its contents do not match their checksum.")
