"""Blocks of float32 for compiled code: vectors where Numba's private parts allow, or else small arrays."""

import warnings

from . import compiling

try:
    from . import vector_blocks as _blocks

    _blocks.check()
    _SUFFIX = ""
except Exception as error:  # a release of Numba or llvmlite can remove or change those parts in any way
    from . import plain_blocks as _blocks

    _SUFFIX = "_plain"
    warnings.warn(
        f"Trajectories will be about ten times slower: vidcap's vector code fails with this release of Numba "
        f"({type(error).__name__}). The results are the same. Install an earlier Numba to regain the speed.",
        stacklevel=1,
    )

read_8x8, read_1x16 = _blocks.read_8x8, _blocks.read_1x16
total, largest, roots = _blocks.total, _blocks.largest, _blocks.roots


def compiled(function: compiling.Function) -> compiling.Function:
    """Compile a function that uses blocks. Numba caches by name, so each kind of block gets its own."""
    function.__qualname__ += _SUFFIX
    return compiling.compiled(function)
