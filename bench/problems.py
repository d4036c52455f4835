"""A job body, with features by index, as the core's Problem."""

import numpy as np

from solvers.problem import Constraint, Loss, Penalty, Problem


def constraint_of(spec, d):
    kind, fields = spec["type"], {}
    for name in ("lower", "upper", "radius", "total"):
        if name in spec:
            fields[name] = np.asarray(spec[name], float) if np.ndim(spec[name]) else spec[name]
    if "b" in spec:
        A = spec["A"] if "A" in spec else [spec["a"]]
        fields |= {"A": np.asarray(A, float) if isinstance(A, list) else A}
        fields |= {"b": np.atleast_1d(np.asarray(spec["b"], float))}
    on = np.asarray(spec.get("on", range(d)))
    return Constraint(kind, on, decreasing=spec.get("direction") == "decreasing", **fields)


def problem_of(X, y, spec):
    """Beyond a job's fields, `spec` may hold the arrays `weights` and `offset`."""
    loss = spec["loss"] if isinstance(spec["loss"], dict) else {"type": spec["loss"]}
    penalty = dict(spec.get("penalty", {}))
    penalty["groups"] = tuple(np.asarray(group) for group in penalty.get("groups", ()))
    if "factors" in penalty:
        penalty["factors"] = np.asarray(penalty["factors"], float)
    return Problem(
        X,
        np.asarray(y, float),
        Loss(loss["type"], loss.get("tau", loss.get("delta", 0.0))),
        Penalty(**penalty),
        tuple(constraint_of(c, X.shape[1]) for c in spec.get("constraints", ())),
        spec.get("intercept", True),
        spec.get("standardize", False),
        spec.get("weights"),
        spec.get("offset"),
    )
