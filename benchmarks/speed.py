"""Time sensorforge beside its peers, in one run. Keep the cores idle.

    pip install -e ".[bench]" && python benchmarks/speed.py [fields] [scalars] [commands]

Contestants take turns, and each figure is the median of its turns.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

import sensorforge as sf
from sensorforge.app.catalog import asset
from sensorforge.app.table_writing import write_table
from sensorforge.arrays import Columns
from sensorforge.surrogates.hfno import Architecture
from sensorforge.surrogates.inference import new_field_net
from sensorforge.surrogates.surrogate import Surrogate

MILLION = 1_000_000


def race(jobs: dict[str, Callable[[], object]], turns: int = 7) -> dict[str, float]:
    """Median seconds per call. A turn is a warm-up and at least 0.1 s of calls."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(turns):
        for name, job in jobs.items():
            job()
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < 0.1:
                job()
                calls += 1
            times[name].append((time.perf_counter() - start) / calls)
    return {name: float(np.median(found)) for name, found in times.items()}


def resized(model: Surrogate, architecture: Architecture) -> Surrogate:
    """The same sensor around an untrained H-FNO of another size: as slow as a trained one."""
    layout = model.stored.layout | {"architecture": asdict(architecture)}
    weights = {f"field.{n}": w.numpy() for n, w in new_field_net(layout).state_dict().items()}
    arrays = {n: a for n, a in model.stored.arrays.items() if not n.startswith("field.")}
    return Surrogate(replace(model.stored, layout=layout, arrays=arrays | weights), model.device)


def fields() -> None:
    """`evaluate` on a field, all checks and scaling included, against the bare peer network."""
    shipped = sf.load("orifice", "cpu")
    models = {
        "shipped": shipped,
        "width 32": resized(shipped, Architecture(32, (12, 12), 4, 64)),
        "paper": resized(shipped, Architecture()),
    }
    print("network | threads | batched: ours, peer (its best batch), ratio | batch 1: the same")
    cores = torch.get_num_threads()
    for label, model in models.items():
        for threads in sorted({1, cores}):
            torch.set_num_threads(threads)
            print(f"{label} | {threads} | {_field_race(model, 64 if model is shipped else 16)}")


def _field_race(model: Surrogate, batch: int) -> str:
    from neuralop.models import FNO

    size = model.card["network"]
    modes = tuple(2 * m for m in size["modes"])  # the peer counts both signs
    peer = FNO(modes, 3, 3, size["width"], size["layers"], use_channel_mlp=False)
    peer = peer.to(model.device).eval()

    def theirs(count: int) -> Callable[[], object]:
        x = torch.randn(count, 3, *size["grid"], device=model.device)
        return torch.inference_mode()(lambda: peer(x).cpu())

    def ours(count: int) -> Callable[[], object]:
        x = {"beta": np.linspace(0.4, 0.7, count)}
        return lambda: model.evaluate(x, ["velocity_field", "pressure_field"])

    sizes = [n for n in (1, 2, 4, 8, 16, 32) if n <= batch // 2]
    times = race({"one": ours(1), "many": ours(batch)} | {str(n): theirs(n) for n in sizes}, 5)
    best = min(sizes, key=lambda n: times[str(n)] / n)
    pairs = (times["many"] / batch, times[str(best)] / best), (times["one"], times["1"])
    many, one = (f"{a * 1e3:.2f} ms, {b * 1e3:.2f} ms{{}}, {b / a:.1f}x" for a, b in pairs)
    return f"{many.format(f' ({best})')} | {one.format('')}"


def standard_rows(count: int) -> Columns:
    """Meters within ISO 5167-2, where the peer is valid, with every input varying."""
    uniform = np.random.default_rng(0).uniform
    return {
        "beta": uniform(0.3, 0.75, count),
        "pipe_diameter": uniform(0.05, 0.25, count),
        "velocity": uniform(1, 3, count),
        "density": uniform(900, 1100, count),
        "viscosity": uniform(9e-4, 2e-3, count),
    }


def scalars() -> None:
    """dp for a million rows, against a loop over the orifice solver of `fluids`."""
    from fluids.flow_meter import differential_pressure_meter_solver as solve

    model, x = sf.load("orifice", "cpu"), standard_rows(MILLION)
    anywhere = model.sensor.place(np.random.default_rng(0).random((MILLION, 7)))
    few = list(zip(*(column[:2000].tolist() for column in x.values()), strict=True))

    def loop() -> list[float]:
        fixed = {"P1": 3e6, "k": 1.3, "taps": "flange", "epsilon_specified": 1}
        return [
            3e6 - solve(D=d, D2=beta * d, rho=rho, mu=mu, m=rho * u * np.pi / 4 * d * d, **fixed)
            for beta, d, u, rho, mu in few
        ]

    ours = model.evaluate(x, ["dp"])["dp"][: len(few)]
    # The peer's root finder stops early on some rows, so its worst row says nothing of ours.
    print(f"median difference from fluids: {np.median(np.abs(ours / loop() - 1)):.1e}")
    jobs = {
        "cd and dp, within the standard": lambda: model.evaluate(x, ["cd", "dp"]),
        "all scalars, within the standard": lambda: model.evaluate(x),
        "all scalars, the whole envelope": lambda: model.evaluate(anywhere),
    }
    times = race({"fluids": loop, **jobs}, 5)
    peer = times["fluids"] / len(few)
    print(f"fluids: {peer * 1e6:.1f} us a row")
    for name in jobs:
        print(f"{name}: {times[name]:.2f} s a million, {peer * MILLION / times[name]:.0f}x")
    print(f"one row: {race({'': lambda: model.evaluate({}, ['dp'])})[''] * 1e3:.2f} ms")


def commands() -> None:
    """Whole processes, start-up included: wall time and peak memory."""
    million = "import numpy as n, sensorforge as s; u = n.random.default_rng(0).uniform; "
    million += "s.load('orifice').evaluate({'beta': u(.3, .75, 10**6), 'velocity': u(1, 3, 10**6)})"
    with tempfile.TemporaryDirectory() as folder:
        out, command = Path(folder), ["-m", "sensorforge"]
        example = asset("examples", "orifice.toml")
        (out / "typo.toml").write_text(example.read_text().replace("density", "densty"))
        jobs = {
            "--help": [*command, "--help"],
            "models": [*command, "models"],
            "a mistyped study": [*command, "run", out / "typo.toml", "--out", out],
            "the example study": [*command, "run", example, "--out", out],
            "validate": [*command, "validate", "orifice"],
            "a million rows in Python": ["-c", million],
        }
        for count in (1000, MILLION):
            table, rows = out / f"{count}.csv", standard_rows(count)
            write_table(table, list(rows), [column.round(6) for column in rows.values()])
            jobs[f"evaluate, {count:,} rows"] = [
                *command,
                "evaluate",
                "orifice",
                table,
                "--out",
                out / "o.csv",
            ]
        for name, arguments in jobs.items():
            seconds, peak = np.median([_process(arguments) for _ in range(3)], axis=0)
            print(f"{name}: {seconds:.2f} s, {peak:.0f} MB")


def _process(arguments: list) -> tuple[float, float]:
    # Through a small go-between: a child's peak memory starts at its parent's.
    watch = "import resource as r, subprocess as s, sys, time; t = time.perf_counter(); "
    watch += "s.run(sys.argv[1:], capture_output=True); "
    watch += "print(time.perf_counter() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", watch, sys.executable, *arguments]
    ).split()
    return float(seconds), float(peak)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fields, scalars, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    options = parser.parse_args()
    for name in options.parts or parts:
        print(f"\n{name}: {parts[name].__doc__}")
        parts[name]()
