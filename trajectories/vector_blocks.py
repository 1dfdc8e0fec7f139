"""Small blocks of float32 that compiled code holds in vector registers.

Numba leaves loops as short as a patch's row scalar. A block is one LLVM vector, which LLVM splits to
suit any processor. Blocks do arithmetic element by element, with a block or a number on their right.
Sums run in a fixed order. Nothing here can be called from plain Python.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel.models import PrimitiveModel
from numba.extending import intrinsic, overload, register_model

from .compiling import compiled

_FLOAT = ir.FloatType()


class BlockType(types.Type):
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(name=f"Block{size}")


@register_model(BlockType)
class _BlockModel(PrimitiveModel):
    def __init__(self, manager: Any, block: BlockType) -> None:
        super().__init__(manager, block, ir.VectorType(_FLOAT, block.size))


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    )


def _reader(rows: int, columns: int) -> Any:
    """Make `read(array, top, left)`, for arrays no smaller than the block.

    A block that would cross the array's edge is moved back inside it.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        height, width = cgutils.unpack_tuple(builder, array.shape)

        def inside(start: Any, length: int, limit: Any) -> Any:
            last, zero = builder.sub(limit, limit.type(length)), limit.type(0)
            start = builder.select(builder.icmp_signed(">", start, last), last, start)
            return builder.select(builder.icmp_signed("<", start, zero), zero, start)

        top, left = inside(arguments[1], rows, height), inside(arguments[2], columns, width)
        parts = []
        for row in range(rows):
            offset = builder.add(builder.mul(builder.add(top, top.type(row)), width), left)
            address = builder.gep(array.data, [offset])
            parts.append(
                builder.load(builder.bitcast(address, ir.VectorType(_FLOAT, columns).as_pointer()), align=4)
            )
        while len(parts) > 1:
            lanes = range(2 * parts[0].type.count)
            parts = [_pick(builder, a, b, lanes) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def read(_: Any, array: Any, top: Any, left: Any) -> Any:
        if isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (
            types.float32,
            2,
            "C",
        ):
            return BlockType(rows * columns)(array, types.intp, types.intp), emit
        return None

    return intrinsic(read)


def _reducer(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (block,) = arguments
        while (half := block.type.count // 2) >= 1:
            low, high = (_pick(builder, block, block, range(start, start + half)) for start in (0, half))
            block = combine(builder, low, high)
        return builder.extract_element(block, ir.IntType(32)(0))

    def reduce(_: Any, block: Any) -> Any:
        return types.float32(block), emit

    return intrinsic(reduce)


def _define(operation: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, other = arguments
        if other.type == _FLOAT:
            single = builder.insert_element(block, other, ir.IntType(32)(0))
            other = _pick(builder, single, single, [0] * block.type.count)
        return getattr(builder, instruction)(block, other)

    def typed(_: Any, block: Any, other: Any) -> Any:
        return block(block, block if isinstance(other, BlockType) else types.float32), emit

    apply: Any = intrinsic(typed)

    @overload(operation, strict=False, jit_options={"forceinline": True})
    def _(block: Any, other: Any) -> Any:
        return (lambda block, other: apply(block, other)) if isinstance(block, BlockType) else None


def _roots(_: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        root = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind]), f"llvm.sqrt.v{kind.count}f32"
        )
        return builder.call(root, arguments)

    return block(block), emit


read_8x8 = _reader(8, 8)
read_1x16 = _reader(1, 16)
total = _reducer(lambda builder, a, b: builder.fadd(a, b))
largest = _reducer(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
roots: Any = intrinsic(_roots)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@compiled
def _try_all(numbers: Any) -> tuple[float, float]:
    block = read_1x16(numbers, 9, -1)
    return total(read_8x8(numbers, 0, 1)), largest(roots(block * block) / 2 + block - 1)


def check() -> None:
    """Raise if this release of Numba cannot compile blocks. Its cache on disk keeps the check cheap."""
    if _try_all(np.arange(128, dtype=np.float32).reshape(8, 16)) != (3872, 189.5):
        raise ArithmeticError("blocks give wrong results")
