import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pytest

import loclin
from loclin.errors import SettingsError
from loclin.server.guard import MOST_BYTES, check_exposure
from loclin.server.service import Service
from loclin.training.online.journal import recover
from tests.server.running import ROW, address_of, client_of, new_model, wait_for

pytestmark = pytest.mark.filterwarnings("ignore:New class")

PROGRAM = Path(sys.executable).with_name("loclin")
TOKEN = "0123456789abcdef"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with client_of(Service(new_model().model_, tmp_path_factory.mktemp("served") / "m")) as client:
        yield client


def test_it_answers_as_the_estimator_does(tmp_path):
    model, rows = new_model(), [ROW, [65, "Lima"], {"AGE": None, "<b>city": "Rome"}]
    service = Service(model.model_, tmp_path / "model", save_every=0)
    with client_of(service) as client:
        answer = client.post("/learn", json={"rows": rows, "targets": ["yes", "no", "maybe"]})
        assert answer.json() == {"learned": 3, "rows": 303, "new_classes": ["maybe"]}
        for row, label in zip(rows, ["yes", "no", "maybe"], strict=True):
            model.learn_one(row, label)
        assert client.post("/predict", json={"rows": rows}).json() == {
            "predictions": list(map(model.predict_one, rows)),
            "classes": ["maybe", "no", "yes"],
            "probabilities": [list(model.predict_proba_one(row).values()) for row in rows],
        }
    service.save_if_due()
    assert (tmp_path / "model.journal").read_bytes() == b""
    assert loclin.load(tmp_path / "model").model_.n_rows == 303


def test_a_read_only_service_predicts_with_any_model():
    model = new_model(loclin.LocallyLinearSVC)
    with client_of(Service(model.model_)) as client:
        probabilities = client.post("/predict", json={"rows": [ROW]}).json()["probabilities"]
        assert client.post("/learn", json={"rows": [ROW], "targets": ["no"]}).status_code == 403
    np.testing.assert_allclose(probabilities, model.predict_proba([list(ROW.values())]), atol=1e-6)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ('{"rows": [[1, "a"]]}', "targets"),
        ('{"rows": [], "targets": []}', "rows"),
        ('{"rows": [[1, "a"]], "targets": ["a"], "weights": [1]}', "weights"),
        ('{"rows": [[1, "a"]], "targets": ["a", "b"]}', "targets"),
        ('{"rows": [[1, "a"], [1, "a"]], "targets": ["new", null]}', "targets"),
        ('{"rows": [[1, "a"]], "targets": [["a"]]}', "targets"),
        ('{"rows": [[1, "a"], ["old", "a"]], "targets": ["a", "a"]}', "rows[1]: column 'age'"),
        ('{"rows": [[1e999, "a"]], "targets": ["a"]}', "rows[0]: column 'age'"),
        ('{"rows": [[1, {}]], "targets": ["a"]}', "rows[0]: column '<b>city'"),
        (
            '{"rows": [{"age": 1, "\\ud800": 1}], "targets": ["a"]}',
            "rows[0]: the row lacks '<b>city'",
        ),
        ('{"rows": [[1, "a"]], "targets": ["\\ud800"]}', "targets"),
        ('{"rows": [7], "targets": ["a"]}', "rows[0]"),
        ('{"rows": [', "body"),
        ("[]", "body"),
    ],
)
def test_a_bad_request_names_the_field_and_changes_nothing(client, body, field):
    before = client.post("/predict", json={"rows": [ROW]}).json()
    answer = client.post("/learn", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(field)
    assert client.post("/predict", json={"rows": [ROW]}).json() == before
    assert client.get("/health").json().items() > {"status": "ok", "rows": 300}.items()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "localhost:80", "Origin": "http://localhost:80"}, 200),
        ({"Host": "[::1]:80"}, 200),
    ],
)
def test_other_sites_pages_are_refused(client, headers, status):
    answer = client.post("/predict", json={"rows": [ROW]}, headers=headers)
    assert answer.status_code == status
    assert "access-control-allow-origin" not in answer.headers


def test_size_is_limited_whether_declared_or_not(client):
    for body in (b" " * (MOST_BYTES + 1), iter([b" " * MOST_BYTES, b" "])):
        answer = client.post("/learn", content=body, headers={"Content-Type": "application/json"})
        assert answer.status_code == 413


def test_the_page_has_every_route_and_keeps_text_as_text(client):
    page = client.get("/docs").text
    for path in client.get("/openapi.json").json()["paths"]:
        assert f"data-path=.{path}" in page
    assert client.get("/health/").status_code == 404
    assert "&lt;b&gt;city" in page
    assert "<b>" not in page
    assert "://" not in page


def test_a_token_is_asked_for():
    with client_of(Service(new_model().model_), TOKEN) as client:
        for given, status in ("", 401), (f"Bearer {TOKEN[:-1]}", 401), (f"Bearer {TOKEN}", 200):
            headers = {"Authorization": given, "Host": "models.example"}
            assert (
                client.post("/predict", json={"rows": [ROW]}, headers=headers).status_code == status
            )
            answer = client.post("/explain", json={"rows": [ROW]}, headers=headers)
            assert answer.status_code == status
            assert client.get("/metrics", headers=headers).status_code == status
        assert "city" not in client.get("/docs").text + client.get("/health").text


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.1", "localhost.example"])
def test_other_addresses_need_a_token(host):
    with pytest.raises(SettingsError, match="needs a token"):
        check_exposure(host, None)
    with pytest.raises(SettingsError, match="16 or more"):
        check_exposure(host, "")
    check_exposure(host, TOKEN)


def test_acknowledged_rows_survive_kills(tmp_path):
    new_model().save(path := tmp_path / "model")
    acknowledged, environment = [], os.environ | {"LOCLIN_TOKEN": ""}

    def teach(url, process, name):
        with httpx.Client(trust_env=False, timeout=60) as client, suppress(httpx.TransportError):
            for number in range(25):
                row = [30, f"{name} {number}"]
                client.post(
                    f"{url}/learn", json={"rows": [row] * 3, "targets": ["no"] * 3}
                ).raise_for_status()
                acknowledged.append(row[1])
        process.kill()

    for life, period in enumerate(["1000", "0.1"]):
        command = [PROGRAM, "serve", path, "--port", "0", "--save-every", period]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=environment
        ) as process:
            try:
                url = address_of(process)
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(teach, [url] * 4, [process] * 4, [f"{c}{life}" for c in "abcd"]))
            finally:
                process.kill()
    known = recover(path)[0].encoder.category_names.values()
    assert len(acknowledged) >= 50
    assert set(acknowledged) <= set(known)


def test_learning_waits_while_the_model_cannot_be_saved(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    notes, lesson = [], {"rows": [ROW], "targets": ["no"]}
    service = Service(new_model().model_, folder / "model", save_every=0, tell=notes.append)
    shutil.rmtree(folder)
    with client_of(service) as client:
        client.post("/learn", json=lesson)
        wait_for(lambda: client.get("/health").raise_for_status().json()["stale"])
        assert client.post("/learn", json=lesson).status_code == 503
        assert client.post("/predict", json={"rows": [ROW]}).status_code == 200
        folder.mkdir()
        wait_for(lambda: client.get("/health").json()["status"] == "ok")
        assert client.post("/learn", json=lesson).json()["rows"] == 302
    assert recover(folder / "model")[0].n_rows == 302
    assert (folder / "model.journal").exists()
    assert [note.split()[0] for note in notes] == ["Learning", "The"]


def test_it_answers_in_the_middle_of_a_long_lesson(tmp_path):
    lesson = {"rows": [ROW, [60, "Lima"]] * 5000, "targets": ["yes", "no"] * 5000}
    service, seen = Service(new_model().model_, tmp_path / "model"), set()
    with client_of(service) as client, ThreadPoolExecutor(1) as pool:
        teaching = pool.submit(lambda: [client.post("/learn", json=lesson) for _ in range(3)])
        for _ in range(100_000):
            assert client.post("/predict", json={"rows": [ROW]}).json()["predictions"] == ["yes"]
            seen.add(client.get("/health").json()["rows"])
            if teaching.done():
                break
    assert [answer.json()["rows"] for answer in teaching.result()] == [10_300, 20_300, 30_300]
    assert seen - {300, 10_300, 20_300, 30_300}


@pytest.mark.parametrize("allowed", [False, True])
def test_strange_labels_are_refused_unless_allowed(allowed, tmp_path):
    service = Service(new_model(n_rows=1100).model_, tmp_path / "model", new_classes=allowed)
    with client_of(service) as client:
        answer = client.post("/learn", json={"rows": [ROW] * 2, "targets": [1, 0]}).json()
    assert answer["new_classes"] == ["1", "0"] if allowed else "--new-classes" in answer["detail"]
    assert recover(tmp_path / "model")[0].n_rows == 1100 + 2 * allowed


@pytest.mark.filterwarnings("ignore::loclin.errors.RangeWarning")
@pytest.mark.parametrize("learns", [False, True])
def test_odd_values_are_counted_and_scored_as_in_a_table(learns, tmp_path):
    rng = np.random.default_rng(0)
    X = {"x": rng.uniform(0, 9, 600), "z": rng.uniform(0, 9, 600), "city": ["Oslo", "Lima"] * 300}
    model = loclin.LocallyLinearRegressor().fit(X, np.maximum(X["x"] + X["z"] - 12, 0))
    rows = [[350, 5, "Rome"], [900, 1, "Oslo"], *([x, 1, "Lima"] for x in np.arange(0.5, 9, 0.5))]
    expected = model.predict(rows)
    with client_of(Service(model.model_, tmp_path / "model" if learns else None)) as client:
        answer = client.post("/predict", json={"rows": rows}).json()
    assert answer["beyond_range"] == {"x": {"rows": 2, "example": 350}}
    assert answer["unseen_categories"] == {"city": {"rows": 1, "example": "Rome"}}
    for found in answer["predictions"], [*map(model.predict_one, rows)]:
        np.testing.assert_allclose(found, expected, atol=1e-3)
        assert min(found) == 0


def test_letter_case_makes_no_class(tmp_path):
    lesson = {"rows": [ROW] * 5, "targets": ["YES", "No", "maybe", "Maybe", "Maybe"]}
    with client_of(Service(new_model(n_rows=1100).model_, tmp_path / "model")) as client:
        assert client.post("/learn", json=lesson).json()["new_classes"] == ["Maybe"]
    assert recover(tmp_path / "model")[0].encoder.classes == ("Maybe", "no", "yes")


@pytest.mark.parametrize("learns", [False, True])
def test_the_models_missing_words_hold(learns, tmp_path):
    cells = [("-999", "none", 50), ("1", "Oslo", 1), ("2", "Lima", 2), ("3", "none", 30)]
    lines = ["age,city,y", *[",".join(map(str, row)) for row in cells] * 100]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    source = loclin.scan(tmp_path / "rows.csv", missing=["-999", "none"])
    model = loclin.LocallyLinearRegressor().fit(source)
    rows = [[None, None], [-999, "none"], {"age": "-999", "city": "none"}, [-999.0, None]]
    with client_of(Service(model.model_, tmp_path / "model" if learns else None)) as client:
        answer = client.post("/predict", json={"rows": rows}).json()
    assert answer.keys() == {"predictions"}
    found = answer["predictions"] + [*map(model.predict_one, rows)]
    assert found == pytest.approx([model.predict(source)[0]] * 8, rel=1e-4)
