"""Minimise a model by the quickest method that succeeds on it."""

import numpy as np

from solvers.engine import guesses
from solvers.engine.active_set import active_set, newton_step
from solvers.engine.groups import group_lasso, is_group_lasso
from solvers.engine.interior import interior
from solvers.engine.subproblem import Model, Step
from solvers.regularizer import Multipliers

__all__ = ["Model", "Step", "minimise"]


def _coupled(model: Model, warm: Step | None) -> Step | None:
    start, known = (warm.x, warm.multipliers) if warm else (model.x, None)
    if not model.g.has_few_ties:
        return active_set(model, start, known, 30)
    may_be_rough = model.rough and model.g.sweepable
    is_near = model.factors or (warm and warm.rough)
    if is_near and not may_be_rough and (step := active_set(model, start, known, 3)):
        return step
    for effort, rounds in ((1, 10), (10, 30)):
        guess = guesses.descend_tied(model, start, known or model.g.no_multipliers(), effort)
        start, known = guess.x, guess.multipliers
        step = guesses.made_feasible(model, guess) if may_be_rough else None
        if step := step or active_set(model, start, known, rounds):
            return step
    return None


def minimise(model: Model, warm: Step | None = None) -> Step | None:
    """`warm` is the answer to a similar model. None means that no feasible point was found."""
    g = model.g
    if model.kinks is not None:
        return interior(model)
    if not g.polyhedral:
        model = model.in_float64()
        step = group_lasso(model, warm.x if warm else model.x) if is_group_lasso(model) else None
        return step or interior(model)
    if g.quadratic:
        return newton_step(model)
    if g.separable and (g.has_l1 or g.size >= 80):
        start = warm.x if warm else model.x
        tries = 0 if model.rough else 4 if warm and warm.rough else min(len(model.factors), 1)
        if tries and (step := active_set(model, start, None, tries)):
            return step
        for effort in (1, 5, 25):
            guess = guesses.descend(model, start, effort)
            if model.rough or not guess.rough:
                return guess
            start = guess.x
            if step := active_set(model, start, None, 8 if g.has_l1 else 20):
                return step
    elif step := _coupled(model, warm):
        return step
    step = interior(model.in_float64())
    return step and (active_set(model, step.x, _binding(model, step), 3) or step)


def _binding(model: Model, step: Step) -> Multipliers:
    """The multipliers of an interior point, with 0 for each row and ball that is slack."""
    g, x, found = model.g, step.x, step.multipliers
    tight = g.b - g.A @ x <= 1e-7 * (g.absolute_A @ np.abs(x))
    full = g.ball_norms(x) >= (1 - 1e-7) * g.ball_radii
    return Multipliers(found.rows * tight, found.balls * full[:, None], found.groups)
