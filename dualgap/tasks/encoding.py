"""How columns become features, and how the core's coefficients become the reported ones."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import Names
from dualgap.results import Label
from dualgap.tasks.levels import Level
from solvers.problem import Array

MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Encoding:
    """All that predicting needs to know of the training data. Keys are positions in `columns`."""

    columns: Names
    levels: dict[int, list[Level]] = field(default_factory=dict)
    held: tuple[int, ...] = ()  # categories whose first level is 0, and unseen by the core
    means: Array | None = None  # what fills each column's missing cells, if anything does
    classes: list[Label] | None = None
    offsets: dict[str, str] = field(default_factory=dict)  # "offset" or "exposure" -> its column
    file_columns: list[str] = field(default_factory=list)  # to name a file with no header
    target: str | None = None
    first_index: int | None = None  # of a LIBSVM training file

    @cached_property
    def width(self) -> int:
        """How many features are reported."""
        return len(self.columns) + sum(len(levels) - 1 for levels in self.levels.values())

    @property
    def core_width(self) -> int:
        return self.width - len(self.held)

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Column j's features run from starts[j] up to starts[j + 1]."""
        widths = np.ones(len(self.columns) + 1, np.intp)
        widths[0] = 0
        for position, levels in self.levels.items():
            widths[position + 1] = len(levels)
        return np.cumsum(widths)

    def span(self, position: int) -> NDArray[np.intp]:
        return np.arange(self.starts[position], self.starts[position + 1])

    @cached_property
    def features(self) -> Names:
        if not self.levels:
            return self.columns
        names = []
        for position, column in enumerate(self.columns):
            if position not in self.levels:
                names.append(column)
            for level in self.levels.get(position, ()):
                names.append(f"{column}={MISSING_LEVEL if level is None else level}")
        return Names(names)

    @cached_property
    def held_features(self) -> NDArray[np.intp]:
        return self.starts[list(self.held)] if self.held else np.empty(0, np.intp)

    def core_indices(self, features: NDArray[np.intp]) -> NDArray[np.intp]:
        return features - np.searchsorted(self.held_features, features) if self.held else features

    def without_held(self, values: Any) -> Any:
        return np.delete(values, self.held_features, axis=0) if self.held else values

    def with_held(self, coefficients: Array) -> Array:
        if not self.held:
            return coefficients
        return np.insert(coefficients, self.core_indices(self.held_features), 0.0, axis=0)

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": self.columns.stored,
            "levels": list(self.levels.items()),
            "held": self.held,
            "means": None if self.means is None else self.means.tolist(),
            "classes": self.classes,
            "offsets": self.offsets,
            "file_columns": self.file_columns,
            "target": self.target,
            "first_index": self.first_index,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoding":
        restored: dict[str, Any] = {
            "columns": Names(stored["columns"]),
            "levels": dict(stored["levels"]),
            "held": tuple(stored["held"]),
            "means": None if stored["means"] is None else np.array(stored["means"], np.float64),
        }
        return cls(**stored | restored)
