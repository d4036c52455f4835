"""How a job is solved: the model in front of the loss, and the solver."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from dualgap.spec.base import Flag, Positive, Spec, by_type, one_of, whole_number

Count = Annotated[int, *whole_number(1, 10**9)]


class LinearModel(Spec):
    """z = X w + b."""

    type: Literal["linear"]


class PolynomialModel(Spec):
    """A linear model of every product of features, up to a degree."""

    type: Literal["polynomial"]
    degree: Annotated[int, *whole_number(1, 50)] = 2
    """The most features in one product."""


class KernelModel(Spec):
    """A linear model in a kernel's feature space: exact, or a Nystrom approximation."""

    type: Literal["kernel"]
    kernel: Annotated[Literal["rbf", "laplacian"], one_of("rbf", "laplacian")] = "rbf"
    """exp(-gamma d), where d is the squared Euclidean distance (rbf) or the l1 distance."""
    gamma: Positive | None = None
    """The kernel's inverse width; chosen from the data by default."""
    rank: Count | None = None
    """How many rows the Nystrom approximation keeps; exact by default."""


Activation = Literal["tanh", "relu", "sigmoid"]


class NetworkModel(Spec):
    """A small multilayer perceptron. It is not convex, so its best status is `stationary`."""

    type: Literal["network"]
    hidden: Annotated[list[Count], Field(min_length=1, max_length=16)] = Field(default=[16])
    """The width of each hidden layer."""
    activation: Annotated[Activation, one_of(*get_args(Activation))] = "tanh"
    """The hidden layers' nonlinearity."""


AnyModel = LinearModel | PolynomialModel | KernelModel | NetworkModel
ModelSpec = Annotated[AnyModel, by_type("model", AnyModel)]


class AutoSolver(Spec):
    """Chooses a method from the problem's shape and structure."""

    type: Literal["auto"]


class MethodOptions(Spec):
    step: Positive | None = None
    """Overrides the step size that the method's theorem prescribes."""
    radius: Positive | None = None
    """A bound on the distance from the start to the optimum, for step sizes and the guarantee."""


class PlainSolver(MethodOptions):
    """A method run as its textbook states it."""

    type: Literal[
        "gd",
        "projected_gd",
        "subgradient",
        "proximal_gd",
        "newton",
        "lbfgs",
        "coordinate_descent",
        "sag",
        "saga",
        "svrg",
        "sdca",
        "miso",
    ]


class AcceleratedSolver(MethodOptions):
    """Nesterov's accelerated proximal gradient method."""

    type: Literal["nesterov", "fista"]
    restart: Flag = False
    """Drop the momentum whenever it stops helping."""


Schedule = Literal["constant", "inverse_sqrt", "inverse_linear"]


class StochasticSolver(MethodOptions):
    """Stochastic gradient descent with averaged iterates."""

    type: Literal["sgd"]
    batch_size: Count = 1
    """Rows per step."""
    schedule: Annotated[Schedule, one_of(*get_args(Schedule))] | None = None
    """How the step size falls; chosen from the problem by default."""
    one_pass: Flag = False
    """See each row exactly once."""


AnySolver = AutoSolver | PlainSolver | AcceleratedSolver | StochasticSolver
SolverSpec = Annotated[AnySolver, by_type("solver", AnySolver)]
