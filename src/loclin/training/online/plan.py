"""Settling how a model learns online, when it first does."""

import numpy as np

from loclin.model.model import Model
from loclin.model.online import MOST_ANCHORS, Plan
from loclin.model.terms.basis import feature_counts

_ANCHORS = {"fast": 128, "balanced": 512, "best": 2048}
_GROWTH = 3  # anchors, over the root of the rows


def new_plan(model: Model) -> Plan:
    settings, encoder, local = model.settings, model.encoder, model.local
    budget, used_width, projects_late = 0, 1, False
    if local:
        budget = _ANCHORS[settings.effort] // (4 if settings.track_drift else 1)
        budget = max(min(settings.n_anchors or budget, MOST_ANCHORS), local.n_anchors)
        used_width += int(np.flatnonzero(local.anchors.any(axis=(0, 1))).max(initial=0))
        n_features = sum(feature_counts(local.basis, encoder.n_dense, encoder.n_sparse))
        projects_late = local.projection.shape[1] in (0, n_features) and not encoder.wide
    # A batch fit that chose fewer anchors for its rows sets a slower growth.
    budget_rows = max(budget / _GROWTH, budget / max(model.n_anchors, 1) * model.n_rows**0.5) ** 2
    is_watched = not model.n_rows and settings.standardize and settings.fit_intercept
    return Plan(
        anchor_budget=budget,
        budget_rows=int(budget_rows) + 1,
        n_settled=len(encoder.keys),
        used_width=used_width,
        n_watched=(encoder.n_dense + 1) * is_watched,
        projects_late=projects_late,
        rate_is_local=bool(model.n_rows and local),
        penalty=max(model.alpha or 0.0, 0.0) * model.n_rows,
    )
