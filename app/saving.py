"""Put a study's files into a folder, so that a failure leaves the earlier ones whole."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sensorforge import hdf5
from sensorforge.app.report import render_report
from sensorforge.arrays import Columns
from sensorforge.contract import Inputs, Model
from sensorforge.files import atomic, exclusive
from sensorforge.physics.data import DATA_FORMAT

RESULT, REPORT, SAMPLES = "result.json", "report.html", "samples.h5"


def save(
    data: dict[str, Any], samples: Columns, model: Model, design: Inputs, folder: Path
) -> None:
    """Write all the files under temporary names, then rename them, `result.json` last."""
    texts = {
        RESULT: json.dumps(data, indent=2),
        REPORT: render_report(data, samples, model, design),
    }
    with exclusive(folder):
        stale = not samples and _had_samples(folder / RESULT)
        with ExitStack() as pending:
            for name, text in texts.items():
                pending.enter_context(atomic(folder / name)).write_text(text, encoding="utf-8")
            if samples:
                contents = hdf5.Contents(
                    samples, data["units"], {"study": data["title"], "seed": data["seed"]}
                )
                hdf5.dump(pending.enter_context(atomic(folder / SAMPLES)), contents, *DATA_FORMAT)
        if stale:
            (folder / SAMPLES).unlink(missing_ok=True)


def _had_samples(result: Path) -> bool:
    """Whether the samples beside this result are an earlier study's, and so ours to remove."""
    return result.is_file() and b'\n  "monte_carlo": {' in result.read_bytes()
