"""loclin compare"""

from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from loclin.cli import results
from loclin.cli.options import Columns, Data, Json, Machine, Reading, Test
from loclin.cli.terminal import show_json, working
from loclin.errors import DataError, SettingsError
from loclin.progress import say
from loclin.settings import Resources, Settings, Task

if TYPE_CHECKING:
    from loclin.dataset.cached import CachedRows

_MOST_HELD_OUT = 20_000  # enough to tell models apart, and the kernel SVM predicts slowly
_COPIES = 8  # of the rows at once: raw, split, encoded, and the peers' own


def compare(
    data: Data,
    columns: Columns,
    reading: Reading,
    machine: Machine,
    test: Test = None,
    task: Annotated[Task | None, typer.Option(help="Inferred from the target.")] = None,
    standardize: Annotated[
        bool, typer.Option(help="Off: the LL-SVM and the peers get the raw values.")
    ] = True,
    gamma: Annotated[
        float | None, typer.Option(metavar="X", help="The RBF kernel's. Default: from the data.")
    ] = None,
    cost: Annotated[float, typer.Option(metavar="C", help="The kernel SVM's C.")] = 10,
    kernel_rows: Annotated[
        int, typer.Option(metavar="N", min=2, help="The most rows that the kernel SVM trains on.")
    ] = 20_000,
    seed: Annotated[int, typer.Option(metavar="N", help="For the split and the models.")] = 0,
    json: Json = False,
) -> None:
    """Race our models against a kernel SVM, LightGBM and CatBoost.

    All get one split: --test, or a random fifth of the rows. The last two join if installed.
    """
    settings, resources = Settings(task=task, seed=seed), machine.resources()
    if not (cost > 0 and (gamma is None or gamma > 0)):
        raise SettingsError("--cost and --gamma must be positive")

    import numpy as np
    from sklearn.svm import SVC, SVR

    from loclin.cli.comparison import try_ours, try_peer
    from loclin.dataset.dataset import prepare
    from loclin.training.fit import notes_on

    with working() as progress:
        progress("Reading", None)
        train, held_out = _split(data, test, columns, reading, resources, settings)
        with prepare(train, replace(settings, standardize=standardize), resources) as dataset:
            encoder = dataset.encoder
            say(*notes_on(dataset))
        is_classes = encoder.task == "classification"
        settings = replace(settings, task=encoder.task)
        published = replace(settings, kind="svc", coding="reconstruction", standardize=standardize)
        linear = replace(settings, kind="linear", loss="squared_hinge" if is_classes else None)
        ours = {"linear": linear, "LL-SVM": published, "default": settings}
        if not is_classes:
            del ours["LL-SVM"]

        trials = []
        for name, chosen in ours.items():
            progress(f"loclin {name}", None)
            trials.append(try_ours(f"loclin {name}", chosen, train, held_out, resources))
        progress("RBF kernel SVM", None)
        if train.n_rows > kernel_rows:
            say(f"The kernel SVM trains on a random {kernel_rows:,} of {train.n_rows:,} rows.")
        few, _ = train.split(kernel_rows, np.random.default_rng(seed))
        svm = (SVC if is_classes else SVR)(C=cost, gamma=gamma or "scale")
        trials.append(try_peer("RBF kernel SVM", svm, encoder, few, held_out))
        if find_spec("lightgbm"):
            from lightgbm import LGBMClassifier, LGBMRegressor

            progress("LightGBM", None)
            kind = LGBMClassifier if is_classes else LGBMRegressor
            trees = kind(n_jobs=resources.threads, random_state=seed, verbose=-1)
            trials.append(try_peer("LightGBM", trees, encoder, train, held_out))
        else:
            say("LightGBM is not installed, so it is left out.")
        if find_spec("catboost"):
            from catboost import CatBoostClassifier, CatBoostRegressor

            progress("CatBoost", None)
            trees = (CatBoostClassifier if is_classes else CatBoostRegressor)(
                thread_count=resources.threads,
                random_seed=seed,
                logging_level="Silent",
                allow_writing_files=False,
            )
            trials.append(
                try_peer(
                    "CatBoost", trees, encoder, train, held_out, thread_count=resources.threads
                )
            )
        else:
            say("CatBoost is not installed, so it is left out.")

    figure = "accuracy" if is_classes else "rmse"
    if json:
        models = [asdict(trial) for trial in trials]
        for model in models:
            model[figure] = model.pop("score")
        sizes = {"rows": train.n_rows, "test_rows": held_out.n_rows}
        show_json(sizes | {figure: models[len(ours) - 1][figure], "models": models})
    else:
        say(f"Scored on {held_out.n_rows:,} rows.")
        results.show_trials(trials, figure)


def _split(
    data: list[str],
    test: list[str] | None,
    columns: Columns,
    reading: Reading,
    resources: Resources,
    settings: Settings,
) -> tuple["CachedRows", "CachedRows"]:
    import numpy as np

    from loclin.dataset.cached import cache_rows

    rng = np.random.default_rng(settings.seed)
    sources = [reading.scan(data, columns).for_task(settings.task)]
    if test:
        sources.append(reading.scan(test).conform(sources[0].schema, need_target=True))
    parts = []
    for source in sources:
        rows, n_read = cache_rows(source, resources.memory // _COPIES, resources.threads, rng)
        if rows.n_rows < n_read:
            say(f"Using a random {rows.n_rows:,} of {n_read:,} rows; a larger --memory uses more.")
        parts.append(rows)
    if not test:
        parts = list(parts[0].split(min(parts[0].n_rows // 5, _MOST_HELD_OUT), rng, by_group=True))[
            ::-1
        ]
    if not parts[1].n_rows:
        raise DataError("there are too few rows to score the models on")
    return parts[0], parts[1]
