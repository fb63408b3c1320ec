"""Only a tie between anchors excuses a row that two ways of scoring disagree on."""

import numpy as np
import pytest

import loclin
from tests.export.agreement import assert_same, outputs_of, tied_rows


def test_a_wrong_row_is_excused_only_midway_between_two_anchors():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = loclin.LocallyLinearSVC(n_anchors=2, n_neighbors=1).fit(X, X[:, 0] > 0)
    first, second = model.model_.local.anchors[0, :, :2].astype(float)
    X[:2] = first + np.outer([0.5, 0.50001], second - first)
    assert tied_rows(model, X).tolist() == [0]

    expected, found = outputs_of(model, X), outputs_of(model, X)
    found["probabilities"][0] += 0.001
    assert_same(found, expected, model, X, "changed")
    found["probabilities"][1] += 0.001
    with pytest.raises(AssertionError, match=r"probabilities of \[1\]"):
        assert_same(found, expected, model, X, "changed")
