"""Which rows each fold holds out."""

import numpy as np
from numpy.typing import NDArray

from dualgap.errors import InvalidInput, quoted
from dualgap.spec import FoldColumn
from dualgap.tasks import Selection

MOST_FOLDS = 100
UNUSED = -1  # a row of weight 0 is as good as deleted, so it is in no fold


def assign_folds(selection: Selection, folds: int | FoldColumn) -> NDArray[np.intp]:
    """Each row's fold, from 0. The same seed gives the same folds in every process."""
    weights, classes = selection.weights, selection.outline.encoding.classes
    used = np.arange(selection.size) if weights is None else np.flatnonzero(weights)
    assigned = np.full(selection.size, UNUSED)
    if isinstance(folds, FoldColumn):
        assert selection.folds is not None
        assigned[used] = np.unique(selection.folds[used], return_inverse=True)[1]
        return assigned
    if folds > len(used):
        raise InvalidInput("/folds", f"{folds} folds need as many rows, and there are {len(used)}.")
    order = np.random.default_rng(selection.outline.options.seed).permutation(used)
    if classes:  # dealing the rows out class by class gives each fold its share of every class
        order = order[np.argsort(_class_codes(selection)[order], kind="stable")]
    assigned[order] = np.arange(len(order)) % folds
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
        used = assigned != UNUSED
        appears = np.zeros((len(classes), count), bool)
        appears[_class_codes(selection)[used], assigned[used]] = True
        if (lonely := np.flatnonzero(appears.sum(axis=1) == 1)).size:
            raise InvalidInput(
                pointer,
                f"Every row of class {quoted(classes[lonely[0]])} is in one fold, so holding that "
                "fold out leaves none to learn from. Filter the class out, or add rows of it.",
            )


def _class_codes(selection: Selection) -> NDArray[np.int32]:
    return np.maximum(selection.y, 0).astype(np.int32)  # two classes come as -1 and +1
