"""Run a sensor's solver on a Latin hypercube; resumable."""

import shutil
from argparse import ArgumentParser
from pathlib import Path

from sensorforge.app.terminal import at_least
from sensorforge.errors import InputError
from sensorforge.files import exclusive, require_writable


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sensor", metavar="SENSOR", help="a bundled name")
    add("--samples", required=True, type=at_least(1), metavar="N")
    add("--out", required=True, type=Path, metavar="DATA.h5")
    add("--seed", type=at_least(0), default=0)
    add("--workers", type=at_least(1), help="default: one per core")
    add("--cache", type=Path, metavar="DIR", help="keep the finished runs here")


def main(
    sensor: str, samples: int, out: Path, seed: int, workers: int | None, cache: Path | None
) -> int:
    from sensorforge.app import catalog
    from sensorforge.physics import generate as generation
    from sensorforge.physics.data import read_data, write_data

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
