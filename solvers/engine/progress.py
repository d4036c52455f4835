"""What the engine's layers tell each other about an iterate."""

from dataclasses import dataclass, fields

from solvers.certificate import DualPoint, lower_bound
from solvers.losses import Point
from solvers.problem import Array
from solvers.program import Iterate, Program
from solvers.regularizer import Multipliers


@dataclass(kw_only=True)
class Progress(Iterate):
    objective: float
    point: Point
    dual: DualPoint | None = None
    multipliers: Multipliers | None = None
    estimate: float = float("inf")  # of F(x) - F*; it steers the work and proves nothing
    ahead: Array

    def summary(self) -> Iterate:
        """Without the arrays over the rows, which the driver would keep alive."""
        return Iterate(**{each.name: getattr(self, each.name) for each in fields(Iterate)})

    def within(self, accuracy: float) -> bool:
        return self.objective - self.lower <= accuracy * self.objective


def progress(
    program: Program,
    point: Point,
    dual: DualPoint | None = None,
    multipliers: Multipliers | None = None,
) -> Progress:
    lower = 0.0 if dual is None else lower_bound(program, point, dual, multipliers)
    objective = point.loss + program.g.value(point.x)
    return Progress(
        point.x,
        objective=objective,
        lower=lower,
        point=point,
        dual=dual,
        multipliers=multipliers,
        estimate=objective - lower,
        ahead=point.x,
    )


def between_proofs(program: Program, cold: bool) -> float:
    """Entries of X to read between bounds that only serve the trace, or a run cut short."""
    entries = program.design.entries
    work = entries * program.loss.classes**0.3 + 20 * program.g.size
    if not cold or entries < 2000 or work > 1e6:  # a tiny run is over before anyone could watch
        return min(8 * entries, 1e9)
    return 0.0 if work < 1e5 else 2 * entries
