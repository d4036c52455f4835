"""Wide problems whose answer is sparse: solve on a few columns, and let the rest bid to enter."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from solvers import certificate
from solvers.certificate import DualPoint
from solvers.column_view import ColumnView
from solvers.engine.balance import balanced
from solvers.engine.curvature import Curvature
from solvers.engine.pricing import choose, has_quick_rounds, price
from solvers.engine.progress import Progress, progress
from solvers.engine.subproblem import Step
from solvers.losses import Point
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.regularizer import Multipliers

Solver = Callable[[Program, Array, float, bool], Iterator[Progress]]


def _roughly(part: Program, iterates: Iterator[Progress], negligible: float) -> Progress | None:
    """Most of the way to the optimum on these columns, which will soon change."""
    found, first, error = None, np.inf, 0.05 if part.g.sweepable else 0.15
    for count, found in enumerate(iterates):
        first = first if count else found.estimate
        if (count and found.estimate <= 0.05 * first) or count == 10:
            break
        if found.estimate <= negligible:
            break
        if found.ahead is not found.x:  # if the model was nearly right, there is no more to ask it
            trial = progress(part, part.recall(found.ahead), None, found.multipliers)
            if abs(found.objective - trial.objective - found.estimate) <= error * first:
                return trial
    return found


def _closely(
    iterates: Iterator[Progress], accuracy: float, negligible: float, insist: int
) -> Progress | None:
    """A proof on these columns; unless it must `insist`, one that has stopped improving will do."""
    found, gap = None, np.inf
    for found in iterates:
        if (found.within(accuracy) and not found.provisional) or found.objective <= negligible:
            break
        if found.dual and not insist:
            before, gap = gap, found.objective - found.lower
            if found.estimate <= negligible and (gap > before / 2 or not found.lower):
                break
    return found


class _Part:
    """The problem on the chosen columns, and where its entries lie in the whole."""

    def __init__(self, whole: Program):
        self.whole = self.program = whole
        self.inside = np.zeros(whole.design.d + 1, bool)
        self.entries: Indices = np.arange(whole.g.size)
        self.is_quick = has_quick_rounds(whole)

    def move_to(self, columns: Indices) -> None:
        """Take these columns, and with them what the last solver learnt of the curvature."""
        before, self.entries = self.entries, self.whole.entries_of(columns)
        memory, carried = self.program.memory, {}
        if history := memory.pop("secants", None):
            history.rearrange(before, self.entries)
            carried["secants"] = history
        if isinstance(memory.get("curvature"), Curvature):
            carried["known"] = memory.pop("curvature").inheritance(before, self.entries)
        self.program, memory = self.whole, {}  # lets go of the last copy before making the next
        self.program = replace(self.whole.on_columns(columns), memory=carried)
        self.inside.fill(False)
        self.inside[columns] = True

    def room_for(self, used: int, wanting: int, rough: bool) -> int:
        """How many columns to take beside those in use."""
        design = self.whole.design
        # A Gram matrix of this many columns costs about what choosing them does.
        plenty = min(int(np.sqrt(30 * (design.d + 1))), design.n * 6 // 5 + 50)
        if "secants" in self.program.memory:  # L-BFGS pays little for spares, much for a latecomer
            return min(max(used, plenty), wanting + 10 + used // 3)
        most = max(used // 2 if self.is_quick else used, 100, plenty - used)
        return min(most, wanting + 10 + used // (20 if rough else 8))

    def lift(self, inner: Progress) -> tuple[Point, DualPoint, Multipliers]:
        """An answer on these columns, with the gradient of them all."""
        whole, g = self.whole, self.whole.g
        x = np.zeros(g.size)
        x[self.entries] = inner.x
        point = replace(inner.point, x=x)
        if inner.dual is None or inner.dual.is_own:
            slopes, design = point.slopes, self.program.design
            if isinstance(design, ColumnView) and design.latest[0] is slopes:
                gradient = design.latest[1]
            else:
                gradient = whole.loss.gradient(whole.design, slopes)
            dual = DualPoint(slopes, gradient, 0.0, is_own=True)
        else:
            dual = certificate.dual_point(whole, point, inner.dual.slopes)
        known = inner.multipliers
        return point, dual, known.spread(self.entries, g.size) if known else g.no_multipliers()


def working_set(
    program: Program, x: Array, accuracy: float, cold: bool, solve: Solver
) -> Iterator[Progress]:
    g, part, point = program.g, _Part(program), program.recall(x)

    def by_column(values: Array) -> Array:
        return values.reshape(program.design.d + 1, -1).max(axis=1)

    dual, multipliers = certificate.dual_point(program, point), g.no_multipliers()
    required = by_column(~g.sparsifying & ~g.fixed)
    outside, inner, gain, rough, idle = x == 0, None, np.inf, cold, 0
    while idle < 2:
        bids, multipliers = price(g, point.x, dual.gradient, multipliers, outside)
        bids, support = by_column(bids / program.scales), required | by_column(point.x != 0)
        wanting = int(np.count_nonzero((bids > 0) & ~part.inside & ~support))
        used, found = int(np.count_nonzero(support)), progress(program, point, None, multipliers)
        # While much is still changing, solve roughly and let unused columns go.
        few = min(used / 15, used / 40 + 9) if part.is_quick else used / 25
        is_unsettled = wanting > few and gain > 10 * accuracy * found.objective
        rough = rough and (is_unsettled or (inner is None and g.coupled and part.is_quick))
        # A rough round's bound is weak, or 0 with an intercept. It serves a long run cut short.
        if not (rough and part.is_quick) or (g.fixed[-1] and program.design.entries > 1e7):
            found = progress(program, point, dual, multipliers)
            if inner and inner.lower > 0 == found.lower:  # feasible only to its rounding
                found = balanced(program, point, dual, multipliers)
        if inner:
            found.provisional = inner.provisional
            found.estimate = found.estimate if wanting else inner.estimate
        yield found

        if wanting or inner is None:
            may_drop = rough and (part.is_quick or not (program.loss.kinked or len(g.b)))
            kept = support if may_drop else support | part.inside
            part.move_to(choose(program, kept, bids, part.room_for(used, wanting, rough)))
            outside, x = ~np.repeat(part.inside, program.loss.classes), point.x[part.entries]
            if inner:
                part.program.memory["step"] = Step(x, x[:0], multipliers.restrict(part.entries))
            if dual.is_own:
                gradient = dual.gradient[part.entries]
                part.program.memory["point"] = replace(point, x=x, gradient=gradient)
        wanted = 0.0 if rough else 0.8 * accuracy if wanting or not idle else accuracy / 300
        iterates = solve(part.program, point.x[part.entries], wanted, False)
        negligible = 1e-3 * accuracy * found.objective
        if rough:
            inner = _roughly(part.program, iterates, negligible)
        else:
            inner = _closely(iterates, wanted, negligible, idle)
        del iterates
        if inner is None:
            return
        (point, dual, multipliers), gain = part.lift(inner), found.objective - inner.objective
        idle = 0 if wanting or gain > found.objective / 2 else idle + 1
    yield progress(program, point, dual, price(g, point.x, dual.gradient, multipliers, outside)[1])
