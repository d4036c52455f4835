"""The kernel model: z is a weighted sum of a row's similarities to some of the training rows."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from solvers.driver import MESSAGES, Clock, Driver, Stop
from solvers.models import kernel_dual
from solvers.models.cholesky import cholesky, solve_lower
from solvers.models.continuing import solve_on
from solvers.models.landmarks import Landmarks
from solvers.outcome import Solution
from solvers.problem import Array, Indices, Model, Penalty, Problem, Start
from solvers.program import Iterate, program_of
from solvers.run import current, over_rows

_JITTER = 1e-13  # on the kernel's diagonal, so that it has a Cholesky factor
_ITERATIONS = 10_000


class KernelModel:
    """Keeps the kernel and its factor, so that a path computes them once."""

    def __init__(self, problem: Problem, model: Model, seed: int):
        plain = program_of(replace(problem, penalty=Penalty(), standardize=False))
        self.problem, self.loss, self.rows = problem, plain.loss, plain.design.rows
        self.X = sparse.csr_array(problem.X) if sparse.issparse(problem.X) else problem.X
        self.is_exact = (model.rank or len(self.rows)) >= len(self.rows)
        self.chosen = self.rows
        if not self.is_exact:
            rng = np.random.default_rng(seed)
            self.chosen = np.sort(rng.choice(self.rows, model.rank, replace=False))
        deviations = plain.design.deviations(plain.loss.weights)
        scales = np.where(problem.standardize & (deviations > 0), deviations, 1.0)
        spread = np.sum((deviations / scales) ** (2 if model.kernel == "rbf" else 1))
        gamma = model.gamma or (1 / spread if spread > 0 else 1.0)
        points = self.X[self.chosen].astype(float)
        self.landmarks = Landmarks(model.kernel, float(gamma), scales, points)
        self.K = self._compare(self.chosen)
        np.fill_diagonal(self.K, 1.0)
        self._start: Start | None = None
        self._slopes: Array | None = None  # l2 times the last dual solve's coefficients

    def _compare(self, rows: Indices, lower: Array | None = None) -> Array:
        """The kernel between rows and the landmarks; with `lower`, the rows' Nystrom features."""
        out, check = np.empty((len(rows), len(self.chosen))), current().check
        height = self.landmarks.block_rows if lower is None else max(self.landmarks.block_rows, 512)

        def fill(rows: Indices, out: Array) -> None:
            for first in range(0, len(rows), height):
                check()
                block = out[first : first + height]
                self.landmarks.similarities(self.X[rows[first : first + height]], block)
                if lower is not None:
                    block[:] = solve_lower(lower, block.T).T

        over_rows(fill, 10 * out.size, rows, out)
        return out

    @cached_property
    def lower(self) -> Array:
        jitter = _JITTER
        while True:
            try:
                return cholesky(self.K, jitter)
            except np.linalg.LinAlgError:
                if not jitter < 1:
                    raise
                jitter *= 30

    @cached_property
    def mapped(self) -> Problem:
        """The linear problem in features whose inner products are the kernel."""
        features = self.lower if self.is_exact else self._compare(self.rows, self.lower)
        loss = self.loss
        given: dict[str, Any] = {"y": loss.y, "weights": loss.weights, "offset": loss.offset}
        classes = loss.classes if loss.name == "multinomial" else 0
        return replace(
            self.problem, X=features, **given, classes=classes, standardize=False, features=None
        )

    def _by_features(self, l2: float, clock: Clock, traced: int) -> Solution:
        problem = replace(self.mapped, penalty=Penalty(l2=l2))
        solution = solve_on(clock, problem, self._start, traced)
        clock.run.check = lambda: None
        if solution.coefficients is None:
            return solution
        self._start = Start(solution.coefficients, solution.intercept)
        solution.coefficients = solve_lower(self.lower, solution.coefficients, transposed=True)
        if solution.status == "no_minimizer":
            solution.message = "The objective falls for ever: the kernel fits some rows perfectly. "
            solution.message += "Add an l2 penalty."
        if self.is_exact:
            self._rescore(solution, l2, clock)
        return solution

    def _rescore(self, solution: Solution, l2: float, clock: Clock) -> None:
        """The jitter only lowers the optimum, so its bound holds; the objective is without it."""
        assert solution.coefficients is not None and solution.lower_bound is not None
        program = kernel_dual.kernel_program(self.K, self.loss, l2, self.problem.intercept)
        x = program.pack(Start(solution.coefficients, solution.intercept))
        driver = Driver(program, clock, solution.solver)
        driver.record(Iterate(x, lower=solution.lower_bound))
        scored = driver.solution("stalled")
        for name in ("objective", "loss", "lower_bound", "gap", "rounding"):
            setattr(solution, name, getattr(scored, name))
        if solution.status == "optimal" and not driver.proved():
            solution.status, solution.message = "stalled", MESSAGES["stalled"]

    def _solve(self, l2: float, clock: Clock) -> Solution:
        is_auto, most = clock.options.method.name == "auto", clock.options.max_iterations
        if not (is_auto and self.is_exact and l2 > 0 and self.loss.name in kernel_dual.LOSSES):
            return self._by_features(l2, clock, 0)
        program = kernel_dual.kernel_program(self.K, self.loss, l2, self.problem.intercept)
        driver = Driver(
            program, clock, "conjugate_gradients" if self.loss.name == "squared" else "smo"
        )
        start = None if self._slopes is None else self._slopes / l2
        iterates = kernel_dual.Dual(program, l2).iterates(start)
        status = driver.follow(iterates, _ITERATIONS if most is None else most)
        found = driver.solution(status)
        self._slopes = None if found.coefficients is None else l2 * found.coefficients
        if status != "stalled":
            return found
        clock.run.check = clock.check
        try:
            other = self._by_features(l2, clock, driver.iteration + 1)
        except Stop as stop:
            clock.run.check = lambda: None
            return driver.solution(stop.status)
        if other.status == "optimal" or other.gap is None or found.gap is None:
            return other
        return other if other.gap <= found.gap else driver.solution(other.status)

    def solve(self, penalty: Penalty, clock: Clock) -> Solution:
        solution, rank, n = self._solve(penalty.l2, clock), len(self.chosen), len(self.rows)
        if self.is_exact:
            solution.message += f" The kernel is exact on all {n:,} rows."
        else:
            solution.message += f" The kernel is a Nystrom approximation on {rank:,} of {n:,} rows."
        facts = {"kernel_rank": rank, "kernel_gamma": self.landmarks.gamma}
        solution.analysis = (solution.analysis or {}) | facts
        solution.features = [f"row {row}" for row in self.chosen]
        solution.model_state = self.landmarks.state()
        return solution
