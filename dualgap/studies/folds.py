"""Which rows each fold holds out."""

import numpy as np
from numpy.typing import NDArray

from dualgap.errors import InvalidInput, quoted
from dualgap.spec import FoldColumn
from dualgap.tasks import Selection

MOST_FOLDS = 100


def assign_folds(selection: Selection, folds: int | FoldColumn) -> NDArray[np.intp]:
    """Each row's fold, from 0. The same seed gives the same folds in every process."""
    if isinstance(folds, FoldColumn):
        assert selection.folds is not None
        return selection.folds.astype(np.intp)
    rows = selection.size
    if folds > rows:
        raise InvalidInput("/folds", f"{folds} folds need as many rows, and there are {rows}.")
    order = np.random.default_rng(selection.outline.options.seed).permutation(rows)
    if selection.outline.encoding.classes:  # dealt class by class, each fold gets its share
        order = order[np.argsort(_class_codes(selection)[order], kind="stable")]
    assigned = np.empty(rows, np.intp)
    assigned[order] = np.arange(rows) % folds
    return assigned


def check_folds(selection: Selection, folds: int | FoldColumn) -> None:
    assigned = assign_folds(selection, folds)
    count, pointer = int(assigned.max()) + 1, "/folds"
    if isinstance(folds, FoldColumn):
        pointer = "/folds/column"
        if not 2 <= count <= MOST_FOLDS:
            detail = f"A fold column needs 2 to {MOST_FOLDS} values, and this has {count:,}."
            raise InvalidInput(pointer, detail)
    if classes := selection.outline.encoding.classes:
        appears = np.zeros((len(classes), count), bool)
        appears[_class_codes(selection), assigned] = True
        if (lonely := np.flatnonzero(appears.sum(axis=1) == 1)).size:
            raise InvalidInput(
                pointer,
                f"Every row of class {quoted(classes[lonely[0]])} is in one fold, so holding that "
                "fold out leaves none to learn from. Filter the class out, or add rows of it.",
            )


def _class_codes(selection: Selection) -> NDArray[np.int32]:
    return np.maximum(selection.y, 0).astype(np.int32)  # two classes come as -1 and +1
