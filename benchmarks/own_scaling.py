"""How `train`, `place` and `reconstruct` grow with their data, from the command line.

python benchmarks/own_scaling.py [train] [place] [reconstruct]

Times are processor seconds on one thread, start-up and report included.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
from placement import waves

MEASURED = """
import sys, time
from sensorforge.app.cli import main
assert not main(sys.argv[1:])
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{time.process_time():.1f} s | {int(peak) // 1000} MB | {'torch' in sys.modules}")
"""


def command(size, line):
    alone = os.environ | {"OMP_NUM_THREADS": "1"}
    said = subprocess.check_output([sys.executable, "-c", MEASURED, *line.split()], env=alone)
    print(f"{line.split()[0]} | {size:,} | {said.decode().splitlines()[-1]}", flush=True)


def train():
    for count in (100, 1000, 10_000, 100_000):
        rng = np.random.default_rng(0)
        a, b, c, d, _ = x = rng.uniform(1, 2, (5, count))
        y = np.sin(3 * a) * b + c * d**2 + rng.normal(0, 0.005, count)
        np.savetxt("runs.csv", np.c_[x.T, y], delimiter=",", header="a,b,c,d,e,f", comments="")
        command(count, "train runs.csv --inputs a,b,c,d,e --outputs f --out model.h5")


def place(counts=(40, 400, 4000, 40_000)):
    for count in counts:
        np.savez("waves.npz", f=waves(count, (40, 50)))
        command(count, "place waves.npz --field f --sensors 16 --out placed")


def reconstruct():
    if not os.path.exists("placed"):
        place([400])
    entries = np.loadtxt("placed/sensors.csv", int, delimiter=",", skiprows=1, usecols=1)
    readings = waves(1000, (40, 50)).reshape(1000, -1)[:, entries]
    header = ",".join(f"s{number}" for number in range(1, 17))
    for count in (1000, 10_000, 100_000):
        rows = np.resize(readings, (count, 16))
        np.savetxt("log.csv", rows, "%.5f", ",", header=header, comments="")
        command(count, "reconstruct placed log.csv --out fields.h5")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (train, place, reconstruct)}
    print("command | rows | time | peak memory | loads torch")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or jobs:
            jobs[name]()
