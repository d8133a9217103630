"""`export`: a bundled surrogate's networks as ONNX files, kept only if they match `evaluate`."""

import json
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sensorforge.arrays import take
from sensorforge.contract import Model
from sensorforge.errors import InputError, ModelError
from sensorforge.files import atomic, require_writable
from sensorforge.physics.generate import latin_hypercube
from sensorforge.surrogates.surrogate import Surrogate

CHECKED_ROWS = 16
TOLERANCE = 1e-4  # of an output's largest value; both sides run in float32
RECORD = "export.json"


def export(model: Model, folder: Path) -> dict[str, float]:
    """Write the files, and return each output's largest difference as a share of its size."""
    if not isinstance(model, Surrogate):
        raise InputError(f"{model.name} is not a sensor's H-FNO surrogate, so it has no ONNX form.")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError("Exporting needs ONNX: pip install 'sensorforge[onnx]'.")
    from sensorforge.surrogates.export import running_on, write_networks

    require_writable(folder)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as pending:
        write_networks(model, Path(scratch))
        differences = _differences(model, running_on(model, Path(scratch)))
        if wrong := [name for name, size in differences.items() if not size <= TOLERANCE]:
            raise ModelError(
                f"The exported networks differ from evaluate by {differences[wrong[0]]:.1e} in "
                f"{wrong[0]}; the limit is {TOLERANCE:g}. Nothing was written."
            )
        record: dict[str, Any] = {"card": model.card, "layout": model.stored.layout}
        Path(scratch, RECORD).write_text(
            json.dumps(record | {"differences": differences}, indent=2)
        )
        for path in Path(scratch).iterdir():
            pending.enter_context(atomic(folder / path.name)).write_bytes(path.read_bytes())
    return differences


def _differences(model: Surrogate, twin: Model) -> dict[str, float]:
    x = model.complete(model.sensor.place(latin_hypercube(model.sensor, 8 * CHECKED_ROWS, 0)))
    x = take(x, np.flatnonzero(model.evaluate(x, outside="mask").valid)[:CHECKED_ROWS])
    ours, theirs = (one.evaluate(x, model.outputs, outside="extrapolate") for one in (model, twin))
    found = {}
    for name, spec in model.outputs.items():
        known = np.isfinite(ours[name])
        gaps = np.abs(spec.difference(theirs[name], ours[name]))[known]
        found[name] = float(gaps.max() / (np.abs(ours[name][known]).max() or 1))
    return found
