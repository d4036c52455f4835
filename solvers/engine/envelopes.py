"""The Moreau envelopes of g's terms about given multipliers: gradients and Hessian products."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from solvers.problem import Array, Indices, Matrix
from solvers.regularizer import Multipliers, Regularizer


def onto_l1_ball(v: Array, radius: float) -> Array:
    sizes = np.abs(v)
    if sizes.sum() <= radius:
        return v
    falling = np.sort(sizes)[::-1]
    level = ((np.cumsum(falling) - radius) / np.arange(1, len(v) + 1)).max()
    return np.sign(v) * np.maximum(sizes - level, 0)


@dataclass
class Envelope:
    """At one point. The Hessian is a diagonal, the stiff rows, and one rank per ball and group."""

    A: Matrix
    group_of: Indices
    primal: Array  # the point with its entries put on the corners that hold them
    corners: Array  # multipliers of l1 and the bounds
    multipliers: Multipliers
    gradient: Array
    own: Array
    row_stiffness: Array
    ball_axes: Array
    group_axis: Array

    def times(self, v: Array) -> Array:
        out = self.own * v + self.A.T @ (self.row_stiffness * (self.A @ v))
        out += (self.ball_axes @ v) @ self.ball_axes
        return (
            out - self.group_axis * np.bincount(self.group_of, self.group_axis * v)[self.group_of]
        )

    @property
    def diagonal(self) -> Array:
        """For preconditioning. A long row is one direction, and says little about each entry."""
        shared = self.row_stiffness / np.maximum((self.A != 0).sum(axis=1) / 2, 1)
        return self.own + (self.A * self.A).T @ shared


class Envelopes:
    """`curvature` is the loss's typical diagonal, which sets each term's first stiffness."""

    def __init__(self, g: Regularizer, curvature: Array):
        self.g, self.stiffness = g, 1.0
        self.corners, self.multipliers = np.zeros(g.size), g.no_multipliers()
        self.entries = np.where(curvature > 0, curvature, np.median(curvature[curvature > 0]))
        self.rows = 1 / np.maximum((g.A * g.A) @ (1 / self.entries), 1e-300)
        self.balls = np.array([np.median(self.entries[mask]) for mask in g.ball_masks])
        spread = np.bincount(g.group_of, g.group_weights**2 / self.entries)
        self.groups = (np.bincount(g.group_of) / np.maximum(spread, 1e-300))[g.group_of]

    def at(self, x: Array) -> Envelope:
        g, known, stiff = self.g, self.multipliers, self.stiffness * self.entries
        shifted = x + self.corners / stiff
        primal = g.clip(shifted - np.clip(shifted, -g.l1 / stiff, g.l1 / stiff))
        corners = stiff * (shifted - primal) * ~g.fixed
        own = stiff * (((primal == 0) & (g.l1 > 0)) | (primal == g.lower) | (primal == g.upper))

        rows = known.rows + self.stiffness * self.rows * (g.A @ x - g.b)
        rows = np.where(g.equal, rows, np.maximum(rows, 0))
        row_stiffness = self.stiffness * self.rows * (g.equal | (rows > 0))

        balls, axes = np.zeros(known.balls.shape), np.zeros(known.balls.shape)
        for ball, (mask, radius) in enumerate(zip(g.ball_masks, g.ball_radii, strict=True)):
            weight = self.stiffness * self.balls[ball]
            shifted = (x + known.balls[ball] / weight) * mask
            length: Any = np.linalg.norm(shifted, g.ball_orders[ball])
            if length <= radius:
                continue
            if g.ball_orders[ball] == 1:
                inside = onto_l1_ball(shifted, radius)
                own += weight * (mask & (inside == 0))
                axes[ball] = np.sign(inside) * np.sqrt(weight / np.count_nonzero(inside))
                primal[mask & (inside == 0)] = 0
            else:
                inside = shifted * (radius / length)
                own += weight * (1 - radius / length) * mask
                axes[ball] = shifted * np.sqrt(weight * radius / length**3)
            balls[ball] = weight * (shifted - inside)

        groups = axis = np.zeros(g.size)
        if g.grouped:
            weights, weight = g.group_weights, self.stiffness * self.groups
            free = np.where(weights > 0, known.groups / weights + weight * weights * x, 0)
            length = np.maximum(g.group_norms(free)[g.group_of], 1)
            groups = weights * free / length
            own += weight * weights**2 / length
            axis = groups * np.sqrt(weight / length) * (length > 1)
            primal[(weights > 0) & (length == 1)] = 0

        found = Multipliers(rows, balls, groups)
        gradient = corners + g.force(found)
        return Envelope(
            g.A, g.group_of, primal, corners, found, gradient, own, row_stiffness, axes, axis
        )

    def recentre(self, envelope: Envelope) -> float:
        """Take on new multipliers; give how far they moved, in the objective's units."""
        old, new, weights = self.multipliers, envelope.multipliers, self.g.group_weights
        change = (envelope.corners - self.corners) ** 2 @ (1 / self.entries)
        change += (new.rows - old.rows) ** 2 @ (1 / self.rows)
        change += ((new.balls - old.balls) ** 2).sum(axis=1) @ (1 / self.balls)
        change += np.sum(
            (new.groups - old.groups) ** 2 / weights**2 / self.groups, where=weights > 0
        )
        self.corners, self.multipliers = envelope.corners, new
        return float(change / self.stiffness)
