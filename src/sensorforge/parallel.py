"""Run slow jobs side by side, and show how far they are."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def parallel_map(
    job: Callable[[Item], Outcome], items: Sequence[Item], label: str, workers: int | None = None
) -> list[Outcome]:
    """Outcomes in the order of `items`. Threads suffice, as the jobs wait on subprocesses."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(workers or cores)
    try:
        return list(progress(pool.map(job, items), label, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on stderr once the work has proved slow. A log file gets fewer updates."""
    wait, interval = (2, 0.2) if sys.stderr.isatty() else (10, 30)
    return tqdm(items, label, total, leave=False, delay=wait, mininterval=interval, maxinterval=60)
