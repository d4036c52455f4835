from itertools import count

import pytest

from dualgap import datasets
from dualgap.settings import Limits
from dualgap.spec import UploadOptions


@pytest.fixture
def ingest(tmp_path):
    """Reads bytes, text or a path as an upload; gives its description and the stored table."""
    numbers = count()

    def ingest(content, name="table.csv", limits=None, **options):
        number = next(numbers)
        if isinstance(content, str | bytes):
            path = tmp_path / f"upload{number}"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path, name = content, content.name
        folder = tmp_path / "datasets" / str(number)
        options, limits = UploadOptions(**options), Limits(**limits or {})
        return datasets.ingest(path, folder, name, options, limits), datasets.load(folder)

    return ingest


@pytest.fixture
def cells(ingest):
    """Reads an upload into {column: cells}, with None for a missing cell."""

    def cells(*arguments, **options):
        _, table = ingest(*arguments, **options)
        return {
            name: [None if gap else column.cell(row) for row, gap in enumerate(column.gaps())]
            for name, column in table.columns.items()
        }

    return cells
