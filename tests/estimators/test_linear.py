import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import loclin

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)) * [1e-3, 50, 0, 1] + [0, 1e4, 0, 0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_regression_recovers_coefficients_in_the_inputs_units(form):
    model = loclin.LinearRegressor(alpha=0).fit(form(X), X @ [2000, -0.1, 0, 3] + 7)
    np.testing.assert_allclose(model.coef_, [2000, -0.1, 0, 3], rtol=1e-4)
    assert model.intercept_ == pytest.approx(7, abs=0.1)
    assert model.history_.verdict == "converged"


@pytest.mark.parametrize(("n_classes", "n_scores"), [(2, 1), (3, 3)])
def test_coefficients_give_the_scores(n_classes, n_scores):
    y = np.argsort(np.argsort(X[:, 3] + X[:, 1] / 50)) * n_classes // len(X)
    model = loclin.LinearClassifier().fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    assert scores.shape == (300, n_scores)
    np.testing.assert_allclose(scores.squeeze(), model.decision_function(X), atol=1e-4)


def test_categories_and_gaps_have_coefficients_of_their_own():
    frame = pd.DataFrame({"city": rng.choice(["Oslo", "Lima"], 300), "age": 40 + X[:, 3]})
    y = 2 * frame["age"] + 5 * (frame["city"] == "Oslo")
    frame.loc[:20, "age"] = np.nan
    model = loclin.LinearRegressor().fit(frame, y)
    added = model.category_coef_
    by_hand = (frame["age"] * model.coef_[1]).fillna(added["age is missing"]) + model.intercept_
    by_hand += [added[f"city={city}"] for city in frame["city"]]
    np.testing.assert_allclose(by_hand, model.predict(frame), atol=1e-4)


def test_empty_last_columns_survive_saving(tmp_path):
    loclin.LinearRegressor().fit(sparse.csr_array(X[:, :3]), X[:, 1]).save(tmp_path / "model")
    assert loclin.load(tmp_path / "model").coef_.shape == (3,)


def test_huge_indices_give_sparse_coefficients(tmp_path):
    (tmp_path / "rows.libsvm").write_text("1 5000000000:1\n0 1:1\n" * 10)
    coef = loclin.LinearClassifier().fit(loclin.scan(tmp_path / "rows.libsvm")).coef_
    assert coef.shape == (1, 5_000_000_000)
    assert coef[0, 0] < 0 < coef[0, 4_999_999_999]
