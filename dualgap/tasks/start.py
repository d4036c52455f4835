"""The point that a solver starts from."""

import numpy as np

from dualgap.errors import InvalidInput, listing
from dualgap.spec import JobSpec, StartSpec
from dualgap.tasks.encoding import Encoding
from dualgap.tasks.fitted import Fitted
from solvers.problem import Array, Model, Start


def starting_point(
    spec: JobSpec, model: Model, encoding: Encoding, earlier: bytes | None
) -> Start | None:
    if spec.start is None:
        return None
    if model.kind != "linear":
        raise InvalidInput("/start", "Only a linear model takes a start.")
    per_feature = (len(encoding.classes or ()),) if spec.loss.type == "multinomial" else ()
    if spec.start.job is None:
        coefficients, intercept = _given(spec.start, encoding.width, per_feature)
    else:
        coefficients, intercept = _from_job(earlier, encoding, per_feature)
    if not spec.intercept:
        return Start(coefficients)
    for position in encoding.held:  # the same predictions, with the first level at 0
        features = encoding.span(position)
        first = coefficients[features[0]].copy()
        coefficients[features] -= first
        intercept = first if intercept is None else intercept + first
    if intercept is not None and not per_feature:
        return Start(encoding.without_held(coefficients), float(intercept))
    return Start(encoding.without_held(coefficients), intercept)


def _given(
    start: StartSpec, width: int, per_feature: tuple[int, ...]
) -> tuple[Array, Array | None]:
    coefficients = np.array(start.coefficients, np.float64)
    if coefficients.shape != (width, *per_feature):
        wanted = f"rows of {per_feature[0]} (one per class)" if per_feature else "numbers"
        detail = f"The start needs {width:,} {wanted}, one per feature."
        raise InvalidInput("/start/coefficients", detail)
    if start.intercept is None:
        return coefficients, None
    if np.shape(start.intercept) != per_feature:
        wanted = f"{per_feature[0]} numbers, one per class" if per_feature else "one number"
        raise InvalidInput("/start/intercept", f"The start's intercept is {wanted}.")
    return coefficients, np.array(start.intercept, np.float64)


def _from_job(
    earlier: bytes | None, encoding: Encoding, per_feature: tuple[int, ...]
) -> tuple[Array, Array]:
    """Coefficients are matched by name; features that the earlier job lacked start at 0."""
    if earlier is None:
        raise InvalidInput("/start/job", "That job has no coefficients to start from.")
    fitted = Fitted.from_bytes(earlier)
    if fitted.model.kind != "linear":
        raise InvalidInput("/start/job", f"That job fitted a {fitted.model.kind} model.")
    known = fitted.encoding.with_held(fitted.coefficients)
    if known.shape[1:] != per_feature or (
        per_feature and fitted.encoding.classes != encoding.classes
    ):
        raise InvalidInput("/start/job", "That job did not fit the same classes as this one.")
    if fitted.encoding.features == encoding.features:
        return known, fitted.intercept
    sources = [fitted.encoding.features.find(name) for name in encoding.features]
    shared = [feature for feature, source in enumerate(sources) if source is not None]
    if not shared:
        detail = f"That job shares no feature with this one: {listing(fitted.encoding.features)}."
        raise InvalidInput("/start/job", detail)
    coefficients = np.zeros((encoding.width, *per_feature))
    coefficients[shared] = known[[source for source in sources if source is not None]]
    return coefficients, fitted.intercept
