"""Arguments and groups of options that commands share. Nothing here is slow to import."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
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

Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA", help="CSV, JSON Lines, LIBSVM or Parquet: paths, URLs, or - for stdin."
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Test = Annotated[
    list[str] | None, typer.Option("--test", metavar="DATA", help="Rows to score the model on.")
]
Report = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Write a page of figures and charts."),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="Of two classes, predict the positive from this probability."),
]
Positive = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="Of two, the one sought. Default: 1, yes, or a rare one."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
TrackDrift = Annotated[
    bool | None,
    typer.Option(
        "--track-drift/--no-track-drift", help="Let recent rows count most. Default: as in MODEL."
    ),
]
NewClasses = Annotated[
    bool,
    typer.Option(
        "--new-classes", help="Let MODEL learn labels that are all new, or over ten new at once."
    ),
]
SaveEvery = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.1, help="The time between saves of MODEL.")
]

_column = functools.partial(typer.Option, rich_help_panel="Columns")
_reading = functools.partial(typer.Option, rich_help_panel="Reading (inferred unless given)")
_model = functools.partial(typer.Option, rich_help_panel="Model (chosen unless given)")
_solver = functools.partial(typer.Option, rich_help_panel="Solver (chosen unless given)")
_machine = functools.partial(typer.Option, rich_help_panel="Machine")

TempDir = Annotated[
    str | None, _machine(metavar="FOLDER", help="Where rows go that do not fit in memory.")
]


@dataclass(frozen=True)
class Columns:
    target: Annotated[
        str | None, _column(metavar="COLUMN", help="The column to predict. Default: the last.")
    ] = None
    categorical: Annotated[
        list[str] | None, _column(metavar="COLUMN", help="Read as categories. Repeat for more.")
    ] = None
    text: Annotated[
        list[str] | None, _column(metavar="COLUMN", help="Read as free text. Repeat for more.")
    ] = None
    ignore: Annotated[
        list[str] | None, _column(metavar="COLUMN", help="Leave out. Repeat for more.")
    ] = None
    weight: Annotated[
        str | None, _column(metavar="COLUMN", help="How much each row counts in training.")
    ] = None
    group: Annotated[
        str | None, _column(metavar="COLUMN", help="Rows that share it are held out together.")
    ] = None


@dataclass(frozen=True)
class Reading:
    format: Annotated[
        Literal[*sorted(FORMATS)] | None,  # type: ignore[valid-type]
        _reading(metavar="NAME", help=f"{', '.join(sorted(FORMATS))}."),
    ] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", help="Whether a row names the columns.")
    ] = None
    delimiter: Annotated[str | None, _reading(metavar="CHAR", help="Between cells.")] = None
    decimal: Annotated[str | None, _reading(metavar="CHAR", help="A point or a comma.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _reading(help="How to read 01/02/2030.")
    ] = None
    missing: Annotated[
        list[str] | None, _reading(metavar="WORD", help="Also means missing. Repeat for more.")
    ] = None
    index_base: Annotated[
        int | None, _reading(metavar="0|1", help="A LIBSVM file's first index.")
    ] = None
    encoding: Annotated[str, _reading(metavar="NAME", help="Such as cp1252.")] = "utf-8"

    def scan(
        self, paths: list[str], columns: Columns | None = None, live: bool = False
    ) -> "Source":
        from loclin.io.scan import scan

        given: dict[str, Any] = vars(self) | vars(columns or Columns()) | {"live": live}
        return scan(paths, **{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True)
class Training:
    model: Annotated[
        Kind, _model(metavar="NAME", help="local, linear, or svc: the published LL-SVM.")
    ] = "local"
    task: Annotated[Task | None, _model(metavar="NAME", help="classification or regression.")] = (
        None
    )
    effort: Annotated[Effort, _model(metavar="NAME", help="fast, balanced or best.")] = "balanced"
    anchors: Annotated[int | None, _model(metavar="N", help="How many local models there are.")] = (
        None
    )
    neighbors: Annotated[int | None, _model(metavar="N", help="How many of them score a row.")] = (
        None
    )
    coding: Annotated[
        Coding | None, _model(metavar="NAME", help="For svc: reconstruction or inverse_distance.")
    ] = None
    loss: Annotated[
        LossName | None,
        _model(metavar="NAME", help=f"{', '.join(get_args(LossName))}."),
    ] = None
    power: Annotated[float, _model(metavar="X", help="Of the tweedie loss: between 1 and 2.")] = 1.5
    quantile: Annotated[float, _model(metavar="X", help="For the quantile loss.")] = 0.5
    exposure: Annotated[
        str | None, _column(metavar="COLUMN", help="Multiplies a poisson, gamma or tweedie mean.")
    ] = None
    alpha: Annotated[float | None, _model(metavar="X", help="L2 strength on the mean loss.")] = None
    class_weight: Annotated[
        list[str] | None,
        _model(metavar="WEIGHT", help="balanced, or LABEL=WEIGHT. Repeat for more."),
    ] = None
    standardize: Annotated[
        bool | None, _model("--standardize/--no-standardize", help="On, except for svc.")
    ] = None
    intercept: Annotated[bool, _model(help="Whether to fit an intercept.")] = True
    extrapolate: Annotated[
        bool, _model("--extrapolate", help="Continue trends beyond the training range.")
    ] = False
    seed: Annotated[int, _model(metavar="N", help="The same seed gives the same model.")] = 0
    validation: Annotated[
        Validation, _model(metavar="NAME", help="The rows to hold out: random, or last.")
    ] = "random"
    time_limit: Annotated[
        float | None, _model(metavar="SECONDS", help="End by then with the best finished model.")
    ] = None
    solver: Annotated[
        SolverName, _solver(metavar="NAME", help="auto, adagrad, sgd, minibatch, gd or lbfgs.")
    ] = "auto"
    learning_rate: Annotated[
        str, _solver(metavar="RATE", help="auto, a constant, or 'C1/(t+C2)'.")
    ] = "auto"
    batch_size: Annotated[int | None, _solver(metavar="N", help="Rows in each minibatch step.")] = (
        None
    )
    passes: Annotated[int | None, _solver(metavar="N", help="The most training passes.")] = None
    tol: Annotated[
        str, _solver(metavar="X", help="Stop below this gain. none: run all passes.")
    ] = "auto"
    early_stopping: Annotated[
        bool, _solver("--early-stopping", help="Stop on held-out rows, as the default model does.")
    ] = False
    shuffle: Annotated[bool, _solver(help="Shuffle rows across the whole input.")] = True
    window: Annotated[
        int | None, _solver(metavar="N", help="Rows in each point of the loss curve.")
    ] = None

    def settings(self) -> Settings:
        is_svc = self.model == "svc"
        return Settings(
            kind=self.model,
            task=self.task,
            loss=self.loss,
            power=self.power,
            quantile=self.quantile,
            exposure=self.exposure,
            n_anchors=self.anchors,
            n_neighbors=self.neighbors,
            coding=self.coding or ("reconstruction" if is_svc else "softmax"),
            effort=self.effort,
            solver=self.solver,
            alpha=self.alpha,
            learning_rate=parse_rate(self.learning_rate),
            batch_size=self.batch_size,
            max_iter=self.passes,
            tol=_parse_tolerance(self.tol),
            early_stopping=self.early_stopping,
            validation=self.validation,
            time_limit=self.time_limit,
            shuffle=self.shuffle,
            standardize=not is_svc if self.standardize is None else self.standardize,
            fit_intercept=self.intercept,
            extrapolate=self.extrapolate,
            class_weight=_parse_class_weight(self.class_weight),
            window=self.window,
            seed=self.seed,
        )


@dataclass(frozen=True)
class Machine:
    threads: Annotated[int | None, _machine(metavar="N", help="Default: all cores.")] = None
    memory: Annotated[str, _machine(metavar="SIZE", help="The most to use, in all.")] = "1GB"

    def resources(self, temp_dir: str | None = None, cluster: str | None = None) -> Resources:
        threads = all_cores() if self.threads is None else self.threads
        return Resources(threads, parse_memory(self.memory), temp_dir, cluster)


ClusterAddress = Annotated[
    str | None,
    _machine(metavar="ADDRESS", help="Run on Dask: local, or a scheduler's tcp://HOST:PORT."),
]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation
        for each in parameters
        if dataclasses.is_dataclass(each.annotation)
    }
    options = [each for each in parameters if each.name not in groups]
    for group in groups.values():
        options += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {
            name: group(*(values.pop(field.name) for field in dataclasses.fields(group)))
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


def _parse_class_weight(items: list[str] | None) -> Literal["balanced"] | dict[str, float] | None:
    if not items or items == ["balanced"]:
        return "balanced" if items else None
    try:
        pairs = (item.rsplit("=", 1) for item in items)
        return {label: float(weight) for label, weight in pairs}
    except ValueError:
        raise SettingsError(
            f"--class-weight must be balanced or LABEL=WEIGHT, not {' '.join(items)!r}"
        ) from None
