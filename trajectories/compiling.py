"""How the hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _make_optional(cache: Any) -> None:
    """Numba's cache lets a damaged file or a full disk stop the program. After this they only cost time."""
    load, save, flush = cache.load_overload, cache.save_overload, cache.flush

    def load_or_flush(*arguments: Any, **keywords: Any) -> Any:
        with suppress(Exception):  # unpickling a damaged file can raise anything
            return load(*arguments, **keywords)
        with suppress(Exception):
            flush()

    def try_to_save(*arguments: Any, **keywords: Any) -> None:
        with suppress(Exception):
            save(*arguments, **keywords)

    cache.load_overload, cache.save_overload = load_or_flush, try_to_save


def compiled(function: Function) -> Function:
    """Compile a function that Python calls, keeping the machine code on disk where that is possible.

    Numba notices changes to the function's own file only: after editing `*_blocks.py`, delete the
    `*.nbi` files in `__pycache__`.
    """
    try:
        dispatcher: Any = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder can be written
        dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(AttributeError):  # these names are private: without them, the cache stays as Numba made it
        _make_optional(dispatcher._cache)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a function that only compiled functions call."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
