"""The lower bound for a named method: `auto` runs beside it, as far as the proof needs."""

import math
from itertools import islice

from solvers.engine import auto
from solvers.problem import Array, Start
from solvers.program import Iterate, Program

_STEPS = 500


class Witness:
    """Its points are never reported. Their objective only shows when a proof is out of reach."""

    def __init__(self, program: Program, start: Start | None, tolerance: float, floor: float):
        self.program, self.tolerance, self.floor = program.centred(), tolerance, floor
        # A bound much tighter than the tolerance leaves the count of iterations to the method.
        self.accuracy = max(tolerance / 100, min(tolerance / 2, 1e-11))
        first = start and self.program.pack(start)
        self.steps = islice(auto.iterates(self.program, first, self.accuracy), _STEPS)
        self.objective, self.lower, self.is_done = math.inf, 0.0, False
        self.runaway: Array | None = None

    def _advance(self) -> None:
        found: Iterate | None = next(self.steps, None)
        if found is None:
            self.is_done = True
            return
        value = self.program.objective(found.x) if found.objective is None else found.objective
        self.objective, self.lower = min(self.objective, value), max(self.lower, found.lower)
        self.runaway = self.runaway if found.runaway is None else found.runaway
        tight = self.objective - self.lower <= self.accuracy * max(self.objective, self.floor)
        self.is_done = tight and not found.provisional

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
