"""The default classifier against logistic regression, on an embedding beside a few columns.

python -m benchmarks.vectors [FILE.parquet] [--rows 1000 5000] [--seeds 4]

A file's last column is the target, and its vector is named "embedding". Otherwise 384 numbers of
norm 1 are drawn, whose variances are equal or decay, and the truth is logistic. The peer gets the
same numbers, with the other columns standardised, at its default C and at one chosen on a fifth of
the training rows. Each figure is a mean over seeds, on 3,000 further rows.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import loclin
from benchmarks.tables import show

WIDTH, N_TESTED = 384, 3000


def drawn(decay, n_rows, seed):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
    vectors = rng.normal(size=(n_rows, WIDTH)) / np.arange(1, WIDTH + 1) ** decay @ turn
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    (a, b), c = rng.normal(size=(2, n_rows)), rng.choice([*"abcd"], n_rows)
    scores = 2.5 * scale(vectors @ rng.normal(size=WIDTH)) + a + (c == "a") / 2
    y = rng.logistic(size=n_rows) < scores
    return pd.DataFrame({"a": a, "b": b, "c": c, "embedding": list(vectors), "y": y})


def figures(rows, n, seed):
    X, y = rows.iloc[:, :-1], rows.iloc[:, -1].to_numpy()
    others = scale(pd.get_dummies(X.drop(columns="embedding")).to_numpy(float))
    numbers, k = np.c_[others, np.stack(X.embedding)], n * 4 // 5

    def peer(C, end):
        return LogisticRegression(C=C, max_iter=300).fit(numbers[:end], y[:end])

    best = min(
        [1, 4, 16, 64], key=lambda C: log_loss(y[k:n], peer(C, k).predict_proba(numbers[k:n]))
    )
    ours = loclin.LocallyLinearClassifier(random_state=seed).fit(X[:n], y[:n])
    for model, tested in ((ours, X[n:]), (peer(1, n), numbers[n:]), (peer(best, n), numbers[n:])):
        yield model.score(tested, y[n:]), log_loss(y[n:], model.predict_proba(tested))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", nargs="?")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 5000])
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    cases = {"equal variances": partial(drawn, 0), "decaying variances": partial(drawn, 0.5)}
    if options.file:
        frame = pd.read_parquet(options.file)
        cases = {options.file: lambda n_rows, seed: frame.sample(n_rows, random_state=seed)}
    show("Accuracy (log loss)", "Rows", "loclin", "Logistic regression", "With C chosen")
    print("|---|" + "--:|" * 4)
    for name, draw in cases.items():
        for n in options.rows:
            runs = [[*figures(draw(n + N_TESTED, seed), n, seed)] for seed in range(options.seeds)]
            show(name, f"{n:,}", *(f"{a:.1%} ({loss:.3f})" for a, loss in np.mean(runs, axis=0)))


if __name__ == "__main__":
    main()
