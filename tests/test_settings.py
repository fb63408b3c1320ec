import json
from dataclasses import asdict

import numpy as np
import pytest

from loclin.errors import SettingsError
from loclin.settings import InverseTime, Resources, Settings, parse_memory, parse_rate


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("solver", "newton"),
        ("loss", "l2"),
        ("effort", None),
        ("n_anchors", 0),
        ("n_neighbors", 2.5),
        ("max_iter", True),
        ("window", 10**30),
        ("seed", -1),
        ("alpha", -1e-9),
        ("alpha", float("nan")),
        ("tol", "small"),
        ("learning_rate", 0),
        ("learning_rate", float("inf")),
        ("shuffle", "no"),
        ("class_weight", "auto"),
        ("class_weight", {"a": -1}),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(SettingsError, match=name):
        Settings(**{name: value})


def test_bad_rates_and_resources_are_named():
    with pytest.raises(SettingsError, match="c2"):
        InverseTime(1, 0)
    with pytest.raises(SettingsError, match="threads"):
        Resources(threads=0)


def test_numpy_scalars_become_plain():
    weights = {np.int64(1): np.float32(2)}
    settings = Settings(n_anchors=np.int64(3), shuffle=np.False_, class_weight=weights)
    saved = json.loads(json.dumps(asdict(settings)))
    assert (saved["n_anchors"], saved["shuffle"], saved["class_weight"]) == (3, False, {"1": 2})


@pytest.mark.parametrize(
    ("text", "size"),
    [("600MB", 6e8), ("1.5g", 1.5e9), (" 2 GiB ", 2**31), ("4096", 4096), (10**9, 1e9), (2e9, 2e9)],
)
def test_memory_sizes(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize("text", ["", "lots", "-1GB", "0MB", "1,5GB", "1e999GB", "2 GBs", None])
def test_bad_memory_sizes(text):
    with pytest.raises(SettingsError, match="600MB"):
        parse_memory(text)


def test_rates():
    assert parse_rate("Auto") == "auto"
    assert parse_rate("1e-3") == 0.001
    assert parse_rate("5 / (t + 1e+2)") == parse_rate("5/(100+t)") == InverseTime(5, 100)
    for text in ("-1", "5/t", "5/(t-1)", "nan"):
        with pytest.raises(SettingsError, match="C1/"):
            parse_rate(text)
