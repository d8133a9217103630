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
    context: AbstractContextManager[object] = _pools().limit(
        limits=1 if values < MANY_VALUES else None, user_api="blas"
    )
    return context


@cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  (only a library that is loaded is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
