"""The prox of a whole regularizer, compiled so that row loops can call it at every step.

Entries, monotone chains and groups are minimised exactly. Each remaining row or ball has one
multiplier, which adds to the entries' pull, l1 or curvature; they are searched for in turn.
"""

import math
from typing import NamedTuple

from solvers.kernels.jit import bare, part
from solvers.problem import Array, Indices

EQUAL, BELOW, L1_BALL, L2_BALL = range(4)
PULL, THRESHOLD, CURVATURE, LOWER, UPPER = range(5)
_SWEEPS = 60
_ROUNDS = 120
Search = tuple[float, float, float]  # the ends of a bracket, and how steeply the function falls


class ProxTerms(NamedTuple):
    """Chains and groups are disjoint runs of `members`, chains first, that begin at `starts`."""

    l1: Array
    l2: Array
    lower: Array
    upper: Array
    group_weights: Array
    members: Indices
    starts: Indices
    chains: int
    normals: Array  # a row's coefficients, or a ball's mask
    kinds: Indices
    limits: Array
    multipliers: Array  # kept from call to call, as are the slopes of their searches
    slopes: Array
    work: Array  # rows PULL, THRESHOLD and CURVATURE
    system: Array  # m by m + 2, and
    known: Array  # 2 by m, for a step in all m multipliers
    pools: Array  # for a chain's blocks: those three, LOWER, UPPER, the value and the length


@part
def shrink(pull: float, threshold: float, scale: float, lower: float, upper: float) -> float:
    """Soft thresholding, then scaling, then clipping."""
    return min(max((pull - min(max(pull, -threshold), threshold)) * scale, lower), upper)


@bare
def aim(search: Search, at: float, value: float, round_: int) -> tuple[Search, float]:
    """The next trial for the root of a falling function: a secant step, or else a bisection."""
    low, high, slope = search
    low, high = (at, high) if value > 0 else (low, at)
    trial = at + value / slope
    if high - low < math.inf and (round_ % 4 == 3 or not low < trial < high):
        trial = (low + high) / 2
    return (low, high, slope), trial


@bare
def _learn(search: Search, move: float, fall: float) -> Search:
    """A flat stretch lengthens the next step only so much."""
    return search[0], search[1], max(fall / move, search[2] / 16)


@bare
def _pool_chain(terms: ProxTerms, first: int, last: int, x: Array) -> None:
    """Pool adjacent violators."""
    work, pools, top = terms.work, terms.pools, 0
    for position in range(first, last):
        j, length = terms.members[position], 1.0
        pull, threshold, curvature = work[PULL, j], work[THRESHOLD, j], work[CURVATURE, j]
        lower, upper = terms.lower[j], terms.upper[j]
        value = shrink(pull, threshold, 1 / curvature, lower, upper)
        while top and pools[top - 1, 5] > value:
            top -= 1
            pull, threshold = pull + pools[top, PULL], threshold + pools[top, THRESHOLD]
            curvature, length = curvature + pools[top, CURVATURE], length + pools[top, 6]
            lower, upper = max(lower, pools[top, LOWER]), min(upper, pools[top, UPPER])
            value = shrink(pull, threshold, 1 / curvature, lower, upper)
        pools[top, PULL], pools[top, THRESHOLD], pools[top, CURVATURE] = pull, threshold, curvature
        pools[top, LOWER], pools[top, UPPER] = lower, upper
        pools[top, 5], pools[top, 6] = value, length
        top += 1
    for pool in range(top):
        for _ in range(int(pools[pool, 6])):
            x[terms.members[first]] = pools[pool, 5]
            first += 1


@bare
def _group_norm(terms: ProxTerms, first: int, last: int, ridge: float, x: Array) -> float:
    """Fill a group with its norm replaced by a ridge penalty, and give that norm."""
    work, total = terms.work, 0.0
    for position in range(first, last):
        j = terms.members[position]
        weight = terms.group_weights[j]
        scale = 1 / (work[CURVATURE, j] + ridge * weight * weight)
        x[j] = shrink(work[PULL, j], work[THRESHOLD, j], scale, terms.lower[j], terms.upper[j])
        total += (weight * x[j]) ** 2
    return math.sqrt(total)


@bare
def _shrink_group(terms: ProxTerms, first: int, last: int, step: float, x: Array) -> None:
    """Search for the norm r that the ridge step / r reproduces; equal weights need one trial."""
    most = _group_norm(terms, first, last, 0.0, x)
    if most == 0:
        return
    least = 1e-30 * most
    at_least = 1 - least / _group_norm(terms, first, last, step / least, x)
    if at_least <= 0:
        _group_norm(terms, first, last, math.inf, x)
        return
    norm, value = most, 1 - most / _group_norm(terms, first, last, step / most, x)
    search = least, most, (at_least - value) / most
    for round_ in range(_ROUNDS):
        search, trial = aim(search, norm, value, round_)
        if abs(value) <= 1e-14 or trial == norm:
            return
        found = 1 - trial / _group_norm(terms, first, last, step / trial, x)
        search, norm, value = _learn(search, trial - norm, value - found), trial, found


@bare
def _minimise(terms: ProxTerms, step: float, v: Array, x: Array) -> None:
    """The Lagrangian's minimiser at the present multipliers."""
    work = terms.work
    for j in range(len(x)):
        work[PULL, j], work[THRESHOLD, j] = v[j], step * terms.l1[j]
        work[CURVATURE, j] = 1 + step * terms.l2[j]
    for k in range(len(terms.kinds)):
        row = max(terms.kinds[k] - BELOW, PULL)
        factor = -terms.multipliers[k] if row == PULL else terms.multipliers[k]
        for j in range(len(x) if factor != 0 else 0):
            work[row, j] += factor * terms.normals[k, j]
    for j in range(len(x)):
        scale = 1 / work[CURVATURE, j]
        x[j] = shrink(work[PULL, j], work[THRESHOLD, j], scale, terms.lower[j], terms.upper[j])
    for run in range(len(terms.starts) - 1):
        if run < terms.chains:
            _pool_chain(terms, terms.starts[run], terms.starts[run + 1], x)
        else:
            _shrink_group(terms, terms.starts[run], terms.starts[run + 1], step, x)


@bare
def _passed(terms: ProxTerms, k: int, x: Array) -> tuple[float, float]:
    """How far constraint k is passed, and the size of its terms."""
    kind, limit = terms.kinds[k], terms.limits[k]
    total = size = square = 0.0
    for j in range(len(x)):
        term = terms.normals[k, j] * x[j]
        total, size, square = total + term, size + abs(term), square + term * term
    if kind == L2_BALL:  # in this form it is linear in the multiplier
        return limit * (1 - limit / max(math.sqrt(square), limit / 16)), limit
    return (size if kind == L1_BALL else total) - limit, size + abs(limit)


@part
def _is_loose(terms: ProxTerms, k: int) -> bool:
    return terms.kinds[k] != EQUAL and terms.multipliers[k] == 0


@part
def _excess(terms: ProxTerms, k: int, x: Array) -> float:
    """The same, but 0 if the constraint and its multiplier are as they should be."""
    over, size = _passed(terms, k, x)
    return 0.0 if (over < 0 and _is_loose(terms, k)) or abs(over) <= 1e-13 * size else over


@bare
def _eliminate(system: Array) -> None:
    """Gauss-Jordan on a positive system beside its right side, which becomes the answer."""
    count = len(system)
    for k in range(count):
        pivot = system[k, k]
        for j in range(count + 1):  # the last column holds the first diagonal
            system[k, j] = system[k, j] / pivot if pivot > 1e-7 * system[k, -1] else 0.0
        for i in range(count):
            factor = system[i, k] if i != k else 0.0
            for j in range(count + 1):
                system[i, j] -= factor * system[k, j]


@bare
def _move_together(terms: ProxTerms, step: float, v: Array, x: Array) -> None:
    """Newton's step, by differences, in the multipliers in use. Alone, they can zigzag for long."""
    system, known, multipliers = terms.system, terms.known, terms.multipliers
    count, error = len(multipliers), 0.0
    for k in range(count):
        known[0, k], known[1, k] = multipliers[k], _passed(terms, k, x)[0]
        error += _excess(terms, k, x) ** 2
    if error == 0:
        return
    for k in range(count):
        nudge = 1e-7 * (abs(multipliers[k]) + _passed(terms, k, x)[1] / terms.slopes[k])
        is_used = nudge > 0 and not _is_loose(terms, k)
        if is_used:
            multipliers[k] += nudge
            _minimise(terms, step, v, x)
            multipliers[k] = known[0, k]
        for i in range(count):
            system[i, k] = (known[1, i] - _passed(terms, i, x)[0]) / nudge if is_used else 0.0
        system[k, count], system[k, -1] = known[1, k], max(system[k, k], 0.0)
    _eliminate(system)
    for length in (1.0, 0.3, 0.05, 0.0):
        for k in range(count):
            trial = known[0, k] + (length * system[k, count] if length else 0.0)
            multipliers[k] = trial if terms.kinds[k] == EQUAL else max(trial, 0.0)
        _minimise(terms, step, v, x)
        left = 0.0
        for k in range(count):
            left += _excess(terms, k, x) ** 2
        if left < error:
            return


@bare
def prox(terms: ProxTerms, step: float, v: Array, x: Array) -> bool:
    """Put the minimiser of step g(x) + ||x - v||^2 / 2 in x. False if the search gave up."""
    _minimise(terms, step, v, x)
    for sweep in range(_SWEEPS):
        settled = True
        if sweep and len(terms.kinds) > 1:
            _move_together(terms, step, v, x)
        for k in range(len(terms.kinds)):
            search, over = (-math.inf, math.inf, terms.slopes[k]), _excess(terms, k, x)
            for round_ in range(_ROUNDS):
                at = terms.multipliers[k]
                search, trial = aim(search, at, over, round_)
                trial = trial if terms.kinds[k] == EQUAL else max(trial, 0.0)
                if not math.isfinite(over):
                    return False
                if over == 0 or (trial == at and round_):
                    break
                if trial == at:  # too small a move to tell: take the smallest that is not
                    trial = at + math.copysign(4e-16 * at, over)
                terms.multipliers[k] = trial
                _minimise(terms, step, v, x)
                before, over = over, _excess(terms, k, x)
                settled = settled and abs(trial - at) <= 1e-15 * abs(at)
                if over != 0:
                    search = _learn(search, trial - at, before - over)
            else:
                return False
            terms.slopes[k] = search[2]
        if settled:
            return True
    return False
