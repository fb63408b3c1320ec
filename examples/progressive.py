"""Three learners on one stream, each predicting rows before it learns them.

    python examples/progressive.py

The stream is simulated: the class is whether a point lies in a disc that circles the origin.
"""

import numpy as np
from sklearn.neural_network import MLPClassifier

import loclin

ROWS = 10_000
BATCH_SIZE = 20  # for all three, since the network is slow at one row a call

X = np.random.default_rng(0).normal(size=(ROWS, 2))
angles = np.linspace(0, np.pi, ROWS)
centers = 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
y = np.linalg.norm(X - centers, axis=1) < 1.2

models = {
    "logistic regression": loclin.LinearClassifier(track_drift=True),
    "neural network": MLPClassifier(learning_rate_init=0.01, random_state=0),
    "locally linear": loclin.LocallyLinearClassifier(track_drift=True),
}
print(f"{'progressive accuracy':20}{'all':>8}{'last 1,000':>12}")
for name, model in models.items():
    score = loclin.progressive_score(model, X, y, batch_size=BATCH_SIZE)
    print(f"{name:20}{score:8.1%}{score.figures['window']['accuracy']:12.1%}")
print(f"{'the commonest class':20}{score.figures['majority_accuracy']:8.1%}")
