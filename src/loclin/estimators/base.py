"""What the estimators share: parameters become settings, and a fit leaves a model."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from loclin import settings
from loclin.columns.schema import Schema
from loclin.cores import all_cores
from loclin.docstrings import documented
from loclin.errors import ModelFileError, warn_of_concerns
from loclin.estimators.inputs import training_source, validation_source
from loclin.model.codec import flatten, restore
from loclin.model.file.atomic import sole_writer
from loclin.model.history import History
from loclin.model.migrations import FORMAT, Tensors
from loclin.model.model import Model
from loclin.preprocessing.labels import Label
from loclin.progress import bar_line, progress_bar, say, silent
from loclin.settings import InverseTime, Resources, Settings, parse_memory
from loclin.training.fit import fit
from loclin.training.online import saving
from loclin.training.online.warm_up import without_rows

if TYPE_CHECKING:
    import onnx

    from loclin.training.online.learner import Learner

SETTING_NAMES = frozenset(field.name for field in fields(Settings))
MOST_DENSE_WEIGHTS = 2**27  # indices in the billions would make coef_ larger than memory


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

    @documented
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
        """Train a new model. If that fails, the earlier one stays in place.

        Parameters
        ----------
        {X_to_learn}
        {y}
        {sample_weight}
        groups : array of shape (n_rows,) or str, default=None
            Each row's group, such as its customer, or the name of the column of `X` that holds
            it. The rows of a group are held out together, so give it if later rows will be of
            new groups.
        X_val : table, array or source, default=None
            Rows to validate on, in place of held-out ones. They are not learned.
        y_val : array or str, default=None
            Their targets. It is not needed if `y` names a column, or with `loclin.scan`.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `loclin.load` and the command line read.

        The file holds no pickle. A model that started online and has learned fewer than 1,024
        rows also writes those rows to a private file beside it, whose name ends in ".warmup".

        Parameters
        ----------
        path : str or path
            Where to write. A model that is already there is replaced in one step, and a file
            that holds anything else is refused.

        Examples
        --------
        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
        >>> model = loclin.LinearRegressor().fit(flats, "price")
        >>> model.save("flats.loclin")
        >>> loclin.load("flats.loclin").predict({"rooms": [2]}).round()
        array([200.])
        """
        model = self._whole_model
        with sole_writer(path):
            saving.save(model, path)

    def to_onnx(self) -> "onnx.ModelProto":
        """Export the model as an ONNX graph, which runs without loclin. It needs the `onnx` extra.

        Returns
        -------
        onnx.ModelProto
            The graph, for `onnx.save`. For a table it has an input for each column that the
            model uses, and encodes missing values, categories, dates and text itself.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearRegressor().fit({"rooms": [1, 2, 3]}, [100, 200, 300])
        >>> [each.name for each in model.to_onnx().graph.input]
        ['rooms']
        """
        from loclin.export.to_onnx import to_onnx

        return to_onnx(self.model_)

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
        return without_rows(self._whole_model)

    @property
    def _whole_model(self) -> Model:
        """The model, with the rows of a warm-up that is still going on."""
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
