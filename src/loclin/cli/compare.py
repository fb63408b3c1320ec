"""loclin compare"""

from dataclasses import asdict, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

from loclin.cli import results
from loclin.cli.options import Columns, Data, Json, Machine, Reading, Test, option
from loclin.cli.terminal import show_json, working
from loclin.errors import SettingsError
from loclin.progress import say
from loclin.settings import Settings, Task


def compare(
    data: Data,
    columns: Columns,
    reading: Reading,
    machine: Machine,
    test: Test = None,
    task: Annotated[Task | None, option("", "Inferred from the target.")] = None,
    standardize: Annotated[
        bool, option("", "Off: the LL-SVM and the peers get the raw values.")
    ] = True,
    gamma: Annotated[float | None, option("X", "The RBF kernel's. Default: from the data.")] = None,
    cost: Annotated[float, option("C", "The kernel SVM's C.")] = 10,
    kernel_rows: Annotated[
        int, option("N", "The most rows that the kernel SVM trains on.", min=2)
    ] = 20_000,
    seed: Annotated[int, option("N", "For the split and the models.")] = 0,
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

    from loclin.cli.comparison import boosted_peers, cached_split, try_ours, try_peer
    from loclin.dataset.dataset import prepare
    from loclin.training.fit import notes_on

    with working() as progress:
        progress("Reading", None)
        sources = [reading.scan(data, columns).for_task(task)]
        if test:
            sources.append(reading.scan(test).conform(sources[0].schema, need_target=True))
        train, held_out = cached_split(sources, resources, seed)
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
        for name, (prefix, fitting, predicting) in boosted_peers(resources.threads, seed).items():
            if not find_spec(name.lower()):
                say(f"{name} is not installed, so it is left out.")
                continue
            progress(name, None)
            suffix = "Classifier" if is_classes else "Regressor"
            peer = getattr(import_module(name.lower()), prefix + suffix)(**fitting)
            trials.append(try_peer(name, peer, encoder, train, held_out, **predicting))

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
