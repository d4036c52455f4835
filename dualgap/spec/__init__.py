"""What a user may ask for. These models load no server or compiled code."""

from dualgap.spec.data import InlineData, PredictRequest, SparseMatrix, StoredData, UploadOptions
from dualgap.spec.job import FoldColumn, JobSpec, PathSpec, StartSpec, StudySpec
from dualgap.spec.methods import SolverSpec
from dualgap.spec.objective import PenaltySpec

__all__ = [
    "FoldColumn",
    "InlineData",
    "JobSpec",
    "PathSpec",
    "PenaltySpec",
    "PredictRequest",
    "SolverSpec",
    "SparseMatrix",
    "StartSpec",
    "StoredData",
    "StudySpec",
    "UploadOptions",
]
