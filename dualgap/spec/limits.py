"""How large an input may be. The service's settings extend this model."""

from pydantic import BaseModel, ConfigDict, PositiveInt

from dualgap.errors import TooLarge


class Limits(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    max_upload_bytes: PositiveInt = 8 * 2**30
    """An uploaded file, both as sent and after decompression."""
    max_rows: PositiveInt = 100_000_000
    """Rows of a dataset, an inline matrix or a constraint's matrix."""
    max_columns: PositiveInt = 100_000
    """Named columns of a table."""
    max_features: PositiveInt = 5_000_000
    """Features of a job, after categories and the model have been expanded."""
    max_levels: PositiveInt = 100_000
    """Levels of one categorical column."""
    max_classes: PositiveInt = 1_000
    """Classes of a multinomial target."""
    max_cells: PositiveInt = 1_000_000_000
    """Numbers in any one array: the stored data, a model's expanded features, rows by classes."""
    max_coefficients: PositiveInt = 20_000_000
    """Numbers in one answer: a job's coefficients, or the values of a prediction."""

    def enforce(self, setting: str, size: int, what: str, pointer: str = "") -> None:
        """Refuse `size` of `what` (a plural noun) if it is past the limit named `setting`."""
        limit = getattr(self, setting)
        if size > limit:
            raise TooLarge(
                pointer,
                f"Too many {what}: {size:,}, where the limit is {limit:,} "
                f"(DUALGAP_{setting.upper()}).",
            )
