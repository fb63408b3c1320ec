import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import loclin
from loclin.model.file import storage as file

pytestmark = pytest.mark.filterwarnings("ignore:New class")

NORMAL = np.random.default_rng(0).normal(size=(6000, 4))
X = NORMAL * [1, 1e4, 1e-3, 5] + [0, 5e4, 0, 1e9]
VALUES = 1e3 * (NORMAL[:, 0] * NORMAL[:, 1] + np.sin(2 * NORMAL[:, 2]))
RELEASED = Path(__file__).parents[2] / "fixtures/format-1/online-warm-up.loclin"


def n_cells_in(data, cells):
    return sum(cell.tobytes() in data for cell in np.ravel(cells) if cell)


@pytest.mark.parametrize("n_rows", [2, 3, 5, 100, 1023])
def test_neither_files_nor_pickles_hold_rows(n_rows, tmp_path):
    model = loclin.LocallyLinearRegressor().partial_fit(X[:n_rows], VALUES[:n_rows])
    model.save(path := tmp_path / "model")
    cells = np.append(X[:n_rows, :3], VALUES[:n_rows])
    for data in path.read_bytes(), *map(pickle.dumps, [model, model.model_, loclin.load(path)]):
        assert n_cells_in(data, cells) == 0
    assert n_cells_in((tmp_path / "model.warmup").read_bytes(), cells) == np.count_nonzero(cells)
    if os.name == "posix":
        assert (tmp_path / "model.warmup").stat().st_mode & 0o777 == 0o600
    model.partial_fit(X[n_rows:1024], VALUES[n_rows:1024]).save(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_released_file_finds_the_rows_beside_it():
    model = loclin.load(RELEASED.parents[1] / "format-2" / RELEASED.name)._whole_model
    assert len(model.online.warm_up.rows.targets) == model.n_rows == 20


def test_a_released_file_gives_its_rows_up(tmp_path):
    cells = file.load(RELEASED).online.warm_up.rows.cells
    model = loclin.load(RELEASED)
    model.save(tmp_path / "model")
    assert n_cells_in((tmp_path / "model").read_bytes() + pickle.dumps(model), cells) == 0
    assert n_cells_in((tmp_path / "model.warmup").read_bytes(), cells) == np.count_nonzero(cells)


@pytest.mark.parametrize("other", ["another model's", "damaged"])
def test_rows_that_are_not_the_models_own_are_not_learned(other, tmp_path):
    loclin.LinearRegressor().partial_fit(X[:99], -VALUES[:99]).save(tmp_path / "other")
    loclin.LinearRegressor().partial_fit(X[:99], VALUES[:99]).save(tmp_path / "model")
    alone = pickle.loads(pickle.dumps(loclin.load(tmp_path / "model")))
    rows = (tmp_path / "other.warmup").read_bytes()
    (tmp_path / "model.warmup").write_bytes(rows[:-9] if other == "damaged" else rows)
    found, expected = (
        model.partial_fit(X[99:300], VALUES[99:300]).coef_
        for model in (loclin.load(tmp_path / "model"), alone)
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", [loclin.LocallyLinearClassifier, loclin.LocallyLinearRegressor])
@pytest.mark.parametrize(
    "cuts", [[1], [200], [1000], range(10, 1100, 50), [*range(1, 70), 255, 1023]], ids=len
)
def test_a_model_that_lost_its_first_rows_learns_as_well(kind, cuts):
    y = VALUES if kind is loclin.LocallyLinearRegressor else VALUES > 0
    model = kind()
    for rows in np.split(np.arange(4000), cuts):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows])))
    unbroken = kind().partial_fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > unbroken.score(X[4000:], y[4000:]) - 0.02


@pytest.mark.parametrize("n_rows", [16, 64, 300])
def test_no_anchor_is_a_row(n_rows):
    """With one class nothing is learned, so the anchors stay where they were put."""
    rows = np.random.default_rng(0).standard_t(2, (n_rows, 4))
    model = loclin.LocallyLinearClassifier().partial_fit(rows, ["a"] * n_rows).model_
    encoder, local = model.encoder, model.local
    z = (rows - encoder.centers) / encoder.scales @ local.projection
    assert np.linalg.norm(z[:, :, None] - local.anchors[:, None], axis=3).min() > 1e-3
