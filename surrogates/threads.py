"""Small problems run on one thread of the linear algebra libraries.

NumPy and SciPy each bring a pool of threads, which spin while they wait. On small matrices they
take the cores from each other, and a job can be five times slower than on one thread.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

MANY_VALUES = 1e7


def threads_for(values: int) -> AbstractContextManager[object]:
    """The context in which to work on so many numbers."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded is found)

    return _limited(_pools("with SciPy"), 1 if values < MANY_VALUES else None)


def one_numpy_thread() -> AbstractContextManager[object]:
    """The same for NumPy alone, which spares the import of SciPy."""
    return _limited(_pools("NumPy"), 1)


def _limited(pools: Any, threads: int | None) -> AbstractContextManager[object]:
    context: AbstractContextManager[object] = pools.limit(limits=threads, user_api="blas")
    return context


@cache
def _pools(loaded: str) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
