"""Refuses a model that would outgrow the limits, before it costs any memory."""

from itertools import pairwise
from math import comb

from dualgap.errors import enforce
from dualgap.settings import Limits
from solvers.problem import Model


def check_model_size(model: Model, rows: int, features: int, outputs: int, limits: Limits) -> int:
    """How many coefficients the model has."""

    def entries(count: int, what: str, pointer: str) -> None:
        enforce(limits, "max_model_entries", count, f"numbers in {what}", pointer)

    weights = 0
    if model.kind == "polynomial":
        features = comb(features + model.degree, model.degree) - 1
        enforce(limits, "max_features", features, "polynomial features", "/model/degree")
        entries(rows * features, "the polynomial features", "/model/degree")
    elif model.kind == "kernel":
        features = min(model.rank or rows, rows)
        entries(rows * features, "the kernel matrix (a smaller rank shrinks it)", "/model/rank")
    elif model.kind == "network":
        layers = (features, *model.hidden, outputs)
        weights = sum((inputs + 1) * width for inputs, width in pairwise(layers))
        enforce(limits, "max_features", weights, "weights in the network", "/model/hidden")
        entries(rows * sum(layers[1:]), "the network's layers over all rows", "/model/hidden")
    if outputs > 1:
        entries(features * outputs, "features times classes", "/loss")
        entries(rows * outputs, "rows times classes", "/loss")
    return weights or features * outputs
