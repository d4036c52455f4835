"""The two kinds of row that the interior-point method keeps strictly inside their cones.

Each has values r = K v - c and dual values. Given a target for the products of slacks,
Newton's equations give `dual change = weigh(K change) + shift`.
"""

import numpy as np

from solvers.problem import Array, Indices


class Intervals:
    """Rows whose dual lies in [low, high]: kinks, or inequalities where high is infinite.

    r = above - below + softness dual. `slacks` is (below, above) and `margins` is the dual's
    distance from (low, high); only the rows in `two` have the second of each.
    """

    def __init__(self, r: Array, low: Array, high: Array, softness: Array, reach: Array, mu: float):
        self.count, self.softness = len(r), softness
        self.two = two = np.flatnonzero(np.isfinite(high))
        below = np.maximum(-r, 0) + reach
        margin = mu / below
        half = (high[two] - low[two]) / 2
        # A kink starts with r met exactly and both products near mu.
        slack = mu / half + np.sqrt((mu / half) ** 2 + r[two] ** 2)
        small = (slack - np.abs(r[two])) / 2
        large = small + np.abs(r[two])
        below[two], above = np.where(r[two] > 0, small, large), np.where(r[two] > 0, large, small)
        margin[two] = 2 * half * above / (above + below[two])
        self.dual = low + margin
        self.slacks = np.concatenate([below, above])
        self.margins = np.concatenate([margin, 2 * half * below[two] / (above + below[two])])
        self.degree = len(self.slacks)

    def _join(self, pairs: Array, sign: float) -> Array:
        rows = pairs[: self.count].copy()
        rows[self.two] += sign * pairs[self.count :]
        return rows

    def gap(self, length: float = 0.0) -> float:
        if not length:
            return self.slacks @ self.margins
        return (self.slacks + length * self.d_slacks) @ (self.margins + length * self.d_margins)

    def prepare(self, r: Array) -> None:
        self.residual = r + self._join(self.slacks, -1) - self.softness * self.dual
        self.weights = 1 / (self._join(self.slacks / self.margins, 1) + self.softness)

    def weigh(self, values: Array) -> Array:
        return self.weights * values

    def shift(self, target: float | None, trust: float) -> Array:
        """None asks for the affine step; a number corrects it, with `trust` in its own square."""
        self.aim = -self.slacks
        if target is not None:
            self.aim = self.aim + (target - trust * self.d_slacks * self.d_margins) / self.margins
        return self.weights * (self.residual + self._join(self.aim, -1))

    def direct(self, values: Array, d_dual: Array) -> float:
        """Take the changes of r and of the dual; give one over the longest step that fits."""
        self.d_dual, self.d_margins = d_dual, np.concatenate([d_dual, -d_dual[self.two]])
        shrink = self.d_margins / self.margins
        self.d_slacks = self.aim - self.slacks * shrink
        return -min(shrink.min(), (self.d_slacks / self.slacks).min())

    def advance(self, length: float) -> None:
        self.dual += length * self.d_dual
        self.slacks += length * self.d_slacks
        self.margins += length * self.d_margins


class SecondOrder:
    """Runs of rows with -r in a second-order cone, under Nesterov and Todd's scaling W."""

    def __init__(self, r: Array, heads: Indices, reach: Array, mu: float):
        self.heads, self.degree = heads, len(heads)
        self.cone = np.repeat(np.arange(len(heads)), np.diff(heads, append=len(r)))
        self.flip = -np.ones(len(r))
        self.flip[heads] = 1
        self.slacks = -r
        self.slacks[heads] = np.maximum(-r[heads], self._tail(r) + reach)
        self.dual = mu * self.flip * self.slacks / self._size(self.slacks)[self.cone] ** 2

    def _sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.heads)

    def _tail(self, vector: Array) -> Array:
        return np.sqrt(self._sum(vector**2 * (self.flip < 0)))

    def _size(self, vector: Array) -> Array:
        head, tail = vector[self.heads], self._tail(vector)
        return np.sqrt((head - tail) * (head + tail))

    def gap(self, length: float = 0.0) -> float:
        if not length:
            return self.slacks @ self.dual
        return (self.slacks + length * self.d_slacks) @ (self.dual + length * self.d_dual)

    def prepare(self, r: Array) -> None:
        self.residual = r + self.slacks
        primal, dual = self._size(self.slacks), self._size(self.dual)
        s, z = self.slacks / primal[self.cone], self.dual / dual[self.cone]
        w = (s + self.flip * z) / np.sqrt(2 + 2 * self._sum(s * z))[self.cone]
        self.point = w.copy()
        w[self.heads] += 1
        self.axis = w / np.sqrt(w[self.heads])[self.cone]
        self.stretch = np.sqrt(primal / dual)[self.cone]
        self.middle, self.middle_size = self._scale(self.dual), np.sqrt(primal * dual)

    def _scale(self, v: Array) -> Array:
        return self.stretch * (self.axis * self._sum(self.axis * v)[self.cone] - self.flip * v)

    def unscale(self, v: Array) -> Array:
        """W's inverse times a vector or a matrix."""
        axis = self.flip * self.axis
        along = self._sum((axis * v.T).T)[self.cone]
        return ((axis * along.T - self.flip * v.T) / self.stretch).T

    def weigh(self, values: Array) -> Array:
        return self.unscale(self.unscale(values))

    def weights(self) -> tuple[Array, Array]:
        """`weigh` as a diagonal, plus each cone's part of a vector times its transpose."""
        return -self.flip / self.stretch**2, np.sqrt(2) * self.flip * self.point / self.stretch

    def shift(self, target: float | None, trust: float) -> Array:
        middle, heads, cone = self.middle, self.heads, self.cone
        aim = -middle
        if target is not None:
            a, b = trust * self.unscale(self.d_slacks), self._scale(self.d_dual)
            wanted = -(a[heads][cone] * b + b[heads][cone] * a)
            wanted[heads] = target - self._sum(a * b)
            head = self._sum(self.flip * middle * wanted) / self.middle_size**2
            quotient = (wanted - head[cone] * middle) / middle[heads][cone]
            quotient[heads] = head
            aim = aim + quotient
        return self.unscale(aim + self.unscale(self.residual))

    def _pace(self, change: Array) -> float:
        size = self.middle_size[self.cone]
        unit, change = self.middle / size, change / size
        head = self._sum(self.flip * unit * change)
        lean = (head + change[self.heads]) / (unit[self.heads] + 1)
        return (self._tail(change - lean[self.cone] * unit) - head).max()

    def direct(self, values: Array, d_dual: Array) -> float:
        self.d_dual, self.d_slacks = d_dual, -self.residual - values
        return max(self._pace(self.unscale(self.d_slacks)), self._pace(self._scale(d_dual)))

    def advance(self, length: float) -> None:
        self.dual += length * self.d_dual
        self.slacks += length * self.d_slacks
