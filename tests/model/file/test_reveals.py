"""The model file holds what "What it reveals" in docs/model-file.md says, and no more."""

import re
from dataclasses import replace
from pathlib import Path
from typing import get_args, get_origin

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy import sparse

import loclin
from loclin.export.to_onnx import to_onnx
from loclin.model.codec import _fields
from loclin.model.history import History
from loclin.model.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::loclin.errors.DataWarning")

PAGE = (Path(__file__).parents[3] / "docs" / "model-file.md").read_text("utf-8")
SECTION = PAGE.partition("## What it reveals")[2].partition("Other files")[0]
LISTED = {
    (record, name)
    for line in re.findall(r"(?m)^\|(.*?)\|(.*?)\|", SECTION)
    for record in re.findall("`(.+?)`", line[0]) or [""]
    for name in re.findall("`(.+?)`", line[1])
}


def saved_fields(hint, path=()):
    """Yield the path of all that a file can hold, since it is read by these types alone."""
    if fields := _fields(get_origin(hint) or hint):
        path += get_args(fields["kind"]) if path == ("terms",) else ()
        for name, inner in fields.items():
            yield from saved_fields(inner, (*path, name))
    elif hint is np.ndarray:
        yield path, True
    elif get_args(hint):
        for inner in set(get_args(hint)) - {type(None), ...}:
            yield from saved_fields(inner, path)
    else:
        yield path, False


def test_the_page_lists_every_array_and_field_and_no_others():
    unlisted, used = set(), set()
    for path, is_array in saved_fields(Model):
        records = [".".join(path[:length]) for length in range(len(path) > 1, len(path))]
        names = [path[-1]] if is_array else [path[-1], "*"]
        entries = LISTED & {(record, name) for record in records for name in names}
        used |= entries
        if not entries:
            unlisted.add(".".join(path))
    assert (unlisted, LISTED - used) == (set(), set())


def holders(model, values, tmp_path):
    """Name the saved arrays that have any of these encoded values."""
    model.save(tmp_path / "model")
    return {
        name.rpartition(".")[2]
        for name, array in load_file(tmp_path / "model").items()
        if np.isclose(array.reshape(-1, 1), values, rtol=1e-6, atol=0).any()
    }


def test_the_histogram_of_a_seldom_filled_column_holds_no_cell(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[10:, 1] = np.nan
    model = loclin.LinearRegressor().fit(X, X[:, 0])
    encoder = model.model_.encoder
    assert holders(model, (X[:10, 1] - encoder.centers[1]) / encoder.scales[1], tmp_path) == {
        "ranges"
    }


def test_a_sparse_column_of_one_row_does_not_keep_its_value():
    X = sparse.random(300, 5000, 0.001, "csr", random_state=0)
    marginals = loclin.LinearRegressor().fit(X, np.arange(300.0)).model_.marginals
    assert (marginals.rows == 1).sum() > 100
    assert np.ptp(marginals.values[marginals.rows < 3]) == 0


def test_a_stream_keeps_neither_its_extreme_targets_nor_each_rows_loss(tmp_path):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = 50_000 + 9000 * X[:, 0]
    y[1400] = 123_456.78
    model = loclin.LinearRegressor().partial_fit(X[:, 1:], y)
    target = model.model_.encoder.target
    assert not holders(
        model, (np.array([y.min(), y.max()]) - target.center) / target.scale, tmp_path
    )
    assert model.history_.weights[:-1].min() >= 5


def test_an_onnx_file_draws_on_the_encoder_and_the_terms_alone():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = loclin.LinearRegressor().fit(X, X[:, 0]).partial_fit(X, X[:, 0]).model_
    others = dict.fromkeys(["online", "training_summary", "marginals", "residuals", "alpha"])
    bare = replace(model, **others, notes=(), history=History(), n_rows=1)
    assert to_onnx(bare).SerializeToString() == to_onnx(model).SerializeToString()
