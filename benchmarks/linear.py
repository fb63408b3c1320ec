"""Linear models beside scikit-learn's, and the LL-SVM beside its published figures.

python -m benchmarks.linear [speed] [published] [--rows N]
"""

import argparse
import time
import warnings

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

import loclin
from benchmarks.sets import Split, load

PAPER = {"letter": 94.68, "usps": 94.22, "mnist": 98.15}


def head(split: Split, rows: int | None) -> Split:
    if rows is None:
        return split
    chosen = np.random.default_rng(0).permutation(len(split.y))[:rows]
    return split._replace(X=split.X[chosen], y=split.y[chosen])


def timed(model, split: Split, repeats: int):
    """The fitted model, its test accuracy in %, and the least seconds that a whole fit took."""
    seconds = []
    for _ in range(repeats):
        model, start = clone(model), time.perf_counter()
        model.fit(split.X, split.y)
        seconds.append(time.perf_counter() - start)
    return model, 100 * model.score(split.X_test, split.y_test), min(seconds)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print()


def race(job: str, ours, peer, split: Split, peer_repeats: int = 3):
    """Both fitted models, and their row of the table."""
    ours, accuracy, seconds = timed(ours, split, repeats=4)  # the first loads the kernels
    peer, peer_accuracy, peer_seconds = timed(peer, split, peer_repeats)
    cells = f"{accuracy:.2f}%, {seconds:.2f} s", f"{peer_accuracy:.2f}%, {peer_seconds:.2f} s"
    row = [job, cells[0], type(peer).__name__, cells[1], f"{peer_seconds / seconds:.1f}x"]
    return ours, peer, row


def speed(rows: int | None) -> None:
    X, y, X_test, y_test = head(load("covtype"), rows)
    # Both sides get the columns standardised, which the peers need. 0/1 columns are left alone.
    measured = ~np.isin(X, (0, 1)).all(axis=0)
    center, scale = X.mean(axis=0) * measured, np.where(measured, X.std(axis=0), 1)
    covtype = Split((X - center) / scale, y == 2, (X_test - center) / scale, y_test == 2)
    table = []
    for loss, peer_loss in ("hinge", "hinge"), ("log", "log_loss"):
        ours = loclin.LinearClassifier(loss=loss, solver="sgd", alpha=1e-4, max_iter=5, tol=None)
        peer = SGDClassifier(peer_loss, alpha=1e-4, max_iter=5, tol=None, random_state=0)
        table.append(race(f"covtype, five sgd passes, {loss} loss", ours, peer, covtype)[2])

    alpha = 1 / len(y)  # LinearSVC's C = 1
    ours = loclin.LinearClassifier(loss="squared_hinge", alpha=alpha)
    *models, row = race("covtype, squared-hinge optimum", ours, LinearSVC(), covtype, 1)
    table.append(row)
    objectives = [
        np.mean(np.maximum(1 - (2 * covtype.y - 1) * model.decision_function(covtype.X), 0) ** 2)
        + alpha / 2 * np.sum(model.coef_**2)
        for model in models
    ]

    sector = head(load("sector"), rows)
    ours = loclin.LinearClassifier(loss="squared_hinge")
    table.append(race("sector (sparse), squared hinge, defaults", ours, LinearSVC(), sector, 1)[2])
    ours = loclin.LinearClassifier(loss="hinge", solver="sgd", max_iter=5, tol=None)
    peer = SGDClassifier(max_iter=5, tol=None, random_state=0, n_jobs=-1)
    table.append(race("sector (sparse), five sgd passes", ours, peer, sector, 1)[2])
    print_table(["Job", "loclin", "Peer", "Peer's result", "Speed-up"], table)
    print(
        "Squared-hinge objective on covtype: loclin {:.7f}, LinearSVC {:.7f}\n".format(*objectives)
    )


def published(rows: int | None, seeds: int) -> None:
    def row(name: str, method: str, model, figure: float, seeds: int) -> list[str]:
        split = head(load(name), rows)
        runs = [timed(model.set_params(random_state=seed), split, 1) for seed in range(seeds)]
        _, accuracies, seconds = zip(*runs, strict=True)
        spread = f" ({min(accuracies):.2f} to {max(accuracies):.2f})" * (seeds > 1)
        return [
            name,
            method,
            f"{figure}",
            f"{np.mean(accuracies):.2f}{spread}",
            f"{min(seconds):.2f} s",
        ]

    paper = loclin.LocallyLinearSVC(
        loss="hinge",
        coding="inverse_distance",
        solver="sgd",
        standardize=True,
        n_anchors=100,
        max_iter=10,
    )
    table = [
        row("pendigits", "linear SVM", loclin.LinearClassifier(loss="squared_hinge"), 89.7, 1),
        row("pendigits", "Rumale's LL-SVM, 128 anchors", loclin.LocallyLinearSVC(), 95.7, seeds),
        *(row(name, "the paper's, 100 anchors", paper, PAPER[name], seeds) for name in PAPER),
    ]
    print_table(["Set", "Method", "Published", f"loclin (mean of {seeds} seeds)", "Fit"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="speed|published", help="default: both")
    parser.add_argument("--rows", type=int, help="train on at most this many rows")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    parts = options.parts or ["speed", "published"]
    warnings.simplefilter("ignore", ConvergenceWarning)  # five passes are the point
    if "speed" in parts:
        speed(options.rows)
    if "published" in parts:
        published(options.rows, options.seeds)


if __name__ == "__main__":
    main()
