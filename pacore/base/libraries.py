"""The threads of numerical libraries, such as BLAS and OpenMP."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def serial_libraries(user_api: str | None = None) -> AbstractContextManager[object]:
    """Hold the numerical libraries that are imported so far to one thread, or only `"blas"`.

    Sums then keep their order on any machine, and no idle thread spins against the kernels.
    """
    limit: AbstractContextManager[object] = _loaded(len(sys.modules)).limit(
        limits=1, user_api=user_api
    )
    return limit


@lru_cache(maxsize=1)
def _loaded(_modules: int) -> ThreadpoolController:
    """The search takes milliseconds, and only an import can add to what it finds."""
    return ThreadpoolController()
