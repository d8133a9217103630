"""Time the uncertainty analyses beside their peers, in one run. Keep the cores idle.

    pip install -e ".[bench]" && python benchmarks/uncertainty.py [PART...]

Contestants take turns, and each figure is the median of its turns. Each race first checks that the
two sides give the same numbers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from SALib.analyze import sobol as salib_analyze
from SALib.sample import sobol as salib_sample

import sensorforge as sf
from sensorforge.uq.chaos import Expansion
from sensorforge.uq.sobol import Sums

BASE = 8192
METER = {
    "beta": (0.499, 0.501),
    "pipe_diameter": (0.0998, 0.1002),
    "velocity": (1.99, 2.01),
    "density": (996.0, 1000.0),
    "viscosity": (0.9e-3, 1.1e-3),
    "outlet_pressure": (2.9e5, 3.1e5),
}
PROBLEM = {"num_vars": len(METER), "names": list(METER), "bounds": list(METER.values())}
UNIFORM = {name: {"dist": "uniform", "low": a, "high": b} for name, (a, b) in METER.items()}
clock = time.perf_counter


def race(ours: Callable[[], object], peers: dict[str, Callable[[], object]], turns: int) -> None:
    """Print the median seconds of each job, and our gain on the fastest peer."""
    jobs = {"sensorforge": ours, **peers}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(turns):
        for name, job in jobs.items():
            calls, start = 0, clock()
            while not calls or clock() - start < 0.2:
                job()
                calls += 1
            times[name].append((clock() - start) / calls)
    medians = {name: float(np.median(found)) for name, found in times.items()}
    gain = min(medians[name] for name in peers) / medians["sensorforge"]
    print(", ".join(f"{name} {s:.3g} s" for name, s in medians.items()), f"-> {gain:,.1f}x")


def study() -> None:
    """A whole Sobol study of the orifice's dp, against SALib around a loop over `fluids`."""
    from fluids.flow_meter import differential_pressure_meter_solver as solve

    model, fixed = sf.load("orifice", "cpu"), {"k": 1.3, "taps": "flange", "epsilon_specified": 1}

    def ours() -> list[float]:
        table = {"samples": BASE, "outputs": ["dp"]}
        found = sf.run({"model": model, "inputs": UNIFORM, "sobol": table})["sobol"]["dp"]
        return list(found["total"].values())

    def theirs() -> np.ndarray:
        rows = salib_sample.sample(PROBLEM, BASE, calc_second_order=False, seed=1).tolist()
        dp = [
            p
            - solve(D=d, D2=beta * d, P1=p, rho=rho, mu=mu, m=rho * u * np.pi / 4 * d * d, **fixed)
            for beta, d, u, rho, mu, p in rows
        ]
        return salib_analyze.analyze(PROBLEM, np.array(dp), calc_second_order=False, seed=1)["ST"]

    np.testing.assert_allclose(ours(), theirs(), atol=0.005)
    race(ours, {"SALib and fluids": theirs}, 3)


def analysis() -> None:
    """Indices and their intervals from the same values, against `SALib.analyze`."""
    for second in (False, True):
        x = salib_sample.sample(PROBLEM, BASE, calc_second_order=second, seed=1)
        y = x[:, 3] * x[:, 2] ** 2 * (x[:, 0] ** -4 - 1)

        def ours(y: np.ndarray = y) -> list[float]:
            sums = Sums(list(METER))
            sums.add(y.reshape(BASE, -1))
            return list(sums.indices([]).first.values())

        def theirs(y: np.ndarray = y, second: bool = second) -> np.ndarray:
            return salib_analyze.analyze(PROBLEM, y, calc_second_order=second, seed=1)["S1"]

        np.testing.assert_allclose(ours(), theirs(), atol=1e-12)
        print("with second order:" if second else "first and total:", end=" ")
        race(ours, {"SALib": theirs}, 3)


def chaos() -> None:
    """First-order and total indices of an expansion in 3 inputs at order 6, against chaospy."""
    import chaospy

    joint = chaospy.Iid(chaospy.Uniform(-1, 1), 3)
    basis = chaospy.generate_expansion(6, joint, normed=True)
    coefficients = np.random.default_rng(0).normal(size=len(basis))
    polynomial = chaospy.sum(basis * coefficients)
    fit = Expansion(chaospy.glexindex(7, dimensions=3, graded=True, reverse=True), coefficients)

    def ours() -> object:
        return fit.indices(np.eye(3, dtype=bool))[:2]

    def theirs() -> None:
        found = chaospy.Sens_m(polynomial, joint), chaospy.Sens_t(polynomial, joint)
        np.testing.assert_allclose(found, ours(), atol=1e-8)

    race(ours, {"chaospy": theirs}, 1)


def budget() -> None:
    """A formula's GUM budget and a million samples with their 95 % interval."""
    import openturns as ot
    import suncal

    count, formula = 10**6, "c * 0.7853981633974483 * d^2 * sqrt(2 * dp * rho / (1 - (d / b)^4))"
    normal = {"c": (0.6098, 0.0021), "dp": (25000.0, 50.0), "rho": (998.2, 0.5)}
    limits = {"d": (0.025, 1e-5), "b": (0.05, 1e-4)}

    def ours() -> list[float]:
        inputs = {name: {"value": value, "std": std} for name, (value, std) in normal.items()}
        inputs |= {
            name: {"value": value, "plus_minus": half} for name, (value, half) in limits.items()
        }
        tables = {"outputs": {"q": formula}, "budget": {}, "monte_carlo": {"samples": count}}
        found = sf.run({"inputs": inputs} | tables)["budget"]["q"]
        return [
            found["standard_uncertainty"],
            found["monte_carlo"]["std"],
            *found["monte_carlo"]["interval"],
        ]

    def with_suncal() -> list[float]:
        model = suncal.Model(f"q = {formula.replace('^', '**')}")
        for name, (value, std) in normal.items():
            model.var(name).measure(value).typeb(dist="normal", std=std)
        for name, (value, half) in limits.items():
            model.var(name).measure(value).typeb(dist="uniform", a=half)
        found = model.calculate(samples=count)
        interval = found.montecarlo.expand("q", conf=0.95)
        return [
            found.gum.uncertainty["q"],
            found.montecarlo.uncertainty["q"],
            interval.low,
            interval.high,
        ]

    def with_openturns() -> list[float]:
        marginals = [ot.Normal(*p) for p in normal.values()]
        marginals += [ot.Uniform(value - half, value + half) for value, half in limits.values()]
        function = ot.SymbolicFunction([*normal, *limits], [formula])
        vector = ot.CompositeRandomVector(
            function, ot.RandomVector(ot.JointDistribution(marginals))
        )
        first_order, sample = (
            ot.TaylorExpansionMoments(vector).getCovariance()[0, 0] ** 0.5,
            vector.getSample(count),
        )
        ends = np.ravel(sample.computeQuantilePerComponent([0.025, 0.975]))
        return [first_order, sample.computeStandardDeviation()[0], *ends]

    peers = {"Suncal": with_suncal, "OpenTURNS": with_openturns}
    for peer in peers.values():
        np.testing.assert_allclose(ours(), np.array(peer(), dtype=float), atol=1e-4)
    race(ours, peers, 5)


def memory() -> None:
    """Whole commands, report included: time and peak memory."""
    fields = ["velocity_field", "pressure_field"]
    tables = {
        "10,000,000 samples of dp and cd": 'samples = 10_000_000\noutputs = ["dp", "cd"]',
        "10,000,000 samples of every scalar": "samples = 10_000_000",
        "statistics of both fields over 10,000": f"samples = 10_000\noutputs = {fields}",
    }
    inputs = "\n".join(
        f'{n} = {{ dist = "uniform", low = {a}, high = {b} }}' for n, (a, b) in METER.items()
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "study.toml"
        for label, table in tables.items():
            path.write_text(f'model = "orifice"\n[inputs]\n{inputs}\n[monte_carlo]\n{table}')
            start = time.perf_counter()
            peak = _in_a_child("-m", "sensorforge", "run", str(path), "--out", folder)[-1]
            print(f"{label}: {time.perf_counter() - start:.1f} s, {float(peak):,.0f} MB")


def scaling() -> None:
    """Ten times the samples on the orifice: processor time once warm, and peak memory."""
    script = """if True:
        import json, sys, time, sensorforge as sf
        study, key, count = json.loads(sys.argv[1])
        sf.run(study)
        study[key]["samples"], start = count, time.process_time()
        sf.run(study)
        print(time.process_time() - start)"""
    jobs = [
        ("monte_carlo", "dp", (10**5, 10**6, 10**7)),
        ("sobol", "dp", (2**14, 2**17, 2**20)),  # eight times: 1.3e5 to 8.4e6 runs
        ("monte_carlo", "max(abs(velocity_field))", (1000, 10_000)),
    ]
    for key, output, counts in jobs:
        table = {"outputs": [output], "samples": counts[0]}  # to warm up with
        study = {"model": "orifice", "inputs": UNIFORM, key: table}
        for count in counts:
            *_, seconds, peak = _in_a_child("-c", script, json.dumps([study, key, count]))
            print(f"[{key}] of {output}, {count:,}: {float(seconds):.2f} s, {float(peak):,.0f} MB")


def _in_a_child(*arguments: str) -> list[str]:
    """The words that Python prints with these arguments, then its peak memory in MB."""
    # Through a small go-between: a child's peak memory starts at its parent's.
    watch = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    watch += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    command = [sys.executable, "-c", watch, sys.executable, *arguments]
    return subprocess.check_output(command, text=True).split()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (study, analysis, chaos, budget, memory, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--cpu-time", action="store_true", help="race by CPU time, on busy cores")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else clock
    for name in options.parts or parts:
        print(f"\n{name}: {parts[name].__doc__}")
        parts[name]()
