"""The two ways in which the benchmarks take a time: by turns in one process, or of a whole one."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

# Through a small go-between: a child's peak memory starts at its parent's.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
print(done.returncode, done.stderr if done.returncode else done.stdout)
"""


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


def process(*arguments: object, folder: Path, status: int = 0) -> tuple[float, float, str]:
    """The seconds, the peak MB and the output of a Python process, which must end in `status`."""
    line = [sys.executable, "-c", _WATCH, sys.executable, *map(str, arguments)]
    seconds, peak, ended, *said = subprocess.check_output(line, cwd=folder, text=True).split(
        None, 3
    )
    assert int(ended) == status, said
    return float(seconds), float(peak), "".join(said)
