"""`place` beside its peers on real data, and its speed. Keep the cores idle for the times.

pip install -e ".[bench]" && python benchmarks/placement.py [accuracy] [speed] --data DIR
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from placement_peers import greedy_bayes, pysensors, tuned
from timing import race

import sensorforge as sf
from sensorforge import hdf5
from sensorforge.app.catalog import asset
from sensorforge.app.placement.snapshots import read_snapshots
from sensorforge.app.table_writing import write_table
from sensorforge.arrays import Array
from sensorforge.physics.data import write_data
from sensorforge.physics.wake.layouts import random_layout

SETS = [
    ("sst-ostia.h5", "sst", (5, 20)),
    ("cylinder-dns.h5", "u", (3, 10)),
    ("backstep.h5", "p", (2, 6)),
    ("darcy.h5", "train16/pressure", (5, 20)),
]


def rms(misses: Array) -> float:
    return float(np.sqrt(np.square(misses).mean()))


def accuracy(data: Path) -> None:
    """Root mean square error on the last quarter of each set, which `place` never sees."""
    print("set | sensors | method | ours | PySensors | greedy Bayes | ours over the better", end="")
    print(" | the same, were they tuned on the test | coverage")
    for file, name, counts in SETS:
        snapshots = read_snapshots(data / file, [name])
        domain, fields = snapshots.subject.domain, snapshots.fields.astype(float)
        training, test = np.split(fields, [len(fields) * 3 // 4])
        arrays = {"f": training, "points": domain.points}
        for count in counts:
            result = sf.place(arrays, "f", count)
            chosen = [sensor["index"] for sensor in result["placement"]["recommended"]["sensors"]]
            x = {"positions": domain.points[chosen], "readings": test[:, chosen]}
            made, std = result.model.evaluate(x, ["f", "f_std"]).values()
            misses = (made - test)[:, domain.known]
            known = training[:, domain.known], test[:, domain.known]
            peers, oracles = zip(
                *(tuned(p, *known, count, rms) for p in (pysensors, greedy_bayes)), strict=True
            )
            covered = np.mean(np.abs(misses) <= 1.96 * std[:, domain.known])
            print(
                f"{file} | {count} | {result.model.method} | {rms(misses):.3g} | {peers[0]:.3g} | "
                f"{peers[1]:.3g} | {rms(misses) / min(peers):.4g} | "
                f"{rms(misses) / min(oracles):.3g} | {covered:.1%}"
            )


def speed(data: Path) -> None:
    """One wake field, a wake search, and `place` and `reconstruct` on travelling waves."""
    model, positions = sf.load("wake"), random_layout(16, 0)
    for rows in (1, 256):
        x = {"positions": positions, "readings": np.ones((rows, 16))}
        outputs = {"field": ["speed_field"], "with std": ["speed_field", "speed_field_std"]}
        jobs = {label: lambda x=x, o=o: model.evaluate(x, o) for label, o in outputs.items()}
        for label, seconds in race(jobs, 5).items():
            print(f"wake on {model.device}, {label}, batch {rows}: {1e3 * seconds / rows:.3g} ms")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "one.toml").write_text('model = "wake"\n[placement]\nsensors = 16\n')
        _command("a 16-sensor wake search", "run", folder / "one.toml", "--out", folder / "one")
        example = asset("examples", "wake-placement.toml")
        _command("the example study", "run", example, "--out", folder / "example")
        for count, shape in ((40, (50, 100)), (1000, (150, 200)), (10_000, (50, 100))):
            field, out = waves(count, shape), folder / str(count)
            write_data(folder / "waves.h5", hdf5.Contents({"f": field}))
            job = ["place", folder / "waves.h5", "--field", "f", "--sensors", 16, "--out", out]
            for method in ("auto", "linear")[count > 1000 :]:  # above that, auto trains FLRNet
                _command(f"place, {count} x {field[0].size}, {method}", *job, "--method", method)
            names = [f"s{number}" for number in range(1, 17)]
            entries = np.loadtxt(out / "sensors.csv", int, delimiter=",", skiprows=1, usecols=1)
            write_table(out / "r.csv", names, list(field.reshape(count, -1)[:, entries].T))
            _command(
                "  reconstruct them all", "reconstruct", out, out / "r.csv", "--out", out / "r.h5"
            )


def waves(count: int, shape: tuple[int, int]) -> Array:
    rng, (y, x) = np.random.default_rng(0), np.indices(shape) / shape[1]
    numbers = rng.normal(0, 12, (60, 2))
    phases = (numbers[:, :1] * x.ravel() + numbers[:, 1:] * y.ravel()).astype("f4")
    shapes = np.vstack([np.sin(phases), np.cos(phases)]) / np.tile(np.arange(1, 61), 2)[:, None]
    angles = np.outer(np.arange(count), rng.uniform(0.02, 0.5, 60))
    field = np.hstack([np.cos(angles), np.sin(angles)]).astype("f4") @ shapes.astype("f4")
    return (field + 0.01 * rng.standard_normal(field.shape, "f4")).reshape(count, *shape)


def _command(label: str, *arguments: object) -> None:
    start = time.perf_counter()
    line = [sys.executable, "-m", "sensorforge", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True)
    print(f"{label}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed"])
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    options = parser.parse_args()
    for part in options.parts:
        {"accuracy": accuracy, "speed": speed}[part](options.data)
