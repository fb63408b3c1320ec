"""Files of every released format open whole, and no edit of one sends a kernel out of bounds."""

import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import loclin
from loclin.columns.base import Column
from loclin.errors import LoclinError, ModelFileError
from loclin.io.memory.in_memory import as_source
from loclin.kernels.local.neighbors import move_to_means
from loclin.model.file.storage import _checksum, write_record
from loclin.model.terms.base import Term
from loclin.settings import Settings
from loclin.training.checkpoints import Checkpoint, read_checkpoint
from tests.fixtures.make import as_input, outputs

ROOT = Path(__file__).parents[2]
MODELS = sorted(ROOT.glob("tests/fixtures/format-*/*.loclin"))
PICKLES = sorted(ROOT.glob("tests/fixtures/format-*/*.pickle"))


def expected_of(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    return as_input(expected["rows"]), expected["outputs"]


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else loclin.load(path)


@pytest.mark.parametrize("path", MODELS + PICKLES, ids=name_of)
def test_a_released_file_predicts_as_it_did(path):
    X, expected = expected_of(path)
    for method, found in outputs(opened(path), X, expected).items():
        if isinstance(found[0], float | list):
            np.testing.assert_allclose(found, expected[method], rtol=1e-3, atol=1e-4)
        else:
            assert found == expected[method]


@pytest.mark.parametrize(
    "path", [path for path in MODELS + PICKLES if "svc" not in path.stem], ids=name_of
)
def test_a_released_file_goes_on_learning(path):
    """Taught the next row's answer for each row, it moves toward those."""
    (X, expected), estimator = expected_of(path), opened(path)
    y, n_rows = np.roll(expected["predict"], 1), estimator.model_.n_rows

    def error():
        if not hasattr(estimator, "classes_"):
            return np.square(estimator.predict(X) - y).mean()
        return np.square(estimator.predict_proba(X) - (y[:, None] == estimator.classes_)).mean()

    before = error()
    for _ in range(20):
        estimator.partial_fit(X, y)
    assert estimator.model_.n_rows == n_rows + 20 * len(y)
    assert error() < before


def test_every_kind_of_term_and_column_is_in_a_released_file():
    def kinds(base):
        found = {kind for each in base.__subclasses__() for kind in (each, *kinds(each))}
        return {kind for kind in found if kind.__module__.startswith("loclin.")}

    models = [loclin.load(path).model_ for path in MODELS]
    parts = [part for model in models for part in (*model.terms, *model.encoder.schema.columns)]
    wanted = {kind for kind in kinds(Term) | kinds(Column) if not inspect.isabstract(kind)}
    assert wanted <= set(map(type, parts))


def test_a_checkpoint_of_an_earlier_format_is_refused(tmp_path):
    source, path = as_source([[1.0], [2.0]], [1.0, 2.0]), tmp_path / "checkpoint"
    state = {"weights": np.ones(3)}
    write_record(Checkpoint(Settings(), source.fingerprint(), False, state), "checkpoint", path)
    assert read_checkpoint(path, [source], Settings(), False).keys() == state.keys()
    document, tensors = contents(path)
    forge(path, document | {"format": 1}, tensors)
    with pytest.raises(ModelFileError, match="earlier loclin: train from the beginning"):
        read_checkpoint(path, [source], Settings(), False)


def contents(path):
    with safe_open(path, "numpy") as file:
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return json.loads(file.metadata()["loclin"]), tensors


def forge(path, document, tensors):
    """Write a file with a right checksum."""
    del document["checksum"]
    document["checksum"] = _checksum(document, tensors)
    save_file(tensors, path, metadata={"loclin": json.dumps(document)})


def test_a_format_2_regressor_keeps_its_intervals_but_not_its_targets(tmp_path):
    """No fixture is such a regressor, so one is given the state that it would have had."""
    path = ROOT / "tests/fixtures/format-2/online-warm-up.loclin"
    (document, tensors), rng = contents(path), np.random.default_rng(0)
    predictions = rng.normal(size=2000)
    targets = predictions + rng.normal(0, 3, 2000)
    tensors["misses"] = np.column_stack([predictions, targets])
    document["model"]["state"]["online.misses"] = {"tensor": "misses"}
    forge(tmp_path / "old", document, tensors)
    loclin.load(tmp_path / "old").save(tmp_path / "new")
    assert not set(targets) & set(numbers_in(tmp_path / "new"))
    model, X = loclin.load(tmp_path / "new"), expected_of(path)[0]
    residuals = model.model_.residuals
    bounds = residuals.bounds(None, predictions, 0.9)
    assert np.mean((bounds[:, 0] < targets) & (targets < bounds[:, 1])) == pytest.approx(
        0.9, abs=0.02
    )
    np.testing.assert_array_equal(
        model.predict_interval(X), residuals.bounds(None, model.predict(X), 0.9)
    )


def numbers_in(path):
    """Bar a convex solver's sums, which nothing reads, the bases that change nothing, and a
    stream's single losses and sums of them, which the history repeats in bins.
    """
    document, tensors = contents(path)
    unused = [
        "state.updates",
        "state.squares",
        "state.rate",
        "state.online.losses",
        "state.history.bins",
        "state.history.counts",
        "state.history.pass",
        "for_global.kept",
        "for_global.starts",
    ]
    found = [array for name, array in tensors.items() if not name.endswith(tuple(unused))]
    if document["format"] > 2:  # some arrays of one value have become fields
        model = document.get("model", {})
        online = model.get("online") or {"plan": {}, "weight_scale": [], "warm_up": None}
        found = [*tensors.values(), [*online["plan"].values(), *online["weight_scale"]]]
        found.append([model.get("alpha") or 0, (online["warm_up"] or {}).get("infers_task", 0)])
    values = np.concatenate([np.ravel(array).astype(float) for array in found])
    return Counter(values[values != 0].tolist())


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_a_released_file_opens_whole(path, tmp_path):
    loclin.load(path).save(tmp_path / "migrated")
    assert numbers_in(path) <= sum(map(numbers_in, tmp_path.glob("migrated*")), Counter())
    loclin.load(tmp_path / "migrated").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "migrated").read_bytes()


def edited(array, rng):
    """Cut, doubled, flattened, retyped, or with a wild value."""
    array, choice = np.atleast_1d(array).copy(), rng.integers(6)
    axis = rng.integers(array.ndim)
    if choice == 0:
        return array.take(np.arange(array.shape[axis] // 2), axis)
    if choice == 1:
        return np.concatenate([array, array], axis)
    if choice == 2:
        return array.ravel() if array.ndim > 1 else array.astype(np.int16)
    if array.size:
        wild = [-(2**31), -1, 0, 100, 2**31 - 1] + [np.nan, 3e38] * (array.dtype.kind == "f")
        array.flat[rng.integers(array.size)] = np.array(rng.choice(wild)).astype(array.dtype)
    return array


def use_edited_files(rounds):
    """Each edit carries a right checksum, so only the records' own checks stand in its way."""
    z = np.zeros((1, 16), np.float32)
    with pytest.raises(IndexError):  # the checks are really on
        move_to_means(z, np.ones((1, 1), np.int32), np.zeros((1, 16)), np.zeros(1), z)
    rng, used = np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for path in MODELS * rounds:
            document, tensors = contents(path)
            name = rng.choice(list(tensors))
            tensors[name] = edited(tensors[name], rng)
            if rng.random() < 0.1:
                document["model"]["n_neighbors"] = int(rng.choice([-1, 0, 1, 7, 2**40]))
            forge(f"{folder}/edited", document, tensors)
            X, expected = expected_of(path)
            try:
                estimator = loclin.load(f"{folder}/edited")
                estimator.predict(X)
                if hasattr(estimator, "partial_fit"):
                    estimator.partial_fit(X, expected["predict"])
                used += 1
            except LoclinError:
                continue
            except Exception as error:
                raise AssertionError(f"{path.stem}: {name}") from error
    assert 0 < used < len(MODELS) * rounds


def test_edited_files_are_refused_or_stay_in_bounds():
    script = "from tests.model.test_migrations import use_edited_files; use_edited_files(20)"
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=checked, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
