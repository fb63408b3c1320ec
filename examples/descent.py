"""Batch, mini-batch and stochastic descent on one problem, at constant and decaying rates.

    python examples/descent.py [picture.png]

The problem is least squares in two weights, so that each solver's path can be drawn over the
contours of the loss.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import loclin
from loclin import InverseTime

ROWS, PASSES = 400, 30
# For each solver: its rows a step, a constant rate, and a decaying one that starts as high.
SOLVERS = {
    "gd": (ROWS, 0.4, InverseTime(4, 10)),
    "minibatch": (10, 0.5, InverseTime(5, 10)),
    "sgd": (1, 0.1, InverseTime(3, 30)),
}

rng = np.random.default_rng(0)
X = rng.multivariate_normal([0, 0], [[1.0, 0.6], [0.6, 1.0]], ROWS)
y = X @ [2.0, -1.0] + rng.normal(size=ROWS)
best = np.linalg.lstsq(X, y)[0]
least_loss = 0.5 * np.mean((X @ best - y) ** 2)


def train(solver, rate, passes):
    """The textbook updates, from zero weights."""
    return loclin.LinearRegressor(
        solver=solver,
        learning_rate=rate,
        batch_size=SOLVERS[solver][0] if solver == "minibatch" else None,
        max_iter=passes,
        tol=None,
        alpha=0,
        standardize=False,
        fit_intercept=False,
    ).fit(X, y)


def draw_contours(ax):
    grid = np.stack(np.meshgrid(np.linspace(-0.2, 3, 60), np.linspace(-2, 0.6, 60)), axis=-1)
    loss = 0.5 * np.mean((grid @ X.T - y) ** 2, axis=-1)
    levels = least_loss + np.geomspace(0.005, 3, 8)
    ax.contour(grid[..., 0], grid[..., 1], loss, levels, colors="0.8", linewidths=0.8)
    ax.plot(*best, "k+", markersize=12, zorder=3)
    ax.set(xlabel="first weight", ylabel="second weight")


figure, axes = plt.subplots(2, 3, figsize=(13, 7.5), sharey="row", layout="constrained")
figure.suptitle(
    "The weights after each pass and the loss curves; + and the dotted line are the optimum"
)
for (above, below), (solver, (batch_size, *rates)) in zip(axes.T, SOLVERS.items(), strict=True):
    draw_contours(above)
    above.set_title(f"{solver}: {batch_size} of {ROWS} rows a step")
    for rate in rates:
        models = [train(solver, rate, passes) for passes in range(1, PASSES + 1)]
        path = np.array([[0, 0], *(model.coef_ for model in models)])
        above.plot(*path.T, ".-", linewidth=0.8)
        loclin.plot.convergence(models[-1], window=ROWS, ax=below, label=f"rate {rate}")
        print(f"{solver:9} at rate {rate!s:8}: {models[-1].history_.summary}")
    below.axhline(least_loss, color="k", linestyle=":", linewidth=0.8)
    below.set(yscale="linear", ylim=(0.95 * least_loss, 1.5 * least_loss))

figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "descent.png", dpi=110)
