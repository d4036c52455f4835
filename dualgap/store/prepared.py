"""The statements that every job runs. SQLAlchemy writes their SQL once, and the driver runs it."""

from collections import namedtuple
from typing import Any

import sqlalchemy as sa


class Prepared:
    """Nothing is converted on the way, so use only text, bytes and numbers."""

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._row: Any = namedtuple("Row", statement.exported_columns.keys())  # type: ignore[misc]
        self._compiled: dict[tuple[str, ...], Any] = {}

    def rows(self, engine: sa.Engine, values: dict[str, Any]) -> list[Any]:
        """Raises what SQLAlchemy would."""
        dialect = engine.dialect
        key = (dialect.name, *values)  # an update sets the columns that are given
        if key not in self._compiled:
            self._compiled[key] = self._statement.compile(dialect=dialect, column_keys=list(values))
        compiled, connection = self._compiled[key], None
        parameters = compiled.construct_params(values)
        if compiled.positional:
            parameters = [parameters[name] for name in compiled.positiontup]
        try:
            connection = engine.raw_connection()
            # In PostgreSQL's text format, a stored result would travel as hex.
            cursor = connection.cursor(**{"binary": True} if dialect.name == "postgresql" else {})
            cursor.execute(compiled.string, parameters)
            return [self._row._make(row) for row in cursor.fetchall()]
        except dialect.loaded_dbapi.Error as error:
            if connection and dialect.is_disconnect(error, connection, None):
                connection.invalidate()
                engine.dispose()  # the other connections went with it
            raise sa.exc.DBAPIError.instance(
                compiled.string, None, error, dialect.loaded_dbapi.Error
            ) from error
        finally:
            if connection:
                connection.close()
