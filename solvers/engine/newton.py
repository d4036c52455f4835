"""Proximal Newton for smooth losses: rows build a quadratic model, and g stays exact in it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from solvers.engine.curvature import CHEAP, Care, Curvature, drift, first_care, gram_cost
from solvers.engine.implicit import ImplicitCurvature
from solvers.engine.lookahead import certified, predicted_gain
from solvers.engine.model import Step
from solvers.engine.progress import Progress, between_proofs, progress
from solvers.engine.search import Anderson, search
from solvers.kernels.scalars import PIECEWISE
from solvers.losses import Point
from solvers.problem import Array
from solvers.program import Program
from solvers.run import current


def _damped(program: Program, point: Point, damping: float) -> Array:
    """Curvatures that, where a loss is linear, lean toward those of reweighted least squares."""
    formula = program.loss.formula
    if damping and program.loss.name in ("gamma", "logistic") and point.loss > 10:
        wrong = point.z if formula.signed else point.z - np.log(program.loss.y)
        secant = np.minimum(np.abs(point.slopes), 1) / np.maximum(np.abs(wrong), 4)
        return np.maximum(point.curvatures, damping * secant)
    if formula.family != PIECEWISE or not damping or np.isinf(formula.high - formula.low):
        return point.curvatures
    secant = (formula.high - formula.low) / 2 / np.abs(point.z - program.loss.y)
    return np.where(
        point.curvatures > 0, point.curvatures, damping * np.minimum(secant, 1 / formula.softness)
    )


class _Newton:
    """One run's state. The Hessian and the last step live in the program's memory, for paths."""

    def __init__(self, program: Program, accuracy: float, cold: bool):
        self.program, self.accuracy, self.memory = program, accuracy, program.memory
        self.curvature: Any = self.memory.get("curvature")
        self.care: Care = self.curvature.care if self.curvature else first_care(program)
        self.is_cheap = program.design.n * gram_cost(program) + program.g.size**3 < CHEAP
        self.is_refining = self.is_cheap and accuracy > 0 and program.loss.name == "squared"
        self.mixer, self.damping = Anderson(program.g), float(cold)
        self.wait, self.unproved_for = between_proofs(program, cold), 0.0
        self.last_gain = self.last_shift = np.inf
        self.poor, self.has_slowed = 0, False

    @property
    def is_inexact(self) -> bool:
        """Whether the model is a few percent off, and large enough that solving it roughly pays."""
        g = self.program.g
        is_changing = self.program.loss.name != "squared" and g.size >= 80 and g.sweepable
        return is_changing or self.curvature.rows is not None

    def update(self, curvatures: Array) -> None:
        """Build a Hessian, unless the last one is still close enough."""
        known = self.memory.pop("known", None)
        if (
            known
            and known.care.rows >= self.care.rows
            and drift(self.program, known.source, curvatures) < 0.1
        ):
            self.care = known.care
            self.curvature = Curvature(self.program, known.source, known.care, known)
            self.memory["curvature"] = self.curvature
        old, care = self.curvature, self.care
        patience = 0.0 if self.is_cheap or self.poor or care.effort else 0.25
        self.drift = drift(self.program, old.source, curvatures) if old else np.inf
        self.is_fresh = self.drift > patience or old.care != care
        if self.is_fresh:
            kind = ImplicitCurvature if care.effort else Curvature
            self.curvature = self.memory["curvature"] = kind(self.program, curvatures, care)
            self.mixer = Anderson(self.program.g)

    def sample_start(self, x: Array) -> Array:
        """For least squares, the Hessian's sample gives its own answer for one more small pass."""
        program, step = self.program, None
        self.update(np.ones(program.design.n))
        curvature, loss = self.curvature, program.loss.take(self.curvature.rows)
        loss = replace(loss, weights=loss.weights * curvature.inflation)
        point = loss.evaluate(curvature.design, x)
        size = point.loss + program.g.value(x)
        for _ in range(2):  # descent stops when its gains shrink, and the first ones are huge
            step = curvature.minimise(point.gradient, x, program.g, size, step, True)
            if step is None or not step.rough:
                break
        return x if step is None else step.x

    def _refines(self, step: Step, share: float) -> bool:
        """On a small least squares problem every digit is nearly free, so go on to the last."""
        shift, before = np.max(np.abs(step.move) / (np.abs(step.x) + 1e-300)), self.last_shift
        self.last_shift = shift
        is_slow = shift > max(before / 100, 1e-9) and share <= 1e3 * self.accuracy
        if is_slow and not (self.care.root or self.program.g.coupled):
            self.care, self.last_shift = Care(self.program.design.n, root=True), np.inf
            return True
        return bool(shift > 1e-11 and (share > self.accuracy or shift < before / 2))

    def propose(self, here: Progress, rough: bool) -> tuple[Step | None, Progress]:
        """The model's minimiser, and what it shows about the point."""
        program, point, g, n = self.program, here.point, self.program.g, self.program.design.n
        warm = self.memory.get("step")
        step = self.curvature.minimise(point.gradient, point.x, g, here.objective, warm, rough)
        if step is None:
            return None, here
        self.memory["step"], gain = step, predicted_gain(program, point, step, self.curvature)
        share = gain / here.objective if gain else 0.0
        # The dual point differs only in the sample's rows, so its gap is larger in proportion.
        self.expected_gap = share * (1 + n / self.care.rows) / 2
        self.is_refining = self.is_refining and self._refines(step, share)
        provisional = self.is_refining or ((step.x == 0) & (point.x != 0) & g.sparsifying).any()
        is_close = self.expected_gap <= self.accuracy
        self.unproved_for += program.design.entries if share < 1 / 3 else 0
        if self.accuracy and ((is_close and not provisional) or self.unproved_for > self.wait):
            if step.rough:
                return self.propose(here, False)
            here, self.unproved_for = certified(program, point, step, self.curvature, is_close), 0
        here.estimate, here.ahead, here.provisional = gain, step.x, bool(provisional)
        here.multipliers = here.multipliers or step.multipliers
        return step, here

    def review(self, found: Progress, length: float) -> bool:
        """After a poor step, first a new Hessian and then a better one. False if none is left."""
        damping = self.damping
        self.damping = (
            min(1, 10 * damping + 1e-3) if length < 0.3 else damping / 10 * (damping > 0.005)
        )
        is_slow = found.estimate > 0.3 * self.last_gain and (self.drift < 0.02 or not self.is_fresh)
        is_poor = (
            length < 0.1
            or is_slow
            or (
                self.expected_gap <= self.accuracy / 4
                and not (found.provisional or found.within(self.accuracy))
            )
        )
        self.poor, self.last_gain = self.poor + 1 if is_poor else 0, found.estimate
        self.has_slowed |= is_poor
        if self.poor >= 3 or (length == 0 and (self.is_fresh or self.drift == 0)):
            more = self.care.more(self.program.design.n)
            if more is None:
                return length > 0 and self.poor < 8
            self.care, self.poor = more, 0
        return True


def newton(program: Program, x: Array, accuracy: float, cold: bool = True) -> Iterator[Progress]:
    """`accuracy` says when a dual point becomes worth its cost; at 0 none is built."""
    current().mechanism, run = "newton", _Newton(program, accuracy, cold)
    if cold and program.loss.name == "squared" and run.care.rows < program.design.n:
        x = run.sample_start(x)
    point = program.recall(x)
    while np.isfinite((found := progress(program, point)).objective):
        program.memory["point"] = point
        run.update(_damped(program, point, run.damping))
        rough = not accuracy or (run.is_inexact and not run.has_slowed)
        (step, found), length = run.propose(found, rough), 0.0
        yield found
        if step is not None:
            mixed = run.mixer.mix(point.x, step.x, run.curvature)
            point, length = search(program, point, step.x, found.estimate, mixed)
        if not run.review(found, length):
            return
