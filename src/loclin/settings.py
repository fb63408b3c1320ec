"""Frozen settings, shared by the estimators and the command line."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any, Literal, get_args

from loclin.cores import all_cores
from loclin.errors import SettingsError

Kind = Literal["local", "linear", "svc"]
Task = Literal["classification", "regression"]
ClassLossName = Literal["log", "squared_hinge", "hinge"]
ValueLossName = Literal["squared", "huber", "poisson", "gamma", "tweedie", "quantile"]
LossName = Literal[ClassLossName, ValueLossName]
SolverName = Literal["auto", "adagrad", "sgd", "minibatch", "gd", "lbfgs"]
Effort = Literal["fast", "balanced", "best"]
Validation = Literal["random", "last"]
Coding = Literal["softmax", "reconstruction", "inverse_distance"]

Columns = str | int | Iterable[str | int]
READING_OPTIONS = "categorical", "text", "ignore", "missing"
EPOCH_UNITS = {"D": 1 / 86_400, "s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # how many make a second

_CHOICES = {"kind": Kind, "coding": Coding, "effort": Effort, "solver": SolverName}
_CHOICES |= {"validation": Validation, "task": Task, "loss": LossName}
_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"


@dataclass(frozen=True)
class InverseTime:
    """The decaying learning rate c1 / (t + c2), with t counting updates from 0.

    Parameters
    ----------
    c1 : float
        The numerator, above 0. The first rate is c1 / c2.
    c2 : float
        The number of updates after which the rate has halved, above 0.

    Examples
    --------
    >>> import loclin
    >>> rate = loclin.InverseTime(5, 100)
    >>> print(rate)
    5/(t+100)
    >>> model = loclin.LinearRegressor(solver="sgd", learning_rate=rate)
    >>> model.fit([[1], [2]] * 50, [2, 4] * 50).predict([[3]]).round()
    array([6.])
    """

    c1: float
    c2: float

    def __post_init__(self) -> None:
        for name in ("c1", "c2"):
            _set(self, name, _number(name, getattr(self, name), positive=True))

    def __str__(self) -> str:
        return f"{self.c1:g}/(t+{self.c2:g})"


@dataclass(frozen=True)
class Settings:
    """Everything that decides which model a fit gives. None means chosen from the data."""

    kind: Kind = "local"
    task: Task | None = None
    loss: LossName | None = None
    power: float = 1.5  # of the tweedie loss
    quantile: float = 0.5
    exposure: str | None = None  # a column's name
    # How the columns are read, beside what the source itself was told.
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    dates: dict[str, str] | None = None  # by column, a `strptime` format or a unit of epoch numbers
    time: str | None = None  # the column that orders the rows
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
    early_stopping: bool = False
    validation: Validation = "random"
    time_limit: float | None = None  # in seconds
    shuffle: bool = True
    standardize: bool = True
    fit_intercept: bool = True
    extrapolate: bool = False
    monotonic_cst: dict[str, int] | tuple[int, ...] | None = None  # 1, -1 or 0 for a column
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    track_drift: bool = False
    window: int | None = None
    seed: int = 0

    @property
    def is_default_model(self) -> bool:
        """Whether this is the default model with its own solver."""
        return self.kind == "local" and self.solver in ("auto", "adagrad")

    def __post_init__(self) -> None:
        """Check each value, and make NumPy's scalars plain so that they can be saved."""
        for name, literal in _CHOICES.items():
            if getattr(self, name) is not None or name not in ("task", "loss"):
                _choice(name, getattr(self, name), get_args(literal))
        if self.task is None and self.loss in get_args(ValueLossName):
            _set(self, "task", "regression")
        for name, (low, high) in {"power": (1, 2), "quantile": (0, 1)}.items():
            if not (isinstance(value := getattr(self, name), Real) and low < float(value) < high):
                raise SettingsError(f"{name} must lie between {low} and {high}, not {value!r}")
            _set(self, name, float(value))
        if not isinstance(self.exposure, str | None):
            raise SettingsError("exposure must be the name of one of the input's columns")
        for name in READING_OPTIONS:
            _set(self, name, as_words(name, getattr(self, name)))
        _set(self, "dates", as_formats(self.dates) or None)
        if self.time is not None:
            if len(names := as_words("time", self.time)) != 1:
                raise SettingsError(f"time must name one column, not {self.time!r}")
            _set(self, "time", names[0])
        for name in (each.name for each in fields(self) if each.type is bool):
            _choice(name, getattr(self, name), (True, False))
            _set(self, name, bool(getattr(self, name)))
        for name in ("n_anchors", "n_neighbors", "batch_size", "max_iter", "window"):
            if getattr(self, name) is not None:
                _set(self, name, _whole(name, getattr(self, name), least=1))
        _set(self, "seed", _whole("seed", self.seed, least=0))
        if self.alpha is not None:
            _set(self, "alpha", _number("alpha", self.alpha))
        if self.time_limit is not None:
            _set(self, "time_limit", _number("time_limit", self.time_limit, positive=True))
        if self.tol not in ("auto", None):
            _set(self, "tol", _number("tol", self.tol))
        if self.learning_rate != "auto" and not isinstance(self.learning_rate, InverseTime):
            _set(self, "learning_rate", _number("learning_rate", self.learning_rate, positive=True))
        _set(self, "monotonic_cst", as_directions(self.monotonic_cst))
        if isinstance(self.class_weight, dict):
            items = self.class_weight.items()
            _set(self, "class_weight", {str(k): _number(f"class_weight[{k}]", v) for k, v in items})
        elif self.class_weight not in ("balanced", None):
            raise SettingsError(
                "class_weight must be 'balanced' or a weight for each label, "
                f"not {self.class_weight!r}"
            )


@dataclass(frozen=True)
class Resources:
    """Where and within what limits a job runs. Not saved with the model."""

    threads: int = field(default_factory=all_cores)
    memory: int = 10**9
    temp_dir: str | None = None
    cluster: Any = None

    def __post_init__(self) -> None:
        _set(self, "threads", _whole("threads", self.threads, least=1))
        _set(self, "memory", _whole("memory", self.memory, least=1))


def as_words(name: str, given: Any) -> tuple[str, ...]:
    """Return an option that takes one word or number, or several, as a tuple of strings."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    words = [] if given is None else [given] if is_one else list(given)
    for word in words:
        if isinstance(word, bool) or not isinstance(word, str | Real):
            raise SettingsError(f"{name} must hold names or numbers, not {word!r}")
    return tuple(map(str, words))


def as_formats(given: Any) -> dict[str, str]:
    """Return the `dates` option in plain types."""
    if not isinstance(given, Mapping | None):
        raise SettingsError(
            f"dates must give a format for each column, as in {{'sold': '%d/%b/%Y'}}, not {given!r}"
        )
    formats = dict(zip(as_words("dates", given), (given or {}).values(), strict=True))
    for format in formats.values():
        check_date_format(format)
    return formats


def check_date_format(format: Any) -> None:
    try:
        if format not in EPOCH_UNITS:
            written = datetime(2000, 1, 31, tzinfo=UTC).strftime(format)
            datetime.strptime(written, format if "%" in format else "%Y")
    except (TypeError, ValueError, re.error):
        raise SettingsError(
            "a date's format must be one that strptime takes, such as '%d/%b/%Y', or the unit of "
            f"epoch numbers ({', '.join(EPOCH_UNITS)}), not {format!r}"
        ) from None


def as_directions(given: Any) -> dict[str, int] | tuple[int, ...] | None:
    """Return monotone constraints in plain types, or None if they constrain nothing."""
    if given is None:
        return None
    is_named = isinstance(given, dict)
    is_listed = isinstance(given, Iterable) and not isinstance(given, str)
    signs: list[Any] = [*dict(given).values()] if is_named else [*given] if is_listed else [None]
    if not all(isinstance(s, Real) and not isinstance(s, bool) and s in (-1, 0, 1) for s in signs):
        raise SettingsError(
            "monotonic_cst must give 1 (increasing), -1 (decreasing) or 0, by column name or for "
            f"each column in a list, not {given!r}"
        )
    if not any(whole := tuple(map(int, signs))):
        return None
    return dict(zip(map(str, dict(given)), whole, strict=True)) if is_named else whole


def parse_memory(size: str | int) -> int:
    """Parse a size such as "600MB", "1.5G" or "2 GiB". A bare number is bytes."""
    match = re.fullmatch(rf"{_NUMBER}\s*(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match or not 1 <= float(match[1]) * 1000 < 1e24:
        raise SettingsError(f"memory must be a size such as 600MB or 2GB, not {size!r}")
    power = " kmgt".index(match[2] or " ")
    return round(float(match[1]) * (1024 if match[3] else 1000) ** power)


def parse_rate(text: str) -> Literal["auto"] | float | InverseTime:
    """Parse a learning rate from "auto", a number, or "C1/(t+C2)"."""
    compact = "".join(text.lower().split())
    if compact == "auto":
        return "auto"
    if re.fullmatch(_NUMBER, compact):
        return float(compact)
    if match := re.fullmatch(rf"{_NUMBER}/\((?:t\+{_NUMBER}|{_NUMBER}\+t)\)", compact):
        return InverseTime(float(match[1]), float(match[2] or match[3]))
    raise SettingsError(
        "the learning rate must be auto, a positive number, or C1/(t+C2) such as "
        f"'5/(t+100)', not {text!r}"
    )


def _set(record: object, name: str, value: object) -> None:
    object.__setattr__(record, name, value)


def _choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise SettingsError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def _whole(name: str, value: object, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingsError(f"{name} must be a whole number of {least} or more, not {value!r}")
    if int(value) >= 2**63:
        raise SettingsError(f"{name} is too large: {value!r}")
    return int(value)


def _number(name: str, value: object, *, positive: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not 0 <= number < math.inf or (positive and number == 0):
        wanted = "a positive number" if positive else "a number of 0 or more"
        raise SettingsError(f"{name} must be {wanted}, not {value!r}")
    return number
