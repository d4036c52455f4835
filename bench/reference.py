"""The problem stated again, for CVXPY and in plain NumPy, sharing no code with the solver."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import optimize, sparse, special

from bench import workloads

_REGRESSION = ("squared", "huber", "absolute", "quantile", "max_absolute")


def _dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, float)


@dataclass
class Statement:
    """A job body on data, with rows of weight 0 removed and every default filled in."""

    X: object
    y: np.ndarray
    spec: dict

    def __post_init__(self):
        spec, (n, self.d) = self.spec, self.X.shape
        weights = np.asarray(spec.get("weights", np.ones(n)), float)
        self.offset = np.asarray(spec.get("offset", np.zeros(n)), float)
        if not weights.all():
            kept = np.flatnonzero(weights)
            self.X, self.y, self.offset = self.X[kept], self.y[kept], self.offset[kept]
        self.weights = weights[weights > 0] / weights.sum()
        self.loss, self.penalty = workloads.tagged(spec["loss"]), spec.get("penalty", {})
        self.classes = int(self.y.max()) + 1 if self.loss["type"] == "multinomial" else 1
        self.factors = np.asarray(self.penalty.get("factors", np.ones(self.d)), float)
        self.unit = (np.abs(self.y).mean() or 1.0) if self.loss["type"] in _REGRESSION else 1.0
        self.units = np.ones(self.d)
        if spec.get("standardize"):
            X = _dense(self.X)
            self.units = np.sqrt(self.weights @ (X - X[0] - self.weights @ (X - X[0])) ** 2)

    def objective(self, coefficients, intercept):
        w, penalty = np.asarray(coefficients), self.penalty
        z = ((self.X @ w + intercept).T + self.offset).T
        if self.loss["type"] == "max_absolute":
            value = np.abs(self.y - z).max()
        else:
            value = self.weights @ workloads.losses(self.loss, self.y, z)
        v = w.reshape(self.d, -1) * self.units[:, None]
        each = penalty.get("l1", 0) * np.abs(v) + penalty.get("l2", 0) / 2 * v**2
        groups = sum(np.linalg.norm(v[group]) for group in penalty.get("groups", ()))
        return float(value + self.factors @ each.sum(axis=1) + penalty.get("group", 0) * groups)

    def constant_loss(self):
        """N of the stopping rule."""
        if self.classes > 1:
            return special.entr(np.bincount(self.y.astype(int), self.weights)).sum()
        if self.loss["type"] == "max_absolute":
            return np.ptp(self.y) / 2
        reach = np.abs(self.y).max() if self.loss["type"] in _REGRESSION else 30

        def loss_at(share):
            return self.weights @ workloads.losses(self.loss, self.y, share * reach + 0 * self.y)

        return optimize.minimize_scalar(loss_at, bounds=(-1, 1), options={"xatol": 1e-12}).fun

    def _limits(self, w):
        """Each constraint as (kind, left, right, more), for a NumPy or a CVXPY w."""
        for c in self.spec.get("constraints", ()):
            on, kind = list(c.get("on", range(self.d))), c["type"]
            v, count = w[on], len(on)
            if kind in ("nonnegative", "simplex", "box"):
                ends = (c.get("lower", -np.inf if kind == "box" else 0), c.get("upper", np.inf))
                yield "box", v, *(np.broadcast_to(end, count).astype(float) for end in ends)
            if kind.endswith("_ball"):
                yield "ball", v, c["radius"], int(kind[1])
            elif kind == "simplex":
                yield "equal", v, np.ones((1, count)), np.array([c.get("total", 1.0)])
            elif kind == "monotone":
                sign = 1 if c.get("direction") == "decreasing" else -1
                yield "below", v, sign * np.diff(np.eye(count), axis=0), np.zeros(count - 1)
            elif "b" in c:
                A, b = np.atleast_2d(_dense(c.get("A", c.get("a")))), np.atleast_1d(c["b"])
                yield "equal" if kind == "linear_equality" else "below", v, A, b

    def violation(self, coefficients):
        """The worst breach, relative to the size of its terms; infinite for a bound."""
        worst = 0.0
        for kind, v, first, second in self._limits(np.reshape(coefficients, (self.d, -1))):
            if kind == "box":
                breach = np.inf if ((first > v.T) | (second < v.T)).any() else 0
            elif kind == "ball":
                breach = np.linalg.norm(v.ravel(), second) / (first + 1e-300) - 1
            else:
                over = first @ v[:, 0] - second
                over = np.abs(over) if kind == "equal" else over
                size = np.abs(first) @ np.abs(v[:, 0]) + np.abs(second)
                breach = (over / (size + 1e-300)).max(initial=0)
            worst = max(worst, breach)
        return worst

    def loosened_for(self, coefficients):
        """The job body, with each constraint moved just far enough to admit these coefficients."""
        w, constraints = np.reshape(coefficients, (self.d, -1)), []
        for kind, on, first, second in self._limits(np.arange(self.d)):
            if kind == "box":
                fields = {"type": "box", "lower": first, "upper": second}
            elif kind == "ball":
                radius = max(first, np.linalg.norm(w[on].ravel(), second))
                fields = {"type": f"l{second}_ball", "radius": radius}
            elif kind == "equal":
                fields = {"type": "linear_equality", "A": first, "b": first @ w[on, 0]}
            else:
                b = np.maximum(second, first @ w[on, 0])
                fields = {"type": "linear_inequality", "A": first, "b": b}
            constraints.append(fields | {"on": on})
        return self.spec | {"constraints": constraints}

    def runs_away(self):
        """Whether F falls for ever in some feasible direction, by one linear program."""
        kind, k, n = self.loss["type"], self.classes, len(self.y)
        if kind not in ("logistic", "multinomial", "poisson"):
            return False
        X = np.column_stack([_dense(self.X), np.ones(n)])
        sizes = 1 / np.where(X.any(axis=0), np.abs(X).max(axis=0), 1)
        penalty, index = self.penalty, np.arange(self.d)
        held = self.factors * self.units * (penalty.get("l1", 0) + penalty.get("l2", 0)) > 0
        for group in penalty.get("groups", ()):
            held[group] |= penalty.get("group", 0) * self.units[group] > 0
        held = np.append(held, not self.spec.get("intercept", True))
        bounds = np.where(held[:, None], 0.0, [-1.0, 1.0])
        rows = {"equal": [np.zeros((0, len(held) * k))], "below": []}
        for limit, on, first, second in self._limits(index):
            if limit == "ball":
                bounds[on] = 0
            elif limit == "box":
                bounds[on] *= np.isinf([first, second]).T
            else:
                A = np.zeros((len(second), len(held)))
                A[:, on] = first * sizes[on] * ~held[on]
                rows[limit].append(A / (np.abs(A).max(axis=1, keepdims=True) + 1e-300))
        margins = X * sizes * (self.y[:, None] if kind == "logistic" else -1)
        if kind == "poisson":
            rows["equal"].append(margins[self.y > 0])
        elif kind == "multinomial":
            rivals = np.eye(k) - np.eye(k)[self.y.astype(int), None]
            margins = np.einsum("ij,irc->irjc", margins, rivals).reshape(n * k, -1)
        below, equal = np.vstack([-margins, *rows["below"]]), np.vstack(rows["equal"])
        found = optimize.linprog(
            -margins.sum(axis=0), below, np.zeros(len(below)), equal, np.zeros(len(equal)),
            bounds.repeat(k, axis=0), options={"primal_feasibility_tolerance": 1e-10},
        )  # fmt: skip
        return found.fun is not None and found.fun < -1e-5

    def _convex_loss(self, z, unit):
        """The loss of z, which is in `unit`s, and what its value must be multiplied by."""
        y, s, loss = self.y / unit, self.weights, self.loss
        if loss["type"] == "multinomial":
            own = cp.sum(cp.multiply(np.eye(self.classes)[y.astype(int)], z), axis=1)
            return s @ (cp.log_sum_exp(z, axis=1) - own), 1.0
        z = z[:, 0]
        match loss["type"]:
            case "squared":
                return cp.sum_squares(cp.multiply(np.sqrt(s / 2), y - z)), unit**2
            case "huber":
                return s @ cp.huber(y - z, loss["delta"] / unit) / 2, unit**2
            case "absolute":
                return s @ cp.abs(y - z), unit
            case "quantile":
                return s @ cp.maximum(loss["tau"] * (y - z), (loss["tau"] - 1) * (y - z)), unit
            case "max_absolute":
                return cp.norm_inf(y - z), unit
            case "logistic":
                return s @ cp.logistic(-cp.multiply(y, z)), 1.0
            case "hinge":
                return s @ cp.pos(1 - cp.multiply(y, z)), 1.0
            case "squared_hinge":
                return s @ cp.square(cp.pos(1 - cp.multiply(y, z))), 1.0
            case "poisson":
                constant = workloads.losses(loss, y, 0 * y) - 1
                return s @ (cp.exp(z) - cp.multiply(y, z) + constant), 1.0
        return s @ (cp.multiply(y, cp.exp(-z)) + z - np.log(y) - 1), 1.0

    def _convex_limits(self, w, sizes):
        """Constraints on coefficients `sizes` times w, each brought to a size near 1."""
        limits, index = [], np.arange(self.d)
        for kind, on, first, second in self._limits(index):
            v, size = w[on], sizes[on]
            if kind == "box":
                for sign, ends in ((1, first), (-1, second)):
                    if (at := np.isfinite(ends)).any():
                        limits.append(sign * (v[at] - (ends / size)[at, None]) >= 0)
            elif kind == "ball":
                scaled = cp.vec(cp.multiply(size[:, None] / (first or 1), v), "C")
                limits.append(cp.norm(scaled, second) <= (first > 0))
            elif len(second):
                A = first * size
                length = np.abs(A).max(axis=1) + (np.abs(A).max(axis=1) == 0)
                over = A / length[:, None] @ v[:, 0] - second / length
                limits.append(over == 0 if kind == "equal" else over <= 0)
        return limits

    def natural_sizes(self):
        """How large each coefficient is likely to be. CVXPY's solvers need that done for them."""
        X, unit = self.X, self.unit
        rms = np.sqrt(self.weights @ (X.multiply(X) if sparse.issparse(X) else X * X))
        sizes = unit / np.where(rms > 0, rms, np.median(rms[rms > 0]))
        for c in self.spec.get("constraints", ()):
            if cap := c.get("radius", c.get("total", c["type"] == "simplex")):
                on = list(c.get("on", range(self.d)))
                sizes[on] = np.minimum(sizes[on], cap)
        return sizes

    def cvxpy(self, sizes=None, **options):
        """CVXPY's status, coefficients and intercept; the last two may be None."""
        unit, sizes = self.unit, self.natural_sizes() if sizes is None else sizes
        w, b = cp.Variable((self.d, self.classes)), cp.Variable((1, self.classes))
        z = (self.X @ sparse.diags_array(sizes / unit)) @ w + self.offset[:, None] / unit
        has_intercept = self.spec.get("intercept", True)
        total, height = self._convex_loss(z + b if has_intercept else z, unit)
        penalty, units = self.penalty, (self.units * sizes)[:, None]
        if l1 := penalty.get("l1"):
            total += cp.sum(cp.abs(cp.multiply(l1 / height * self.factors[:, None] * units, w)))
        if l2 := penalty.get("l2"):
            roots = np.sqrt(l2 / 2 / height * self.factors[:, None]) * units
            total += cp.sum_squares(cp.multiply(roots, w))
        for group in penalty.get("groups", ()):
            scaled = cp.multiply(penalty.get("group", 0) / height * units[group], w[group])
            total += cp.norm(scaled, "fro")
        problem = cp.Problem(cp.Minimize(total), self._convex_limits(w, sizes))
        try:
            with warnings.catch_warnings(action="ignore"):
                problem.solve(**{"solver": "CLARABEL"} | options)
        except cp.SolverError:
            return "failed", None, None
        if w.value is None:
            return problem.status, None, None
        coefficients = w.value * sizes[:, None]
        for kind, on, lower, upper in self._limits(np.arange(self.d)):
            if kind == "box":
                coefficients[on] = np.clip(coefficients[on].T, lower, upper).T
        intercept = b.value[0] * unit if has_intercept else np.zeros(self.classes)
        if self.classes == 1:
            return problem.status, coefficients[:, 0], intercept[0]
        return problem.status, coefficients, intercept
