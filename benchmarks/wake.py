"""The bundled wake model on its test cases: random and optimised layouts, and PySensors.

    python benchmarks/wake.py [layouts] [optimised] [peer --work DIR]

`peer` needs the bench extra, and the wake recipe's solver runs in DIR.
"""

import argparse
from pathlib import Path

import numpy as np
from placement_peers import pysensors

import sensorforge as sf
from sensorforge.app.catalog import asset
from sensorforge.assets.wake.training import DOMAIN, flat
from sensorforge.physics.data import read_data
from sensorforge.physics.wake import cases
from sensorforge.physics.wake.layouts import paper_layouts, random_layout
from sensorforge.surrogates.reconstruction.validation import measure

MODEL, TEST = sf.load("wake"), read_data(asset("wake", "test.h5")).arrays
RANDOM_LAYOUTS = 7


def layouts(work: Path | None) -> None:
    """The row of the bundled model in wake_table.py's table."""
    found = {}
    for name, positions in paper_layouts().items():
        found[name] = measure(MODEL, flat(TEST), [DOMAIN.stencil(positions).entries[:, 0]])
        print(
            f"{name}: {found[name]['mae'].mean():.4f}, covers {found[name]['coverage'].mean():.1%}"
        )
    clean, entries = found["random 32"], DOMAIN.stencil(paper_layouts()["random 32"]).entries[:, 0]
    print(f"FVU {clean['fvu'].mean():.4f}, bias {clean['spectral_bias'].mean():.2f}")
    print("energy at 4, 16, 64 waves:", clean["energy_ratio"][[3, 15, 63]].round(2))
    print(f"20 % noise: {measure(MODEL, flat(TEST), [entries], 0.2)['mae'].mean():.4f}")


def optimised(work: Path | None) -> None:
    """Each optimised layout beside the median of random ones with twice the sensors."""
    study = {"model": "wake", "placement": {"sensors": [4, 8, 16]}}
    for design in sf.run(study)["placement"]["designs"]:
        drawn = (random_layout(2 * design["count"], seed) for seed in range(RANDOM_LAYOUTS))
        entries = [DOMAIN.stencil(positions).entries[:, 0] for positions in drawn]
        median = np.median([measure(MODEL, flat(TEST), [one])["mae"].mean() for one in entries])
        print(
            f"{design['count']} optimised: {design['test']['mean_error']:.4f}; "
            f"{2 * design['count']} random: {median:.4f}"
        )


def peer(work: Path) -> None:
    """PySensors with 8 sensors, tuned on the test cases themselves, on every fourth cell."""
    taught = cases.snapshots(cases.shipped_training(), work / "runs", cases.PAPER_STRIDE).arrays
    fields = [data["speed_field"][:, ::2, ::2][:, DOMAIN.mask[::2, ::2]] for data in (taught, TEST)]
    print(f"PySensors: {pysensors(*fields, 8, lambda misses: np.abs(misses).mean()).min():.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["layouts", "optimised"])
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    for part in options.parts:
        {"layouts": layouts, "optimised": optimised, "peer": peer}[part](options.work)
