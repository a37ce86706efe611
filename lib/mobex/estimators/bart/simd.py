"""Vector instructions for Numba, which does not find them itself in loops over bit masks.

A *tile* is as many consecutive float32 values as leave a few vector registers to spare. A
*mask* is a set of rows, one bit each, in 64-bit words. AVX-512 takes a mask's bits as they are.
Other processors look up each of its bytes in a table of zeros and ones, and multiply. The code is
plain LLVM, so it compiles for any. Nothing here checks bounds: callers pad to whole tiles.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

_, _PROCESSOR, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
HAS_MASK_REGISTERS = "+avx512bw" in _FEATURES
# NEON holds a vector of eight in two of its 32 registers.
LANES, VECTORS = (16, 16) if HAS_MASK_REGISTERS else (8, 12)
TILE = LANES * VECTORS
WORD = 64
# Arrays are padded to a multiple of this.
PADDING = math.lcm(TILE, WORD)
# With only one, each addition would wait for the last.
RUNNING_SUMS = 2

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


def _flags(builder: ir.IRBuilder, mask: Any, start: Any) -> list[Any]:
    """The mask's bits for the tile at `start`, as one vector of booleans per register."""
    # AMD's processors load one mask register a cycle, and can shift others meanwhile.
    size = WORD if _PROCESSOR.startswith("znver") else LANES
    number, bits = ir.IntType(size), ir.VectorType(ir.IntType(1), size)
    pointers = _pointers(builder, mask, builder.udiv(start, start.type(WORD)), number)
    loaded = [
        builder.bitcast(builder.load(at, typ=number), bits) for at in pointers[: TILE // size]
    ]
    if size == LANES:
        return loaded
    # This emits no instruction. It only keeps LLVM from splitting each load into four.
    words = [builder.asm(ir.FunctionType(bits, [bits]), "", "=k,0", [w], False) for w in loaded]
    places = ir.VectorType(ir.IntType(32), LANES)
    quarters = [places(list(range(first, first + LANES))) for first in range(0, WORD, LANES)]
    return [builder.shuffle_vector(word, word, quarter) for word in words for quarter in quarters]


def _indicators(builder: ir.IRBuilder, mask: Any, start: Any) -> list[Any]:
    """The same as vectors of zeros and ones."""
    name, byte = "mobex_indicators", ir.IntType(8)
    if (table := builder.module.globals.get(name)) is None:
        rows = [_FLOATS([float(bits >> lane & 1) for lane in range(LANES)]) for bits in range(256)]
        table = ir.GlobalVariable(builder.module, ir.ArrayType(_FLOATS, 256), name)
        table.initializer, table.global_constant = table.value_type(rows), True
        table.linkage, table.align = "internal", 64
    data = builder.bitcast(mask, byte.as_pointer())
    pointers = _pointers(builder, data, builder.udiv(start, start.type(byte.width)), byte)
    places = (builder.zext(builder.load(at, typ=byte), ir.IntType(64)) for at in pointers)
    return [builder.load(builder.gep(table, [at.type(0), at]), typ=_FLOATS) for at in places]


def _adders(builder: ir.IRBuilder, mask: Any, start: Any) -> list[Callable[[Any, Any], Any]]:
    """For each vector of the tile at `start`: a function that adds only in the mask's lanes."""

    def selecting(flags: Any, total: Any, more: Any) -> Any:
        return builder.select(flags, builder.fadd(total, more), total)

    def multiplying(ones: Any, total: Any, more: Any) -> Any:
        fused = ["contract"]
        return builder.fadd(total, builder.fmul(more, ones, flags=fused), flags=fused)

    if HAS_MASK_REGISTERS:
        return [partial(selecting, flags) for flags in _flags(builder, mask, start)]
    return [partial(multiplying, ones) for ones in _indicators(builder, mask, start)]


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
    return _pack(builder, list(map(builder.fmul, _unpack(builder, left), _unpack(builder, right))))


@_instruction(_tile)
def add(builder: ir.IRBuilder, tile: Any, amount: Any) -> Any:
    """tile + amount"""
    amounts = _splat(builder, amount)
    return _pack(builder, [builder.fadd(vector, amounts) for vector in _unpack(builder, tile)])


@_instruction(_tile)
def add_where(builder: ir.IRBuilder, tile: Any, amount: Any, mask: Any, start: Any) -> Any:
    """tile + amount in the rows of the mask, and tile elsewhere"""
    amounts = _splat(builder, amount)
    pairs = zip(_adders(builder, mask, start), _unpack(builder, tile), strict=True)
    return _pack(builder, [adder(vector, amounts) for adder, vector in pairs])


@_instruction(types.void)
def sum_where(builder: ir.IRBuilder, sums: Any, tile: Any, mask: Any, start: Any) -> None:
    """Add the tile's rows that are in the mask to LANES running sums."""
    pairs = zip(_adders(builder, mask, start), _unpack(builder, tile), strict=True)
    totals = [_FLOATS(None)] * RUNNING_SUMS
    for i, (adder, vector) in enumerate(pairs):
        totals[i % RUNNING_SUMS] = adder(totals[i % RUNNING_SUMS], vector)
    pointer = builder.bitcast(sums, _FLOATS.as_pointer())
    total = reduce(builder.fadd, totals, builder.load(pointer, align=4, typ=_FLOATS))
    builder.store(total, pointer, align=4)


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
