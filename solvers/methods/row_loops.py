"""Three loops that take the same steps (see `StepRule`), each the quickest for some regularizer.

`x`, `drift` and `total`, the sum of the iterates, are up to date whenever a loop returns.
"""

import math

import numpy as np

from solvers.kernels.elementary import exp_and_less_one
from solvers.kernels.jit import bare, part
from solvers.kernels.rows import Store, row_add, row_dot, row_entry, row_span
from solvers.methods.proximal import ProxTerms, prox, shrink
from solvers.methods.sampled import SampledRows, StepRule, class_changes, look_ahead, slope_change
from solvers.problem import Array

Vectors = tuple[Array, Array, Array]  # x, drift, total
# What the lazy loop keeps of an entry fills one cache line.
VALUE, DRIFT, TOTAL, DONE, THRESHOLD, DECAY, LOWER, UPPER = range(8)


@bare
def ridge_steps(
    store: Store,
    sampled: SampledRows,
    rule: StepRule,
    vectors: Vectors,
    changes: Array,
    l2: float,
    has_intercept: bool,
) -> int:
    """For one l2 on every feature, which scales them all alike. Gives the samples taken.

    Meanwhile the point is scale (x - lag drift), and the sum is total + mass x.
    """
    x, drift, total = vectors
    scale, lag, mass, decay = 1.0, 0.0, 0.0, 1 / (1 + rule.step * l2)
    first, count = 0, len(sampled.rows)
    while first < count and scale > 1e-4:
        last = min(first + rule.batch, count)
        for s in range(first, last):
            look_ahead(store, sampled, s)
            z = row_dot(store, sampled.rows[s], x)
            if not rule.averages:
                z -= lag * row_dot(store, sampled.rows[s], drift)
            changes[s - first, 0] = slope_change(sampled, s, scale * z + x[-1], rule)
        kick = rule.step * rule.kick / (last - first)
        for s in range(first, last):
            row, change = sampled.rows[s], changes[s - first, 0]
            if change == 0:
                continue
            move = change * (lag * rule.learn - kick / scale)
            row_add(store, row, move, x)
            if rule.averages:
                row_add(store, row, -mass * move, total)
            elif rule.learn > 0:
                row_add(store, row, rule.learn * change, drift)
            x[-1] -= kick * change
            drift[-1] += rule.learn * change
        x[-1] = x[-1] - rule.step * drift[-1] if has_intercept else 0.0
        total[-1] += x[-1]
        lag, scale = lag + rule.step / scale, scale * decay
        mass, first = mass + scale, last
    for j in range(len(x) - 1):
        total[j] += mass * x[j]
        x[j] = scale * (x[j] - lag * drift[j])
    return first


@part
def _log_ratio(u: float) -> float:
    """-log(1 - u) / u."""
    if u < 0.003:
        return 1 + u * (0.5 + u * (1 / 3 + u * (0.25 + u * 0.2)))
    return -math.log1p(-u) / u


@part
def _partial_sums(steps: float, decay: float) -> tuple[float, float]:
    """1 + decay + ... with so many terms, and the sum of the shorter such sums."""
    rate = 1 - decay
    if steps * rate < 0.01:
        tail = 1 - (steps - 4) * rate * 0.2 * (1 - (steps - 5) * rate * (1 / 6))
        tail = 1 - (steps - 2) * rate * (1 / 3) * (1 - (steps - 3) * rate * 0.25 * tail)
        shorter = steps * (steps - 1) * 0.5 * tail
        return steps - rate * shorter, shorter
    whole = -exp_and_less_one(-steps * rate * _log_ratio(rate))[1] / rate
    return whole, (steps - whole) / rate


@part
def _steps_within(room: float, decay: float, most: float) -> float:
    """How many terms of 1 + decay + ... fit in `room`."""
    steps = room * _log_ratio(room * (1 - decay)) / _log_ratio(1 - decay)
    return np.floor(steps) if steps < most else most


@bare
def _replay(entries: Array, j: int, steps: float, push: float) -> None:
    """Take `steps` steps in closed form, one stretch between corners at a time."""
    x, threshold, decay = entries[j, VALUE], entries[j, THRESHOLD], entries[j, DECAY]
    lower, upper, total = entries[j, LOWER], entries[j, UPPER], 0.0
    while steps > 0:
        before, x = x, shrink(x - push, threshold, decay, lower, upper)
        if x == before or not math.isfinite(x):
            total += steps * x
            break
        total, steps = total + x, steps - 1
        if steps == 0 or x == 0:
            continue
        move = decay * (x - push - math.copysign(threshold, x)) - x
        room = upper - x if move > 0 else x - lower
        room = min(room, abs(x)) if threshold > 0 and move * x < 0 else room
        stretch, (whole, shorter) = steps, _partial_sums(steps, decay)
        if abs(move) * whole > room:
            stretch = _steps_within(room / abs(move), decay, steps - 1)
            whole, shorter = _partial_sums(stretch, decay)
        total += stretch * x + move * (whole + shorter)
        x, steps = x + move * whole, steps - stretch
    entries[j, VALUE] = x
    entries[j, TOTAL] += total


@part
def _catch_up(entries: Array, j: int, now: float, rule: StepRule) -> float:
    """Bring an entry up to step `now`, and give it. Only an entry that turns a corner loops."""
    x, steps, push = entries[j, VALUE], now - entries[j, DONE], rule.step * entries[j, DRIFT]
    threshold, decay, entries[j, DONE] = entries[j, THRESHOLD], entries[j, DECAY], now
    lower, upper = entries[j, LOWER], entries[j, UPPER]
    move = decay * (x - push - math.copysign(threshold, x)) - x
    whole, shorter = _partial_sums(steps, decay)
    end = x + move * whole
    smooth = (math.copysign(1.0, x) * end >= 0) | (threshold == 0)
    end *= smooth
    inside = (min(x, end) >= lower) & (max(x, end) <= upper)
    if not (inside & (smooth | (abs(push) <= threshold))):
        _replay(entries, j, steps, push)
        return entries[j, VALUE]
    entries[j, VALUE] = end
    if rule.averages:
        if not smooth:  # it came to rest at 0 on the way
            steps = _steps_within(abs(x / move), decay, steps)
            whole, shorter = _partial_sums(steps, decay)
        entries[j, TOTAL] += steps * x + move * (whole + shorter)
    return end


@part
def _catch_up_l1(entries: Array, j: int, now: float, rule: StepRule) -> float:
    """The same for l1 alone, where an entry moves at a steady rate until it rests at 0."""
    x, steps, push = entries[j, VALUE], now - entries[j, DONE], rule.step * entries[j, DRIFT]
    sign, threshold, entries[j, DONE] = math.copysign(1.0, x), entries[j, THRESHOLD], now
    rate = threshold + sign * push
    left = abs(x) - steps * rate
    if rule.averages:  # then there is no drift
        moving = min(steps, np.floor(abs(x) / (rate + 1e-300)))
        entries[j, TOTAL] += moving * (x - sign * rate * (moving + 1) * 0.5)
    elif min(-left, abs(push) - threshold) > 0:
        _replay(entries, j, steps, push)
        return entries[j, VALUE]
    entries[j, VALUE] = end = math.copysign((left + abs(left)) * 0.5, x)
    return end


@bare
def lazy_steps(
    store: Store,
    sampled: SampledRows,
    rule: StepRule,
    vectors: Vectors,
    changes: Array,
    terms: ProxTerms,
    entries: Array,
) -> int:
    """For l1, l2 and bounds: an entry waits until a row needs it. Gives the samples taken."""
    x, drift, total = vectors
    count, classes, now = len(sampled.rows), changes.shape[1], 0.0
    intercept, is_l1 = len(x) - classes, True
    for j in range(len(x)):
        entries[j, VALUE], entries[j, DRIFT], entries[j, TOTAL] = x[j], drift[j], total[j]
        entries[j, DONE], entries[j, THRESHOLD] = 0.0, rule.step * terms.l1[j]
        entries[j, DECAY] = 1 / (1 + rule.step * terms.l2[j])
        entries[j, LOWER], entries[j, UPPER] = terms.lower[j], terms.upper[j]
        is_free = terms.l2[j] == 0 and -terms.lower[j] == terms.upper[j] == math.inf
        is_l1 = is_l1 and (is_free or j >= intercept)
    for first in range(0, count, rule.batch):
        last = min(first + rule.batch, count)
        for s in range(first, last):
            look_ahead(store, sampled, s)
            start, stop = row_span(store, sampled.rows[s])
            for c in range(classes):
                z = entries[intercept + c, VALUE]
                for position in range(start, stop):
                    j, value = row_entry(store, sampled.rows[s], position)
                    at = np.uint64(j * classes + c)
                    if is_l1:
                        z += value * _catch_up_l1(entries, at, now, rule)
                    else:
                        z += value * _catch_up(entries, at, now, rule)
                changes[s - first, c] = slope_change(sampled, s, z, rule) if classes == 1 else z
            if classes > 1:
                class_changes(sampled.table, sampled.picks[s], changes[s - first], rule)
        for s in range(first, last):
            start, stop = row_span(store, sampled.rows[s])
            for c in range(classes):
                kick = rule.step * rule.kick / (last - first) * changes[s - first, c]
                learn = rule.learn * changes[s - first, c]
                for position in range(start, stop if changes[s - first, c] != 0 else start):
                    j, value = row_entry(store, sampled.rows[s], position)
                    at = np.uint64(j * classes + c)
                    entries[at, VALUE] -= kick * value
                    entries[at, DRIFT] += learn * value
                entries[intercept + c, VALUE] -= kick
                entries[intercept + c, DRIFT] += learn
        now += 1
        for j in range(intercept, len(x)):
            entries[j, DONE] = now
            _replay(entries, j, 1.0, rule.step * entries[j, DRIFT])
    for j in range(len(x)):
        _replay(entries, j, now - entries[j, DONE], rule.step * entries[j, DRIFT])
        x[j], drift[j], total[j] = entries[j, VALUE], entries[j, DRIFT], entries[j, TOTAL]
    return count


@part
def _add_row(store: Store, row: int, scale: float, factors: Array, out: Array) -> None:
    """Add a row with its 1, times a factor for each class."""
    classes = len(factors)
    if classes == 1:
        row_add(store, row, scale * factors[0], out)
    else:
        start, stop = row_span(store, row)
        for position in range(start, stop):
            j, value = row_entry(store, row, position)
            line = out[j * classes :]
            for c in range(classes):
                line[c] += scale * value * factors[c]
    for c in range(classes):
        out[len(out) - classes + c] += scale * factors[c]


@part
def _class_scores(store: Store, row: int, x: Array, scores: Array) -> None:
    classes = len(scores)
    for c in range(classes):
        scores[c] = x[len(x) - classes + c]
    start, stop = row_span(store, row)
    for position in range(start, stop):
        j, value = row_entry(store, row, position)
        line = x[j * classes :]
        for c in range(classes):
            scores[c] += value * line[c]


@bare
def proximal_steps(
    store: Store,
    sampled: SampledRows,
    rule: StepRule,
    vectors: Vectors,
    changes: Array,
    terms: ProxTerms,
    target: Array,
    has_prox: bool,
) -> int:
    """For any regularizer. Gives the samples taken; minus that if `target` awaits its prox."""
    x, drift, total = vectors
    count = len(sampled.rows)
    for first in range(0, count, rule.batch):
        last = min(first + rule.batch, count)
        for s in range(first, last):
            look_ahead(store, sampled, s)
            if changes.shape[1] == 1:
                z = row_dot(store, sampled.rows[s], x) + x[-1]
                changes[s - first, 0] = slope_change(sampled, s, z, rule)
            else:
                _class_scores(store, sampled.rows[s], x, changes[s - first])
                class_changes(sampled.table, sampled.picks[s], changes[s - first], rule)
        for j in range(len(x)):
            target[j] = x[j] - rule.step * drift[j]
        for s in range(first, last):
            move = -rule.step * (rule.kick / (last - first) + rule.learn)
            _add_row(store, sampled.rows[s], move, changes[s - first], target)
            if rule.learn > 0:
                _add_row(store, sampled.rows[s], rule.learn, changes[s - first], drift)
        if not (has_prox and prox(terms, rule.step, target, x)):
            return -last
        for j in range(len(x) if rule.averages else 0):
            total[j] += x[j]
    return count
