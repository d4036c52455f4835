"""Least squares sees its rows only through sums of products, and the sums of folds add up.

So a study of a tall table makes one Gram matrix in all, not one for each of its jobs.
"""

from base64 import b64decode, b64encode

import numpy as np

from dualgap.studies.folds import assign_folds
from dualgap.studies.study import Study
from dualgap.tasks import Selection
from solvers.condense import sums_by_part
from solvers.problem import Sums

_FEWEST_ROWS = 20_000  # below this, sending a matrix costs more than making it
_MOST_NUMBERS = 2**23


def training_sums(study: Study, folds: int) -> list[str | None]:
    """As text, the sums of all rows and then of all but each fold; None where they do not pay."""
    selection = study.selection
    if not (study.spec.folds and _pays(selection, folds)):
        return [None] * (folds + 1)
    parts = sums_by_part(selection.task().problem, assign_folds(selection, study.spec.folds))
    # Adding the other folds up, unlike taking one from the total, leaves no trace of that one.
    grams = (
        sum(part.gram for fold, part in enumerate(parts) if fold != held_out)
        for held_out in (None, *range(folds))
    )
    return [b64encode(np.append(parts[0].centre, gram).tobytes()).decode() for gram in grams]


def from_text(text: str, features: int) -> Sums:
    centre, gram = np.split(np.frombuffer(b64decode(text)), [features + 1])
    return Sums(centre, gram.reshape(features + 2, features + 2))


def _pays(selection: Selection, folds: int) -> bool:
    problem = selection.outline.problem
    rows, features = problem.X.shape
    return (
        problem.loss.name == "squared"
        and folds_share_rows(selection)
        and rows >= max(_FEWEST_ROWS, 8 * features)
        and (folds + 1) * features**2 <= _MOST_NUMBERS
    )


def folds_share_rows(selection: Selection) -> bool:
    """Whether every fold can read the dataset's own dense matrix, with weight 0 on its rows."""
    task = selection.outline
    return (
        task.model.kind == "linear"
        and task.options.method.name == "auto"
        and not (selection.fills_gaps or task.encoding.levels)
        and isinstance(selection.source.table.matrix, np.ndarray)
    )
