"""Processor time and peak memory of a batch of budgets, at two sizes, and of running it again."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

STUDY = """
[inputs]
load = "1 ± 0.01 N"
gain = { dist = "uniform", low = 1.9, high = 2.1 }
[outputs]
reading = "gain * load"
[budget]
[monte_carlo]
samples = 10_000
"""


def measure(folder: Path) -> str:
    command = ["run", "study.toml", "--cases", "cases.csv", "--out", "out", "--workers", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "sensorforge", *command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    ) as job:
        _, status, usage = os.wait4(job.pid, 0)
    assert not status
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    for count in (50, 500):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "study.toml").write_text(STUDY, encoding="utf-8")
            rows = "".join(f"{row + 1}\n" for row in range(count))
            (folder / "cases.csv").write_text(f"load [N]\n{rows}")
            print(f"{count} cases: {measure(folder)}; again: {measure(folder)}", flush=True)
