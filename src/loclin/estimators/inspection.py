"""The methods that explain a fitted estimator and measure it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from loclin.docstrings import documented
from loclin.estimators.base import MOST_DENSE_WEIGHTS
from loclin.estimators.inputs import scoring_source
from loclin.estimators.predicting import Predictor
from loclin.explain.explanation import Explainer, Explanation
from loclin.explain.importance import importance_shares
from loclin.explain.tables import effect_tables
from loclin.io.memory.dask_collections import is_collection
from loclin.io.memory.in_memory import as_source
from loclin.io.memory.polars_lazy import is_lazy_frame
from loclin.progress import by_column, totals
from loclin.scoring.decisions import decision_for
from loclin.scoring.drift import drift_in
from loclin.scoring.evaluate import evaluate
from loclin.scoring.predict import map_scores


class Inspectable(Predictor):
    @documented
    def explain(self, X: Any, label: Any = None, *, local: bool = False) -> Explanation:
        """Split each row's score among the columns, and name the anchors that gave it.

        A column's contribution is what the row's value adds to the score, against the column's
        typical value in training.

        Parameters
        ----------
        {X}
        label : class label, default=None
            The class whose score to explain. By default the predicted one, or with two classes
            ``classes_[1]``.
        local : bool, default=False
            Give the terms of each row's local linear model as they stand, beside its own
            baseline, which is faster. By default the contributions estimate Shapley values.

        Returns
        -------
        Explanation
            The `contributions`, `baselines` and `scores` of all rows, and the columns'
            `importance`. Index it for one row's reasons and anchors.

        Examples
        --------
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

    @documented
    def effects(
        self,
        X: Any,
        columns: Sequence[str | int] | None = None,
        *,
        top: int = 50,
        label: Any = None,
    ) -> dict[str, dict[str, list[Any]]]:
        """Tabulate the mean prediction over X, with one column set to each of its values in turn.

        This is the partial dependence, on a sample of up to 3,000 rows. `loclin.plot.effects`
        draws it.

        Parameters
        ----------
        {X}
        {effect_columns}
        top : int, default=50
            How many columns to take if `columns` is None.
        label : class label, default=None
            The class whose probability to give. By default the positive of two classes, or with
            more a list in the order of `classes_`.

        Returns
        -------
        dict
            By column, a dict of three lists: each "value", the mean "prediction" at it, and how
            many "rows" of `X` have it or lie nearest to it.

        Examples
        --------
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

    @documented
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
        """Measure the model on labelled rows, beside a baseline that ignores the columns.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}
        by : str, default=None
            Any column of `X`. The figures of each of its values or ranges are added as
            "segments".
        costs : (float, float), default=None
            For two classes, the costs of a false alarm and of a miss. They add the
            "cheapest_threshold".
        threshold : float, default=None
            For two classes, the probability from which a row counts as positive. By default the
            likelier class is predicted.
        positive : class label, default=None
            Which of two classes is sought. By default ``classes_[1]``, unless the first is a
            rare word, such as "fraud" beside "ok".

        Returns
        -------
        dict
            The figures of ``loclin evaluate --json``. A classifier's include "accuracy", "auc",
            "average_precision", "log_loss" and "confusion", and a regressor's "rmse", "mae" and
            "r2". Those of the baseline are under "baseline".

        Examples
        --------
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

    @documented
    def drift(self, X: Any) -> dict[str, dict[str, Any]]:
        """Find the columns whose distribution has moved since training. It needs no targets.

        A column is named if some share of its rows has changed by 10 percentage points, and by
        more than chance allows. A model that learned most of its rows online is refused.

        Parameters
        ----------
        {X}

        Returns
        -------
        dict
            By column, the farthest first: the "cells" whose share changed most, and that share
            in "training" and "now".

        Examples
        --------
        >>> import loclin
        >>> model = loclin.LinearRegressor().fit({"city": ["Oslo", "Lima"] * 200}, [1, 2] * 200)
        >>> model.drift({"city": ["Oslo"] * 90 + ["Rome"] * 10})
        {'city': {'cells': "'Lima'", 'training': 0.5, 'now': 0.0}}
        """
        model = self.model_
        return drift_in(model, scoring_source(self, model, X, in_order=False), self._threads())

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
