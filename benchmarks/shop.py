"""A simulated shop: learning tastes from a log, choosing ten of 100 products, and choosing a price.

The gain is the share of the way from the best list for everybody to the best for each visitor.
"""

import argparse
import warnings

import numpy as np
from scipy.special import expit

import loclin
from benchmarks.measure import best_time
from benchmarks.problems import generator

SHOWN, IMPRESSIONS, VISITS, PRICED_VISITS = 10, 300_000, 30_000, 20_000
USERS, ITEMS = ([f"{kind}{n}" for n in range(count)] for kind, count in (("u", 500), ("i", 100)))
PRICES = np.array([5.0, 10, 15, 20, 25, 30, 40, 50])
VW_OPTIONS = "-q UI", "--lrq UI8"
VW_EXPLORED = 0.05


def gain(chances, rate):
    common, best = (
        np.sort(chances.mean(axis=0))[-SHOWN:].mean(),
        np.sort(chances)[:, -SHOWN:].mean(),
    )
    return (rate - common) / (best - common)


def table_of(users, items):
    return {"user": np.take(USERS, users), "item": np.take(ITEMS, items)}


def learned(model, chances, rng):
    """Learn impressions chosen at random, and return the gain of each visitor's top ten."""
    users, items = (rng.integers(count, size=IMPRESSIONS) for count in chances.shape)
    model.partial_fit(table_of(users, items), rng.random(IMPRESSIONS) < chances[users, items])
    scores = scores = model.decision_function(
        table_of(*np.divmod(np.arange(chances.size), len(ITEMS)))
    )
    top = np.argsort(-scores.reshape(chances.shape))[:, :SHOWN]
    return f"gain {gain(chances, np.take_along_axis(chances, top, 1).mean()):.3f}"


def from_a_log(world):
    model, rng = loclin.LocallyLinearClassifier(), np.random.default_rng(world)
    return learned(model, generator("shop")(world), rng)


def drifting(world):
    """All tastes change at once, after each of three logs."""
    results = []
    for tracks in False, True:
        model = loclin.LocallyLinearClassifier(track_drift=tracks)
        rng = np.random.default_rng(world)
        gains = [learned(model, generator("shop")(world + 10 * log), rng) for log in range(4)]
        results.append(f"track_drift={tracks}: " + ", ".join(gains))
    return "; ".join(results)


def visited(world, choose, learn):
    chances, rng, rates = generator("shop")(world), np.random.default_rng(world), []
    for user in rng.integers(len(USERS), size=VISITS):
        shown = choose(user)
        learn(user, shown, rng.random(SHOWN) < chances[user, shown])
        rates.append(chances[user, shown].mean())
    late = gain(chances, np.mean(rates[-VISITS // 4 :]))
    return f"{SHOWN * sum(rates):,.0f} expected clicks; gain {late:.3f} in the last quarter"


def choosing(world):
    model, candidates = loclin.LocallyLinearClassifier(random_state=world), {"item": ITEMS}

    def choose(user):
        return model.choose({"user": USERS[user]}, candidates, SHOWN).positions

    def learn(user, shown, clicks):
        for item, click in zip(shown.tolist(), clicks.tolist(), strict=True):
            model.learn_one({"user": USERS[user], "item": ITEMS[item]}, click)

    result, rows = visited(world, choose, learn), [{"user": USERS[0], "item": i} for i in ITEMS]
    ours = best_time(lambda: [choose(user) for user in range(20)])[0] / 20
    one = best_time(lambda: [model.predict_proba_one(row) for row in rows])[0] / len(rows)
    return f"{result}; a choice takes {ours / one:.0f} calls of predict_proba_one"


def vowpal_wabbit(world):
    """Its contextual bandit ranks the products, and a share of the ten places go to random ones."""
    import vowpalwabbit

    results, actions = [], [f"|I {item}" for item in ITEMS]
    for options in VW_OPTIONS:
        bandit = vowpalwabbit.Workspace(f"--cb_adf --cb_type mtr --quiet -b 22 {options}")
        rng = np.random.default_rng(world)

        def choose(user, bandit=bandit, rng=rng):
            ranked = np.argsort(bandit.predict([f"shared |U {USERS[user]}", *actions]))
            is_random = rng.random(SHOWN) < VW_EXPLORED
            ranked[:SHOWN][is_random] = rng.choice(ranked[SHOWN:], is_random.sum(), replace=False)
            return ranked[:SHOWN]

        def learn(user, shown, clicks, bandit=bandit):
            for item, click in zip(shown, clicks, strict=True):
                bandit.learn([f"shared |U {USERS[user]}", f"0:{-int(click)}:1 {actions[item]}"])

        results.append(f"{options}: {visited(world, choose, learn)}")
    return "; ".join(results)


def pricing(world):
    """What a visitor will pay depends on one of four segments, and on an income."""
    model, rng = loclin.LocallyLinearClassifier(random_state=world), np.random.default_rng(world)
    limits, revenues = rng.uniform(10, 40, 4), np.zeros((PRICED_VISITS, 2))
    for revenue in revenues:
        segment, income = rng.integers(4), rng.normal()
        chances = expit((limits[segment] * np.exp(income / 4) - PRICES) / 5)
        context = {"segment": "abcd"[segment], "income": income}
        (at,) = model.choose(context, {"price": PRICES}, value="price").positions
        model.learn_one(context | {"price": PRICES[at]}, rng.random() < chances[at])
        revenue[:] = PRICES[at] * chances[at], np.max(PRICES * chances)
    every, late = (np.divide(*each.sum(axis=0)) for each in (revenues, revenues[-5000:]))
    return f"{every:.1%} of the best revenue; {late:.1%} in the last quarter"


PARTS = {
    "log": from_a_log,
    "drift": drifting,
    "choose": choosing,
    "vw": vowpal_wabbit,
    "price": pricing,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--worlds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        for world in options.worlds:
            print(f"{part}, world {world}: {PARTS[part](world)}", flush=True)


if __name__ == "__main__":
    main()
