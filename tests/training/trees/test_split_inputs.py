import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import loclin


def test_how_common_a_category_is_can_be_learned():
    """Each shop's label is noise given its size, so only counts tell the classes apart."""
    rng = np.random.default_rng(0)
    sizes = np.repeat([2, 8], [2400, 600])
    shops = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    y = rng.random(len(shops)) < np.where(sizes[shops] == 8, 0.65, 0.35)
    X = pd.DataFrame({"shop": pd.Categorical(shops), "noise": rng.normal(size=len(shops))})
    model = loclin.LocallyLinearClassifier().fit(X[:8000], y[:8000])
    best = roc_auc_score(y[8000:], sizes[shops[8000:]])
    assert roc_auc_score(y[8000:], model.predict_proba(X[8000:])[:, 1]) > best - 0.02
