# mypy: disable-error-code="assignment"
"""The service's replies, with NumPy arrays in place of lists of numbers."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from dualgap import results

Kind = Literal["job", "study", "dataset"]

_AS_LIST = PlainSerializer(lambda array: np.asarray(array).tolist())
Floats = Annotated[
    NDArray[np.float64], PlainValidator(lambda values: np.asarray(values, dtype=float)), _AS_LIST
]
# Indexing by () gives a scalar for one number, and the array itself for several.
Intercept = Annotated[
    float | NDArray[np.float64],
    PlainValidator(lambda values: np.asarray(values, dtype=float)[()]),
    _AS_LIST,
]


def with_intercept(fit: "Result | StudyPoint") -> NDArray[np.float64]:
    """A column per class, or else one column: the intercept, and below it the coefficients."""
    coefficients = np.asarray(fit.coefficients)
    columns = coefficients.reshape(len(coefficients), -1)
    return np.vstack([np.broadcast_to(np.asarray(fit.intercept), columns.shape[1]), columns])


class Result(results.Result):
    """A solution and its certificate. `job` is the id of the job that found it."""

    coefficients: Floats | None = None
    intercept: Intercept | None = None
    job: str = ""


class Job(results.Job):
    kind: ClassVar[Kind] = "job"
    result: Result | None = None

    @model_validator(mode="after")
    def _sign_result(self) -> Self:
        if self.result:
            self.result.job = self.id
        return self


class StudyPoint(results.StudyPoint):
    coefficients: Floats | None = None
    intercept: Intercept | None = None


class StudyResult(results.StudyResult):
    points: list[StudyPoint]
    best: StudyPoint | None = None
    one_se: StudyPoint | None = None


class Study(results.Study):
    kind: ClassVar[Kind] = "study"
    result: StudyResult | None = None


class Dataset(results.Dataset):
    """An uploaded file. `defaults` are the columns that `upload` was given as weights, offset or
    exposure, or found declared categorical. Jobs that are given this object begin from them."""

    kind: ClassVar[Kind] = "dataset"
    defaults: dict[str, str | list[str]] = Field(default_factory=dict)


class Predictions(results.Predictions):
    predictions: Annotated[np.ndarray, PlainValidator(lambda values: np.array(values)), _AS_LIST]
    probabilities: Floats | None = None
