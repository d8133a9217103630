"""The FLRNet paper's Table 3 on our wake: its baselines and four variants, trained here.

    pip install -e ".[perceptual]"
    python benchmarks/wake_table.py --work DIR [baselines] [variants]

DIR is the wake recipe's, with its solver runs. It takes about five minutes on a GPU.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensorforge.arrays import Columns
from sensorforge.assets.wake import training
from sensorforge.assets.wake.training import DOMAIN, flat
from sensorforge.physics.wake import cases
from sensorforge.physics.wake.layouts import paper_layouts
from sensorforge.surrogates.flrnet.perceptual import inception
from sensorforge.surrogates.flrnet.settings import Attention, Autoencoder, Design, Plan, Steps
from sensorforge.surrogates.reconstruction.base import Reconstructor
from sensorforge.surrogates.reconstruction.baselines import MLP, POD, Baseline, Perceptron
from sensorforge.surrogates.reconstruction.linear import LinearReconstructor
from sensorforge.surrogates.reconstruction.validation import measure

LAYOUTS = {name: DOMAIN.stencil(at).entries[:, 0] for name, at in paper_layouts().items()}
BASELINE_STEPS = Steps(6000, 128, 2e-3)
TUNING = [(0.0, 0.01), (0.0, 0.3), (0.02, 0.1), (0.08, 0.1)]  # noise in m/s, and weight decay
NUGGETS = (1e-4, 1e-3, 1e-2, 0.1)
SLIM, PLAN = (
    Autoencoder((64, 128, 160), patch=4),
    Plan(Steps(1500, 64, 1e-3), Steps(2500, 64, 1e-3)),
)


def error(model: Reconstructor, data: Columns, layout: str) -> float:
    fields, entries = flat(data), LAYOUTS[layout]
    x = {"positions": DOMAIN.points[entries], "readings": fields[:, entries]}
    made = model.evaluate(x, [model.field])[model.field]
    return float(np.nanmean(np.abs(made - data["speed_field"])))


def report(label: str, models: dict[str, Reconstructor], test: Columns) -> None:
    """Mean absolute errors by layout; then, for 32 random sensors, the paper's other measures."""
    errors = " | ".join(f"{error(models[layout], test, layout):.4f}" for layout in LAYOUTS)
    model, layouts = models["random 32"], [LAYOUTS["random 32"]]
    clean, noisy = (measure(model, flat(test), layouts, noise) for noise in (0, 0.2))
    spectral = f"{clean['fvu'].mean():.4f} | {clean['spectral_bias'].mean():.2f}"
    ratios = " ".join(f"{clean['energy_ratio'][waves - 1]:.2f}" for waves in (4, 16, 64))
    print(f"{label} | {errors} | {spectral} | {ratios} | {noisy['mae'].mean():.4f}", flush=True)


def baselines(label: str, taught: Columns, validation: Columns, test: Columns) -> None:
    """Tuned on the validation cases: the perceptrons with 16 sensors, the linear by layout."""
    subject, prior = training.subject_of(taught), training.fit_prior(taught)
    linear = [LinearReconstructor(subject, prior.with_nugget(share)) for share in NUGGETS]
    best = {n: min(linear, key=lambda model, n=n: error(model, validation, n)) for n in LAYOUTS}
    report(f"linear, {label}", dict(best), test)

    def fitted(sizes: Perceptron, layout: str) -> tuple[float, Baseline]:
        model = Baseline(subject, prior, LAYOUTS[layout], sizes)
        return model.fit(flat(taught), flat(validation), training.chances(taught)), model

    for name, kind in (("POD", POD), ("MLP", MLP)):
        tried = [
            replace(kind, noise=n, steps=replace(BASELINE_STEPS, weight_decay=d)) for n, d in TUNING
        ]
        _, winner = min((fitted(sizes, "random 16") for sizes in tried), key=lambda pair: pair[0])
        models = {n: winner if n == "random 16" else fitted(winner.sizes, n)[1] for n in LAYOUTS}
        report(f"{name}, {label}, noise {winner.sizes.noise:g}", dict(models), test)


def variants(taught: Columns, validation: Columns, test: Columns, weights: Path | None) -> None:
    """The paper's two stages and sensor encoder, with a slimmer autoencoder, for any layout."""
    prior, features = training.fit_prior(taught), inception(weights)
    for name in ("Std", "F", "P", "FP"):
        design = Design(Attention(), replace(SLIM, frequencies=4 * ("F" in name)), (4, 3, 64))
        plan = replace(PLAN, perceptual_weight=2**-15 * ("P" in name))
        model = training.train(design, plan, prior, taught, validation, features=features)
        report(f"FLRNet-{name}", dict.fromkeys(LAYOUTS, model), test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["baselines", "variants"])
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--inception", type=Path, help="its weights; default: from Hugging Face")
    options = parser.parse_args()
    paper, *held_out = (
        cases.snapshots(numbers, options.work / "runs", cases.PAPER_STRIDE).arrays
        for numbers in (cases.PAPER_TRAINING, cases.VALIDATION, cases.TEST)
    )
    print("model |", " | ".join(LAYOUTS), "| FVU | bias | energy at 4, 16, 64 waves | 20 % noise")
    if "baselines" in options.parts:
        baselines("the paper's cases", paper, *held_out)
        every = cases.snapshots(cases.shipped_training(), options.work / "runs").arrays
        baselines("all cases", training.with_mirrors(every), *held_out)
    if "variants" in options.parts:
        variants(paper, *held_out, options.inception)
