"""What the numbers of anchors and of neighbours do, on two moons.

    python examples/moons.py [picture.png]

A row is scored by a blend of the linear models of its nearest anchors: for the starred row, the
lines lead to them. Fewer neighbours leave kinks where one takes over from another. More anchors
make each model more local, so the boundary follows finer detail, noise included.
"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

import loclin

X, y = make_moons(600, noise=0.2, random_state=0)
X_test, y_test = make_moons(5000, noise=0.2, random_state=1)
star = [0.45, 0.25]

figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
for ax, (anchors, neighbors) in zip(axes, [(16, 8), (16, 4), (128, 8)], strict=True):
    model = loclin.LocallyLinearSVC(
        n_anchors=anchors, n_neighbors=neighbors, coding="inverse_distance"
    ).fit(X, y)
    title = f"{anchors} anchors, {neighbors} neighbours"
    print(f"{title}: {model.score(X_test, y_test):.1%} of new rows right")

    loclin.plot.boundary(model, X, y, ax)
    for anchor in model.explain([star])[0].anchors:
        ends = zip(star, (anchor.place["1"], anchor.place["2"]), strict=True)
        ax.plot(*ends, color="crimson", linewidth=0.8 + 2 * anchor.weight)
    ax.plot(*star, "*", color="crimson", markersize=13, markeredgecolor="white")
    ax.set(title=title, xlabel="", ylabel="", xticks=[], yticks=[])
    ax.get_legend().set_visible(ax is axes[0])

figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "moons.png", dpi=90)
