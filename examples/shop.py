"""A shop that chooses what to show and what to charge, and learns from each visitor.

    python examples/shop.py [picture.png]

The visits are simulated. One model shows ten of 100 products to visitors with hidden tastes, and
sees only the two ids and the clicks. Another picks a price for visitors of four segments.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

import loclin

VISITS, VISITORS, PRODUCTS, SHOWN = 4000, 60, 100, 10
PRICES = np.array([5, 10, 15, 20, 25, 30, 40, 50])
WILLING_TO_PAY = {"student": 12, "family": 20, "retired": 27, "business": 42}

rng = np.random.default_rng(0)
tastes = rng.normal(size=(VISITORS, 3)) @ rng.normal(size=(3, PRODUCTS))
click_chances = expit(rng.normal(-2.5, 0.3, PRODUCTS) + 0.6 * tastes)
products = np.array([f"product {number}" for number in range(PRODUCTS)])

recommender, clicks = loclin.LocallyLinearClassifier(), []
for visitor in rng.integers(VISITORS, size=VISITS):
    context = {"visitor": f"visitor {visitor}"}
    shown = recommender.choose(context, {"product": products}, k=SHOWN).positions
    for product, chance in zip(products[shown], click_chances[visitor, shown], strict=True):
        recommender.learn_one(context | {"product": product}, rng.random() < chance)
    clicks.append(click_chances[visitor, shown].mean())

pricer, revenues = loclin.LocallyLinearClassifier(), []
purchase_chances = {name: expit((limit - PRICES) / 4) for name, limit in WILLING_TO_PAY.items()}
for segment in rng.choice(list(WILLING_TO_PAY), VISITS):
    (at,) = pricer.choose({"segment": segment}, {"price": PRICES}, value="price").positions
    chance = purchase_chances[segment][at]
    pricer.learn_one({"segment": segment, "price": PRICES[at]}, rng.random() < chance)
    revenues.append(PRICES[at] * chance)

# Each panel has what was earned, the best single choice for everybody, and the best for each.
by_price = PRICES * np.array([*purchase_chances.values()])
panels = {
    "Click rate of the ten products": (
        clicks,
        np.sort(click_chances.mean(axis=0))[-SHOWN:].mean(),
        np.sort(click_chances)[:, -SHOWN:].mean(),
    ),
    "Revenue a visit": (revenues, by_price.mean(axis=0).max(), by_price.max(axis=1).mean()),
}
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (title, (earned, common, best)) in zip(axes, panels.items(), strict=True):
    late = np.mean(earned[-VISITS // 4 :])
    print(f"{title}: {late:.3g} of late; {common:.3g} if all get the same; {best:.3g} at best")
    ax.plot(np.arange(100, VISITS, 200), np.reshape(earned, (-1, 200)).mean(axis=1), label="choose")
    ax.axhline(best, color="0.4", linestyle="--", label="the best for each visitor")
    ax.axhline(common, color="0.4", linestyle=":", label="the best one for everybody")
    ax.set(title=title, xlabel="visits", ylim=0)
axes[1].legend(loc="lower right")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "shop.png")
