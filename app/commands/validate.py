"""Measure a surrogate's errors against solver runs."""

import json
from argparse import ArgumentParser
from pathlib import Path

from sensorforge.app.terminal import MODEL_HELP, print_rows
from sensorforge.files import write_text


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("data", nargs="?", type=Path, metavar="DATA", help="default: its test.h5")
    add("--out", type=Path, metavar="FILE.json", help="also write the figures")


def main(model: str, data: Path | None, out: Path | None) -> int:
    from sensorforge.app import catalog
    from sensorforge.app.error_table import error_rows
    from sensorforge.physics.data import read_runs
    from sensorforge.surrogates import validation

    surrogate = catalog.load(model)
    runs, unconverged = read_runs(data or catalog.asset(surrogate.name, "test.h5"), surrogate)
    errors = validation.validate(surrogate, runs)
    print_rows(error_rows(errors))
    if defaults := [name for name in surrogate.inputs if name not in runs]:
        print(f"  Not in the data, so taken at their defaults: {', '.join(defaults)}.")
    if unconverged:
        print(f"  {unconverged} runs are marked as unconverged, and were left out.")
    if out:
        write_text(out, json.dumps(errors, indent=2))
    return 0
