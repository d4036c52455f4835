"""A path's result, put together from what its jobs found."""

from collections import Counter
from typing import Any

import numpy as np

from dualgap.spec import PathSpec

Json = dict[str, Any]


def path_result(path: PathSpec, whole: Json, folds: list[Json | None]) -> Json:
    """`whole` is the path on all rows. After a cancel, any part may be short or missing."""
    solved = zip(whole["values"], whole["points"], strict=False)
    points = [{"value": value, **point} for value, point in solved]
    result = {name: whole[name] for name in ("features", "classes", "warnings")}
    result["warnings"] += _uncertified("On all rows", points)
    if folds and (complete := [fold for fold in folds if fold]) == folds:
        _add_losses(points, complete)
        result["warnings"] += _uncertified(
            "In the folds", [p for f in complete for p in f["points"]]
        )
        if all(len(part["points"]) == len(whole["values"]) for part in (whole, *complete)):
            result |= _choices(points, result["warnings"])
    if path.values:
        by_value = {point["value"]: point for point in points}
        points = [by_value[value] for value in path.values if value in by_value]
    return {"points": points, **result}


def _add_losses(points: list[Json], folds: list[Json]) -> None:
    """Each fold counts by its weight, so the mean is that over all held-out rows."""
    shares = np.array([fold["weight"] for fold in folds])
    shares /= shares.sum()
    for point, *fits in zip(points, *(fold["points"] for fold in folds), strict=False):
        losses = np.array([[fit["training"], fit["validation"]] for fit in fits], dtype=float)
        training, validation = losses.T
        mean = shares @ validation
        with np.errstate(over="ignore"):
            error = np.sqrt(shares @ (validation - mean) ** 2 / (len(folds) - 1))
        if np.isfinite(error):
            point["training_loss"] = training.mean()
            point["validation_loss"], point["validation_loss_se"] = mean, error


def _choices(points: list[Json], warnings: list[str]) -> Json:
    """The points fall in value, so of two that tie the first has the stronger penalty."""
    scored = [point for point in points if "validation_loss" in point]
    if not scored:
        warnings.append("No value has a finite validation loss, so none is best.")
        return {}
    best = min(scored, key=lambda point: point["validation_loss"])
    ceiling = best["validation_loss"] + best["validation_loss_se"]
    if len(scored) > 1 and best is scored[-1] and best["value"] > 0:
        warnings.append("The best value is the smallest that was tried; a smaller may be better.")
    return {"best": best, "one_se": next(p for p in scored if p["validation_loss"] <= ceiling)}


def _uncertified(where: str, points: list[Json]) -> list[str]:
    statuses = Counter(point["status"] for point in points)
    return [
        f"{where}, {count} of {len(points)} fits ended {status}."
        for status, count in statuses.items()
        if status not in ("optimal", "stationary")
    ]
