"""What the regressors share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from loclin import settings
from loclin.docstrings import documented
from loclin.estimators.inspection import Inspectable
from loclin.scoring.intervals import Intervals


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Inspectable):
    _task = "regression"

    loss: settings.ValueLossName = "squared"
    power: float = 1.5
    quantile: float = 0.5
    exposure: str | None = None

    @documented
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's value.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the target's units.

        Examples
        --------
        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
        >>> model = loclin.LinearRegressor().fit(flats, "price")
        >>> model.predict({"rooms": [2, 3]}).round()
        array([200., 300.])
        """
        return self._from_scores(X, self.model_.readout.predictions)

    @documented
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict a lower and an upper bound for each row. The widths follow the noise around it.

        Parameters
        ----------
        {X}
        coverage : float, default=0.9
            The share of new targets that should fall between their bounds. It holds on average
            over rows like the training rows, and not for each row.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper bounds, in the target's units.

        Examples
        --------
        >>> import loclin, numpy as np
        >>> X = np.linspace(0, 10, 2000).reshape(-1, 1)
        >>> y = X[:, 0] * np.random.default_rng(0).uniform(0.8, 1.2, 2000)
        >>> loclin.LinearRegressor().fit(X, y).predict_interval([[1], [6]]).round()
        array([[1., 1.],
               [5., 7.]])
        """
        intervals = Intervals(self.model_, coverage)
        return self._from_scores(X, lambda bounds: bounds.reshape(-1, 2).astype(float), intervals)

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure R², the share of the target's variance that is explained. See also `evaluate`.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}

        Returns
        -------
        float
            1 for perfect predictions, and 0 for those that are no better than the mean.

        Examples
        --------
        >>> import loclin
        >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
        >>> model = loclin.LinearRegressor().fit(flats, "price")
        >>> round(model.score(flats, "price"), 3)
        1.0
        """
        if self._scores_in_one_read(X, y, sample_weight):
            return self._score_source(X, y, sample_weight, "r2")
        return r2_score(y, self.predict(X), sample_weight=sample_weight)
