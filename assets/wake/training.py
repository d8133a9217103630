"""The wake network's sizes, and how it is trained."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import nn

from sensorforge.arrays import Array, Columns
from sensorforge.assets.wake.augment import SETTLED, Augment
from sensorforge.domain import Domain
from sensorforge.physics.wake.layouts import site_families
from sensorforge.physics.wake.solver import FLUID, X, Y
from sensorforge.surrogates.flrnet.examples import Examples
from sensorforge.surrogates.flrnet.inference import new_network, weights_of
from sensorforge.surrogates.flrnet.settings import (
    Attention,
    Autoencoder,
    Design,
    Plan,
    Readings,
    Steps,
)
from sensorforge.surrogates.flrnet.stages import train_flrnet
from sensorforge.surrogates.reconstruction.neural import NeuralReconstructor
from sensorforge.surrogates.reconstruction.prior import Prior, decompose
from sensorforge.surrogates.reconstruction.subject import Subject

DOMAIN = Domain({"y": Y, "x": X}, FLUID)
MODES, NUGGET = 128, 0.003
MODE_STEP = 2.0**-11  # m/s; rounding the modes to it makes the file a quarter the size
REGULAR_SHARE = 0.45  # of training draws, from Re 1,000 or below


@dataclass(frozen=True)
class Recipe:
    design: Design
    plan: Plan
    shift: float = 0.03
    gain: float = 0.08


SHIPPED = Recipe(
    Design(
        Attention(192, 6, 3, 3, query_per_cell=True, linear_start=True, dropout=0.02),
        Autoencoder((64, 128, 160), latent=32, patch=4),
        counts=(4, 3, 64),
        most_noise=0.6,
    ),
    Plan(
        autoencoder=Steps(3000, 128, 1e-3, 0.01),
        sensors=Steps(2000, 256, 1e-3, 0.05),
        joint=Steps(20_000, 256, 1e-3, 0.05),
        kl_weight=1e-6,
        readings=Readings(noise=(0.01, 2.2)),
    ),
)


def flat(data: Columns) -> Array:
    """(n, m) speeds."""
    return data["speed_field"].reshape(len(data["time"]), -1)


def subject_of(data: Columns) -> Subject:
    ranges = np.array([[0, np.nanmax(data["speed_field"])]], dtype=float)
    return Subject("speed_field", "m/s", DOMAIN, FLUID.shape, ranges)


def chances(data: Columns) -> Array:
    """How often to draw each snapshot, so that many chaotic cases do not crowd out the others."""
    regular = data["reynolds"] <= 1000
    return np.where(regular, REGULAR_SHARE / regular.sum(), (1 - REGULAR_SHARE) / np.sum(~regular))


def fit_prior(data: Columns, modes: int = MODES) -> Prior:
    """The modes of up to about 5,000 snapshots, every other settled one mirrored."""
    rows = np.arange(0, len(data["time"]), len(data["time"]) // 5000 * 2 + 1)
    fields = data["speed_field"][rows]
    mirrored = (data["time"][rows] > SETTLED) & (np.arange(len(rows)) % 2 == 1)
    fields[mirrored] = fields[mirrored, ::-1]
    prior = decompose(fields.reshape(len(rows), -1), modes).with_nugget(NUGGET)
    return replace(prior, modes=np.round(prior.modes / MODE_STEP) * MODE_STEP)


def train(
    recipe: Recipe,
    prior: Prior,
    training: Columns,
    validation: Columns,
    work: Path | None = None,
    features: nn.Module | None = None,
) -> NeuralReconstructor:
    """A trained network, not yet calibrated. Its weights are rounded to float16."""
    network = new_network(DOMAIN, prior, recipe.design, "auto", recipe.plan.seed)
    warp = network.modes.device, recipe.shift, recipe.gain
    augment = Augment(training["reynolds"], training["time"], *warp)
    sites = DOMAIN.stencil(site_families(recipe.plan.seed))
    examples = Examples(flat(training), sites, chances(training), augment)
    held_out = Examples(flat(validation), sites)
    errors = train_flrnet(network, prior.mean, examples, held_out, recipe.plan, work, features)
    weights = {name: value.astype(np.float16) for name, value in weights_of(network).items()}
    model = NeuralReconstructor(subject_of(training), prior, recipe.design, weights)
    model.name = "wake"
    model.facts["provenance"] = {
        "training_cases": len(np.unique(training["reynolds"])),
        "training_snapshots": len(training["time"]),
        "validation_errors": {stage: np.round(e, 5).tolist() for stage, e in errors.items()},
    }
    return model
