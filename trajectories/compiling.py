"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function that Python calls, keeping the machine code on disk where that is possible.

    Numba notices changes to the function's own file only: after editing `blocks.py`, delete the
    `*.nbi` files in `__pycache__`.
    """
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # neither the install folder nor the user's cache folder can be written
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a function that only compiled functions call."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
