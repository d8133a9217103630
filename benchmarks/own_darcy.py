"""Field to field: `train` against neuraloperator's FNO on Darcy flow, in processor seconds.

python benchmarks/own_darcy.py ../shared/data/darcy.h5 [--seconds 92 46] [--peer]
"""

import argparse
import time
from pathlib import Path

import numpy as np

import sensorforge as sf


def relative_l2(predicted, truth):
    errors, sizes = (np.linalg.norm(a, axis=(1, 2)) for a in (predicted - truth, truth))
    return (errors / sizes).mean()


def ours(path, seconds):
    names = "train16/permeability", "train16/pressure"
    result = sf.train(path, *names, time_limit=seconds, clock=time.process_time)
    print(result.finding("pressure"), result.reason("pressure"))
    return lambda x: result.model.evaluate(
        {"permeability": x}, ["pressure"], outside="extrapolate"
    )["pressure"], result.model


def peer(arrays, seconds):
    """The settings of the library's own Darcy example, with a cosine decay over the time."""
    import torch
    from neuralop import H1Loss
    from neuralop.models import FNO

    torch.manual_seed(0)
    x, y = (torch.tensor(arrays[f"train16/{n}"])[:, None] for n in ("permeability", "pressure"))
    mean, spread, start = y.mean(), y.std(), time.process_time()
    network, loss = FNO((8, 8), 1, 1, 24, projection_channel_ratio=2), H1Loss(d=2)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-2, weight_decay=1e-4)
    while (done := (time.process_time() - start) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = 5e-3 * (1 + np.cos(np.pi * done))
        for rows in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            loss(network(x[rows]), (y[rows] - mean) / spread).backward()
            optimizer.step()
    return (
        lambda x: (network(torch.tensor(x)[:, None])[:, 0] * spread + mean).detach().numpy(),
        None,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, nargs="+", default=[92, 46])
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    arrays = sf.read(options.data).arrays
    for seconds in options.seconds:
        start = time.process_time()
        predict, model = peer(arrays, seconds) if options.peer else ours(options.data, seconds)
        print(f"{time.process_time() - start:.0f} s", end="")
        for group in ("test16", "test32"):
            error = relative_l2(
                predict(arrays[f"{group}/permeability"]), arrays[f"{group}/pressure"]
            )
            print(f" | {group} {error:.4f}", end="")
        if model:
            x, truth = {"permeability": arrays["test16/permeability"]}, arrays["test16/pressure"]
            inside = model.evaluate(x, ["pressure"], outside="mask").valid
            low, high = model.interval({"permeability": x["permeability"][inside]}, ["pressure"])[
                "pressure"
            ]
            covered = np.mean((low <= truth[inside]) & (truth[inside] <= high))
            print(f" | {inside.sum()} inside the envelope | coverage {covered:.3f}", end="")
        print(flush=True)


if __name__ == "__main__":
    main()
