"""The lower bound for a named method: `auto` runs beside it, as far as the proof needs."""

import math
from itertools import islice

from solvers.engine import auto
from solvers.problem import Array, Start
from solvers.program import Iterate, Program

_STEPS = 500
_ROUGH = 1e-4


class Witness:
    """Its points are never reported. Their objective only shows when a proof is out of reach."""

    def __init__(self, program: Program, start: Start | None, tolerance: float, floor: float):
        self.program, self.tolerance, self.floor = program.centred(), tolerance, floor
        # A rough bound serves while the method is far off. The final one is much tighter than
        # the tolerance, which leaves the count of iterations to the method.
        self.final = max(tolerance / 100, min(tolerance / 2, 1e-11))
        self.objective, self.lower, self.is_done = math.inf, 0.0, False
        self.runaway: Array | None = None
        self._begin(self.program.pack(start) if start else None, max(self.final, _ROUGH))

    def _begin(self, x: Array | None, accuracy: float) -> None:
        self.x, self.accuracy = x, accuracy
        self.steps = islice(auto.iterates(self.program, x, accuracy), _STEPS)

    def _advance(self) -> None:
        found: Iterate | None = next(self.steps, None)
        gap = math.inf
        if found is not None:
            value = self.program.objective(found.x) if found.objective is None else found.objective
            if value <= self.objective:
                self.x, self.objective = found.x, value
            self.lower = max(self.lower, found.lower)
            self.runaway = self.runaway if found.runaway is None else found.runaway
            gap = math.inf if found.undecided else self.objective - self.lower
        size = max(self.objective, self.floor)
        if found is None or gap <= self.accuracy * size:
            self.is_done = self.accuracy == self.final or gap <= self.final * size < math.inf
            self._begin(self.x, self.final)

    def _is_loose(self, value: float) -> bool:
        """Whether much of the gap at `value` may be the bound's fault."""
        return not self.is_done and not self.objective - self.lower < (value - self.lower) / 100

    def follow(self, value: float) -> None:
        """One step to keep the trace's gap honest, and as many as it takes to prove `value`."""
        if self._is_loose(value):
            self._advance()
        allowed = self.tolerance * max(value, self.floor)
        while not self.is_done and math.isfinite(value) and value - self.objective <= allowed:
            self._advance()

    def catch_up(self, value: float) -> None:
        while self._is_loose(value):
            self._advance()
