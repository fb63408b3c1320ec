"""Learning by regions, on data made to count as large."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from loclin import LocallyLinearClassifier, LocallyLinearRegressor
from loclin.dataset import survey
from loclin.io.memory.in_memory import as_source
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned
from loclin.rows.encoded import Block
from loclin.settings import Resources, Settings
from loclin.training import checkpoints
from loclin.training.fit import fit
from loclin.training.local import cycles, recipe, rounds, run
from loclin.training.local.adasum import Copy, merged
from loclin.training.local.regions import cut_regions, region_of
from loclin.training.local.sets import SetStepper, with_anchors
from loclin.training.local.start import start_set
from tests.twins import have_same_weights


def count_as_large(monkeypatch):
    monkeypatch.setattr(recipe, "_ROWS_FOR_REGIONS", {16: 1000})


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(survey, "_BLOCK_ROWS", 2000)


def waves(n_rows, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 3))
    return X, np.sin(5 * X[:, 0] + 3 * X[:, 1]) + X[:, 2] * X[:, 0]


def dense_rows(values):
    empty = np.zeros(0, np.int32), np.zeros(0, np.float32)
    return Rows(np.ascontiguousarray(values, np.float32), np.zeros(len(values) + 1, int), *empty)


def test_regions_are_even_compact_and_keep_every_row_whole():
    (X, _), numbers = waves(4000), np.arange(4000, dtype=np.float32)
    cells = random_array((4000, 5), density=0.3, format="csr", dtype=np.float32, random_state=0)
    rows = Rows(X.astype(np.float32), cells.indptr.astype(np.int64), cells.indices, cells.data)
    routed = cut_regions(aligned(np.eye(3, 16)), rows, 8).route(Block(rows, numbers, -numbers))
    blocks = [routed.sliced(n, 3) for n in range(3)]
    members = [region_of(blocks, r, 8).targets.astype(int) for r in range(8)]
    assert sorted(np.concatenate(members)) == list(range(4000))
    assert all(abs(len(each) - 500) <= 2 for each in members)
    assert np.mean([X[each].var(axis=0).sum() for each in members]) < 0.45 * X.var(axis=0).sum()

    pair, inside = region_of(blocks, 1, 4), np.sort(np.concatenate(members[2:4]))
    dense, indptr, indices, values = pair.rows
    np.testing.assert_array_equal(pair.weights, -inside)
    np.testing.assert_array_equal(dense, rows.dense[inside])
    assert not (csr_array((values, indices, indptr), (len(inside), 5)) != cells[inside]).nnz


def test_like_changes_are_averaged_and_unrelated_ones_added():
    rng = np.random.default_rng(0)
    start = start_set(dense_rows(waves(200)[0]), np.eye(3), np.zeros(3), np.zeros(1), 4, rng)

    def moved(anchors, *moves):
        after = with_anchors(start, anchors := np.array(anchors))
        for place, coordinate in enumerate(moves):
            after.weights[place, 0, coordinate] += 1
        after.metric[0] += len(moves)
        return Copy(after, anchors)

    result = merged(start, [moved([0, 1, 4], 0, 0), moved([0, 1, 3, 4], 0, 1, 2)])
    expected = [[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]]
    np.testing.assert_allclose(result.weights[:, 0, :3], expected, atol=1e-6)
    np.testing.assert_allclose((result.metric - start.metric)[:, 0], [2.5, 0, 0, 0, 0], atol=1e-6)


@pytest.mark.parametrize("has_classes", [False, True])
def test_regions_learn_as_well_as_one_learner(has_classes, monkeypatch):
    (X, y), (X_test, y_test) = waves(12_000), waves(4000, seed=1)
    kind = LocallyLinearClassifier if has_classes else LocallyLinearRegressor
    y, y_test = (y > 0, y_test > 0) if has_classes else (y, y_test)
    # Extrapolating leaves out the tables, so the score is the sets' own.
    whole = kind(effort="fast", extrapolate=True).fit(X, y)
    count_as_large(monkeypatch)
    split = kind(effort="fast", extrapolate=True).fit(X, y)
    assert not np.array_equal(split.model_.local.anchors, whole.model_.local.anchors)
    assert split.score(X_test, y_test) > whole.score(X_test, y_test) - 0.005 > 0.97


def test_a_task_that_copies_only_its_own_features_learns_the_same(monkeypatch):
    count_as_large(monkeypatch)
    (X, y), ids = waves(12_000), np.random.default_rng(1).integers(2000, size=12_000)
    table = {"a": X[:, 0], "b": X[:, 1], "id": np.char.add("u", ids.astype(str))}
    projections = []
    for many in (0, 2**30):
        monkeypatch.setattr(rounds, "_MANY_FEATURES", many)
        model = LocallyLinearRegressor(effort="fast", max_iter=8, tol=None).fit(table, y + ids % 2)
        projections.append(model.model_.local.projection)
    np.testing.assert_array_equal(*projections)


def test_neither_threads_nor_a_crash_change_the_model(tmp_path, monkeypatch):
    count_as_large(monkeypatch)
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_PAUSE_PER_WRITE", 0)
    job = as_source(*waves(12_000)), Settings(effort="fast", max_iter=8, tol=None)

    def die_midway(stage, fraction):
        if stage == "Training" and fraction > 0.5:
            raise SystemExit

    with pytest.raises(SystemExit):
        fit(*job, Resources(threads=2), progress=die_midway, checkpoint=tmp_path / "point")
    resumed = fit(*job, Resources(threads=5), checkpoint=tmp_path / "point", resume=True)
    assert have_same_weights(resumed, fit(*job, Resources(threads=1)))


def test_rows_that_are_all_alike_leave_regions_empty(monkeypatch):
    count_as_large(monkeypatch)
    X = np.repeat([[0.0], [1.5]], [5000, 100], axis=0)
    model = LocallyLinearRegressor(effort="fast").fit(X, 2 * X[:, 0])
    np.testing.assert_allclose(model.predict([[0], [1.5]]), [0, 3], atol=0.05)


@pytest.mark.parametrize(("noise", "n_sets"), [(0, 2), (2, 1)])
def test_a_dear_cycle_keeps_the_second_set_only_where_it_helps(noise, n_sets, monkeypatch):
    count_as_large(monkeypatch)
    monkeypatch.setattr(run, "_COSTLY_ROWS", 1000)
    X, y = waves(12_000)
    y += np.random.default_rng(1).normal(0, noise, len(y))
    model = LocallyLinearRegressor(effort="fast", max_iter=8, tol=None, extrapolate=True).fit(X, y)
    assert len(model.model_.local.anchors) == n_sets


@pytest.mark.parametrize("is_linear", [True, False])
def test_only_sets_that_add_nothing_leave_rows_unseen(is_linear, monkeypatch):
    monkeypatch.setattr(run, "_COSTLY_ROWS", 1000)
    monkeypatch.setattr(cycles, "_FEWEST_ROWS", 10_000)
    learned, learn = [], SetStepper.__call__

    def counted(stepper, anchor_set, block, *rest):
        learned.append(len(block.targets))
        return learn(stepper, anchor_set, block, *rest)

    monkeypatch.setattr(SetStepper, "__call__", counted)
    X, y = waves(100_000)
    y = X[:, 0] + np.random.default_rng(1).normal(size=len(y)) if is_linear else y
    LocallyLinearRegressor(max_iter=1).fit(X, y)
    assert (sum(learned) < 90_000) == is_linear
