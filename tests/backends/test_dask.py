"""These tests run real worker processes, on loopback."""

import os
import socket
import subprocess
import sys
from collections import Counter

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import loclin
from loclin.backends import dask_cluster, dask_dataset
from loclin.backends.dask_dataset import prepare_on_cluster
from loclin.cli.main import run
from loclin.dataset.dataset import prepare
from loclin.errors import DataError, ResourceError, SettingsError
from loclin.io import scan as files
from loclin.rows.select import join_rows
from loclin.settings import Resources, Settings
from loclin.training import checkpoints, replicas
from loclin.training.cross_validation import cross_validate
from loclin.training.fit import fit
from loclin.training.local import rounds
from tests.estimators.test_free_text import reviews
from tests.io.memory.test_dask_collections import check_targets_stay_in_line, merged
from tests.rows.test_exposure import policies
from tests.training.local.test_rounds import count_as_large
from tests.training.test_monotone import worst_step
from tests.twins import have_same_weights, learned_arrays

N = 40_000
WORKER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Worker(sys.argv[1], nthreads=1, host="127.0.0.1", dashboard=False,
                                  dashboard_address="127.0.0.1:0", death_timeout=20) as worker:
        await worker.finished()
asyncio.run(serve())
"""


class Workers:
    def __init__(self):
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        self.scheduler = LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options)
        self.address = self.scheduler.scheduler_address
        self.client = Client(self.address, set_as_default=False)
        self.processes = []

    def kill_one(self):
        process = self.processes.pop()
        process.kill()
        process.wait()

    def resize(self, count, **environment):
        while len(self.processes) > count:
            self.kill_one()
        while len(self.processes) < count:
            command = [sys.executable, "-c", WORKER, self.address]
            options = {"env": os.environ | environment, "stderr": subprocess.DEVNULL}
            self.processes.append(subprocess.Popen(command, **options))
        while len(self.client.nthreads()) != count:
            assert all(process.poll() is None for process in self.processes)
        return self.client

    def close(self):
        while self.processes:
            self.kill_one()
        self.client.close()
        self.scheduler.close()


@pytest.fixture(scope="module")
def workers():
    workers = Workers()
    yield workers
    workers.close()


@pytest.fixture
def spare():
    workers = Workers()
    yield workers
    workers.close()


@pytest.fixture(scope="module")
def table():
    """Sorted by label. A category, a gap and an outlier occur only near the end."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 3)).round(4), columns=["a", "b", "c"])
    frame["y"] = np.where(frame.a * frame.b + frame.c + rng.normal(0, 0.2, N) > 0, "yes", "no")
    frame = frame.sort_values("y", ignore_index=True)
    frame.insert(3, "city", rng.choice(["Oslo", "Lima"], N))
    frame.loc[N - 9 :, "city"], frame.loc[N - 5, "a"], frame.loc[N - 4, "b"] = "Pune", np.nan, 1e9
    return frame


@pytest.fixture(scope="module")
def shards(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for number, rows in enumerate(np.split(np.arange(N), [3000, 3000, 3007, 21_000])):
        table.iloc[rows].to_csv(folder / f"{number}.csv", index=False)
    return str(folder / "*.csv")


def assert_same_weights(found, expected):
    for ours, theirs in zip(learned_arrays(found), learned_arrays(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)


BATCH = [
    Settings(kind="linear", solver="lbfgs"),
    Settings(kind="linear", solver="gd", max_iter=5, shuffle=False, early_stopping=True),
    Settings(kind="svc", solver="lbfgs", n_anchors=8, max_iter=8),
]


def test_replicas_merge_to_as_good_a_model(workers, shards, monkeypatch):
    monkeypatch.setattr(replicas, "_ROWS_A_WEIGHT", 1)
    client, source = workers.resize(4), loclin.scan(shards)
    options = {"effort": "fast", "max_iter": 6}
    alone = loclin.LocallyLinearClassifier(**options).fit(source)
    merged = loclin.LocallyLinearClassifier(cluster=client, **options).fit(source)
    assert len(merged.model_.local.anchors) < 4  # so each set had replicas
    assert merged.score(source) > alone.score(source) - 0.005 > 0.9


@pytest.mark.parametrize("options", [{"effort": "fast"}, {"solver": "adagrad"}])
def test_workers_keep_monotone_constraints(workers, shards, table, options):
    kind = loclin.LocallyLinearClassifier if "effort" in options else loclin.LinearClassifier
    signs = {"a": 1, "c": -1}
    model = kind(cluster=workers.resize(4), monotonic_cst=signs, **options).fit(loclin.scan(shards))
    assert worst_step(model.decision_function, table.drop(columns="y"), signs) == 0


def test_regions_give_one_model_on_any_workers_even_if_one_dies(workers, shards, monkeypatch):
    count_as_large(monkeypatch)
    monkeypatch.setattr(rounds, "_SLICE_ROWS", (6000, 6000))
    source, settings, calls = loclin.scan(shards), Settings(effort="fast", max_iter=7), Counter()

    def progress(stage, fraction):
        calls[stage] += 1
        if (stage, calls[stage]) == ("Training", 12):
            workers.kill_one()

    shaken = fit(source, settings, Resources(cluster=workers.resize(4)), progress=progress)
    assert len(workers.processes) == 3
    steady = loclin.LocallyLinearClassifier(effort="fast", max_iter=7, cluster=workers.client)
    assert_same_weights(shaken, steady.fit(source).model_)
    assert steady.score(source) > 0.93


def test_the_driver_needs_no_memory_for_a_round(workers, shards, monkeypatch):
    count_as_large(monkeypatch)
    monkeypatch.setattr("loclin.training.local.fit.most_blocks_a_round", lambda *_: 10**6)
    source, options = loclin.scan(shards), {"effort": "fast", "max_iter": 1}
    with pytest.raises(ResourceError, match="too small"):
        loclin.LocallyLinearClassifier(**options).fit(source)
    model = loclin.LocallyLinearClassifier(cluster=workers.resize(1), **options).fit(source)
    assert model.score(source) > 0.9


@pytest.mark.parametrize("solver", ["sgd", "minibatch", "adagrad"])
def test_stochastic_solvers_reach_the_optimum(workers, shards, solver):
    source = loclin.scan(shards)
    best = loclin.LinearClassifier(solver="lbfgs").fit(source)
    merged = loclin.LinearClassifier(solver=solver, max_iter=6, cluster=workers.resize(4)).fit(
        source
    )
    np.testing.assert_allclose(merged.coef_[0, :3], best.coef_[0, :3], atol=0.06)
    assert merged.history_.pass_losses[-1] == pytest.approx(best.history_.pass_losses[-1], rel=0.02)


@pytest.mark.parametrize("validation", ["random", "last"])
def test_workers_hold_out_the_same_groups(workers, validation):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(20_000, 3)), np.arange(20_000) // 7
    y, client = X[:, 0] + rng.normal(size=len(X)), workers.resize(4)
    options = {"early_stopping": True, "validation": validation, "max_iter": 3, "solver": "gd"}
    alone = loclin.LinearRegressor(**options).fit(X, y, groups=groups)
    shared = loclin.LinearRegressor(cluster=client, **options)
    shared.fit(da.from_array(X, 6000), y, groups=groups)
    np.testing.assert_allclose(shared.history_.held_out, alone.history_.held_out, rtol=1e-5)
    local = loclin.LocallyLinearRegressor(effort="fast", validation=validation, cluster=client)
    assert local.fit(X, y, groups=groups).score(X, y) > 0.45


def test_workers_cut_the_same_folds(workers, shards):
    settings = Settings(kind="linear", task="classification", solver="gd", max_iter=2)
    alone, shared = (
        cross_validate(loclin.scan(shards), settings, Resources(cluster=cluster), 2)
        for cluster in (None, workers.resize(4))
    )
    assert shared["folds"] == [pytest.approx(fold, rel=1e-3) for fold in alone["folds"]]


@pytest.mark.parametrize("blur", [0, 0.01])
def test_workers_keep_duplicates_in_one_fold(workers, tmp_path, blur):
    rng, subject = np.random.default_rng(0), np.arange(600) % 120
    rows = rng.normal(size=(120, 7))[subject] + blur * rng.normal(size=(600, 7))
    for part, each in enumerate(np.split(rows, 2)):
        path = tmp_path / f"{part}.csv"
        np.savetxt(path, each, delimiter=",", header="a,b,c,d,e,f,y", comments="")
    source, settings = loclin.scan(tmp_path / "*.csv"), Settings(kind="linear", task="regression")
    cv = cross_validate(source, settings, Resources(cluster=workers.resize(4)), 2)
    assert cv["repeats_kept_together"]
    assert [fold["rows"] for fold in cv["folds"]] == [300, 300]


def test_workers_use_the_exposure_and_the_weights(workers, tmp_path):
    X, y, _ = policies("tweedie")
    X.assign(w=(weights := np.where(X.age > 0, 5, 1)), y=y).to_csv(tmp_path / "a.csv", index=False)
    source = loclin.scan(tmp_path / "a.csv", weight="w")
    options = {"loss": "tweedie", "exposure": "years", "cluster": workers.resize(4)}
    alone = loclin.LinearRegressor(**options | {"cluster": None}).fit(X, y, weights)
    shared = loclin.LinearRegressor(**options).fit(source)
    np.testing.assert_allclose(shared.predict(source), alone.predict(X), rtol=1e-4)
    assert shared.score(source) == pytest.approx(alone.score(X, y, weights), rel=1e-4)
    local = loclin.LocallyLinearRegressor(effort="fast", **options).fit(source)
    assert weights @ local.predict(X) == pytest.approx(weights @ y, rel=0.02)
    for model in (shared, local):
        lower, upper = (bounds := model.predict_interval(source)).T
        np.testing.assert_allclose(bounds, model.predict_interval(X), rtol=1e-4)
        assert 0.89 < np.average((lower <= y) & (y <= upper), weights=weights) < 0.97


def test_a_killed_worker_costs_no_correctness(workers, shards):
    client, calls = workers.resize(4), Counter()

    def progress(stage, fraction):
        calls[stage] += 1
        if (stage, calls[stage]) == ("Training", 3):
            workers.kill_one()

    model = fit(loclin.scan(shards), BATCH[0], Resources(cluster=client), progress=progress)
    assert len(workers.processes) == 3
    assert_same_weights(model, fit(loclin.scan(shards), BATCH[0], Resources()))


@pytest.mark.parametrize("count", [4, 2, 1])
def test_batch_solvers_match_one_machine(workers, shards, count):
    resources = Resources(cluster=workers.resize(count))
    for settings in BATCH:
        model = fit(loclin.scan(shards), settings, resources)
        assert_same_weights(model, fit(loclin.scan(shards), settings, Resources()))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_parts_of_one_file_shuffle_in_stages_into_one_machines_order(
    workers, table, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(files, "PARTITION_BYTES", 200_000)
    monkeypatch.setattr(dask_dataset, "_FAN", 2)
    path = tmp_path / f"rows{suffix}"
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_parquet(
        path, row_group_size=4000
    )
    source, resources = loclin.scan(path), Resources(cluster=workers.resize(1))
    assert len(source.partitions()) > 2
    with (
        prepare(source, Settings(), Resources()) as here,
        prepare_on_cluster(source, Settings(), resources, progress=lambda *_: None) as there,
    ):
        assert there.encoder.category_names == here.encoder.category_names
        assert (there.counts, there.notes) == (here.counts, here.notes)
        ours, theirs = (join_rows(list(each.hold_out(9000)[0].blocks)) for each in (there, here))
        for found, expected in zip(
            [*ours.rows, *ours[1:3]], [*theirs.rows, *theirs[1:3]], strict=True
        ):
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_new_driver_resumes_from_the_checkpoint(workers, shards, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_PAUSE_PER_WRITE", 0)
    workers.resize(1)
    arguments = (
        loclin.scan(shards),
        Settings(effort="fast", max_iter=3),
        Resources(cluster=workers.address),
    )

    def die_midway(stage, fraction):
        if stage == "Training" and fraction > 0.5:
            raise SystemExit

    with pytest.raises(SystemExit):
        fit(*arguments, progress=die_midway, checkpoint=tmp_path / "point")
    assert (tmp_path / "point").exists()
    resumed = fit(*arguments, checkpoint=tmp_path / "point", resume=True)
    assert have_same_weights(resumed, fit(*arguments))


def test_predict_and_evaluate_give_what_one_machine_gives(workers, shards, tmp_path, capfd):
    workers.resize(1)
    loclin.LinearClassifier().fit(loclin.scan(shards)).save(model := tmp_path / "model")
    for command in (["predict", "--proba", "--keep", "city"], ["evaluate"]):
        outputs = []
        for cluster in ([], ["--cluster", workers.address]):
            with pytest.raises(SystemExit, match="0"):
                run([*command, str(model), shards, *cluster])
            outputs.append(capfd.readouterr())
        assert outputs[0] == outputs[1]
        assert "yes" in outputs[0].out


def test_segments_costs_and_effects_are_those_of_one_machine(workers, table, shards, tmp_path):
    model, files = loclin.LinearClassifier().fit(loclin.scan(shards)), loclin.scan(shards)
    options = {"by": "b", "costs": (1, 3)}
    alone, effects = model.evaluate(files, **options), model.effects(files, "city")["city"]
    model.set_params(cluster=workers.resize(1))
    for given in (files,), (table, "y"), (dd.from_pandas(table, npartitions=3), "y"):
        shared = model.evaluate(*given, **options)
        assert shared["cheapest_threshold"] == alone["cheapest_threshold"]
        for key in "value", "rows", "accuracy":
            assert [s[key] for s in shared["segments"]] == [s[key] for s in alone["segments"]]
    model.save(path := tmp_path / "model")
    with pytest.raises(SystemExit, match="0"):
        run(
            [
                "explain",
                str(path),
                shards,
                "--effects",
                str(tmp_path / "e.csv"),
                "--cluster",
                workers.address,
                "-o",
                str(tmp_path / "all.csv"),
            ]
        )
    written = pd.read_csv(tmp_path / "e.csv").query("column == 'city'")
    for found in written, model.effects(files, "city")["city"]:
        assert sorted(found["rows"]) == sorted(effects["rows"])
        assert sorted(found["prediction"]) == pytest.approx(sorted(effects["prediction"]), abs=0.04)


def test_drift_is_judged_on_all_parts_together(workers, table, shards, tmp_path, capfd):
    X = table.drop(columns="y").assign(b=table.b - 1)
    loclin.LinearClassifier(max_iter=1).fit(X, table.y).save(model := tmp_path / "model")
    workers.resize(1)
    for command in "predict", "evaluate":
        with pytest.raises(SystemExit, match="0"):
            run([command, str(model), shards, "--cluster", workers.address])
        (note,) = (line for line in capfd.readouterr().err.splitlines() if "Drift" in line)
        assert note.startswith("Drift from training: 'b' (above")
        assert note.count("now") == 1


def test_python_takes_arrays_and_dask_collections(workers, table):
    client = workers.resize(1)
    frame = dd.from_pandas(table, npartitions=3)
    numbers, y = table[["a", "b", "c"]].to_numpy(), (table.y == "yes").to_numpy()
    for plain, lazy in (
        ((table.drop(columns="y"), table.y), (frame.drop(columns="y"), frame.y)),
        ((numbers, y), (da.from_array(numbers, (15_000, 2)), da.from_array(y, 7000))),
    ):
        expected = loclin.LinearClassifier().fit(*plain).decision_function(plain[0])
        for cluster, data in ((client, plain), (client, lazy), (None, lazy)):
            model = loclin.LinearClassifier(cluster=cluster).fit(*data)
            np.testing.assert_allclose(model.decision_function(data[0]), expected, atol=1e-5)
        assert model.score(*lazy) == pytest.approx(model.score(*plain))


def test_a_bad_row_on_a_worker_is_located(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PARTITION_BYTES", 10**6)
    (tmp_path / "rows.libsvm").write_text("1 1:0.5\n-1 2:0.5\n" * 150_000 + "1 3:\n")
    with pytest.raises(DataError, match=r"rows\.libsvm, line 300001"):
        fit(loclin.scan(tmp_path / "rows.libsvm"), BATCH[0], Resources(cluster=workers.resize(1)))


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs Linux")
def test_a_path_that_workers_cannot_see_is_named(workers, tmp_path, monkeypatch):
    resources = Resources(cluster=workers.resize(1))
    (tmp_path / "rows.csv").write_text("1,0\n2,1\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ResourceError, match=r"cannot see /proc/self/cwd/rows\.csv"):
        fit(loclin.scan("/proc/self/cwd/rows.csv"), BATCH[0], resources)


def test_losing_every_worker_or_the_scheduler_never_hangs(spare, monkeypatch):
    monkeypatch.setattr(dask_cluster, "TIMEOUT_SECONDS", 1)
    with pytest.raises(ResourceError, match="has no workers"):
        dask_cluster.Cluster(spare.client)
    cluster = dask_cluster.Cluster(spare.resize(1))
    spare.resize(0)
    stranded = cluster.submit(int, lane=0)
    with pytest.raises(ResourceError, match="all gone"):
        cluster.gather([stranded])
    spare.resize(1)
    assert cluster.gather([stranded]) == [0]
    spare.resize(0)
    waiting = cluster.submit(int)
    spare.scheduler.close()
    with pytest.raises(ResourceError, match="was lost"):
        cluster.gather([waiting])


@pytest.mark.parametrize("package", ["loclin", "pyarrow"])
def test_another_version_on_a_worker_is_refused(package, spare, tmp_path):
    (tmp_path / f"{package}-0.0.1.dist-info").mkdir()
    metadata = f"Name: {package}\nVersion: 0.0.1\n"
    (tmp_path / f"{package}-0.0.1.dist-info/METADATA").write_text(metadata)
    with pytest.raises(ResourceError, match=rf"worker at tcp://\S+ has {package} 0\b"):
        dask_cluster.Cluster(spare.resize(1, PYTHONPATH=str(tmp_path)))


def test_a_scheduler_that_is_not_there_is_an_error(shards, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(ResourceError, match=f"Cannot reach a Dask scheduler at {address}"):
            fit(loclin.scan(shards), BATCH[0], Resources(cluster=address))
    with pytest.raises(SettingsError, match="must be local or an address"):
        fit(loclin.scan(shards), BATCH[0], Resources(cluster="loacl"))


def test_a_local_cluster_listens_on_loopback_only_and_leaves_nothing(tmp_path):
    this, environment = psutil.Process(), dict(os.environ)
    before = {each.laddr for each in this.net_connections()}
    with dask_cluster.connect("local", 1, str(tmp_path)) as cluster:
        (worker,) = map(psutil.Process, cluster.gather([cluster.submit(os.getpid)]))
        sockets = [each for process in (this, worker) for each in process.net_connections()]
        listening = {each.laddr for each in sockets if each.status == "LISTEN"} - before
        assert {address.ip for address in listening} == {"127.0.0.1"}
    assert not worker.is_running()
    assert not list(tmp_path.iterdir())
    assert dict(os.environ) == environment


def test_without_a_cluster_dask_is_not_imported(shards, tmp_path):
    script = (
        "import atexit, sys; from loclin.cli.main import main;"
        "atexit.register(lambda: print({'dask', 'distributed'} & set(sys.modules))); main()"
    )
    arguments = ["train", shards, "-o", tmp_path / "model", "--model", "linear"]
    output = subprocess.run(
        [sys.executable, "-c", script, *arguments], check=True, capture_output=True
    )
    assert output.stdout.strip() == b"set()"


def test_free_text_is_counted_and_learned_across_workers(workers, tmp_path):
    X, y = reviews(6000)
    X.loc[[0, 2000, 4000], "review"] += " thrice"  # once in each shard
    for start in range(0, 6000, 2000):
        X.assign(y=y)[start : start + 2000].to_csv(tmp_path / f"{start}.csv", index=False)
    source, options = loclin.scan(str(tmp_path / "*.csv")), {"effort": "fast"}
    alone = loclin.LocallyLinearClassifier(**options).fit(source)
    merged = loclin.LocallyLinearClassifier(cluster=workers.resize(1), **options).fit(source)
    np.testing.assert_array_equal(merged.model_.encoder.keys, alone.model_.encoder.keys)
    assert merged.score(*reviews(300, seed=1)) > 0.95


def test_workers_learn_and_score_vectors(workers, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(600, 5))
    rows = pd.DataFrame({"v": list(vectors), "y": vectors @ np.arange(5)})
    for start in (0, 300):
        rows[start : start + 300].to_json(tmp_path / f"{start}.jsonl", orient="records", lines=True)
    source = loclin.scan(str(tmp_path / "*.jsonl"), target="y")
    model = loclin.LinearRegressor(cluster=workers.resize(2)).fit(source)
    np.testing.assert_allclose(model.coef_, np.arange(5), atol=0.01)
    np.testing.assert_allclose(model.predict(source), rows.y, atol=0.05)


def test_workers_keep_targets_with_the_rows_of_a_merge(workers):
    check_targets_stay_in_line(merged(), cluster=workers.resize(2))


def test_an_adaptive_cluster_grows_from_no_workers():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, protocol="tcp://", **options
    ) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        X = np.arange(200.0).reshape(-1, 1)
        model = loclin.LinearRegressor(cluster=cluster.scheduler_address).fit(X, 2 * X[:, 0])
    assert model.coef_ == pytest.approx([2], abs=0.01)
