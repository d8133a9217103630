"""Parametric fields from tens of runs: `train` against SciPy's RBFInterpolator with all modes.

python benchmarks/own_fields.py ../shared/data [--seeds 5]

Errors are mean L2 norms over the fields' mean norm, on the other runs inside the same ranges.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator

import sensorforge as sf
from sensorforge.app.catalog import asset

SETS = [
    ("backstep.h5", ["inlet_velocity"], "u", (10, 30)),
    ("backstep.h5", ["inlet_velocity"], "p", (10, 30)),
    ("exports/matlab-v5.mat", ["tt"], "uu", (20,)),
    ("cylinder-dns.h5", ["time"], "u", (40,)),
    ("sst-ostia.h5", ["time"], "sst", (36,)),
    ("exports/comsol-sweep.csv", ["t", "A0", "f0"], "actd.p_t", (60,)),
    (asset("orifice", "test.h5"), ["beta", "velocity"], "velocity_field", (30,)),
    (asset("orifice", "test.h5"), ["beta", "velocity", "reynolds"], "velocity_field", (30,)),
]


def relative_l2(predicted, truth):
    errors, sizes = (np.linalg.norm(np.nan_to_num(a), axis=1) for a in (predicted - truth, truth))
    return errors.mean() / sizes.mean()


def compare(x, y, count, seed):
    known, other = np.split(np.random.default_rng(seed).permutation(len(x)), [count])
    low, high = x[known].min(axis=0), x[known].max(axis=0)
    other = other[((low <= x[other]) & (x[other] <= high)).all(axis=1)]
    scaled, names = (x - low) / (high - low), [f"a{i}" for i in range(x.shape[1])]
    peer = RBFInterpolator(scaled[known], np.nan_to_num(y[known]))(scaled[other])
    model = sf.train(dict(zip(names, x[known].T, strict=True)) | {"f": y[known]}, names, "f").model
    result = model.evaluate(dict(zip(names, x[other].T, strict=True)), ["f"], outside="extrapolate")
    inside = other[result.valid]
    below, above = model.interval(dict(zip(names, x[inside].T, strict=True)), ["f"])["f"]
    coverage = ((below <= y[inside]) & (y[inside] <= above))[np.isfinite(y[inside])].mean()
    return relative_l2(result["f"], y[other]), relative_l2(peer, y[other]), coverage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print("set | runs | ours | RBFInterpolator | coverage | worst ratio of the two")
    for file, inputs, field, counts in SETS:
        arrays = sf.read(options.data / file).arrays
        x, y = np.column_stack([arrays[name] for name in inputs]).astype(float), arrays[field]
        y = (y if len(y) == len(x) else y.T).reshape(len(x), -1)
        for count in counts:
            rows = np.array([compare(x, y, count, seed) for seed in range(options.seeds)])
            figures = " | ".join(
                f"{v:.3g}" for v in (*rows.mean(axis=0), max(rows[:, 0] / rows[:, 1]))
            )
            print(f"{Path(file).stem} {field} | {count} | {figures}", flush=True)


if __name__ == "__main__":
    main()
