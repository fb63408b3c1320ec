import resource
import shutil
import signal

import numpy as np
import psutil
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from loclin.dataset import survey
from loclin.dataset.budget import PROCESS_BYTES
from loclin.dataset.dataset import prepare
from loclin.errors import DataError, ResourceError
from loclin.io.memory.in_memory import as_source
from loclin.io.scan import scan
from loclin.rows.select import join_rows
from loclin.settings import Resources, Settings

N = 150_000


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(survey, "_BLOCK_ROWS", 5000)


def numbered(n=N, **settings):
    """Rows sorted by label, whose first feature is their position."""
    X = np.column_stack([np.arange(n), np.arange(n) % 7]).astype(float)
    source = as_source(X, np.arange(n) >= n // 2, 1 + np.arange(n) % 3)
    return prepare(source, Settings(standardize=False, **settings), Resources())


def positions(*blocks):
    return np.concatenate([block.rows.dense[:, 0] for block in blocks]).astype(int)


def arrays(dataset):
    block = join_rows(list(dataset.blocks))
    return [*block.rows, block.targets, block.weights]


def spill_files(folder):
    process = psutil.Process()
    return process.num_fds(), list(folder.iterdir())


def test_every_block_spans_the_input_and_rows_stay_whole():
    dataset = numbered()
    assert np.array_equal(np.sort(positions(*dataset.blocks)), np.arange(N))
    for block in dataset.blocks:
        at = positions(block)
        assert np.array_equal(block.targets, at >= N // 2)
        assert np.array_equal(block.weights, 1 + at % 3)
        assert abs(block.targets[:1000].mean() - 0.5) < 0.07
        assert abs(np.corrcoef(at[1:], at[:-1])[0, 1]) < 0.06
    assert not np.array_equal(positions(numbered(seed=1).blocks[0])[:9], positions(block)[:9])


def test_without_shuffling_the_order_is_the_inputs():
    assert np.array_equal(positions(*numbered(shuffle=False).blocks), np.arange(N))


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(("n", "wanted"), [(N, 12_000), (10, 3), (2, 5)])
def test_held_out_rows_are_spread_and_leave_the_rest(shuffle, n, wanted):
    rest, held = numbered(n, shuffle=shuffle).hold_out(wanted)
    assert len(held.targets) == min(wanted, n - 1) == n - rest.n_rows
    assert np.array_equal(np.sort(positions(held, *rest.blocks)), np.arange(n))
    assert rest.total_weight == sum(block.weights.sum() for block in rest.blocks)
    assert rest.class_counts[1] == sum(block.targets.sum() for block in rest.blocks)
    sample = rest.sample(wanted)
    assert not set(positions(sample)) & set(positions(held))
    if n == N:
        assert abs(held.targets.mean() - 0.5) < 0.02
        assert abs(sample.targets[:2000].mean() - 0.5) < 0.05


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("kind", ["table", "sparse", "text"])
def test_blocks_depend_neither_on_the_budget_nor_on_the_threads(shuffle, kind):
    rng = np.random.default_rng(0)
    if kind == "table":
        gaps = np.where(rng.random(N) < 0.1, np.nan, rng.random(N))
        X = {"x": rng.normal(size=N), "gaps": gaps, "word": rng.choice(list("abc"), N)}
    elif kind == "text":
        words = rng.choice(["red", "old", "big", "dry", "new", "hot", "wet", "icy"], (N, 4))
        X = {"x": rng.normal(size=N), "note": list(map(" ".join, words.tolist()))}
    else:
        X = sparse.random_array((N, 2000), density=0.002, rng=rng, format="csr")
    source, settings = as_source(X, rng.normal(size=N), rng.random(N)), Settings(shuffle=shuffle)
    with (
        prepare(source, settings, Resources(threads=1)) as roomy,
        prepare(source, settings, Resources(threads=3, memory=4 * 10**6)) as tight,
    ):
        assert (roomy.store.spilled_bytes, len(tight.store.resident)) == (0, 0)
        assert all(map(np.array_equal, arrays(roomy), arrays(tight)))


def test_the_same_values_give_the_same_blocks_in_any_form(tmp_path):
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(70_000, 6)) * [1, 9, 1e5, 0, 1, 1], 2) * (
        rng.random((70_000, 6)) < 0.7
    )
    X[:60_000] = np.round(X[:60_000] % 100)  # so that the first chunks are stored in fewer bytes
    y = rng.integers(3, size=len(X))
    dump_svmlight_file(X, y, str(tmp_path / "a.libsvm"), zero_based=False)
    table = np.insert(np.column_stack([X, y]), 500, [1, 1, 1, 1, 1, 1, np.nan], axis=0)
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", fmt="%.12g")
    expected = arrays(prepare(as_source(X, y), Settings(), Resources()))
    forms = [
        as_source(sparse.csr_array(X), y),
        scan(tmp_path / "a.libsvm"),
        scan(tmp_path / "a.csv"),
    ]
    for source in forms:
        with prepare(source, Settings(), Resources()) as dataset:
            resident = arrays(dataset)
            for size in (1, np.inf):  # the first chunk, and then the others
                dataset.store.spill(2, size)
                dataset.budget.clear()
                assert all(map(np.array_equal, resident, arrays(dataset)))
        for found, wanted in zip(resident, expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-6)
    assert dataset.counts == {"rows without a target": 1}


def test_a_budget_too_small_is_refused_with_a_size_that_is_enough():
    source = as_source(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(ResourceError, match='memory="60MB"'):
        prepare(source, Settings(), Resources(memory=10**7)).require(55 * 10**6)
    prepare(source, Settings(), Resources(memory=6 * 10**7)).require(55 * 10**6)


def test_the_budget_for_a_file_counts_the_program_too(tmp_path):
    (tmp_path / "a.csv").write_text("1,0\n2,1\n")
    with pytest.raises(ResourceError, match=r"at least \d+ MB") as refusal:
        prepare(scan(tmp_path / "a.csv"), Settings(), Resources(memory=PROCESS_BYTES // 2))
    enough = int(str(refusal.value).split("at least ")[1].split()[0]) * 10**6
    assert prepare(scan(tmp_path / "a.csv"), Settings(), Resources(memory=enough)).n_rows == 2


def test_the_spill_file_has_no_name_and_is_closed_on_failure_too(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(N, 2)), np.arange(N) % 2
    resources = Resources(memory=3 * 10**6, temp_dir=str(tmp_path), threads=2)
    before, _ = spill_files(tmp_path)
    with prepare(as_source(X, y), Settings(), resources):
        assert spill_files(tmp_path) == (before + 2, [])
    X[-1] = np.inf
    with pytest.raises(DataError):
        prepare(as_source(X, y), Settings(), resources)
    assert spill_files(tmp_path) == (before, [])


def test_a_write_that_fails_names_the_folder(tmp_path):
    source = as_source(np.random.default_rng(0).normal(size=(N, 2)), np.arange(N) % 2)
    prepare(source, Settings(), Resources(memory=3 * 10**6))  # so that no kernel is saved below
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(ResourceError, match=tmp_path.name):
            prepare(
                source, Settings(), Resources(threads=1, memory=3 * 10**6, temp_dir=str(tmp_path))
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_too_little_disk_is_refused_at_the_first_spill(tmp_path):
    rows = 10 * shutil.disk_usage(tmp_path).free
    X, y = np.broadcast_to(0.5, (rows, 1)), np.broadcast_to(0.5, rows)
    source = as_source(X[:N], y[:N])
    source.array, source.target, source.n_rows = X, y, rows
    with pytest.raises(ResourceError, match="MB of disk"):
        prepare(source, Settings(), Resources(memory=3 * 10**6, temp_dir=str(tmp_path)))


def test_no_rows_is_an_error(tmp_path):
    with pytest.raises(DataError, match="no rows"):
        prepare(as_source(np.empty((0, 2)), []), Settings(), Resources())
    (tmp_path / "a.csv").write_text("x,y\n1,\n2,\n")
    with pytest.raises(DataError, match="target"):
        prepare(scan(tmp_path / "a.csv", target="y"), Settings(), Resources())


@pytest.mark.parametrize("shuffle", [True, False])
def test_rows_of_weight_zero_are_as_if_absent(shuffle):
    x, kept = np.arange(300.0), np.arange(300) % 7 > 0
    X = {
        "x": np.where(kept, x, 1e6),
        "city": np.where(kept, np.where(x < 99, "Oslo", "Lima"), "Pune"),
    }
    y, settings = np.where(kept, x % 2, 5), Settings(shuffle=shuffle)
    weighted = prepare(as_source(X, y, kept), settings, Resources())
    without = prepare(as_source({k: v[kept] for k, v in X.items()}, y[kept]), settings, Resources())
    assert weighted.encoder.classes == without.encoder.classes
    assert weighted.encoder.category_names == without.encoder.category_names
    assert np.array_equal(weighted.blocks[0].rows.dense, without.blocks[0].rows.dense)


def test_one_linear_pass_keeps_rows_in_place_of_blocks_and_gets_the_same():
    rng = np.random.default_rng(0)
    source = as_source(rng.normal(size=(2 * N, 2)).astype(">f8"), rng.normal(size=2 * N))
    with (
        prepare(source, Settings(kind="linear"), Resources()) as many,
        prepare(source, Settings(kind="linear", max_iter=1), Resources(2, 7 * 10**6)) as one,
    ):
        assert one.store.spilled_bytes
        assert one.store.resident
        assert all(map(np.array_equal, arrays(many), arrays(one)))
        assert many.blocks[0] is many.blocks[0]
        assert one.blocks[0] is not one.blocks[0]
