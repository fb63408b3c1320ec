"""The methods of the estimators that can learn row by row."""

import copy
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils.metaestimators import available_if

from loclin.docstrings import documented
from loclin.errors import DataError, SettingsError, warn_of_concerns
from loclin.estimators.base import Estimator
from loclin.estimators.inputs import conformed, training_source
from loclin.io.memory.row_reader import RowReader
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.model.readout import Readout
from loclin.model.row_scorer import RowScorer
from loclin.preprocessing.labels import Label
from loclin.scoring.choosing import Choice, choose, choose_blindly, request_of
from loclin.settings import as_directions
from loclin.training.compatibility import read_for
from loclin.training.online.learner import Learner
from loclin.training.online.new_classes import announcements
from loclin.training.online.progressive_metrics import Outcome
from loclin.training.online.stream import pieces_of, unsorted

# What an estimator needs beside its model, and no copy or pickle of it may share.
_UNSHARED = "_lock", "_for_one_row", "_rng"


def _announce(new_classes: list[Label], stacklevel: int) -> None:
    for note in announcements(new_classes):
        warnings.warn(note, stacklevel=stacklevel)


@dataclass(kw_only=True, eq=False, repr=False)
class Online(Estimator):
    track_drift: bool = False
    monotonic_cst: dict[Any, int] | Sequence[int] | None = None

    def __post_init__(self) -> None:
        self._lock = threading.RLock()  # a learner and a row scorer work in scratch arrays
        self._for_one_row: WeakKeyDictionary[Model, tuple[RowReader, RowScorer, Readout]]
        self._for_one_row = WeakKeyDictionary()
        self._rng: np.random.Generator | None = None  # of `choose`

    @documented
    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn the rows once, on top of what is known. No `fit` need come first.

        New classes, categories and sparse indices are welcome. While you still have all the
        rows, `fit` gives the better model.

        Parameters
        ----------
        {X_to_learn}
        {y}
        classes : list, default=None
            Labels to add before their rows come. It is needed only to give a trained model
            several new labels with no known one among them, or more than ten.
        {sample_weight}

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().partial_fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> model.partial_fit([[-9]] * 20, ["cold"] * 20).predict([[-9], [1], [9]]).tolist()
        ['cold', 'low', 'high']
        """
        source = training_source(self, X, y, sample_weight)
        may_shuffle = self.shuffle and not self.track_drift and source.in_memory
        for _ in self._learn(source, may_shuffle and self._task == "classification", classes):
            pass
        if classes is not None and self._task == "classification":
            with self._lock:
                learner = self._learner()
                learner.add_classes(learner.checked(np.asarray(classes).tolist()))
                self._show(learner)
        return self

    @documented
    def learn_one(self, row: Any, y: Any) -> None:
        """Learn one row, on top of what is known. No `fit` need come first.

        The first rows settle which columns there are and which hold text, so give ids as strings.

        Parameters
        ----------
        {row}
        y : class label or float
            Its target.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LocallyLinearClassifier()
        >>> for _ in range(20):
        ...     model.learn_one({"city": "Oslo", "age": 30}, "ski")
        ...     model.learn_one({"city": "Lima", "age": 30}, "surf")
        >>> model.predict_one({"city": "Lima", "age": 30})
        'surf'
        """
        with self._lock:
            is_fitted = self._fitted is not None
            learner = self._learner() if is_fitted else Learner.for_row(self._settings(), row)
            classes = learner.classes
            learner.learn_one(learner.read(row, strict=True), y, learner.read.weight(row))
            if learner.classes is not classes or not is_fitted:
                self._show(learner)
                _announce(learner.take_new_classes(), stacklevel=3)
            if notes := learner.take_new_notes():
                warn_of_concerns(notes)

    @documented
    def predict_one(self, row: Any) -> Any:
        """Predict one row. This is much quicker than `predict` on a table of one row.

        Parameters
        ----------
        {row}

        Returns
        -------
        class label, float or None
            The prediction, or None until a row has been learned.

        Examples
        --------
        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
        >>> model = loclin.LinearRegressor().fit(flats, "price")
        >>> round(model.predict_one({"rooms": 3}))
        300
        """
        if self._fitted is None:
            return None
        with self._lock:
            readout, scores = self._score_one(row)
            return readout.labels(scores)[0]

    @available_if(lambda self: self._task == "classification")
    @documented
    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        """Predict one row's probability of each class. Only classifiers have this method.

        Parameters
        ----------
        {row}

        Returns
        -------
        dict
            The probabilities by label. It is empty until a row has been learned.

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearClassifier().fit([[1], [9]] * 20, ["low", "high"] * 20)
        >>> {label: round(p, 1) for label, p in model.predict_proba_one([9]).items()}
        {'high': 1.0, 'low': 0.0}
        """
        if self._fitted is None:
            return {}
        with self._lock:
            readout, scores = self._score_one(row)
            probabilities = readout.probabilities(scores)[0].tolist()
            return dict(zip(readout.encoder.classes, probabilities, strict=True))

    def choose(
        self,
        context: dict[Any, Any],
        candidates: Any,
        k: int = 1,
        *,
        value: str | None = None,
        explore: bool = True,
        label: Any = None,
    ) -> Choice:
        """Choose the best k candidates for a context, and explore where little is known.

        It works before any row is learned. Tell the model what happened with `learn_one`.

        Parameters
        ----------
        context : dict
            The columns that all candidates share, such as the visitor's. It may be empty.
        candidates : table or list of dicts
            The other columns, with a row for each of up to 10,000 candidates.
        k : int, default=1
            How many to choose.
        value : str, default=None
            A column of the candidates, such as the price, that multiplies the prediction.
        explore : bool, default=True
            Try uncertain candidates now and then. False takes the highest scores.
        label : class label, default=None
            A classifier's wanted outcome. Labels such as 0 and 1, or no and yes, need none.

        Returns
        -------
        Choice
            The `positions` among the candidates, best first, with their `scores`, and the
            `propensities`: the chance that each had of being chosen.

        Examples
        --------
        >>> import loclin
        >>> model, items = loclin.LocallyLinearClassifier(), {"item": ["hat", "boots", "scarf"]}
        >>> for _ in range(200):
        ...     (shown,) = model.choose({"city": "Oslo"}, items).positions
        ...     model.learn_one({"city": "Oslo", "item": items["item"][shown]}, shown == 1)
        >>> model.choose({"city": "Oslo"}, items, explore=False).positions.tolist()
        [1]
        """
        request = request_of(context, candidates, k, value, explore, label)
        with self._lock:
            if self._rng is None:
                n_rows = 0 if self._fitted is None else self._fitted.n_rows
                self._rng = np.random.default_rng([self._settings().seed, n_rows])
            if self._fitted is None:
                return choose_blindly(request, self._rng)
            judge = self._fitted if isinstance(self._fitted, Model) else self._learner()
            read = self._row_parts(judge)[0] if isinstance(judge, Model) else judge.read
            entries = read.many(request.rows, name="candidates")
            return choose(judge, entries, request, self.track_drift, self._rng)

    def _score_one(self, row: Any) -> tuple[Readout, np.ndarray]:
        """A model that is not learning has no need of the learner, which is slow to compile."""
        fitted = self._fitted
        if not isinstance(fitted, Model):
            learner = self._learner()
            return learner.readout, learner.entry_scores(learner.read(row))
        read, score, readout = self._row_parts(fitted)
        return readout, score(read(row))

    def _row_parts(self, model: Model) -> tuple[RowReader, RowScorer, Readout]:
        if (parts := self._for_one_row.get(model)) is None:
            parts = RowReader(model.encoder.schema), RowScorer(model), model.readout
            parts[0].expect(model.encoder)
            self._for_one_row[model] = parts
        return parts

    def _learn(
        self, source: Source, unsort: bool = False, classes: Any = None
    ) -> Iterator[Outcome]:
        with ExitStack() as first_call:
            first_call.enter_context(self._lock)  # so that two threads do not each make a learner
            if self._fitted is None:
                source = read_for(source, settings := self._settings())
                n_columns = len(source.schema.features) or getattr(source, "width", None)
                learner = Learner.for_source(settings, source, n_columns)
                if learner.schema != source.schema:
                    source = source.conform(learner.schema, need_target=True)
            else:
                self._check_constraints(learner := self._learner())
                source = conformed(
                    self, source, learner.schema, learner.n_columns, need_target=True
                )
            if learner.look_ahead(source):
                source = source.conform(learner.schema, need_target=True)
            if self._fitted is not None:
                first_call.close()
            named = [] if classes is None else np.asarray(classes).tolist()
            welcome = set(learner.checked(named)) if learner.classes else set(named)
            pieces = pieces_of(learner, source, self._threads(), welcome=welcome)
            for piece in unsorted(pieces, learner.settings.seed) if unsort else pieces:
                with self._lock:
                    outcome = learner.learn(*piece)
                    self._show(learner)
                first_call.close()
                yield outcome
        _announce([new for new in learner.take_new_classes() if new not in welcome], stacklevel=4)
        warn_of_concerns(learner.take_new_notes())
        if not learner.n_rows:
            raise DataError("There are no rows to learn from: none has a target and a weight.")

    def _learner(self) -> Learner:
        fitted = self._fitted
        if (
            not isinstance(fitted, Learner)
            or fitted.settings.track_drift != self.track_drift
            or fitted.settings.learning_rate != self.learning_rate
        ):
            self._check_constraints(model := self._whole_model)
            if model.settings.learning_rate != self.learning_rate:
                settings = replace(model.settings, learning_rate=self.learning_rate)
                model = replace(model, settings=settings)
            self._fitted = fitted = Learner.of(model, self.track_drift)
            fitted.settle_task()
        return fitted

    def _check_constraints(self, fitted: Model | Learner) -> None:
        if as_directions(self.monotonic_cst) != fitted.settings.monotonic_cst:
            raise SettingsError("monotonic_cst cannot change once a model has learned: fit anew.")

    def _show(self, learner: Learner) -> None:
        self._fitted = learner
        self._describe(learner.schema, learner.n_columns, learner.classes)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {k: v for k, v in super().__getstate__().items() if k not in _UNSHARED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__post_init__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy keeps the warm-up's rows."""
        with self._lock:
            state = {k: v for k, v in vars(self).items() if k not in _UNSHARED}
            state["_fitted"] = self._fitted and self._whole_model
        memo[id(self)] = twin = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(state, memo))
        return twin

    @property
    def _whole_model(self) -> Model:
        with self._lock:
            return super()._whole_model
