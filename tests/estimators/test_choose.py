import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from loclin import LinearRegressor, LocallyLinearClassifier, LocallyLinearRegressor
from loclin.errors import DataError
from loclin.server.service import Service
from tests.server.running import client_of

pytestmark = pytest.mark.filterwarnings("ignore:New class")

OFFERS = {"item": ["hat", "boots", "scarf", "coat"], "price": [10, 80, 15, 200]}
CHANCES = {"Oslo": [0.1, 0.2, 0.6, 0.02], "Lima": [0.6, 0.02, 0.1, 0.1]}
OSLO = {"city": "Oslo"}


def logged(n_rows, labels=(False, True)):
    rng = np.random.default_rng(0)
    city, offer = rng.choice(list(CHANCES), n_rows), rng.integers(4, size=n_rows)
    X = pd.DataFrame(OFFERS).iloc[offer].assign(city=city)
    bought = rng.random(n_rows) < [CHANCES[c][at] for c, at in zip(city, offer, strict=True)]
    return X, np.array(labels)[bought.astype(int)]


@pytest.fixture(scope="module", params=["fit", "partial_fit"])
def model(request):
    return getattr(LocallyLinearClassifier(effort="fast"), request.param)(*logged(6000))


def visits(model, n_visits):
    """Return what was shown in Oslo, and its propensity."""
    rng, shown = np.random.default_rng(0), []
    for _ in range(n_visits):
        (at,), _, (propensity,) = model.choose(OSLO, OFFERS)
        row = OSLO | {name: cells[at] for name, cells in OFFERS.items()}
        model.learn_one(row, int(rng.random() < CHANCES["Oslo"][at]))
        shown.append((at, propensity))
    return np.array(shown).T


def test_it_takes_the_highest_predictions_times_their_values(model):
    chances = model.predict_proba(pd.DataFrame(OFFERS).assign(**OSLO))[:, 1]
    positions, scores, propensities = model.choose(OSLO, OFFERS, 2, explore=False)
    assert (positions.tolist(), propensities.tolist()) == ([2, 1], [1, 1])
    np.testing.assert_allclose(scores, chances[positions], rtol=1e-4)
    by_revenue = model.choose(OSLO, OFFERS, 4, value="price")
    assert by_revenue.positions[0] == 1
    np.testing.assert_allclose(by_revenue.scores, np.sort(chances * OFFERS["price"])[::-1], 1e-4)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, pa.table, lambda table: pa.table(table).to_pylist()]
)
def test_candidates_may_be_any_table(model, form):
    found, expected = (
        model.choose(OSLO, each, 3, explore=False) for each in (form(OFFERS), OFFERS)
    )
    np.testing.assert_equal(found, expected)


def test_propensities_are_the_true_chances_and_choosing_changes_no_prediction():
    model = LocallyLinearClassifier().partial_fit(*logged(60))
    before = pickle.dumps(model)
    choices = [model.choose(OSLO, OFFERS, 2) for _ in range(1500)]
    positions, _, propensities = map(np.concatenate, zip(*choices, strict=True))
    shares = np.bincount(positions) / len(choices)
    np.testing.assert_allclose(shares[positions], propensities, atol=0.04)
    assert np.ptp(shares) > 0.2
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("kind", [LocallyLinearClassifier, LocallyLinearRegressor, LinearRegressor])
def test_from_a_cold_start_it_explores_less_as_it_learns(kind):
    shown, propensities = visits(kind(), 1200)
    assert propensities[0] == 0.25
    assert len(set(shown[:100])) == 4
    assert np.mean(shown[-300:] == 2) > 0.93


def test_one_seed_repeats_a_run():
    first, again, other = (visits(LocallyLinearClassifier(random_state=s), 60) for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_new_item_is_tried_more_than_a_known_one_of_its_score():
    rng = np.random.default_rng(0)
    item = rng.choice(["a", "b", "c"], 20_000)
    model = LocallyLinearClassifier(effort="fast").partial_fit(
        {"item": item}, rng.random(len(item)) < np.where(item == "a", 0.16, 0.1)
    )
    shown = [model.choose({}, {"item": ["a", "b", "new"]}).positions[0] for _ in range(1000)]
    _, known, new = np.bincount(shown, minlength=3)
    assert new > 3 * known + 30


def test_words_do_not_say_which_outcome_is_wanted():
    model = LocallyLinearClassifier().partial_fit(*logged(2000, ["left", "bought"]))
    with pytest.raises(DataError, match="label must name the wanted outcome"):
        model.choose(OSLO, OFFERS)
    assert model.choose(OSLO, OFFERS, explore=False, label="bought").positions.tolist() == [2]
    model = LocallyLinearClassifier().partial_fit(*logged(2000, ["no", "yes"]))
    assert model.choose(OSLO, OFFERS, explore=False).positions.tolist() == [2]


BAD = [
    ({"candidates": []}, "1 to 10,000 candidates, not 0"),
    ({"candidates": {"item": ["hat"] * 10_001, "price": [1] * 10_001}}, "not 10,001"),
    ({"candidates": {"item": ["hat"], "price": [1, 2]}}, "equal length"),
    ({"candidates": {"item": "hat", "price": 1}}, "equal length"),
    ({"candidates": ["hat", "boots"]}, "list of dicts"),
    ({"candidates": {"item": ["hat"]}}, r"candidates\[0\]: the row lacks 'price'"),
    ({"candidates": OFFERS | {"price": [1, "dear", 3, 4]}}, r"candidates\[1\]: column 'price'"),
    ({"context": OSLO | {"item": "hat"}}, "'item' is in both"),
    ({"context": {"city": "x" * 10**5}, "candidates": [{"item": "hat"}] * 999}, "too large"),
    ({"k": 5}, "from 1 to the 4 candidates"),
    ({"k": 0}, "from 1 to the 4 candidates"),
    ({"value": "cost"}, "needs a number in the column 'cost'"),
    ({"value": "item"}, "needs a number in the column 'item'"),
    ({"value": "price", "candidates": OFFERS | {"price": [1, None, 3, 4]}}, "needs a number"),
    ({"label": "maybe"}, "label must name"),
]


@pytest.mark.parametrize(("change", "message"), BAD)
def test_bad_arguments_are_named(model, change, message):
    with pytest.raises(DataError, match=message):
        model.choose(**{"context": OSLO, "candidates": OFFERS} | change)


@pytest.mark.parametrize("learns", [False, True])
def test_the_service_chooses_as_the_estimator_does(model, learns, tmp_path):
    model, token = pickle.loads(pickle.dumps(model)), "0123456789abcdef"
    body = {"context": OSLO, "candidates": OFFERS, "k": 2, "value": "price"}
    with client_of(Service(model.model_, tmp_path / "m" if learns else None), token) as client:
        assert client.post("/choose", json=body).status_code == 401
        client.headers["Authorization"] = f"Bearer {token}"
        for _ in range(5):
            answer = client.post("/choose", json=body).json()
            for name, expected in model.choose(**body)._asdict().items():
                np.testing.assert_allclose(answer[name], expected, rtol=1e-3)
        assert {client.post("/choose", json=body | bad).status_code for bad, _ in BAD} == {422}
