"""Frozen settings, shared by the estimators and the command line."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["local", "linear", "svc"]
Task = Literal["classification", "regression"]
LossName = Literal["log", "squared_hinge", "hinge", "squared", "huber"]
SolverName = Literal["auto", "adagrad", "sgd", "minibatch", "gd", "lbfgs"]
Effort = Literal["fast", "balanced", "best"]
Coding = Literal["softmax", "reconstruction", "inverse_distance"]


@dataclass(frozen=True)
class InverseTime:
    """The decaying rate c1 / (t + c2), with t counting updates from 0."""

    c1: float
    c2: float


@dataclass(frozen=True)
class Settings:
    """Everything that decides which model a fit gives. None means chosen from the data."""

    kind: Kind = "local"
    task: Task | None = None
    loss: LossName | None = None
    n_anchors: int | None = None
    n_neighbors: int | None = None
    coding: Coding = "softmax"
    effort: Effort = "balanced"
    solver: SolverName = "auto"
    alpha: float | None = None
    learning_rate: Literal["auto"] | float | InverseTime = "auto"
    batch_size: int | None = None
    max_iter: int | None = None
    tol: Literal["auto"] | float | None = "auto"
    shuffle: bool = True
    standardize: bool = True
    fit_intercept: bool = True
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    track_drift: bool = False
    window: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Resources:
    """Where and within what limits a job runs. Not saved with the model."""

    threads: int | None = None
    memory: int = 10**9
    temp_dir: str | None = None
    cluster: Any = None
