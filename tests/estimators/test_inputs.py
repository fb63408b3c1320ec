"""Input as users really have it, under default settings."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_moons

import loclin
from loclin.errors import DataError, DivergenceError

CLASSIFIERS = [loclin.LinearClassifier, loclin.LocallyLinearClassifier, loclin.LocallyLinearSVC]
REGRESSORS = [loclin.LinearRegressor, loclin.LocallyLinearRegressor]
X, Y = make_moons(600, noise=0.15, random_state=0)
X = X.round(3)


@pytest.fixture(scope="module")
def named():
    return loclin.LocallyLinearClassifier().fit(pd.DataFrame(X, columns=["a", "b"]), Y)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e12)])
def test_scale_and_offset_need_no_attention(kind, scale, offset):
    x = np.arange(10.0, 2001, 10)
    model = kind().fit(x[:, None] * scale + offset, 2 * x + offset)
    assert model.predict([[1000 * scale + offset]]) - offset == pytest.approx(2000, rel=0.01)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_every_form_of_the_same_values_gives_the_same_model(kind, tmp_path):
    expected = kind().fit(X, Y).decision_function(X)
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X, Y]), "%g", ",")
    dump_svmlight_file(X, Y, str(tmp_path / "rows.libsvm"), zero_based=False)
    columns = {"a": X[:, 0], "b": X[:, 1]}
    forms = [sparse.csc_array(X), X.tolist(), pl.DataFrame(columns), pa.table(columns)]
    models = [kind().fit(form, Y) for form in forms]
    models += [kind().fit(loclin.scan(path)) for path in tmp_path.iterdir()]
    for model in models:
        np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-2)
    for form in [*forms, *map(loclin.scan, tmp_path.iterdir())]:
        np.testing.assert_allclose(models[0].decision_function(form), expected, atol=1e-2)


def spoiled(how):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    match how:
        case "constant and duplicate columns":
            return frame.assign(zero=0, seven=7, again=frame["a"])
        case "ids":
            return frame.assign(id=[f"u{i}" for i in range(len(X))])
        case "outlier":
            frame.loc[0, "a"] = 1e12
        case "gaps":
            frame.loc[rng.random(len(X)) < 0.03, "b"] = np.nan
        case "dates":
            frame["a"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X[:, 0] * 100, "D")
    return frame


@pytest.mark.parametrize(
    "how", ["constant and duplicate columns", "ids", "outlier", "gaps", "dates"]
)
def test_untidy_columns_train_normally(how):
    frame = spoiled(how)
    model = loclin.LocallyLinearClassifier().fit(frame[:400], Y[:400])
    assert model.score(frame[400:], Y[400:]) > 0.95


def test_rows_sorted_by_label_train_normally():
    order = np.argsort(Y[:400])
    assert loclin.LocallyLinearClassifier().fit(X[order], Y[order]).score(X[400:], Y[400:]) > 0.96


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_two_rows_repeated_are_enough(kind):
    model = kind().fit([[0, 1], [1, 0]] * 20, ["a", "b"] * 20)
    assert model.predict([[1, 0], [0, 1]]).tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X, 0 * Y, "one class"),
        (X[:0], Y[:0], "no rows"),
        (X, Y[1:], "599"),
        (np.where(X > 2, np.inf, X), Y, "infinit"),
        (X, np.where(Y, np.nan, 0), "NaN"),
        (X, ["a", "b", None] * 200, r"y\[2\]"),
        ("rows.csv", None, "loclin.scan"),
        (X, X[:, 0], "regressor"),
    ],
)
def test_unusable_data_is_named(rows, labels, message):
    with pytest.raises(DataError, match=message):
        loclin.LocallyLinearClassifier().fit(rows, labels)


def test_divergence_leaves_the_earlier_fit():
    model = loclin.LinearRegressor().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(DivergenceError):
        model.set_params(solver="sgd", learning_rate=100).fit(X, Y)
    assert np.array_equal(model.predict(X), before)


def test_frames_are_matched_by_name(named):
    other = pl.DataFrame({"extra": Y, "B": X[:, 1], "A": X[:, 0]})
    assert np.array_equal(named.predict_proba(other), named.predict_proba(X))
    with pytest.raises(DataError, match="'b'"):
        named.predict(other.drop("B"))
    with pytest.raises(DataError, match="3 features"):
        named.predict(other.to_numpy())


def test_a_row_scores_alike_alone_in_any_batch_and_on_any_threads(named):
    many = named.decision_function(np.tile(X, (120, 1)))
    assert np.array_equal(many, np.tile(many[:600], 120))
    assert np.array_equal([named.decision_function([row])[0] for row in X[:50]], many[:50])
    assert np.array_equal(named.set_params(n_jobs=3).decision_function(X), many[:600])
    assert named.predict_proba(X[:0]).shape == (0, 2)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_weights_decide_between_labels_of_one_row(kind):
    rows, labels = [[0.0], [0.0], [1.0], [1.0]] * 50, ["a", "b"] * 100
    assert set(kind(class_weight={"b": 9}).fit(rows, labels).predict(rows)) == {"b"}
    assert set(kind().fit(rows, labels, sample_weight=[9, 1] * 100).predict(rows)) == {"a"}


def test_rows_may_be_dicts_as_for_predict_one(named):
    rows = [{"b": 0.5, "a": 1.0}, {"a": -1.0}]
    frame = pd.DataFrame({"a": [1.0, -1.0], "b": [0.5, None]})
    np.testing.assert_array_equal(named.predict_proba(rows), named.predict_proba(frame))
    with pytest.raises(DataError, match="DictVectorizer"):
        named.predict([{f"word {i}": 1} for i in range(5000)])


@pytest.mark.parametrize("cell", ["Oslo", 7, None])
def test_one_row_as_a_dict_is_not_taken_for_columns(cell):
    model = loclin.LinearRegressor().fit({"city": ["Oslo", "Lima"] * 5}, [1.0, 2.0] * 5)
    with pytest.raises(DataError, match=r"'city' is one value.*predict_one"):
        model.predict({"city": cell})


def test_scoring_without_targets_is_refused():
    model = loclin.LinearRegressor().fit({"x": [1, 2, 3]}, [1.0, 2.0, 3.0])
    with pytest.raises(DataError, match=r"target|\by\b"):
        model.score({"x": [1, 2]})
