"""Vector instructions for Numba, which does not find them itself in loops over bit masks.

A *tile* is VECTORS vectors of LANES consecutive float32 values: half of the registers. A *mask* is
a set of rows, one bit each, in 64-bit words. In a tile's part of a mask, each lane has its bits
side by side, so that one shift of a vector serves every lane.

Alone in a 32-bit lane, bit 30 is the float 2 and bit 29 the float 2^-63. So a shift and two ANDs
turn two bits into multipliers, which are zero outside the mask and have known `SCALES` in it. That
is plain LLVM, and compiles for any processor. Nothing here checks bounds: callers pad to tiles.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
# NEON holds a vector of eight in two of its 32 registers.
LANES, VECTORS = (16, 16) if "+avx512bw" in _FEATURES else (8, 8)
TILE = LANES * VECTORS
WORD = 64
# Of a tile's even vectors, and of its odd ones.
_BITS, SCALES = (29, 30), (2.0**-63, 2.0)

_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_TILE = ir.ArrayType(_FLOATS, VECTORS)


class _TileType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Tile")


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _TileType) -> None:
        super().__init__(manager, numba_type, _TILE)


_tile = _TileType()


def _instruction(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)` callable from Numba; arrays arrive as data pointers."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> Any:
            arguments = [builder.extract_value(packed[0], i) for i in range(len(signature.args[0]))]
            for i, kind in enumerate(signature.args[0]):
                if isinstance(kind, types.Array):
                    arguments[i] = context.make_array(kind)(context, builder, arguments[i]).data
            value = emit(builder, *arguments)
            return context.get_dummy_value() if value is None else value

        def typed(_context: Any, *kinds: types.Type) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return define


def _pointers(builder: ir.IRBuilder, data: Any, start: Any, kind: ir.Type) -> list[Any]:
    first = builder.bitcast(builder.gep(data, [start]), kind.as_pointer())
    return [builder.gep(first, [ir.IntType(32)(i)], source_etype=kind) for i in range(VECTORS)]


def _splat(builder: ir.IRBuilder, value: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), lanes)(None))


def _unpack(builder: ir.IRBuilder, tile: Any) -> list[Any]:
    return [builder.extract_value(tile, i) for i in range(VECTORS)]


def _pack(builder: ir.IRBuilder, vectors: list[Any]) -> Any:
    tile = _TILE(ir.Undefined)
    for i, vector in enumerate(vectors):
        tile = builder.insert_value(tile, vector, i)
    return tile


def _multipliers(builder: ir.IRBuilder, words: Any, first: Any, start: Any) -> list[Any]:
    """For each vector of the tile at `start`, from the mask that begins at word `first`."""
    lanes, word = ir.VectorType(ir.IntType(VECTORS), LANES), builder.udiv(start, start.type(WORD))
    pointer = _pointers(builder, builder.gep(words, [word]), first, lanes)[0]
    bits, found = builder.zext(builder.load(pointer, align=8, typ=lanes), _INTEGERS), []
    for vector in range(0, VECTORS, 2):
        shifted = builder.shl(bits, _INTEGERS([_BITS[0] - vector] * LANES))
        found += [builder.and_(shifted, _INTEGERS([1 << bit] * LANES)) for bit in _BITS]
    return [builder.bitcast(vector, _FLOATS) for vector in found]


def _multiply_add(builder: ir.IRBuilder, total: Any, one: Any, other: Any) -> Any:
    return builder.fadd(total, builder.fmul(one, other, flags=["contract"]), flags=["contract"])


@_instruction(_tile)
def load(builder: ir.IRBuilder, values: Any, start: Any) -> Any:
    """values[start : start + TILE]"""
    pointers = _pointers(builder, values, start, _FLOATS)
    return _pack(builder, [builder.load(pointer, align=4, typ=_FLOATS) for pointer in pointers])


@_instruction(types.void)
def store(builder: ir.IRBuilder, values: Any, start: Any, tile: Any) -> None:
    """values[start : start + TILE] = tile"""
    for i, pointer in enumerate(_pointers(builder, values, start, _FLOATS)):
        builder.store(builder.extract_value(tile, i), pointer, align=4)


@_instruction(_tile)
def multiply(builder: ir.IRBuilder, left: Any, right: Any) -> Any:
    """left * right"""
    return _pack(
        builder,
        list(map(builder.fmul, _unpack(builder, left), _unpack(builder, right), strict=True)),
    )


@_instruction(_tile)
def add(builder: ir.IRBuilder, tile: Any, amount: Any) -> Any:
    """tile + amount"""
    amounts = _splat(builder, amount)
    return _pack(builder, [builder.fadd(vector, amounts) for vector in _unpack(builder, tile)])


@_instruction(_tile)
def add_where(
    builder: ir.IRBuilder, tile: Any, amounts: Any, words: Any, first: Any, start: Any
) -> Any:
    """The tile, plus an amount in the mask's rows. `amounts` holds it over each of SCALES."""
    pointers = _pointers(builder, amounts, start.type(0), ir.FloatType())
    both = [_splat(builder, builder.load(at, typ=ir.FloatType())) for at in pointers[:2]]
    pairs = zip(_unpack(builder, tile), _multipliers(builder, words, first, start), strict=True)
    return _pack(
        builder, [_multiply_add(builder, *pair, both[i % 2]) for i, pair in enumerate(pairs)]
    )


@_instruction(types.void)
def sum_where(
    builder: ir.IRBuilder, sums: Any, tile: Any, words: Any, first: Any, start: Any
) -> None:
    """Add the tile's rows that are in the mask, times SCALES[1], to LANES running sums."""
    totals = [_FLOATS([-0.0] * LANES)] * 2
    pairs = zip(_unpack(builder, tile), _multipliers(builder, words, first, start), strict=True)
    for i, pair in enumerate(pairs):
        totals[i % 2] = _multiply_add(builder, totals[i % 2], *pair)
    both = _multiply_add(builder, totals[1], totals[0], _FLOATS([SCALES[1] / SCALES[0]] * LANES))
    pointer = builder.bitcast(sums, _FLOATS.as_pointer())
    builder.store(builder.fadd(builder.load(pointer, align=4, typ=_FLOATS), both), pointer, align=4)


@_instruction(types.void)
def prefetch(builder: ir.IRBuilder, values: Any, position: Any) -> None:
    """Start to bring values[position] into the cache."""
    address, number = builder.gep(values, [position]), ir.IntType(32)
    address = builder.bitcast(address, ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
    fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(fetch, [address, number(0), number(2), number(1)])


@_instruction(types.uint64)
def at_most(builder: ir.IRBuilder, bins: Any, start: Any, cut: Any) -> Any:
    """The word whose bits are bins[start : start + WORD] <= cut, for uint8 bins and cut."""
    kind = ir.VectorType(ir.IntType(8), WORD)
    values = builder.load(_pointers(builder, bins, start, kind)[0], align=1, typ=kind)
    below = builder.icmp_unsigned("<=", values, _splat(builder, cut, WORD))
    return builder.bitcast(below, ir.IntType(WORD))


@_instruction(types.int64)
def count_bits(builder: ir.IRBuilder, word: Any) -> Any:
    """How many bits of the word are set."""
    return builder.ctpop(word)


@_instruction(types.int64)
def lowest_bit(builder: ir.IRBuilder, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero word."""
    return builder.cttz(word, ir.IntType(1)(1))
