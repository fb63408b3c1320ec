"""Arguments and groups of options that commands share. Nothing here is slow to import."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from loclin.cores import all_cores
from loclin.errors import SettingsError
from loclin.io.formats.registry import FORMATS
from loclin.settings import (
    Coding,
    Effort,
    Kind,
    LossName,
    Resources,
    Settings,
    SolverName,
    Task,
    Validation,
    parse_memory,
    parse_rate,
)

if TYPE_CHECKING:
    from loclin.io.source import Source
    from loclin.model.model import Model


def option(usage: str, help: str, **more: Any) -> Any:
    """Declare an option by its usage, such as "--output -o FILE". The flag may be left out."""
    flags = [word for word in usage.split() if word.startswith("-")]
    metavar = " ".join(usage.split()[len(flags) :]) or None
    return typer.Option(*flags, metavar=metavar, help=help, **more)


Repeated = list[str] | None  # the values of an option that may be given several times
Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA", help="CSV, JSON Lines, LIBSVM or Parquet: paths, URLs, or - for stdin."
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Test = Annotated[Repeated, option("--test DATA", "Rows to score the model on.")]
Report = Annotated[Path | None, option("--report FILE.html", "Write a page of figures and charts.")]
Threshold = Annotated[
    float | None, option("P", "Of two classes, predict the positive from this probability.")
]
Positive = Annotated[
    str | None, option("CLASS", "Of two, the one sought. Default: 1, yes, or a rare one.")
]
Json = Annotated[bool, option("--json", "Print one JSON object.")]
TrackDrift = Annotated[
    bool | None,
    option("--track-drift/--no-track-drift", "Let recent rows count most. Default: as in MODEL."),
]
NewClasses = Annotated[
    bool,
    option("--new-classes", "Let MODEL learn labels that are all new, or over ten new at once."),
]
SaveEvery = Annotated[float, option("SECONDS", "The time between saves of MODEL.", min=0.1)]

_column = functools.partial(option, rich_help_panel="Columns")
_reading = functools.partial(option, rich_help_panel="Reading (inferred unless given)")
_model = functools.partial(option, rich_help_panel="Model (chosen unless given)")
_solver = functools.partial(option, rich_help_panel="Solver (chosen unless given)")
_machine = functools.partial(option, rich_help_panel="Machine")

Increasing = Annotated[
    Repeated, _column("COLUMN", "As it rises, the prediction never falls. Repeat for more.")
]
Decreasing = Annotated[
    Repeated, _column("COLUMN", "As it rises, the prediction never rises. Repeat for more.")
]
TempDir = Annotated[str | None, _machine("FOLDER", "Where rows go that do not fit in memory.")]


@dataclass(frozen=True)
class Columns:
    target: Annotated[
        str | None, _column("COLUMN", "The column to predict. Default: the last.")
    ] = None
    categorical: Annotated[Repeated, _column("COLUMN", "Read as categories. Repeat for more.")] = (
        None
    )
    text: Annotated[Repeated, _column("COLUMN", "Read as free text. Repeat for more.")] = None
    ignore: Annotated[Repeated, _column("COLUMN", "Leave out. Repeat for more.")] = None
    weight: Annotated[str | None, _column("COLUMN", "How much each row counts in training.")] = None
    group: Annotated[str | None, _column("COLUMN", "Rows that share it are held out together.")] = (
        None
    )


@dataclass(frozen=True)
class Reading:
    format: Annotated[
        Literal[*sorted(FORMATS)] | None,  # type: ignore[valid-type]
        _reading("NAME", f"{', '.join(sorted(FORMATS))}."),
    ] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", "Whether a row names the columns.")
    ] = None
    delimiter: Annotated[str | None, _reading("CHAR", "Between cells.")] = None
    decimal: Annotated[str | None, _reading("CHAR", "A point or a comma.")] = None
    date_order: Annotated[Literal["dmy", "mdy"] | None, _reading("", "How to read 01/02/2030.")] = (
        None
    )
    dates: Annotated[
        Repeated,
        _reading("--date COLUMN=FORMAT", "Such as at=%d/%b/%Y, or at=ms. Repeat for more."),
    ] = None
    missing: Annotated[Repeated, _reading("WORD", "Also means missing. Repeat for more.")] = None
    index_base: Annotated[int | None, _reading("0|1", "A LIBSVM file's first index.")] = None
    encoding: Annotated[str, _reading("NAME", "Such as cp1252.")] = "utf-8"

    def scan(
        self, paths: list[str], columns: Columns | None = None, live: bool = False
    ) -> "Source":
        from loclin.io.scan import scan

        reading: dict[str, Any] = given(self) | {"dates": _parse_dates(self.dates)}
        return scan(paths, live=live, **reading, **given(columns or Columns()))


@dataclass(frozen=True)
class Training:
    """Each field has the name of the setting that it gives, except the two directions."""

    kind: Annotated[
        Kind, _model("--model NAME", "local, linear, or svc: the published LL-SVM.")
    ] = "local"
    task: Annotated[Task | None, _model("NAME", "classification or regression.")] = None
    effort: Annotated[Effort, _model("NAME", "fast, balanced or best.")] = "balanced"
    n_anchors: Annotated[int | None, _model("--anchors N", "How many local models there are.")] = (
        None
    )
    n_neighbors: Annotated[int | None, _model("--neighbors N", "How many of them score a row.")] = (
        None
    )
    coding: Annotated[
        Coding | None, _model("NAME", "For svc: reconstruction or inverse_distance.")
    ] = None
    loss: Annotated[LossName | None, _model("NAME", f"{', '.join(get_args(LossName))}.")] = None
    power: Annotated[float, _model("X", "Of the tweedie loss: between 1 and 2.")] = 1.5
    quantile: Annotated[float, _model("X", "For the quantile loss.")] = 0.5
    exposure: Annotated[
        str | None, _column("COLUMN", "Multiplies a poisson, gamma or tweedie mean.")
    ] = None
    increasing: Increasing = None
    decreasing: Decreasing = None
    alpha: Annotated[float | None, _model("X", "L2 strength on the mean loss.")] = None
    class_weight: Annotated[
        Repeated, _model("WEIGHT", "balanced, or LABEL=WEIGHT. Repeat for more.")
    ] = None
    standardize: Annotated[
        bool | None, _model("--standardize/--no-standardize", "On, except for svc.")
    ] = None
    fit_intercept: Annotated[
        bool, _model("--intercept/--no-intercept", "Whether to fit an intercept.")
    ] = True
    extrapolate: Annotated[
        bool, _model("--extrapolate", "Continue trends beyond the training range.")
    ] = False
    seed: Annotated[int, _model("N", "The same seed gives the same model.")] = 0
    validation: Annotated[Validation, _model("NAME", "The rows to hold out: random, or last.")] = (
        "random"
    )
    time: Annotated[
        str | None, _column("COLUMN", "Orders the rows. Default: the only date column.")
    ] = None
    time_limit: Annotated[
        float | None, _model("SECONDS", "End by then with the best finished model.")
    ] = None
    solver: Annotated[
        SolverName, _solver("NAME", "auto, adagrad, sgd, minibatch, gd or lbfgs.")
    ] = "auto"
    learning_rate: Annotated[str, _solver("RATE", "auto, a constant, or 'C1/(t+C2)'.")] = "auto"
    batch_size: Annotated[int | None, _solver("N", "Rows in each minibatch step.")] = None
    max_iter: Annotated[int | None, _solver("--passes N", "The most training passes.")] = None
    tol: Annotated[str, _solver("X", "Stop below this gain. none: run all passes.")] = "auto"
    early_stopping: Annotated[
        bool, _solver("--early-stopping", "Stop on held-out rows, as the default model does.")
    ] = False
    shuffle: Annotated[bool, _solver("", "Shuffle rows across the whole input.")] = True
    window: Annotated[int | None, _solver("N", "Rows in each point of the loss curve.")] = None

    def settings(self) -> Settings:
        is_svc = self.kind == "svc"
        parsed: dict[str, Any] = {
            "coding": self.coding or ("reconstruction" if is_svc else "softmax"),
            "standardize": not is_svc if self.standardize is None else self.standardize,
            "learning_rate": parse_rate(self.learning_rate),
            "tol": _parse_tolerance(self.tol),
            "class_weight": _parse_class_weight(self.class_weight),
        }
        return Settings(**with_directions(vars(self)) | parsed)


@dataclass(frozen=True)
class Machine:
    threads: Annotated[int | None, _machine("N", "Default: all cores.")] = None
    memory: Annotated[str, _machine("SIZE", "The most to use, in all.")] = "1GB"

    def resources(self, temp_dir: str | None = None, cluster: str | None = None) -> Resources:
        threads = all_cores() if self.threads is None else self.threads
        return Resources(threads, parse_memory(self.memory), temp_dir, cluster)

    def load(self, path: Path) -> tuple["Model", int]:
        """Load a model, and return it with the threads that the memory allows for scoring."""
        from loclin.model.file.storage import load
        from loclin.scoring.predict import threads_within

        resources, model = self.resources(), load(path)
        return model, threads_within(model, resources)


ClusterAddress = Annotated[
    str | None, _machine("ADDRESS", "Run on Dask: local, or a scheduler's tcp://HOST:PORT.")
]


def given(group: object) -> dict[str, Any]:
    """Return the options of a group that have a value."""
    return {name: value for name, value in vars(group).items() if value is not None}


def with_directions(options: dict[str, Any]) -> dict[str, Any]:
    """Replace --increasing and --decreasing with the setting that they give, if any."""
    options = dict(options)
    up, down = (options.pop(name, None) or [] for name in ("increasing", "decreasing"))
    if both := [name for name in up if name in down]:
        raise SettingsError(f"{both[0]!r} cannot be both increasing and decreasing.")
    signs = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
    return options | ({"monotonic_cst": signs} if signs else {})


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own."""
    parameters = inspect.signature(command).parameters.values()
    groups: Any = {p.name: p.annotation for p in parameters if is_dataclass(p.annotation)}
    options = [each for each in parameters if each.name not in groups]
    for group in groups.values():
        options += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {
            name: group(*(values.pop(field.name) for field in fields(group)))
            for name, group in groups.items()
        }
        command(**values, **built)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in options])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in options}
    return run


def _parse_tolerance(text: str) -> Literal["auto"] | float | None:
    if text.lower() in ("auto", "none"):
        return "auto" if text.lower() == "auto" else None
    try:
        return float(text)
    except ValueError:
        raise SettingsError(f"--tol must be auto, none or a number, not {text!r}") from None


def _parse_dates(items: Repeated) -> dict[str, str]:
    for item in (item for item in items or () if "=" not in item):
        raise SettingsError(f"--date must be COLUMN=FORMAT, such as at=%d/%b/%Y, not {item!r}")
    return dict(item.rsplit("=", 1) for item in items or ())


def _parse_class_weight(items: Repeated) -> Literal["balanced"] | dict[str, float] | None:
    if not items or items == ["balanced"]:
        return "balanced" if items else None
    try:
        pairs = (item.rsplit("=", 1) for item in items)
        return {label: float(weight) for label, weight in pairs}
    except ValueError:
        raise SettingsError(
            f"--class-weight must be balanced or LABEL=WEIGHT, not {' '.join(items)!r}"
        ) from None
