"""The operations of `vector_blocks.py` on small arrays, with the same results to the last bit."""

from typing import Any

import numba
import numpy as np


def _reader(rows: int, columns: int) -> Any:
    def read(array: Any, top: int, left: int) -> Any:
        top, left = max(min(top, array.shape[0] - rows), 0), max(min(left, array.shape[1] - columns), 0)
        return array[top : top + rows, left : left + columns].flatten()

    return numba.njit(read)


def _reducer(combine: Any) -> Any:
    def reduce(block: Any) -> Any:
        block, half = block.copy(), len(block)
        while half > 1:
            half //= 2
            for lane in range(half):
                block[lane] = combine(block[lane], block[lane + half])
        return block[0]

    return numba.njit(reduce)


read_8x8, read_1x16 = _reader(8, 8), _reader(1, 16)
total = _reducer(numba.njit(lambda a, b: a + b))
largest = _reducer(numba.njit(lambda a, b: a if a > b else b))
roots: Any = np.sqrt
