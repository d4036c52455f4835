"""The penalty and constraints of a job, with names resolved to the core's indices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import Names
from dualgap.errors import InvalidInput, enforce, json_pointer, listing, quoted, unknown
from dualgap.settings import Limits
from dualgap.spec import JobSpec, PenaltySpec
from dualgap.spec import objective as specs
from dualgap.tasks.encoding import Encoding
from dualgap.tasks.inline import to_array
from solvers.models import monomials
from solvers.problem import Array, Constraint, Penalty

Indices = NDArray[np.intp]
_FOR_MULTINOMIAL = ("nonnegative", "box", "l1_ball", "l2_ball")


def resolve_terms(
    spec: JobSpec, encoding: Encoding, limits: Limits
) -> tuple[Encoding, Penalty, tuple[Constraint, ...]]:
    """Also decides which first levels are held at 0, which shifts the core's indices."""
    reported = _with_products(spec, encoding)
    penalty, constraints = _penalty(spec.penalty, reported), _constraints(spec, reported, limits)
    if encoding.levels and spec.intercept and spec.model.type == "linear":
        encoding = replace(encoding, held=_untouched(encoding, penalty, constraints))
    penalty = replace(
        penalty,
        groups=tuple(encoding.core_indices(np.asarray(group)) for group in penalty.groups),
        factors=None if penalty.factors is None else encoding.without_held(penalty.factors),
    )
    shifted = (replace(each, on=encoding.core_indices(np.asarray(each.on))) for each in constraints)
    return encoding, penalty, tuple(shifted)


def _with_products(spec: JobSpec, encoding: Encoding) -> Encoding:
    """A polynomial's products are features too, and follow the data's own."""
    names_features = spec.constraints or spec.penalty.groups or spec.penalty.factors is not None
    if spec.model.type != "polynomial" or not names_features:
        return encoding
    products = monomials.names(list(encoding.features), spec.model.degree)[encoding.width :]
    return replace(encoding, columns=Names([*encoding.columns, *products]))


def _constraints(spec: JobSpec, encoding: Encoding, limits: Limits) -> list[Constraint]:
    constraints = []
    everything = np.arange(encoding.width if spec.constraints else 0)  # shared, to spare memory
    for index, constraint in enumerate(spec.constraints):
        pointer = f"/constraints/{index}"
        if spec.loss.type == "multinomial" and constraint.type not in _FOR_MULTINOMIAL:
            detail = f"With multinomial, the constraints are {listing(_FOR_MULTINOMIAL)}."
            raise InvalidInput(pointer, f"{detail} {quoted(constraint.type)} is not one of them.")
        if constraint.on is None and index:  # the core holds an index per feature for each
            enforce(limits, "max_model_entries", encoding.width * index, "bound features", pointer)
        on = everything
        if constraint.on is not None:
            on = _features(constraint.on, encoding, f"{pointer}/on", set())
        if constraint.type == "monotone" and spec.dataset_id:
            _refuse_lone_column(constraint, encoding, f"{pointer}/on")
        constraints.append(_constraint(constraint, on, encoding, limits, pointer))
    return constraints


def _untouched(
    encoding: Encoding, penalty: Penalty, constraints: list[Constraint]
) -> tuple[int, ...]:
    touched = np.full(encoding.width, penalty.l1 > 0 or penalty.l2 > 0)
    if penalty.factors is not None:
        touched &= penalty.factors > 0
    for features in [*penalty.groups, *(constraint.on for constraint in constraints)]:
        touched[features] = True
    held = tuple(j for j in sorted(encoding.levels) if not touched[encoding.span(j)].any())
    return held if len(held) < encoding.width else held[1:]  # the core needs a feature


def _named(reference: int | str, encoding: Encoding, pointer: str) -> Sequence[int]:
    """The features that one index, column name or feature name stands for."""
    if isinstance(reference, int):
        if reference >= encoding.width:
            detail = f"There is no feature {reference}: they run from 0 to {encoding.width - 1}."
            raise InvalidInput(pointer, detail)
        return [reference]
    if (position := encoding.columns.find(reference)) is not None:
        return encoding.span(position).tolist() if encoding.levels else [position]
    if (feature := encoding.features.find(reference)) is not None:
        return [feature]
    known = dict.fromkeys([*encoding.columns[:5_000], *encoding.features[:5_000]])
    raise InvalidInput(pointer, unknown("feature", reference, known))


def _features(
    references: Sequence[int | str], encoding: Encoding, pointer: str, taken: set[int]
) -> Indices:
    features: list[int] = []
    for index, reference in enumerate(references):
        named = _named(reference, encoding, f"{pointer}/{index}")
        if repeated := taken.intersection(named):
            detail = f"Feature {quoted(encoding.features[min(repeated)])} is listed more than once."
            raise InvalidInput(f"{pointer}/{index}", detail)
        taken.update(named)
        features.extend(named)
    return np.array(features, np.intp)


def _vector(values: Sequence[float], count: int, pointer: str) -> Array:
    if len(values) != count:
        raise InvalidInput(pointer, f"There are {len(values):,} values for {count:,} features.")
    return np.array(values, np.float64)


def _penalty(spec: PenaltySpec, encoding: Encoding) -> Penalty:
    grouped: set[int] = set()
    groups = tuple(
        _features(group, encoding, f"/penalty/groups/{index}", grouped)
        for index, group in enumerate(spec.groups)
    )
    factors = None
    if isinstance(spec.factors, list):
        factors = _vector(spec.factors, encoding.width, "/penalty/factors")
    elif spec.factors:
        factors = np.ones(encoding.width)
        named = [
            (_named(name, encoding, json_pointer("penalty", "factors", name)), factor)
            for name, factor in spec.factors.items()
        ]
        # Whole columns first, so that a level's own factor overrides its column's.
        for features, factor in sorted(named, key=lambda pair: -len(pair[0])):
            factors[features] = factor
    return Penalty(spec.l1, spec.l2, spec.group, groups if spec.group > 0 else (), factors)


def _constraint(
    spec: Any, on: Indices, encoding: Encoding, limits: Limits, pointer: str
) -> Constraint:
    match spec:
        case specs.Box():
            return _box(spec, on, encoding, pointer)
        case specs.Ball():
            return Constraint(spec.type, on, radius=spec.radius)
        case specs.Simplex():
            return Constraint(spec.type, on, total=spec.total)
        case specs.Halfspace():
            normal = _vector(spec.a, len(on), f"{pointer}/a")
            return Constraint(spec.type, on, A=normal[None, :], b=np.array([spec.b]))
        case specs.Linear():
            A = to_array(spec.A, limits, f"{pointer}/A")
            if A.shape[1] != len(on):
                detail = f"A has {A.shape[1]:,} columns for {len(on):,} features."
                raise InvalidInput(f"{pointer}/A", detail)
            return Constraint(spec.type, on, A=A, b=np.array(spec.b, np.float64))
        case specs.Monotone():
            ordered = _ordered(spec, on, encoding, f"{pointer}/on")
            return Constraint(spec.type, ordered, decreasing=spec.direction == "decreasing")
    return Constraint(spec.type, on)


def _box(spec: specs.Box, on: Indices, encoding: Encoding, pointer: str) -> Constraint:
    def side(bound: Any, unbounded: float, name: str) -> Array | float:
        if not isinstance(bound, list):
            return unbounded if bound is None else bound
        filled = [unbounded if value is None else value for value in bound]
        return _vector(filled, len(on), f"{pointer}/{name}")

    lower, upper = side(spec.lower, -np.inf, "lower"), side(spec.upper, np.inf, "upper")
    if np.any(crossed := lower > upper):
        feature = quoted(encoding.features[on[np.argmax(crossed)]])
        raise InvalidInput(f"{pointer}/lower", f"lower is above upper for feature {feature}.")
    return Constraint(spec.type, on, lower=lower, upper=upper)


def _refuse_lone_column(spec: specs.Monotone, encoding: Encoding, pointer: str) -> None:
    """Bands such as 1 to 6 are read as one number, whose one coefficient is always in order."""
    if spec.on and len(spec.on) == 1 and isinstance(name := spec.on[0], str):
        position = encoding.columns.find(name)
        if position is not None and position not in encoding.levels:
            raise InvalidInput(
                pointer,
                f"{quoted(name)} has one coefficient, so there is nothing to order. Name it in "
                "categorical to order its levels, or use nonnegative or box to fix its sign.",
            )


def _ordered(spec: specs.Monotone, on: Indices, encoding: Encoding, pointer: str) -> Indices:
    """Check that `on` has a meaningful order, and leave out an implied missing level."""
    if not encoding.levels:
        return on
    positions = np.searchsorted(encoding.starts, on, side="right") - 1
    spanned = sorted(encoding.levels.keys() & set(positions.tolist()))
    if len(spanned) > 1:
        columns = listing([encoding.columns[position] for position in spanned])
        detail = f"monotone cannot span several categorical columns ({columns})"
        raise InvalidInput(pointer, f"{detail}; give each a constraint of its own.")
    whole = {encoding.columns.find(name) for name in spec.on or () if isinstance(name, str)}
    if not spanned or (spec.on is not None and spanned[0] not in whole):
        return on
    levels, features = encoding.levels[spanned[0]], encoding.span(spanned[0])
    if isinstance(levels[0], str):
        names = listing([encoding.features[feature] for feature in features])
        raise InvalidInput(
            pointer,
            f"The levels of {quoted(encoding.columns[spanned[0]])} are text, so their order is "
            f"unknown. List them in order, from {names}.",
        )
    return on[on != features[-1]] if levels[-1] is None and len(on) > 1 else on
