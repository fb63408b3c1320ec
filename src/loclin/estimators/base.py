"""What the estimators share: parameters become settings, and a fit leaves a model."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

import numpy as np
from scipy.sparse import coo_array
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state

from loclin import settings
from loclin.columns.cells import listed
from loclin.columns.roles import WEIGHT
from loclin.columns.schema import Schema
from loclin.cores import all_cores
from loclin.errors import ModelFileError, RangeWarning, warn_of_concerns
from loclin.estimators.inputs import conformed, scoring_source, training_source, validation_source
from loclin.explain.explanation import Explainer, Explanation
from loclin.explain.importance import importance_shares
from loclin.explain.tables import effect_tables
from loclin.io.memory.dask_collections import is_collection
from loclin.io.memory.in_memory import as_source
from loclin.io.memory.polars_lazy import is_lazy_frame
from loclin.io.memory.sequences import as_target
from loclin.io.source import Source
from loclin.model.codec import flatten, restore
from loclin.model.file import storage
from loclin.model.file.atomic import sole_writer
from loclin.model.history import History
from loclin.model.migrations import FORMAT, Tensors
from loclin.model.model import Model
from loclin.preprocessing.labels import Label
from loclin.progress import BEYOND_RANGE, bar_line, by_column, progress_bar, say, silent, totals
from loclin.rows.raw import RawBlock
from loclin.scoring.decisions import decision_for
from loclin.scoring.drift import drift_in
from loclin.scoring.evaluate import evaluate
from loclin.scoring.intervals import Intervals
from loclin.scoring.predict import map_scores
from loclin.settings import InverseTime, Resources, Settings, parse_memory
from loclin.training.fit import fit

if TYPE_CHECKING:
    import onnx

    from loclin.training.online.learner import Learner

SETTING_NAMES = frozenset(field.name for field in fields(Settings))
_COMMON = 0.1  # the share of rows beyond a column's range from which to warn
MOST_DENSE_WEIGHTS = 2**27  # indices in the billions would make coef_ larger than memory


def _warn_if_common(counts: Counter[Any], n_rows: int) -> None:
    beyond = by_column(counts).get(BEYOND_RANGE, {})
    if names := [name for name, found in beyond.items() if found["rows"] >= _COMMON * n_rows]:
        # The text holds no counts, so Python shows the warning once for each caller.
        message = (
            f"Values beyond the training range are common in: {listed(names, 5)}. "
            "Check the units, or train on rows like these."
        )
        warnings.warn(message, RangeWarning, stacklevel=4)


# A dataclass writes the __init__ that scikit-learn reads, so no subclass repeats an argument.
@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    _kind: ClassVar[settings.Kind]
    _task: ClassVar[settings.Task]
    _fitted = cast("Model | Learner | None", None)  # not annotated, or it would be a parameter
    # Where scikit-learn routes groups to a splitter, the fit's own splits respect them too.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    categorical: settings.Columns = ()
    text: settings.Columns = ()
    ignore: settings.Columns = ()
    missing: str | float | Iterable[str | float] = ()
    dates: dict[Any, str] | None = None
    time: str | int | None = None
    solver: settings.SolverName = "auto"
    alpha: float | None = None
    learning_rate: Literal["auto"] | float | InverseTime = "auto"
    batch_size: int | None = None
    max_iter: int | None = None
    tol: Literal["auto"] | float | None = "auto"
    early_stopping: bool = False
    validation: settings.Validation = "random"
    time_limit: float | None = None
    shuffle: bool = True
    standardize: bool = True
    window: int | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    memory: str | int = "1GB"
    temp_dir: str | None = None
    cluster: Any = None
    verbose: int = 0

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on an array, a sparse matrix or a data frame with `y`, or on `loclin.scan(...)`.

        `y`, `sample_weight` and `groups` have a value for each row, or name a column of `X`. The
        rows of a group are held out together. `X_val` and `y_val` take the place of the held-out
        rows, and are not learned.

        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
        >>> loclin.LinearRegressor().fit(flats, "price").predict({"rooms": [3]}).round()
        array([300.])
        """
        source = training_source(self, X, y, sample_weight, groups)
        given = validation_source(self, X_val, y_val, y)
        job = source, self._settings(), self._resources()
        with progress_bar() as draw:
            progress = draw if self.verbose else silent
            model = fit(*job, given=given, progress=progress, tell=self._tell)
        warn_of_concerns(model.notes)
        self._adopt(model)
        self._tell(bar_line("Training", 1))  # a fit that stops early is done all the same
        self._tell(f"{model.history.passes} passes: {model.history.summary}")
        return self

    def explain(self, X: Any, label: Any = None, *, local: bool = False) -> Explanation:
        """Split each row's score among the columns, and name the anchors that gave it.

        A classifier's score is that of `label`. By default it is the predicted class's, or with
        two classes that of `classes_[1]`. With `local`, the contributions are the terms of the
        row's local linear model as they stand, beside its own baseline. See docs/explain.md.

        >>> import loclin
        >>> X = {"rooms": [1, 2, 3, 4, 5] * 20}
        >>> model = loclin.LinearRegressor().fit(X, [100, 200, 300, 400, 500] * 20)
        >>> why = model.explain({"rooms": [5]})
        >>> why.typical, why.baselines.round(), why.contributions.round()
        ({'rooms': 3.0}, array([300.]), array([[200.]]))
        """
        model = self.model_
        explainer, source = Explainer(model, label, local), scoring_source(self, model, X)
        return Explanation(explainer, list(map_scores(model, source, explainer, self._threads())))

    def effects(
        self,
        X: Any,
        columns: Sequence[str | int] | None = None,
        *,
        top: int = 50,
        label: Any = None,
    ) -> dict[str, dict[str, list[Any]]]:
        """Tabulate the mean prediction over X, with one column set to each of its values in turn.

        Each of `columns`, or of the `top` most important, gets a table of `value`, `prediction`
        and `rows`. A classifier's predictions are probabilities. See docs/explain.md.

        >>> import loclin
        >>> X = {"rooms": [1, 2, 2, 3] * 25}
        >>> table = loclin.LinearRegressor().fit(X, [100, 200, 200, 300] * 25).effects(X)["rooms"]
        >>> table["value"], [round(mean) for mean in table["prediction"]], table["rows"]
        ([1.0, 2.0, 3.0], [100, 200, 300], [25, 50, 25])
        """
        model = self.model_
        source = scoring_source(self, model, X, in_order=False)
        cluster = None if source.in_memory and not is_collection(X) else self.cluster
        return effect_tables(model, source, columns, top, label, self._threads(), cluster)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        by: str | None = None,
        costs: tuple[float, float] | None = None,
        threshold: float | None = None,
        positive: Any = None,
    ) -> dict[str, Any]:
        """Measure the model on labelled rows, and return the figures of `loclin evaluate --json`.

        `by` names any column of X, and adds the figures of its `segments`. For two classes, the
        `costs` of a false alarm and of a miss add the `cheapest_threshold`.

        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
        >>> model = loclin.LinearRegressor().fit(flats, "price")
        >>> segments = model.evaluate(flats, "price", by="rooms")["segments"]
        >>> [(each["value"], each["rows"], round(each["predicted"])) for each in segments[:2]]
        [('1', 25, 100), ('2', 25, 200)]
        """
        model, counts = self.model_, Counter[Any]()
        decision = decision_for(model, positive, threshold, costs)
        if isinstance(y, str) and y == by and not is_lazy_frame(X):
            y = getattr(as_source(X, y), "target", y)  # a column that `y` names is taken out of X
        job = model, self._labelled(X, y, sample_weight), self._threads(), counts
        evaluation = evaluate(*job, cluster=self.cluster, decision=decision, by=by)
        return evaluation.summary() | {"counts": totals(counts)} | by_column(counts)

    def drift(self, X: Any) -> dict[str, dict[str, Any]]:
        """Return the columns whose distribution in X has drifted since training, farthest first.

        >>> import loclin
        >>> model = loclin.LinearRegressor().fit({"city": ["Oslo", "Lima"] * 200}, [1, 2] * 200)
        >>> model.drift({"city": ["Oslo"] * 90 + ["Rome"] * 10})
        {'city': {'cells': "'Lima'", 'training': 0.5, 'now': 0.0}}
        """
        model = self.model_
        return drift_in(model, scoring_source(self, model, X, in_order=False), self._threads())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `loclin.load` and the command line read."""
        model = self.model_
        with sole_writer(path):
            storage.save(model, path)

    def to_onnx(self) -> "onnx.ModelProto":
        """Export the model with its encoding as an ONNX graph. See docs/onnx.md.

        >>> import loclin
        >>> model = loclin.LinearRegressor().fit({"rooms": [1, 2, 3]}, [100, 200, 300])
        >>> [each.name for each in model.to_onnx().graph.input]
        ['rooms']
        """
        from loclin.export.to_onnx import to_onnx

        return to_onnx(self.model_)

    @property
    def feature_importances_(self) -> Any:
        """Each input column's share in how far the columns move the score. The shares sum to 1.

        It is computed on each access. `explain(X).importance` measures the same on given rows.
        """
        model = self.model_
        columns, shares = importance_shares(model)
        width = model.n_columns or int(columns.max(initial=-1)) + 1
        if width > MOST_DENSE_WEIGHTS:
            return coo_array((shares, (0 * columns, columns)), (1, width))
        whole = np.bincount(columns, shares, width) if len(columns) else np.full(width, 1 / width)
        return self._by_input(whole)

    def _by_input(self, values: np.ndarray) -> np.ndarray:
        """Give an exposure column a 0 among the features' values, as `feature_names_in_` has it."""
        schema = self.model_.encoder.schema
        if schema.exposure is None:
            return values
        return np.insert(values, schema.inputs.index(schema.exposure), 0, axis=-1)

    @property
    def notes_(self) -> list[str]:
        """All that was inferred about the training rows, the warnings included."""
        return [str(note) for note in self.model_.notes]

    @property
    def history_(self) -> History:
        """The loss curve, and the verdict on convergence."""
        return self.model_.history

    @property
    def n_iter_(self) -> int:
        """The passes that training took."""
        return self.model_.history.passes

    @property
    def model_(self) -> Model:
        """The record that the model file holds."""
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted if isinstance(self._fitted, Model) else self._fitted.model()

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __getstate__(self) -> dict[str, Any]:
        """Hold the model as JSON and arrays, so that skops has none of our records to trust."""
        state = dict(super().__getstate__())
        if isinstance(state.get("class_weight"), dict):  # skops loads the key False as True
            state["_class_weights"] = list(state.pop("class_weight").items())
        if self._fitted is not None:
            tensors: Tensors = {}
            state["_fitted"] = FORMAT, json.dumps(flatten(self.model_, "model", tensors)), tensors
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_class_weights" in state:
            state["class_weight"] = dict(state.pop("_class_weights"))
        super().__setstate__(state)
        if isinstance(saved := state.get("_fitted"), tuple):
            format, document, tensors = saved
            if format > FORMAT:
                raise ModelFileError(f"This model has format {format}. Upgrade loclin to use it.")
            self._fitted = restore(Model, json.loads(document), "model", tensors, format)

    def _adopt(self, model: Model) -> None:
        """Become fitted, forgetting any earlier fit."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._fitted = model
        self._describe(model.encoder.schema, model.n_columns, model.encoder.classes)

    def _describe(self, schema: Schema, n_columns: int | None, classes: Sequence[Label]) -> None:
        if n_columns:
            self.n_features_in_ = n_columns + bool(schema.exposure)
        if schema.named:
            self.feature_names_in_ = np.array(schema.inputs, dtype=object)

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        shared = {name: value for name, value in self.get_params().items() if name in SETTING_NAMES}
        return Settings(kind=self._kind, task=self._task, seed=int(seed), **shared)

    def _resources(self) -> Resources:
        return Resources(self._threads(), parse_memory(self.memory), self.temp_dir, self.cluster)

    def _threads(self) -> int:
        n_jobs = -1 if self.n_jobs is None else self.n_jobs
        counts_back = isinstance(n_jobs, Integral) and n_jobs < 0
        return max(all_cores() + 1 + n_jobs, 1) if counts_back else n_jobs

    def _tell(self, message: str) -> None:
        if self.verbose:
            say(str(message))  # in its wording for Python

    def _from_scores(
        self,
        X: Any,
        finish: Callable[[np.ndarray], np.ndarray],
        with_rows: Callable[[RawBlock, np.ndarray], np.ndarray] = lambda raw, scores: scores,
    ) -> np.ndarray:
        """Score X and apply `with_rows`, on the cluster if there is one, and then `finish`."""
        model = self.model_
        source = scoring_source(self, model, X)
        threads = self._threads()
        counts: Counter[Any] = Counter()
        # Rows in this process's memory are not worth sending to a cluster.
        if self.cluster is None or (source.in_memory and not is_collection(X)):
            parts = list(
                map_scores(model, source, lambda *both: finish(with_rows(*both)), threads, counts)
            )
        else:
            remote = map_scores(model, source, with_rows, threads, counts, cluster=self.cluster)
            parts = list(map(finish, remote))
        if counts:
            _warn_if_common(counts, sum(map(len, parts)))
        if not parts:
            return finish(np.zeros((0, model.encoder.n_scores), np.float32))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _scores_in_one_read(self, X: Any, y: Any, sample_weight: Any) -> bool:
        """Tell whether the targets must be read with the rows, and not compared afterwards."""
        if isinstance(X, Source) or is_lazy_frame(X) or is_collection(X):
            return True
        has_markers = y is not None and bool(self.model_.encoder.schema.missing)
        return has_markers or isinstance(y, str) or isinstance(sample_weight, str)

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> Source:
        model, source = self.model_, as_source(X, y, sample_weight)
        return conformed(self, source, model.encoder.schema, model.n_columns, need_target=True)

    def _score_source(self, X: Any, y: Any, sample_weight: Any, figure: str) -> float:
        model, counts = self.model_, Counter[Any]()
        source = self._labelled(X, y, sample_weight)
        weighted = sample_weight is not None or WEIGHT.name in source.request.side
        job = model, source, self._threads(), None if weighted else counts
        metrics = evaluate(*job, cluster=self.cluster, weighted=weighted).metrics
        _warn_if_common(counts, metrics.rows)
        return np.nan if (found := metrics.summary()[figure]) is None else found

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    loss: settings.ClassLossName = "log"
    class_weight: Literal["balanced"] | dict[Any, float] | None = None

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's label."""
        readout = self.model_.readout
        return self._from_scores(X, lambda scores: self.classes_[readout.predictions(scores)])

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (rows, classes) scores, or for two classes (rows,), positive for the second."""
        scores = self._from_scores(X, self.model_.readout.decisions)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities: (rows, classes), in the order of `classes_`."""
        return self._from_scores(X, self.model_.readout.probabilities)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy, against `y`, the column that it names, or a scanned target."""
        if self._scores_in_one_read(X, y, sample_weight):
            return self._score_source(X, y, sample_weight, "accuracy")
        predictions, encoder = self.predict(X), self.model_.encoder
        if y is not None and isinstance(encoder.classes[0], str):  # dates and intervals become text
            numbers = encoder.target.class_numbers(as_target(y, len(predictions)))
            hits = (numbers >= 0) & (self.classes_[np.maximum(numbers, 0)] == predictions)
            return float(np.average(hits, weights=sample_weight))
        return accuracy_score(y, predictions, sample_weight=sample_weight)

    def _describe(self, schema: Schema, n_columns: int | None, classes: Sequence[Label]) -> None:
        super()._describe(schema, n_columns, classes)
        # Fixed-width strings would cost every prediction the longest label's memory.
        self.classes_ = np.array(classes, dtype=object if isinstance(classes[0], str) else None)


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Estimator):
    _task = "regression"

    loss: settings.ValueLossName = "squared"
    power: float = 1.5
    quantile: float = 0.5
    exposure: str | None = None

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's value, in the target's units."""
        return self._from_scores(X, self.model_.readout.predictions)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper bounds, between which this share of new targets fall.

        The widths follow the noise around each row. See docs/losses.md.

        >>> import loclin, numpy as np
        >>> X = np.linspace(0, 10, 2000).reshape(-1, 1)
        >>> y = X[:, 0] * np.random.default_rng(0).uniform(0.8, 1.2, 2000)
        >>> loclin.LinearRegressor().fit(X, y).predict_interval([[1], [6]]).round()
        array([[1., 1.],
               [5., 7.]])
        """
        intervals = Intervals(self.model_, coverage)
        return self._from_scores(X, lambda bounds: bounds.reshape(-1, 2).astype(float), intervals)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return R², against `y`, the column that it names, or a scanned target."""
        if self._scores_in_one_read(X, y, sample_weight):
            return self._score_source(X, y, sample_weight, "r2")
        return r2_score(y, self.predict(X), sample_weight=sample_weight)
