"""Cross-validation: a whole fit for each fold, scored on rows that it was not trained on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from loclin.errors import DataError
from loclin.io.source import Source
from loclin.model_selection.duplicate_folds import duplicate_folds
from loclin.model_selection.kfold import FoldRows, plan_folds
from loclin.pool import one_blas_thread
from loclin.progress import Progress, silent
from loclin.scoring.evaluate import evaluate
from loclin.scoring.figures import FIGURES
from loclin.scoring.predict import threads_within
from loclin.settings import Resources, Settings
from loclin.training.compatibility import read_for
from loclin.training.fit import dataset_of, fit

Figures = dict[str, Any]


def cross_validate(
    source: Source,
    settings: Settings,
    resources: Resources,
    n_folds: int,
    *,
    given: Source | None = None,
    progress: Progress = silent,
    tell: Callable[[str], None] = lambda note: None,
) -> Figures:
    """Return each metric's mean, standard deviation, baseline, and value in each fold.

    The settings must name the task, or each fold would infer its own.
    """
    source, cluster = read_for(source, settings), resources.cluster
    progress("Reading", None)
    parts = [source] if cluster is None else source.partitions()
    folds = plan_folds(parts, n_folds, settings, resources.threads)
    if folds.groups is None and folds.cuts is None:
        with dataset_of(source, settings, resources, progress) as dataset, one_blas_thread():
            folds = folds.keeping(duplicate_folds(dataset, n_folds))
    if folds.repeats:
        tell(
            "Cross-validation: rows repeat, as copies or as snapshots of one subject "
            f"({folds.repeats.duplicates.size:.1f} rows each), so those stay in one fold. "
            "To say which rows belong together, give --group."
        )
    summaries: list[Figures] = []
    for fold in range(n_folds):
        name = f"Fold {fold + 1} of {n_folds}"

        def shown(stage: str, fraction: float | None, name: str = name) -> None:
            progress(f"{name}: {stage.lower()}", fraction)

        learned, scored = (FoldRows(source, folds, fold, scored=each) for each in (False, True))
        try:
            model = fit(learned, settings, resources, given=given, progress=shown)
            threads = threads_within(model, resources)
            summary = evaluate(model, scored, threads, None, shown, cluster).summary()
        except DataError as error:
            raise DataError(f"{name}: " + error.args[0]) from None
        summaries.append(summary | {"training_rows": model.n_rows})
    return {
        "rows": sum(each["rows"] for each in summaries),
        "weighted": summaries[0]["weighted"],
        "repeats_kept_together": folds.repeats is not None,
        **_over_folds(summaries, np.mean),
        "std": _over_folds(summaries, np.std),
        "baseline": _over_folds([each["baseline"] for each in summaries], np.mean),
        "folds": [
            {key: each[key] for key in ("rows", "training_rows", *FIGURES) if key in each}
            for each in summaries
        ],
    }


def _over_folds(summaries: list[Figures], statistic: Any) -> dict[str, float]:
    """Aggregate each metric over the folds that have it. A fold of one class has no AUC."""
    found = {key: [each[key] for each in summaries if each.get(key) is not None] for key in FIGURES}
    return {key: float(statistic(values)) for key, values in found.items() if values}
