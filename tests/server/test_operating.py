"""Replacing the model, explanations and metrics."""

import gc
import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy.sparse import csr_array

import loclin
from loclin.errors import ModelFileError
from loclin.server.model_file import WatchedFile
from loclin.server.service import Service
from tests.server.running import ROW, client_of, new_model, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::loclin.errors.RangeWarning")


def saved_line(slope, path, names="xz"):
    """Saves a model of y = slope * x, and gives its id."""
    X = dict(zip(names, np.random.default_rng(0).uniform(0, 2, (2, 200)), strict=True))
    loclin.LinearRegressor().fit(X, slope * X["x"]).save(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (
            each.name.removeprefix("loclin_"),
            *map(each.labels.get, sorted(each.labels)),
        ): each.value
        for family in families
        for each in family.samples
    }


def test_replacements_under_load_fail_no_request(tmp_path, monkeypatch):
    monkeypatch.setattr("loclin.server.app._POLL_SECONDS", 0.01)
    path, done = tmp_path / "model", threading.Event()
    saved_line(0, path)

    def ask(n_rows):
        slopes = []
        while not done.wait(0.02):
            answer = client.post("/predict", json={"rows": [{"x": 1, "z": 0}] * n_rows})
            (slope,) = set(np.round(answer.raise_for_status().json()["predictions"]))
            slopes.append(slope)
        return slopes

    with client_of(Service(WatchedFile(path))) as client, ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(ask, n_rows) for n_rows in [1] * 7 + [1000]]
        try:
            for slope in range(1, 21):
                # One that reads its rows otherwise must not score those that the last one read.
                new = tmp_path / "new" if slope % 3 else path
                name = saved_line(slope, new, "zx" if slope % 2 else "xz")
                if new != path:
                    path.write_bytes(new.read_bytes())  # in place, as cp does
                wait_for(lambda name=name: client.get("/health").json()["model"]["id"] == name)
                answer = client.post("/predict", json={"rows": [{"x": 1, "z": 0}]}).json()
                assert answer["predictions"] == pytest.approx([slope], abs=0.2)
        finally:
            done.set()
        assert samples(client)["replacements_total", "served"] == 20
    for slopes in (each.result() for each in clients):
        assert slopes == sorted(slopes)
        assert len(set(slopes)) > 1


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-9], lambda b: b[:-1] + b"?", lambda b: b"", lambda b: b"x,y\n" * 9, None],
    ids=["cut", "changed", "empty", "data", "removed"],
)
def test_a_damaged_replacement_leaves_the_old_model(damage, tmp_path):
    name, notes = saved_line(3, path := tmp_path / "model"), []
    with client_of(Service(WatchedFile(path), tell=notes.append)) as client:
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
        wait_for(lambda: client.get("/health").json()["stale"])
        assert client.get("/health").raise_for_status().json()["model"]["id"] == name
        answer = client.post("/predict", json={"rows": [[1, 1]]}).json()
        assert answer["predictions"] == pytest.approx([3], abs=0.1)
        assert samples(client)["model_stale",] == 1
        assert notes[0].startswith(f"Still serving model {name}")
        path.unlink(missing_ok=True)
        name = saved_line(5, path, "zx")
        wait_for(lambda: "order" in notes[-1])
        health = client.get("/health").json()
        assert (health["model"]["id"], health["stale"]) == (name, False)


def test_a_link_may_be_turned_to_another_file(tmp_path):
    saved_line(1, tmp_path / "one")
    name = saved_line(2, tmp_path / "two")
    (link := tmp_path / "current").symlink_to("one")
    with client_of(Service(WatchedFile(link))) as client:
        (tmp_path / "next").symlink_to("two")
        (tmp_path / "next").replace(link)
        wait_for(lambda: client.get("/health").json()["model"]["id"] == name)


def as_json(explanation):
    return json.loads(json.dumps([asdict(row) for row in explanation]))


def test_it_explains_as_the_estimator_does_and_follows_learning(tmp_path):
    model, rows = new_model(), [ROW, {"age": None, "<b>city": None}, {"age": 65, "<b>city": "Rome"}]
    with client_of(Service(model.model_, tmp_path / "model")) as client:
        for options in {}, {"label": "no", "local": True}:
            answer = client.post("/explain", json={"rows": rows} | options).json()
            assert answer == {"explanations": as_json(model.explain(rows, **options))}
            client.post("/learn", json={"rows": [ROW], "targets": ["no"]})
            model.learn_one(ROW, "no")
        for field, bad in ("label", "maybe"), ("label", [1]), ("rows", [ROW] * 101), ("rows", [7]):
            answer = client.post("/explain", json={"rows": rows, field: bad})
            assert answer.status_code == 422
            assert answer.json()["detail"].startswith(field)


def test_it_explains_sparse_rows_dates_words_and_exposure():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.5, (300, 4)).astype(float), rng.poisson(2, 300)
    table = {
        "note": [f"it was {a} and {b} today" for a, b in rng.choice([*"abcdefghijkl"], (300, 2))],
        "day": [f"2024-03-{day:02}" for day in rng.integers(1, 29, 300)],
        "years": rng.uniform(1, 2, 300),
        "city": ["Oslo", "Lima"] * 150,
    }
    row = {"note": "it was b", "day": "2024-03-09", "years": 0.5, "city": "Lima"}
    for model, sent, same in [
        (loclin.LinearRegressor().fit(csr_array(X), y), {"2": 3}, csr_array([[0, 0, 3.0, 0]])),
        (loclin.LinearRegressor().fit(X, y), {"2": 3}, [[0, 0, 3.0, 0]]),
        (loclin.LinearRegressor(loss="poisson", exposure="years").fit(table, y), row, [row]),
    ]:
        with client_of(Service(model.model_)) as client:
            answer = client.post("/explain", json={"rows": [sent]}).json()
        assert answer == {"explanations": as_json(model.explain(same))}


@pytest.mark.parametrize("learns", [False, True])
def test_intervals_are_the_estimators(learns, tmp_path):
    rng = np.random.default_rng(0)
    X = {"x": rng.uniform(0, 9, 1000), "city": ["Oslo", "Lima"] * 500}
    y = X["x"] + rng.normal(size=1000) * np.tile([0.2, 2], 500)
    model = loclin.LocallyLinearRegressor(effort="fast").fit(X, y)
    rows = [[x, city] for x in (1, None, 8) for city in ("Oslo", "Lima", "Rome")]
    with client_of(Service(model.model_, tmp_path / "model" if learns else None)) as client:
        if learns:
            client.post("/learn", json={"rows": rows, "targets": [3] * 9})
            model.partial_fit(rows, [3] * 9)
        answer = client.post("/predict", json={"rows": rows, "interval": 0.8}).json()
        for bad in 90, 0.999999, "wide":
            refusal = client.post("/predict", json={"rows": rows, "interval": bad})
            assert (refusal.status_code, refusal.json()["detail"][:9]) == (422, "interval:")
    found = np.transpose([answer["lower"], answer["upper"]])
    np.testing.assert_allclose(found, model.predict_interval(rows, 0.8), atol=1e-3)


def test_metrics_count_what_happened(tmp_path):
    rng, odd = np.random.default_rng(0), 'a "b"\n\\ c'
    X = {odd: rng.uniform(0, 9, 600), "city": ["Oslo", "Lima"] * 300}
    model = loclin.LocallyLinearClassifier().fit(X, X[odd] > 5)
    rows, targets = [[x, "Oslo"] for x in (1, 2, 8, 8.5)], [False, False, True, False]
    with client_of(Service(model.model_, tmp_path / "model")) as client:
        for _ in range(2):
            client.post("/predict", json={"rows": [[350, "Rome"], [900, "Oslo"], [1, "Oslo"]]})
        client.post("/predict", json={"rows": [["x", "Rome"]]})
        client.post("/predict", content="{}")
        client.get("/a-path-of-the-client's")
        client.post("/learn", json={"rows": rows, "targets": targets})
        found = samples(client)
    expected = {
        ("requests_total", "/predict", "200"): 2,
        ("requests_total", "/predict", "422"): 1,
        ("requests_total", "/predict", "415"): 1,
        ("requests_total", "other", "404"): 1,
        ("request_seconds_count", "/predict"): 4,
        ("predicted_rows_total",): 6,
        ("beyond_range_rows_total", odd): 4,
        ("unseen_categories_rows_total", "city"): 2,
        ("progressive", "accuracy", "all"): 0.75,
        ("progressive", "rows", "window"): 4,
        ("model_rows",): 604,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert "Rome" not in str(found)


def test_counters_start_at_zero_and_saves_add_no_series(tmp_path):
    service = Service(new_model().model_, tmp_path / "model", save_every=0)
    with client_of(service) as client:
        first, name = samples(client), client.get("/health").json()["model"]["id"]
        client.post("/learn", json={"rows": [ROW], "targets": ["no"]})
        client.post("/predict", json={"rows": [{"age": 900, "<b>city": "Rome"}]})
        client.post("/predict", json={"rows": 7})
        wait_for(lambda: client.get("/health").json()["model"]["id"] != name)
        later = samples(client)
    assert first["requests_total", "/predict", "422"] == first["replacements_total", "served"] == 0
    assert later["unseen_categories_rows_total", "<b>city"] == 1
    assert {key[0] for key in later.keys() - first.keys()} <= {"progressive"}


@pytest.mark.parametrize("how", ["copied", "moved"])
def test_a_model_put_in_a_learning_services_place_is_not_saved_over(how, tmp_path):
    path, other, notes = tmp_path / "shop.loclin", tmp_path / "other", []
    saved_line(3, other)
    content, lesson = other.read_bytes(), {"rows": [ROW], "targets": ["no"]}
    service = Service(new_model().model_, path, tell=notes.append)
    with client_of(service) as client:
        path.write_bytes(path.read_bytes())  # the same model again is no replacement
        client.post("/learn", json=lesson).raise_for_status()
        path.write_bytes(content) if how == "copied" else other.replace(path)
        acknowledged = 1
        while (answer := client.post("/learn", json=lesson)).status_code == 200:
            acknowledged += 1
        assert (answer.status_code, client.get("/health").json()["stale"]) == (503, True)
        client.post("/predict", json={"rows": [ROW]}).raise_for_status()
        (aside,) = tmp_path.glob("shop.learned-*.loclin")
        assert loclin.load(aside).model_.n_rows == 300 + acknowledged
    with pytest.raises(ModelFileError, match=aside.name):
        service.close()
    assert path.read_bytes() == content
    (note,) = notes
    assert "replaced" in note
    assert aside.name in note


def test_no_request_leaves_a_reference_cycle(tmp_path):
    """The command line collects garbage seldom, so a cycle would keep a request's arrays."""
    X = np.random.default_rng(0).normal(size=(3000, 3))
    model = loclin.LocallyLinearClassifier(effort="fast").fit(
        X, X[:, 0] * X[:, 1] + (X[:, 2] > 1) > 0
    )
    rows = {"rows": [[1, 2, 3]]}
    bodies = [("/predict", rows), ("/learn", rows | {"targets": [True]}), ("/explain", rows)]
    bodies += [("/explain", rows | {"local": True}), ("/explain", rows | {"label": "none"})]
    with client_of(Service(model.model_, tmp_path / "model")) as client:
        for is_watched in False, True:  # the first round loads modules and kernels
            gc.collect()
            gc.set_debug(gc.DEBUG_SAVEALL * is_watched)
            try:
                for route, body in bodies:
                    client.post(route, json=body)
                gc.collect()
            finally:
                gc.set_debug(0)
    modules, gc.garbage[:] = {str(type(each).__module__) for each in gc.garbage}, []
    assert not [module for module in modules if module.startswith("loclin")]
