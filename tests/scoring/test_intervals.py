"""Intervals are judged on new rows, from distributions whose true quantiles are known."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.stats import norm

import loclin
from loclin.errors import SettingsError
from loclin.io.memory.in_memory import as_source
from loclin.model.intervals.conformal import Residuals, calibrated, curve_of
from loclin.model.intervals.recent_residuals import (
    RecentResiduals,
    ResidualHistogram,
    residual_model,
)
from loclin.model.intervals.residual_model import Scale
from loclin.scoring.intervals import intervals
from tests.rows.test_exposure import policies

LINEAR, DEFAULT = loclin.LinearRegressor, loclin.LocallyLinearRegressor


def uneven(n_rows, seed):
    """Also the noise's deviation, which depends on columns that the mean does not."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 2)), columns=["a", "b"])
    X["shop"] = rng.choice(["calm", "wild"], n_rows)
    deviations = np.where(X.b > 0, 0.3, 0.1) * np.where(X.shop == "wild", 3, 1)
    return X, (3 * X.a + rng.normal(0, deviations)).to_numpy(), deviations


def inside(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.fixture(scope="module")
def linear():
    return LINEAR().fit(*uneven(2000, 0)[:2])


@pytest.mark.parametrize(
    ("model", "n_rows"),
    [
        (DEFAULT(effort="fast"), 8000),
        (DEFAULT(), 2000),
        (DEFAULT(solver="lbfgs", n_anchors=8), 7000),
        (LINEAR(), 2000),
        (LINEAR(early_stopping=True), 8000),
    ],
    ids=["held out", "folds", "fixed anchors", "linear", "early stopping"],
)
def test_widths_follow_the_local_noise(model, n_rows):
    (X, y, deviations), covered = uneven(8000, 1), []
    for seed in 2, 1, 0:  # the coverage holds on average over the rows that are held out
        model.set_params(random_state=seed).fit(*uneven(n_rows, 0)[:2])
        covered.append(inside(bounds := model.predict_interval(X), y).mean())
    assert np.mean(covered) == pytest.approx(0.905, abs=0.025)
    for deviation in np.unique(deviations):
        widths = np.diff(bounds[deviations == deviation])
        assert widths.mean() == pytest.approx(2 * 1.645 * deviation, rel=0.3)
    # The noise is known, so this coverage is exact: it has no error from drawing the new targets.
    below = norm.cdf(model.predict_interval(X, 0.5).T, 3 * X.a, deviations)
    assert np.mean(below[1] - below[0]) == pytest.approx(0.5, abs=0.05)
    assert inside(bounds, model.predict(X)).all()


@pytest.mark.parametrize("count", [19, 60, 700])
def test_calibration_covers_on_average_however_few_the_rows(count):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        residuals = Residuals(np.zeros(count), rng.uniform(-1, 1, count), np.ones(count))
        noise = calibrated(
            Scale(curve := curve_of(residuals)), curve(np.zeros(count)), residuals, 0
        )
        covered.append(np.diff(noise.bounds(None, np.zeros(1), 0.9)).item() / 2)
    assert 0.89 < np.mean(covered) < 0.93


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_noise_gives_skewed_bounds_of_the_targets_sign(sign):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, (12_000, 1))
    y = sign * rng.exponential(x[:, 0] ** 2)
    model = LINEAR().fit(x[:6000], y[:6000])
    bounds = model.predict_interval(x[6000:])
    assert (sign * model.predict(x)).min() < 0
    assert (sign * bounds).min() == 0
    assert inside(bounds, y[6000:]).mean() == pytest.approx(0.9, abs=0.03)
    far = np.abs(model.predict_interval([[1.5]])).max()
    assert far == pytest.approx(-np.log(0.05) * 1.5**2, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "method"), [(LINEAR, "fit"), (DEFAULT, "fit"), (LINEAR, "partial_fit")]
)
def test_bounds_are_of_totals_over_the_exposure(kind, method):
    model = getattr(kind(loss="gamma", exposure="years"), method)(*policies("gamma")[:2])
    X, _, means = policies("gamma", seed=1)
    shares = np.median(model.predict_interval(X) / means[:, None], axis=0)
    assert shares == pytest.approx([0.342, 1.938], rel=0.12)  # of a Gamma with shape 4

    X, _, means = policies("poisson")
    X, means = X.assign(years=400 * X.years), 400 * means
    y = np.random.default_rng(0).poisson(means)
    bounds = getattr(kind(loss="poisson", exposure="years"), method)(X, y).predict_interval(X)
    widths = np.diff(bounds)[:, 0] / (2 * 1.645 * np.sqrt(means))
    assert 0.9 < np.median(widths) < 1.6  # the model's own error adds to the counts' noise
    assert inside(bounds, y).mean() > 0.88


def test_where_zeros_are_common_the_lower_bound_is_zero():
    model = LINEAR(loss="tweedie", exposure="years").fit(*policies("tweedie")[:2])
    X, y, means = policies("tweedie", seed=1)
    bounds = model.predict_interval(X)
    assert not bounds[means < 100, 0].any()
    assert 0.89 < inside(bounds, y).mean() < 0.97


def test_rows_count_by_their_weights():
    rng = np.random.default_rng(0)
    x, is_wild = rng.normal(size=(4000, 1)), np.arange(4000) % 2
    y = x[:, 0] + rng.normal(0, 1 + 9 * is_wild)
    bounds = LINEAR().fit(x, y, np.where(is_wild, 1e-4, 1)).predict_interval(x)
    assert np.diff(bounds).mean() == pytest.approx(2 * 1.645, rel=0.1)


def test_a_model_with_many_weights_is_not_judged_on_its_own_rows(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 400))
    y = X[:, 0] + rng.normal(size=2000)
    bounds = LINEAR(alpha=1e-6).fit(X[:600], y[:600]).predict_interval(X[600:])
    assert inside(bounds, y[600:]).mean() > 0.85
    monkeypatch.setattr("loclin.training.convex.unseen._MOST_REFITTED", 500)
    with pytest.raises(SettingsError, match="early_stopping=True"):
        LINEAR().fit(X[:600], y[:600]).predict_interval(X)


def test_a_stream_is_judged_on_its_latest_rows(linear):
    X, y, _ = uneven(5000, 1)
    model = pickle.loads(pickle.dumps(linear)).partial_fit(X[:50], y[:50])
    before = np.diff(linear.predict_interval(X)).mean()
    assert np.diff(model.predict_interval(X)).mean() == pytest.approx(before, rel=0.1)
    y = y + np.random.default_rng(0).normal(0, 3, len(y))
    bounds = model.partial_fit(X[50:3000], y[50:3000]).predict_interval(X[3000:])
    assert inside(bounds, y[3000:]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_streams_intervals_depend_neither_on_its_cuts_nor_on_saving():
    X, y, _ = uneven(5600, 1)
    model = LINEAR().partial_fit(X[:1100], y[:1100])
    with pytest.raises(SettingsError, match="Learn more rows"):
        model.predict_interval(X)
    model = pickle.loads(pickle.dumps(model.partial_fit(X[1100:2000], y[1100:2000])))
    model.partial_fit(X[2000:3900], y[2000:3900]).partial_fit(X[3900:5500], y[3900:5500])
    for row, target in zip(X[5500:].to_dict("records"), y[5500:], strict=True):
        model.learn_one(row, target)
    expected = LINEAR().partial_fit(X, y).predict_interval(X)
    np.testing.assert_array_equal(model.predict_interval(X), expected)


def test_a_streams_file_holds_no_target_and_no_single_loss(tmp_path):
    X, y, _ = uneven(1900, 1)
    LINEAR().partial_fit(X, y).save(tmp_path / "m")
    arrays = load_file(tmp_path / "m")
    numbers = np.concatenate([array.ravel().astype(float) for array in arrays.values()])
    assert not np.isin(y, numbers).any()
    assert max(array.size for array in arrays.values() if array.dtype.kind == "f") < 600


@pytest.mark.parametrize("kind", ["skewed", "counts", "far from 0", "rising"])
def test_a_histogram_calibrates_as_its_rows_would(kind):
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(2, 6000))
    predictions, targets = {
        "skewed": (np.exp(2 * z), np.exp(2 * z + noise / 2)),
        "counts": (np.exp(z - 1), rng.poisson(np.exp(z - 1)).astype(float)),
        "far from 0": (1e9 + z, 1e9 + z + noise * (1 + abs(z)) / 100),
        "rising": (time := np.linspace(0, 60, 6000), time + noise * time),
    }[kind]
    recent, last = RecentResiduals(ResidualHistogram.empty(0.0, 1.0)), slice(-2000, None)
    recent.add(predictions, targets)
    exact = residual_model(predictions[last], targets[last], targets[last])
    found, expected = (
        each.bounds(None, predictions[last], 0.9) for each in (recent.histogram().model(), exact)
    )
    coverage = inside(expected, targets[last]).mean()
    assert inside(found, targets[last]).mean() == pytest.approx(coverage, abs=0.02)
    assert np.median(np.diff(found) / np.diff(expected)) == pytest.approx(1, abs=0.07)


def test_files_and_encoded_rows_give_the_same_bounds(linear, tmp_path):
    X, model = uneven(50, 1)[0], linear.model_
    expected = linear.predict_interval(X, 0.8)
    linear.save(tmp_path / "m")
    X.to_parquet(tmp_path / "new.parquet")
    found = loclin.load(tmp_path / "m").predict_interval(loclin.scan(tmp_path / "new.parquet"), 0.8)
    np.testing.assert_array_equal(found, expected)
    (raw,) = as_source(X).conform(model.encoder.schema, need_target=False).blocks(1)
    found = intervals(model, model.encoder.encode(raw), model.scores(raw), 0.8)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", [LINEAR, DEFAULT])
@pytest.mark.parametrize("value", [0.0, -7.0])
def test_a_constant_target_has_no_width(kind, value):
    X = uneven(300, 0)[0]
    bounds = kind().fit(X, np.full(300, value)).predict_interval(X)
    np.testing.assert_allclose(bounds, value, atol=0.01)


def test_what_cannot_be_given_is_refused(linear):
    X, y, _ = uneven(12, 1)
    for coverage in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(SettingsError, match="coverage must lie between 0 and 1"):
            linear.predict_interval(X, coverage)
    with pytest.raises(SettingsError, match=r"ask for 0\.8461 or less"):  # 11 / 13
        DEFAULT().fit(X, y).predict_interval(X)
    with pytest.raises(SettingsError, match="Train on more rows"):
        DEFAULT().fit(X[:4], y[:4]).predict_interval(X)
    old = loclin.load(Path(__file__).parents[1] / "fixtures/format-1/local-regressor.loclin")
    with pytest.raises(SettingsError, match="earlier release"):
        old.predict_interval(X)


def test_a_record_that_would_send_kernels_out_of_bounds_is_refused(linear):
    model = linear.model_
    scale = model.residuals.scale
    scale = replace(scale, trees=replace(scale.trees, weights=scale.trees.weights[:-1]))
    with pytest.raises(ValueError, match="trees' arrays do not fit"):
        replace(model, residuals=replace(model.residuals, scale=scale))
