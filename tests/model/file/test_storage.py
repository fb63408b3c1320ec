import json
import os
import re
import resource
import signal
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from typer.testing import CliRunner

import loclin
from loclin.cli.main import app
from loclin.errors import LoclinError, ModelFileError, ResourceError
from loclin.model.file import storage as file

KINDS = [
    loclin.LinearClassifier,
    loclin.LinearRegressor,
    loclin.LocallyLinearClassifier,
    loclin.LocallyLinearRegressor,
    loclin.LocallyLinearSVC,
]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
X = X.assign(city=rng.choice(["Oslo", "Łódź"], 120), b=X["b"].where(X["b"] < 1))
Y = np.digitize(X["a"], [-0.5, 0.5])


@pytest.fixture(scope="module")
def fitted():
    return loclin.LocallyLinearClassifier(effort="fast", n_anchors=4).fit(X, Y)


@pytest.fixture
def path(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def contents(path):
    with safe_open(path, "numpy") as stored:
        names = stored.keys()
        return json.loads(stored.metadata()["loclin"]), {k: stored.get_tensor(k) for k in names}


def forge(path, document, tensors):
    """Write a file whose checksum is right, whatever it holds."""
    document = {key: value for key, value in document.items() if key != "checksum"}
    document["checksum"] = file._checksum(document, tensors)
    save_file(tensors, path, {"loclin": json.dumps(document)})


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_saved_one(kind, tmp_path):
    model = kind(alpha=0.01, random_state=3).fit(X, Y)
    model.save(tmp_path / "first")
    loaded = loclin.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (type(loaded), loaded.get_params()) == (kind, model.get_params())
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.feature_names_in_.tolist() == ["a", "b", "city"]
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("labels", [[False, True], [1, 2**50], [0.0, 1.0], ["1", "=ü\n"]])
def test_labels_keep_their_type(labels, tmp_path):
    rate = loclin.InverseTime(5, 10)
    model = loclin.LinearClassifier(learning_rate=rate).fit([[0], [1]] * 5, labels * 5)
    model.save(tmp_path / "model")
    loaded = loclin.load(tmp_path / "model")
    assert repr(loaded.predict([[0], [1]]).tolist()) == repr(labels)
    assert loaded.learning_rate == rate


def test_strided_and_scalar_arrays_keep_their_values(path):
    table = np.arange(12.0).reshape(3, 4)
    state = {"turned": table.T, "sliced": table[:, ::2], "scalar": np.array(7), "none": table[:0]}
    file.write_record(state, "arrays", path)
    np.testing.assert_equal(file.read_record(dict[str, np.ndarray], "arrays", path), state)


def test_any_flipped_bit_or_cut_is_refused(path):
    whole = path.read_bytes()
    for position in np.random.default_rng(0).integers(len(whole), size=150).tolist():
        flipped = bytearray(whole)
        flipped[position] ^= 1 << position % 8
        for damaged in (flipped, whole[:position]):
            path.write_bytes(damaged)
            with pytest.raises(ModelFileError):
                file.load(path)


def test_info_gives_the_version_that_wrote_a_file(path, monkeypatch):
    def info(path, *options):
        return CliRunner().invoke(app, ["info", str(path), *options]).stdout

    assert contents(path)[0]["version"] == loclin.__version__
    monkeypatch.setattr(file, "__version__", "7.7.7")
    assert json.loads(info(path, "--json"))["loclin_version"] == loclin.__version__
    loclin.load(path).save(path)
    assert re.search(r"loclin version +7\.7\.7", info(path))
    unversioned = min(Path(__file__).parents[2].glob("fixtures/**/*.loclin"))
    assert json.loads(info(unversioned, "--json"))["loclin_version"] is None


def test_foreign_absent_and_newer_files_are_named(path):
    document, tensors = contents(path)
    for version, writer in {"9.1.0rc1": "loclin 9.1.0rc1", "\x1b[2J": "a newer loclin"}.items():
        forge(path, document | {"format": file.FORMAT + 1, "version": version}, tensors)
        with pytest.raises(ModelFileError, match=f"from {writer}; this is loclin"):
            loclin.load(path)
    save_file(tensors, path)
    with pytest.raises(ModelFileError, match="not a loclin model"):
        loclin.load(path)
    with pytest.raises(ModelFileError, match="no model file"):
        loclin.load(path.parent)


def variations(document, tensors):
    for name, array in tensors.items():
        flat = array.reshape(-1)
        changed = [flat[1:], np.repeat(flat, 2), array[None], array.astype(np.float16)]
        changed += [array[..., 1:], np.full_like(array, 2**30), np.full_like(array, -1)]
        for other in changed if array.ndim else ():
            yield document, tensors | {name: np.ascontiguousarray(other)}

    def changed(node):
        yield from (None, -1, 2**40, float("nan"), "linear", "regression", [], {})
        if isinstance(node, list):
            yield from (node[1:], node + node)
            for at, item in enumerate(node):
                if isinstance(item, dict):
                    yield from ([*node[:at], new, *node[at + 1 :]] for new in changed(item))
        if isinstance(node, dict) and "tensor" not in node:
            yield from (node | {key: new} for key in node for new in changed(node[key]))

    for model in changed(document["model"]):
        yield document | {"model": model}, tensors


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_forged_file_is_refused_or_predicts(path):
    refused = 0
    for document, tensors in variations(*contents(path)):
        forge(path, document, tensors)
        try:
            assert len(loclin.load(path).predict(X[:5])) == 5
        except LoclinError:
            refused += 1
    assert refused > 300


def test_a_full_disk_leaves_the_old_file_whole(fitted, path):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    larger = replace(fitted.model_, notes=("large" * 2**22,))
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        with pytest.raises(ResourceError, match="cannot write"):
            file.save(larger, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == ["model"]


def test_permissions_and_links_are_those_of_an_ordinary_write(fitted, path):
    (plain := path.with_name("plain")).touch()
    assert path.stat().st_mode == plain.stat().st_mode
    plain.chmod(0o640)
    (link := path.with_name("link")).symlink_to(plain)
    fitted.save(link)
    assert link.is_symlink()
    assert (stat.S_IMODE(plain.stat().st_mode), plain.read_bytes()) == (0o640, path.read_bytes())


def test_only_a_file_is_replaced(fitted, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ResourceError, match="not a file"):
        fitted.save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_switches_given_as_numbers_load_again(tmp_path):
    X = np.arange(99.0)[:, None]
    loclin.LinearRegressor(early_stopping=1).fit(X, X[:, 0]).save(tmp_path / "m")
    assert loclin.load(tmp_path / "m").early_stopping is True
