"""What the compiled row loops share: the sampled rows, and the rule of one step."""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from solvers.kernels.rows import Store
from solvers.kernels.scalars import Formula, terms
from solvers.methods.proximal import bare, inlined
from solvers.problem import Array, Indices

TARGET, SHARE, OFFSET, MEMORY = range(4)  # columns of the table; MEMORY has one for each class
_AHEAD = 6


class SampledRows(NamedTuple):
    """Rows in the order of their steps: `picks` index the table, and `rows` index X."""

    picks: Indices
    rows: Indices
    table: Array
    loss: Formula


class StepRule(NamedTuple):
    """With c a row's slope less the one in memory, a step is

    drift += learn c row;  x = prox(x - step (kick c row + drift)).
    """

    step: float
    kick: float
    learn: float  # above 0, the slope also replaces the one in memory
    batch: int
    averages: bool


@intrinsic
def _prefetch(context: Any, array: Any, position: Any) -> Any:
    """Start loading an entry of a contiguous array. It never faults."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, *(cgutils.int32_t(flag) for flag in (0, 3, 1))])

    return types.void(array, types.int64), build


def _fetch_row(store: Store, soon: int, later: int) -> None:
    raise NotImplementedError("for compiled code only")


@overload(_fetch_row, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _fetch_row_of(store: Any, soon: Any, later: Any) -> Any:
    def dense(store: Store, soon: int, later: int) -> None:
        width = store[0].shape[1]
        for position in range(0, min(width + 7, 256), 8):
            _prefetch(store[0], soon * width + position)

    def compressed(store: Store, soon: int, later: int) -> None:
        _prefetch(store[0], later)
        start, stop = int(store[0][soon]), int(store[0][soon + 1])
        for position in range(0, min(stop - start + 7, 128), 8):
            _prefetch(store[1], start + position)
            _prefetch(store[2], start + position)

    return dense if len(store) == 2 else compressed


@inlined
def look_ahead(store: Store, sampled: SampledRows, s: int) -> None:
    """Rows come in random order, so without this a step would mostly wait for memory."""
    if s + 2 * _AHEAD < len(sampled.rows):
        _prefetch(sampled.table, sampled.picks[s + _AHEAD] * sampled.table.shape[1])
        _fetch_row(store, sampled.rows[s + _AHEAD], sampled.rows[s + 2 * _AHEAD])


@inlined
def _against_memory(table: Array, i: int, c: int, slope: float, rule: StepRule) -> float:
    change = table[i, SHARE] * (slope - table[i, MEMORY + c])
    if rule.learn > 0:
        table[i, MEMORY + c] = slope
    return change


@inlined
def slope_change(sampled: SampledRows, s: int, z: float, rule: StepRule) -> float:
    """c of the step rule, for sample s with prediction z."""
    table, i = sampled.table, sampled.picks[s]
    slope = terms(sampled.loss, table[i, TARGET], z + table[i, OFFSET])[1]
    return _against_memory(table, i, 0, slope, rule)


@bare
def class_changes(table: Array, i: int, scores: Array, rule: StepRule) -> None:
    """The same for several classes, in place of their scores."""
    top, total = -math.inf, 0.0
    for c in range(len(scores)):
        top = max(top, scores[c])
    for c in range(len(scores)):
        scores[c] = math.exp(scores[c] - top)
        total += scores[c]
    for c in range(len(scores)):
        slope = scores[c] / total - (c == table[i, TARGET])
        scores[c] = _against_memory(table, i, c, slope, rule)
