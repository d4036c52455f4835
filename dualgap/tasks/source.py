"""Which rows and columns a job fits, with every refusal that the data can cause."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import Names, Rows, Table
from dualgap.errors import InvalidInput, counted, quoted
from dualgap.settings import Limits
from dualgap.spec import InlineData, StoredData
from dualgap.tasks import inline
from dualgap.tasks.filters import passing_rows
from dualgap.tasks.levels import Level
from dualgap.tasks.roles import Role

_ROLES = ("target", "weights", "offset", "exposure")
_MANY_LEVELS = 1_000


@dataclass
class Source:
    """The table of a job, cut down to its rows and columns."""

    table: Table
    features: Names
    roles: dict[str, Role]
    rows: Rows = None
    levels: dict[int, list[Level]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.table.rows if self.rows is None else len(self.rows)

    def keep(self, kept: NDArray[np.bool_] | None) -> None:
        self.rows = None if kept is None or kept.all() else np.flatnonzero(kept)
        self.roles = {name: role.take(self.rows) for name, role in self.roles.items()}


def inline_source(data: InlineData, limits: Limits) -> Source:
    table = inline.to_table(data, limits)
    roles = {}
    for role, name in zip(_ROLES, ("y", *_ROLES[1:]), strict=True):
        if (values := getattr(data, name)) is not None:
            column = inline.to_column(name, values, table.rows, f"/data/{name}")
            roles[role] = Role(column, f"/data/{name}", is_inline=True)
    source = Source(table, table.matrix_names, roles)
    source.keep(_weighted(roles.get("weights"), None))
    return source


def stored_source(data: StoredData, table: Table, fold_column: str | None) -> Source:
    roles = _roles(data, table, fold_column)
    source = Source(table, _features(data, table, roles), roles, warnings=list(table.warnings))
    categorical = {
        table.require(name, f"/data/categorical/{index}")
        for index, name in enumerate(data.categorical)
    }
    for name in _ROLES[1:] if table.is_array else ():
        if name in table.columns and name not in {role.column.name for role in roles.values()}:
            source.warnings.append(f"The file's array {name!r} is unused; data.{name} can name it.")
    special = _special_features(source, categorical)
    # A target may well be dates, or have few rows per class.
    doubted = [] if roles["target"].column.kind in ("date", "text") else [roles["target"]]
    for role in [*doubted, *special.values()]:
        if role.column.note and role.column.name not in categorical:
            raise InvalidInput(role.pointer, role.column.note)

    kept = passing_rows(table, data.where) if data.where else None
    kept = _weighted(roles.get("weights"), kept)
    filled = data.missing == "mean"
    needed = [*roles.values(), *(() if filled else special.values())]
    source.keep(_complete(needed, kept, data.missing, source.warnings))

    for position, role in special.items():
        is_category = not role.column.is_numeric or role.column.name in categorical
        if is_category or filled:
            _settle_feature(source, position, role.take(source.rows), is_category)
    return source


def _roles(data: StoredData, table: Table, fold_column: str | None) -> dict[str, Role]:
    names = {role: getattr(data, role) for role in _ROLES} | {"folds": fold_column}
    if names["target"] is None:
        if table.target is None:
            raise InvalidInput("/data/target", "Name the column to predict as the target.")
        names["target"] = table.target
    roles = {}
    for role, name in names.items():
        if name is not None:
            pointer = "/folds/column" if role == "folds" else f"/data/{role}"
            roles[role] = Role(table.column(table.require(name, pointer)), pointer)
    return roles


def _features(data: StoredData, table: Table, roles: dict[str, Role]) -> Names:
    if data.features is not None:
        names = [
            table.require(name, f"/data/features/{index}")
            for index, name in enumerate(data.features)
        ]
        inline.require_unique(names, "/data/features")
        if (target := roles["target"].column.name) in names:
            detail = f"{quoted(target)} is the target, so it cannot be a feature too."
            raise InvalidInput(f"/data/features/{names.index(target)}", detail)
        return Names(names)
    left_out = {role.column.name for role in roles.values()}
    for index, name in enumerate(data.exclude or ()):
        left_out.add(table.require(name, f"/data/exclude/{index}"))
    if table.is_array and left_out <= table.columns.keys():
        return table.matrix_names
    candidates = table.matrix_names if table.is_array else table.columns
    if not (names := [name for name in candidates if name not in left_out]):
        raise InvalidInput("/data", "No column is left to serve as a feature.")
    return Names(names)


def _special_features(source: Source, categorical: set[str]) -> dict[int, Role]:
    """The features that are not plain, complete numbers, by position."""
    table = source.table
    suspects = categorical | {table.matrix_names[slot] for slot in table.incomplete}
    suspects.update(
        name for name, column in table.columns.items() if not column.is_numeric or column.missing
    )
    special = {}
    for name in suspects:
        position = source.features.find(name)
        if position is not None and source.features[position] == name:
            special[position] = Role(table.column(name), "/data/features")
    return dict(sorted(special.items()))


def _weighted(weights: Role | None, kept: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    """A row of weight 0 is as good as deleted, whatever it holds."""
    if weights is None:
        return kept
    values = weights.numbers()
    if weights.column.minimum > 0:
        return kept
    kept = np.ones(len(values), bool) if kept is None else kept
    if (negative := kept & (values < 0)).any():
        weights.refuse(negative, "A weight cannot be negative.")
    if not (kept := kept & (values != 0)).any():
        raise InvalidInput(weights.pointer, "Every weight is 0.")
    return kept


def _complete(
    needed: list[Role], kept: NDArray[np.bool_] | None, policy: str, warnings: list[str]
) -> NDArray[np.bool_] | None:
    """Drop or refuse the rows that lack a needed cell."""
    for role in needed:
        if not role.column.missing:
            continue
        gaps = role.column.gaps() if kept is None else role.column.gaps() & kept
        if not (count := int(gaps.sum())):
            continue
        if policy == "error":
            reason = "Set missing to 'drop' or 'mean', or leave the column out."
            Role(role.column, "/data/missing").refuse(gaps, reason)
        kept = ~gaps if kept is None else kept & ~gaps
        name = quoted(role.column.name)
        if not kept.any():
            raise InvalidInput("/data/missing", f"No row is left after dropping gaps in {name}.")
        warnings.append(f"Dropped {counted(count, 'row')} where {name} is missing.")
    return kept


def _settle_feature(source: Source, position: int, role: Role, is_category: bool) -> None:
    column = role.column
    if column.missing == source.size:
        raise InvalidInput(role.pointer, f"Column {quoted(column.name)} has no values; exclude it.")
    if is_category:
        levels = source.levels[position] = role.labels() + [None] * (column.missing > 0)
        if len(levels) > _MANY_LEVELS:
            source.warnings.append(f"Column {quoted(column.name)} has {len(levels):,} levels.")
