"""A shop that ranks its items for each visitor, and learns from the clicks that follow.

    python examples/shop.py [picture.png]

The visits are simulated. Each user has one of four hidden tastes, and each item one of four hidden
styles. People mostly click on the style that suits their taste, and halfway through they change
their minds. The models see only the two ids, and whether there was a click.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import loclin

USERS, ITEMS, STYLES = 200, 24, 4
ROUNDS, VISITS = 160, 500
FREEZE, SHIFT = 60, 80  # the rounds at which one model stops learning, and tastes change
EXPLORED = 0.15  # the share of visits that are shown a random item, so that change is noticed

rng = np.random.default_rng(0)
tastes, styles = rng.integers(STYLES, size=USERS), np.arange(ITEMS) % STYLES
appeal = rng.uniform(0.7, 1.3, ITEMS)
user_ids = np.array([f"user {user}" for user in range(USERS)])
item_ids = np.array([f"item {item}" for item in range(ITEMS)])


def clicks(users, items, tastes):
    chances = appeal[items] * np.where(tastes[users] == styles[items], 0.45, 0.04)
    return rng.random(len(users)) < chances


def rows(users, items):
    return {"user": user_ids[users], "item": item_ids[items]}


def best_items(model):
    """Each user's top item, out of a score for every pair."""
    users, items = np.divmod(np.arange(USERS * ITEMS), ITEMS)
    return model.predict_proba(rows(users, items))[:, 1].reshape(USERS, ITEMS).argmax(axis=1)


def show(users, top_items):
    is_random = rng.random(len(users)) < EXPLORED
    return np.where(is_random, rng.integers(ITEMS, size=len(users)), top_items[users])


model, frozen_top = loclin.LocallyLinearClassifier(track_drift=True), None
shown, clicked = np.ones(ITEMS), np.zeros(ITEMS)  # lately, under ranking by popularity
rates = {"learning online": [], "frozen": [], "by popularity": []}
for turn in range(ROUNDS):
    if turn == SHIFT:
        tastes = (tastes + rng.integers(1, STYLES, size=USERS)) % STYLES
    users = rng.integers(USERS, size=VISITS)

    top = best_items(model) if turn else rng.integers(ITEMS, size=USERS)
    items = show(users, top)
    outcomes = clicks(users, items, tastes)
    model.partial_fit(rows(users, items), outcomes)
    rates["learning online"].append(outcomes.mean())

    if turn == FREEZE:
        frozen_top = best_items(model)
    if frozen_top is not None:
        outcomes = clicks(users, show(users, frozen_top), tastes)
    rates["frozen"].append(outcomes.mean())

    items = show(users, np.full(USERS, (clicked / shown).argmax()))
    outcomes = clicks(users, items, tastes)
    shown = 0.95 * shown + np.bincount(items, minlength=ITEMS)
    clicked = 0.95 * clicked + np.bincount(items, outcomes, ITEMS)
    rates["by popularity"].append(outcomes.mean())

figure, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
print("Click rate on simulated visits: in all, and in the last quarter")
for name, by_round in reversed(rates.items()):
    print(f"{name:16}{np.mean(by_round):7.1%}{np.mean(by_round[-ROUNDS // 4 :]):7.1%}")
    smooth = 100 * np.reshape(by_round, (-1, 4)).mean(axis=1)
    ax.plot(4 * VISITS * np.arange(1, len(smooth) + 1), smooth, label=name)
ax.axvline(SHIFT * VISITS, color="0.5", linestyle=":", label="tastes change")
ax.set(title="Clicks in a simulated shop", xlabel="visits", ylabel="click rate (%)", ylim=0)
ax.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "shop.png")
