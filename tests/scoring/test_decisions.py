import numpy as np
import pytest

import loclin
from loclin.errors import SettingsError
from loclin.scoring.decisions import Decision, ThresholdCounts, decision_for


def model_of(first, second, share_of_first):
    n_first = round(100 * share_of_first)
    y = [first] * n_first + [second] * (100 - n_first)
    return loclin.LinearClassifier().fit(np.arange(100.0)[:, None], y).model_


@pytest.mark.parametrize(
    ("first", "second", "share_of_first", "sought"),
    [
        (0, 1, 0.1, 1),
        (False, True, 0.1, True),
        ("No", "Yes", 0.1, "Yes"),
        ("cat", "dog", 0.45, "dog"),
        ("fraud", "ok", 0.1, "fraud"),
        ("ham", "spam", 0.9, "spam"),
    ],
)
def test_the_positive_class_is_the_second_or_a_rare_word(first, second, share_of_first, sought):
    model = model_of(first, second, share_of_first)
    assert model.encoder.classes[decision_for(model).positive] == sought
    assert decision_for(model, str(first).lower()).positive == 0


@pytest.mark.parametrize("given", [("maybe", None), (None, 20), (None, -0.1), (None, np.nan)])
def test_an_unknown_class_or_an_impossible_threshold_is_refused(given):
    with pytest.raises(SettingsError, match=r"no class 'maybe'|from 0 to 1"):
        decision_for(model_of("no", "yes", 0.5), *given)


@pytest.mark.parametrize("positive", [0, 1])
def test_the_table_counts_exactly_and_reaches_down_to_a_rare_class(positive):
    rng = np.random.default_rng(0)
    chances = np.minimum(rng.lognormal(-8, 2, 50_000), 0.35).round(4)  # some on a threshold
    is_sought = rng.random(len(chances)) < chances
    truth = np.where(is_sought, positive, 1 - positive)
    probabilities = np.c_[1 - chances, chances][:, :: 1 if positive else -1]
    counts, other = (ThresholdCounts(Decision(positive, 0.0123)) for _ in range(2))
    counts.add(truth[:999], probabilities[:999], np.ones(999))
    other.add(truth[999:], probabilities[999:], np.ones(len(truth) - 999))
    counts.merge(other)
    thresholds = [line["threshold"] for line in counts.table()]
    assert thresholds[0] < is_sought.mean() < 0.01
    assert (0.0123 in thresholds, thresholds[-1]) == (True, 0.3)
    for line in counts.table():
        found = is_sought[chances >= line["threshold"]]
        expected = len(found), found.mean(), found.sum() / is_sought.sum()
        assert (line["flagged"], line["precision"], line["recall"]) == pytest.approx(expected)
        assert line["lift"] == pytest.approx(found.mean() / is_sought.mean())
