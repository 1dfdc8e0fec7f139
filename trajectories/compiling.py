"""How the hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):
    """Numba's own cache lets a damaged file or a full disk stop the program. This one only costs time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def compiled(function: Function) -> Function:
    """Compile a function that Python calls, keeping the machine code on disk where that is possible.

    Numba notices changes to the function's own file only: after editing `blocks.py`, delete the
    `*.nbi` files in `__pycache__`.
    """
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache folder can be written
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a function that only compiled functions call."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
