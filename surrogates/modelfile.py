"""The model file: one HDF5 file of plain arrays and JSON. Reading it needs no torch."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sensorforge import hdf5
from sensorforge.arrays import Columns
from sensorforge.errors import InputError

MODEL_FORMAT = ("sensorforge-model", 1)
MAX_CELLS = 50_000_000  # of a grid that a layout declares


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
        meta |= {"sha256": self.digest(), "layout_sha256": _text_digest(self.layout)}
        hdf5.write(path, hdf5.Contents(self.arrays, meta=meta), *MODEL_FORMAT, compress)

    @classmethod
    def open(cls, path: Path) -> "ModelFile":
        contents = hdf5.read(path, *MODEL_FORMAT)
        meta = contents.meta
        kinds = {"sensor": str, "layout": dict, "card": dict, "sha256": str}
        if all(isinstance(meta.get(key), kind) for key, kind in kinds.items()):
            stored = cls(meta["sensor"], meta["layout"], contents.arrays, meta["card"])
            weights = sum(values.size for values in stored.arrays.values())
            if excess := next(_excesses(stored.layout, weights, len(stored.arrays)), None):
                raise InputError(f"{path} is damaged: it declares {excess}.")
            described = _text_digest(stored.layout)
            found = meta["sha256"], meta.get("layout_sha256", described)
            if found == (stored.digest(), described):
                return stored
        raise InputError(f"{path} is damaged: its contents do not match their checksum.")


def _text_digest(layout: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(layout).encode()).hexdigest()


def _excesses(layout: dict[str, Any], weights: int, arrays: int) -> Iterator[str]:
    """Sizes anywhere in a layout that its arrays could not fill, so that none is ever built."""

    def sizes(*keys: str) -> list[int]:
        values = [layout.get(key) for key in keys]
        flat = [v for value in values for v in (value if isinstance(value, list) else [value])]
        return [abs(value) for value in flat if isinstance(value, int)]

    layers = sum(sizes("layers", "blocks", "pooling_blocks"))
    chain = sizes("features", "head", "hidden", "scalars", "outputs", "channels", "latent")
    needs = [
        math.prod(2 * sizes("width") + sizes("modes")) * max(layers, 1),
        math.prod(sizes("width", "projection")),
        sum(a * b for a, b in pairwise(chain)),
        *sizes("inputs", "maps", "carriers", "stored", "patch", "frequencies", "degree"),
        *chain,
    ]
    if max(needs) > weights or layers + len(sizes("head", "hidden", "channels")) > arrays:
        yield f"a network larger than the {weights:,} weights that it holds"
    if max(math.prod(sizes("grid")), math.prod(sizes("shape"))) > MAX_CELLS:
        yield f"a grid above the limit of {MAX_CELLS:,} cells"
    for inner in layout.values():
        if isinstance(inner, dict):
            yield from _excesses(inner, weights, arrays)
