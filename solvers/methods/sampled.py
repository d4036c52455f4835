"""What the compiled row loops share: the sampled rows, and the rule of one step."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from solvers.kernels import machine
from solvers.kernels.jit import PART, bare, part
from solvers.kernels.rows import Store
from solvers.kernels.scalars import Formula, terms
from solvers.losses import RowLoss
from solvers.problem import Array, Indices

TARGET, SHARE, OFFSET, MEMORY = range(4)  # columns of the table; MEMORY has one for each class
_AHEAD = 6
prefetch: Any = machine.prefetch


def row_table(loss: RowLoss) -> Array:
    """With every remembered slope at 0."""
    table = np.zeros((len(loss.y), MEMORY + loss.classes))
    table[:, TARGET], table[:, SHARE] = loss.y, loss.weights * len(loss.y)
    table[:, OFFSET] = 0.0 if loss.offset is None else loss.offset
    return table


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


def _fetch_row(store: Store, soon: int, later: int) -> None:
    raise NotImplementedError("for compiled code only")


@overload(_fetch_row, strict=False, jit_options=PART)
def _fetch_row_of(store: Any, soon: Any, later: Any) -> Any:
    def dense(store: Store, soon: int, later: int) -> None:
        width = store[0].shape[1]
        for position in range(0, min(width + 7, 256), 8):
            prefetch(store[0], soon * width + position)

    def compressed(store: Store, soon: int, later: int) -> None:
        prefetch(store[0], later)
        start, stop = int(store[0][soon]), int(store[0][soon + 1])
        for position in range(0, min(stop - start + 7, 128), 8):
            prefetch(store[1], start + position)
            prefetch(store[2], start + position)

    return dense if len(store) == 2 else compressed


@part
def look_ahead(store: Store, sampled: SampledRows, s: int) -> None:
    """Rows come in random order, so without this a step would mostly wait for memory."""
    if s + 2 * _AHEAD < len(sampled.rows):
        prefetch(sampled.table, sampled.picks[s + _AHEAD] * sampled.table.shape[1])
        _fetch_row(store, sampled.rows[s + _AHEAD], sampled.rows[s + 2 * _AHEAD])


@part
def _against_memory(table: Array, i: int, c: int, slope: float, rule: StepRule) -> float:
    change = table[i, SHARE] * (slope - table[i, MEMORY + c])
    if rule.learn > 0:
        table[i, MEMORY + c] = slope
    return change


@part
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
