"""Small scalar tables: `train` against SMT's kriging and AutoEmulate, in processor seconds.

python benchmarks/own_tables.py [ours] [smt] [autoemulate] [--seeds 5]

Errors are root mean squares over the standard deviation, on 2,000 fresh points.
"""

import argparse
import time

import numpy as np
from scipy.stats import qmc

BOREHOLE = [
    (0.05, 0.15),
    (100, 5e4),
    (63070, 115600),
    (990, 1110),
    (63.1, 116),
    (700, 820),
    (1120, 1680),
    (9855, 12045),
]


def borehole(x):
    rw, r, tu, hu, tl, hl, length, kw = x.T
    ratio = np.log(r / rw)
    return (
        2
        * np.pi
        * tu
        * (hu - hl)
        / (ratio * (1 + 2 * length * tu / (ratio * rw**2 * kw) + tu / tl))
    )


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


CASES = [(borehole, BOREHOLE, 40), (borehole, BOREHOLE, 80)]
CASES += [(ishigami, [(-np.pi, np.pi)] * 3, count) for count in (50, 100, 200)]


def named(x):
    return {f"x{i}": column for i, column in enumerate(x.T)}


def ours():
    from sensorforge import train

    def fit(x, y):
        model = train(named(x) | {"y": y}, list(named(x)), "y").model

        def predict(points, truth):
            result = model.evaluate(named(points), outside="extrapolate")
            low, high = model.interval(named(points[result.valid]))["y"]
            return result["y"], np.mean(
                (low <= truth[result.valid]) & (truth[result.valid] <= high)
            )

        return predict

    return fit


def smt():
    from smt.surrogate_models import KRG

    def fit(x, y):
        model = KRG(theta0=[1e-2] * x.shape[1], print_global=False)
        model.set_training_values(x, y)
        model.train()
        return lambda points, truth: (model.predict_values(points)[:, 0], np.nan)

    return fit


def autoemulate():
    import torch
    from autoemulate import AutoEmulate

    def fit(x, y):
        found = AutoEmulate(
            torch.tensor(x).float(), torch.tensor(y).float()[:, None], log_level="error"
        )
        model = found.best_result().model
        return lambda points, truth: (
            model.predict_mean(torch.tensor(points).float())[:, 0].detach().numpy(),
            np.nan,
        )

    return fit


def main():
    methods = {method.__name__: method for method in (ours, smt, autoemulate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["ours", "smt"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--runs", type=int, nargs="*", help="only the cases of these sizes")
    options = parser.parse_args()
    print("method | function | runs | mean error | seconds | coverage | error by seed")
    for name in options.methods:
        fit = methods[name]()
        for function, bounds, count in (c for c in CASES if c[2] in (options.runs or c[2:])):
            (low, high), rows = np.transpose(bounds), []
            test = np.random.default_rng(99).uniform(low, high, (2000, len(low)))
            for seed in range(options.seeds):
                x = qmc.scale(qmc.LatinHypercube(len(low), rng=seed).random(count), low, high)
                start, predict = time.process_time(), fit(x, function(x))
                seconds, truth = time.process_time() - start, function(test)
                predicted, coverage = predict(test, truth)
                rows.append(
                    [np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std(), seconds, coverage]
                )
            figures = " | ".join(f"{value:.3g}" for value in np.mean(rows, axis=0))
            each = " ".join(f"{row[0]:.2g}" for row in rows)
            print(f"{name} | {function.__name__} | {count} | {figures} | {each}", flush=True)


if __name__ == "__main__":
    main()
