import pickle

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as peer
from sklearn.dummy import DummyClassifier

from loclin.losses.losses import POISSON, TWEEDIE
from loclin.scoring.metrics import ClassificationMetrics, RegressionMetrics


def scored_rows(n_classes, offset=0.0, spread=2.0):
    rng = np.random.default_rng(n_classes)
    scores = rng.normal(offset, spread, (5000, 1 if n_classes == 2 else n_classes))
    scores = scores.astype(np.float32)
    logits = np.hstack([0 * scores, scores]) if n_classes == 2 else scores
    truth = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    return truth, scores, softmax(logits.astype(float), axis=1)


def in_merged_parts(make, *arrays):
    total = make()
    for rows in np.split(np.arange(len(arrays[0])), [0, 7, 3000]):
        part = make()
        part.add(*(array[rows] for array in arrays))
        total.merge(pickle.loads(pickle.dumps(part)))
    return total.summary()


@pytest.mark.parametrize("n_classes", [2, 5, 60])
def test_classification_figures_match_scikit_learn(n_classes):
    truth, scores, probabilities = scored_rows(n_classes)
    ours = in_merged_parts(
        lambda: ClassificationMetrics(range(n_classes)), truth, scores, probabilities
    )
    predicted = probabilities.argmax(axis=1)
    ranked = probabilities[:, 1] if n_classes == 2 else probabilities
    auc = peer.roc_auc_score(truth, ranked, multi_class="ovr")
    assert ours["auc"] == pytest.approx(auc, abs=2e-5)
    indicators = truth if n_classes == 2 else np.eye(n_classes)[truth]
    precision = peer.average_precision_score(indicators, ranked)
    assert ours["average_precision"] == pytest.approx(precision, abs=5e-4)
    assert ours["accuracy"] == peer.accuracy_score(truth, predicted)
    assert ours["log_loss"] == pytest.approx(peer.log_loss(truth, probabilities))
    assert ours["confusion"] == peer.confusion_matrix(truth, predicted).tolist()
    figures = [[c[k] for c in ours["classes"]] for k in ("precision", "recall", "f1", "rows")]
    np.testing.assert_allclose(figures, peer.precision_recall_fscore_support(truth, predicted))
    confidence = probabilities.max(axis=1)
    gaps = [
        np.sum((confidence - (predicted == truth))[confidence * 15 // 1 == b]) for b in range(16)
    ]
    assert ours["ece"] == pytest.approx(np.abs(gaps).sum() / len(truth))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_baseline_is_scikit_learns_dummy(n_classes):
    truth, scores, probabilities = scored_rows(n_classes, offset=-3)
    ours = in_merged_parts(
        lambda: ClassificationMetrics(range(n_classes)), truth, scores, probabilities
    )
    dummy = DummyClassifier().fit(scores, truth)
    shares, indicators = dummy.predict_proba(scores), np.eye(n_classes)[truth]
    ranked = slice(1, 2) if n_classes == 2 else slice(None)
    assert ours["baseline"] == pytest.approx(
        {
            "prediction": dummy.predict(scores)[0],
            "accuracy": dummy.score(scores, truth),
            "log_loss": peer.log_loss(truth, shares),
            "auc": 0.5,
            "average_precision": peer.average_precision_score(
                indicators[:, ranked], shares[:, ranked]
            ),
            "ece": 0,
        }
    )


def test_a_rare_classs_calibration_spreads_its_rows_over_the_groups():
    truth, scores, probabilities = scored_rows(2, offset=-6)
    metrics = ClassificationMetrics("ab")
    metrics.add(truth, scores, probabilities)
    rows, predicted, observed = metrics.ranks.rankings()[1].calibration(8)
    assert rows @ predicted == pytest.approx(probabilities[:, 1].sum(), rel=1e-4)
    assert rows @ observed == pytest.approx(truth.sum())
    assert (rows * observed).max() < 0.3 * truth.sum()


def test_auc_separates_the_crowded_scores_of_a_rare_class():
    truth, scores, probabilities = scored_rows(2, offset=-5, spread=0.05)
    metrics = ClassificationMetrics("ab")
    metrics.add(truth, scores, probabilities)
    assert metrics.summary()["auc"] == pytest.approx(peer.roc_auc_score(truth, scores), abs=2e-4)


@pytest.mark.parametrize(("loss", "power"), [(POISSON, 1), (TWEEDIE, 1.5)])
def test_with_an_exposure_the_baseline_predicts_one_rate(loss, power):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.01, 2, 50_000)
    truth = rng.poisson(3 * exposure).astype(float)
    ours = in_merged_parts(lambda: RegressionMetrics(loss), truth, 1 + 0 * truth, exposure)
    rate = truth.sum() / exposure.sum()
    assert ours["baseline"] == pytest.approx(
        {
            "rate": rate,
            "rmse": peer.root_mean_squared_error(truth, rate * exposure),
            "mae": peer.mean_absolute_error(truth, rate * exposure),
            "r2": peer.r2_score(truth, rate * exposure),
            "deviance": peer.mean_tweedie_deviance(truth, rate * exposure, power=power),
        },
        rel=1e-4,
    )


def test_unknown_labels_are_mistakes_and_take_bounded_memory():
    metrics = ClassificationMetrics("ab")
    metrics.add(np.ones(1000, int), np.ones((1000, 1)), np.full((1000, 2), 0.5))
    metrics.add_unknown(map(str, range(3000)))
    summary = metrics.summary()
    assert (summary["rows"], summary["accuracy"], summary["auc"]) == (4000, 0.25, None)
    assert len(summary["unknown_labels"]) == 100


def test_regression_figures_match_scikit_learn_at_a_large_offset():
    rng = np.random.default_rng(0)
    truth = 1e9 + np.sort(rng.normal(size=5000))
    predictions = truth + rng.normal(0, 0.3, 5000)
    ours, means = in_merged_parts(RegressionMetrics, truth, predictions), truth * 0 + truth.mean()
    assert ours.pop("baseline") == pytest.approx(
        {
            "prediction": truth.mean(),
            "rmse": peer.root_mean_squared_error(truth, means),
            "mae": peer.mean_absolute_error(truth, means),
            "r2": 0,
        }
    )
    assert ours == pytest.approx(
        {
            "rows": 5000,
            "weighted": False,
            "rmse": peer.root_mean_squared_error(truth, predictions),
            "mae": peer.mean_absolute_error(truth, predictions),
            "r2": peer.r2_score(truth, predictions),
        }
    )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_weighted_classification_figures_match_scikit_learn(n_classes):
    truth, scores, probabilities = scored_rows(n_classes)
    weights = np.random.default_rng(0).exponential(1 + 3 * (truth == 0))
    ours = in_merged_parts(
        lambda: ClassificationMetrics(range(n_classes)), truth, scores, probabilities, weights
    )
    predicted, weighted = probabilities.argmax(axis=1), {"sample_weight": weights}
    ranked = probabilities[:, 1] if n_classes == 2 else probabilities
    auc = peer.roc_auc_score(truth, ranked, multi_class="ovr", **weighted)
    assert ours["rows"] == len(truth)
    assert ours["auc"] == pytest.approx(auc, abs=2e-5)
    assert ours["accuracy"] == pytest.approx(peer.accuracy_score(truth, predicted, **weighted))
    assert ours["log_loss"] == pytest.approx(peer.log_loss(truth, probabilities, **weighted))
    assert ours["baseline"]["accuracy"] == pytest.approx(np.average(truth == 0, weights=weights))
    expected = peer.confusion_matrix(truth, predicted, **weighted)
    np.testing.assert_allclose(ours["confusion"], expected)


@pytest.mark.parametrize("has_exposure", [False, True])
def test_a_weight_counts_as_that_many_copies_of_a_value(has_exposure):
    rng = np.random.default_rng(0)
    exposure, copies = rng.uniform(0.1, 2, 500), rng.integers(1, 5, 500)
    columns = [rng.poisson(3 * exposure).astype(float), 3 * exposure, exposure][: 2 + has_exposure]
    weighted, repeated = RegressionMetrics(TWEEDIE), RegressionMetrics(TWEEDIE)
    weighted.add(*columns, weights=copies.astype(float))
    repeated.add(*(np.repeat(column, copies) for column in columns))
    ours, expected = weighted.summary(), repeated.summary()
    assert ours.pop("baseline") == pytest.approx(expected.pop("baseline"))
    assert ours == pytest.approx(expected | {"rows": 500})


def test_an_unknown_label_is_a_mistake_of_its_weight():
    metrics = ClassificationMetrics("ab")
    metrics.add(np.ones(1, int), np.ones((1, 1)), np.full((1, 2), 0.5), np.array([2.0]))
    metrics.add_unknown("cd", np.array([1.0, 5.0]))
    summary = metrics.summary()
    assert (summary["rows"], summary["accuracy"], summary["log_loss"]) == (3, 0.25, np.log(2))
