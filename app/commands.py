"""What each command does. Each takes its options by name and returns the exit status."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from sensorforge.app import catalog
from sensorforge.app.summary import answer, error_rows
from sensorforge.errors import InputError, SensorforgeError
from sensorforge.files import exclusive, require_writable, write_text
from sensorforge.physics import generate as generation
from sensorforge.physics.data import read_data, read_runs, write_data
from sensorforge.physics.sensor import sensor_names
from sensorforge.surrogates import validation


def run(studies: list[Path], out: Path) -> int:
    from sensorforge.app import runner

    if len(studies) == 1:
        print(*answer(runner.run(studies[0], out).data), f"Report: {out / 'report.html'}", sep="\n")
        return 0
    stem, count = Counter(study.stem.lower() for study in studies).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} studies are named '{stem}', and would share a folder. Rename them."
        )
    entries = []
    for study in studies:
        try:
            lines, failed = answer(runner.run(study, out / study.stem).data), False
            print(f"{study.stem}: {lines[0]}")
        except (SensorforgeError, OSError) as error:
            lines, failed = [str(error)], True
            print(f"error in {study.stem}: {error}", file=sys.stderr)
        entries.append({"name": study.stem, "lines": lines, "failed": failed})

    from sensorforge.app.report import render_index

    write_text(out / "index.html", render_index(entries))
    print(f"Index: {out / 'index.html'}")
    return any(entry["failed"] for entry in entries)


def models() -> int:
    for name in sensor_names():
        model = catalog.load(name)
        card = model.card
        print(f"{name}: {card['description']}\n")
        inputs = [["input", "unit", "envelope", "default", ""]]
        for key, bounds in card["envelope"].items():
            if isinstance(bounds, list):
                text = (" to " if not isinstance(bounds[0], str) else ", ").join(
                    map(_short, bounds)
                )
                spec = model.inputs.get(key)
                details = [_short(spec.default), spec.description] if spec else ["", "derived"]
                inputs.append([key, (spec and spec.unit) or "", text, *details])
        _print_rows(inputs)
        print(f"  {card['envelope'].get('note', '')}\n")
        outputs = [[key, spec.unit or "", spec.description] for key, spec in model.outputs.items()]
        _print_rows([["output", "unit", ""], *outputs])
        print()
        _print_rows(error_rows(card["errors"]))
    return 0


def evaluate(model: str, table: Path, out: Path, **options: Any) -> int:
    from sensorforge.app.tabulate import evaluate_table

    if out.resolve() == table.resolve():
        raise InputError(f"--out would replace the table {table}. Choose another name.")
    print(*evaluate_table(catalog.find_model(model, Path()), table, out, **options), sep="\n")
    return 0


def generate(
    sensor: str, samples: int, out: Path, seed: int, workers: int | None, cache: Path | None
) -> int:
    runs = cache or out.with_name(f"{out.name}.runs")
    model = catalog.reference(sensor, runs, workers)
    unit = generation.latin_hypercube(model.sensor, samples, seed)
    job = {"sensor": model.name, "solver": model.sensor.solver, "samples": samples, "seed": seed}
    if out.exists():
        if read_data(out).meta != job:
            raise InputError(f"{out} holds other data. Choose another --out, or move it away.")
        print(f"{out} is already complete.")
        return 0
    require_writable(out.parent)
    with exclusive(runs, wait=0):
        contents = generation.generate(model, model.sensor.place(unit))
        contents.meta = job
        write_data(out, contents)
    if cache is None:
        shutil.rmtree(runs)
    converged = int(contents.arrays["converged"].sum())
    print(f"Wrote {out}: {converged} of {samples} runs converged.")
    if not converged:
        raise InputError(
            f"No run converged. The first failed with: {contents.arrays['failure'][0]}"
        )
    return 0


def validate(model: str, data: Path | None, out: Path | None) -> int:
    surrogate = catalog.load(model)
    runs, unconverged = read_runs(data or catalog.asset(surrogate.name, "test.h5"), surrogate)
    errors = validation.validate(surrogate, runs)
    _print_rows(error_rows(errors))
    if defaults := [name for name in surrogate.inputs if name not in runs]:
        print(f"  Not in the data, so taken at their defaults: {', '.join(defaults)}.")
    if unconverged:
        print(f"  {unconverged} runs are marked as unconverged, and were left out.")
    if out:
        write_text(out, json.dumps(errors, indent=2))
    return 0


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, int | float) else str(value)


def _print_rows(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
