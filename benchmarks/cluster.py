"""Training on Dask: two workers against one, dask-glm, shards, and hosts on a private network.

The `network` part needs Linux, root and iproute2. It makes network namespaces of its own, with no
link to the host's network, and removes them.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, wait
from sklearn.base import clone

import loclin
from benchmarks.scale import LOCLIN, generate, show, write
from benchmarks.sets import load

DASK = str(Path(sys.executable).with_name("dask"))
HOSTS = {"scheduler": "192.0.2.1", "driver": "192.0.2.2", "w1": "192.0.2.3", "w2": "192.0.2.4"}
SCHEDULER = f"tcp://{HOSTS['scheduler']}:8786"


def local_client(n_workers):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=n_workers, threads_per_worker=1, silence_logs=50, **loopback)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def write_shards(folder, n_rows, n_shards=8):
    folder.mkdir()
    for shard in range(n_shards):
        write(folder / f"{shard}.parquet", generate(n_rows // n_shards, seed=shard))
    return folder


def workers(folder, scale):
    """The whole fit, reading and shuffling included, on workers that have loaded the kernels."""
    n_rows, columns = int(16e6 * scale), {"target": "label", "ignore": "amount"}
    data = loclin.scan(write_shards(folder / "rows", n_rows), **columns)
    small = loclin.scan(write_shards(folder / "few", 64_000), **columns)
    svc = loclin.LocallyLinearSVC(solver="lbfgs", max_iter=50, tol=None)
    jobs = {
        "default model, median of five": (loclin.LocallyLinearClassifier(), 5),
        "LL-SVM, 50 L-BFGS steps": (svc, 1),
    }
    seconds = {name: [] for name in jobs}
    for count in (1, 2):
        with local_client(count) as client:
            for name, (model, n_runs) in jobs.items():
                clone(model).set_params(cluster=client, max_iter=2).fit(small)
                fit = clone(model).set_params(cluster=client).fit
                seconds[name].append(np.median([timed(fit, data)[1] for _ in range(n_runs)]))
    rows = [(name, f"{a:.1f} s", f"{b:.1f} s", f"{a / b:.2f}x") for name, (a, b) in seconds.items()]
    show((f"{n_rows:,} Parquet rows", "One worker", "Two workers", "Speed-up"), *rows)


def peer(folder, scale):
    """Logistic regression on covtype, class 2 against the rest, from arrays held by the workers."""
    from dask_glm.algorithms import lbfgs
    from dask_glm.regularizers import L2

    X, y, *_ = load("covtype")
    X[:, :10] = (X[:, :10] - X[:, :10].mean(0)) / X[:, :10].std(0)  # the others are 0 or 1
    X, y = np.column_stack([X, np.ones(len(X))]), (y == 2).astype(float)
    alpha, copies, penalised = 1e-4, max(1, round(4 * scale)), np.arange(55) < 54

    class FreeIntercept(L2):
        def f(self, w):
            return super().f(w * penalised)

        def gradient(self, w):
            return w * penalised

    def objective(w):
        return np.logaddexp(0, (1 - 2 * y) * (X @ w)).mean() + alpha / 2 * w[:-1] @ w[:-1]

    def ours(X, y):
        options = {"solver": "lbfgs", "standardize": False, "alpha": alpha}
        model = loclin.LinearClassifier(cluster=client, **options).fit(X[:, :-1], y)
        return np.append(model.coef_, model.intercept_)

    def theirs(X, y):
        # Its sums are not divided by the rows. This tolerance stops it no later than ours does.
        options = {"lamduh": alpha * len(y), "tol": 1e-5 * len(y), "max_iter": 1000}
        return lbfgs(X, y, regularizer=FreeIntercept(), normalize=False, **options)

    with local_client(2) as client, warnings.catch_warnings(action="ignore"):
        halves = [da.from_array(each, (len(y) // 2 + 1, -1)[: each.ndim]) for each in (X, y)]
        held = client.persist(
            [da.concatenate([each] * copies).map_blocks(np.copy) for each in halves]
        )
        wait(held)
        ours(held[0][::10], held[1][::10])  # loads the kernels
        results = [timed(fit, *held) for fit in (theirs, ours)]
    rows = [
        (name, f"{objective(w):.7f}", f"{seconds:.1f} s", f"{results[0][1] / seconds:.1f}x")
        for name, (w, seconds) in zip(("dask-glm", "loclin"), results, strict=True)
    ]
    show((f"L-BFGS, {len(y) * copies:,} rows, two workers", "Objective", "Time", "Speed-up"), *rows)


def shards(folder, scale):
    X, y, X_test, y_test = load("covtype")
    table = pd.DataFrame(X.astype(int)).rename(columns=str).assign(label=y)
    table = table[:: max(1, round(1 / scale))]
    model = loclin.LocallyLinearClassifier()
    seconds = timed(model.fit, table.drop(columns="label"), table["label"])[1]
    rows = [("one machine", f"{100 * model.score(X_test, y_test):.2f}%", f"{seconds:.1f} s")]
    orders = {"source order": table, "sorted by label": table.sort_values("label", kind="stable")}
    with local_client(4) as client:
        for order, ordered in orders.items():
            for shard, part in enumerate(np.array_split(np.arange(len(table)), 8)):
                ordered.iloc[part].to_csv(folder / f"{shard}.csv", index=False)
            seconds = timed(model.set_params(cluster=client).fit, loclin.scan(folder))[1]
            accuracy = f"{100 * model.score(X_test, y_test):.2f}%"
            rows.append((f"four workers, 8 shards, {order}", accuracy, f"{seconds:.1f} s"))
    show((f"Default model, {len(table):,} covtype rows", "Accuracy", "Time"), *rows)


def namespace(host):
    return f"loclin-{os.getpid()}-{host}"


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def private_network(folder):
    """A scheduler and two workers, each with an address of its own on one bridge."""
    with contextlib.ExitStack() as stack:
        for host in ("switch", *HOSTS):
            ip("netns", "add", namespace(host))
            stack.callback(ip, "netns", "delete", namespace(host))
            ip("-n", namespace(host), "link", "set", "lo", "up")
        switch = "-n", namespace("switch"), "link"
        ip(*switch, "add", "name", "lan", "up", "type", "bridge")
        for host, address in HOSTS.items():
            peer = "peer", "name", "eth0", "netns", namespace(host)
            ip(*switch, "add", "name", host, "up", "master", "lan", "type", "veth", *peer)
            ip("-n", namespace(host), "address", "add", f"{address}/24", "dev", "eth0")
            ip("-n", namespace(host), "link", "set", "eth0", "up")
        worker = "worker", SCHEDULER, "--nthreads", "1", "--no-nanny", "--local-directory", folder
        for host, command in {"scheduler": ["scheduler"], "w1": worker, "w2": worker}.items():
            words = [*command, "--host", HOSTS[host], "--dashboard-address", "127.0.0.1:0"]
            inside = ["ip", "netns", "exec", namespace(host), DASK, *words]
            process = stack.enter_context(subprocess.Popen(inside, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        ready = f"from distributed import Client; Client({SCHEDULER!r}).wait_for_workers(2, 60)"
        ip("netns", "exec", namespace("driver"), sys.executable, "-c", ready)
        yield


def traffic():
    """The bytes that all hosts have sent, and those that the driver has received."""
    links = {
        h: json.loads(ip("-n", namespace(h), "-s", "-j", "link", "show", "eth0")) for h in HOSTS
    }
    sent = sum(link[0]["stats64"]["tx"]["bytes"] for link in links.values())
    return np.array([sent, links["driver"][0]["stats64"]["rx"]["bytes"]])


def network(folder, scale):
    """A round's cost is the difference between a long and a short fit on few rows."""

    def train(data, *options, cluster=("--cluster", SCHEDULER)):
        before, common = traffic(), ["--target", "label", "--ignore", "amount", "--json"]
        words = [LOCLIN, "train", data, "-o", folder / "model", *common, *options, *cluster]
        report = json.loads(ip("netns", "exec", namespace("driver"), *map(str, words)))
        return report, traffic() - before

    def one_round(data, n_rounds, *options, **where):
        """Its seconds and bytes."""
        descent = "--solver", "gd", "--learning-rate", "0.01", "--tol", "none", "--passes"
        short, long = (train(data, *options, *descent, n, **where) for n in (2, 2 + n_rounds))
        seconds, sent = long[0]["seconds"] - short[0]["seconds"], long[1][0] - short[1][0]
        return seconds / n_rounds, sent / n_rounds

    n_rows = int(4e6 * scale)
    data, few = write_shards(folder / "rows", n_rows), write_shards(folder / "few", 64_000)
    test = "--test", write(folder / "test.parquet", generate(100_000, seed=99))
    runs, rounds = [], []
    with private_network(folder):
        for name, options in (
            ("linear", ("--model", "linear", "--solver", "lbfgs")),
            ("default", ()),
        ):
            alone = train(data, *options, *test, cluster=())[0]
            report, (sent, received) = train(data, *options, *test)
            accuracies = (f"{100 * each['accuracy']:.3f}%" for each in (alone, report))
            runs.append((name, *accuracies, f"{sent / 1e6:,.0f} MB", f"{received / 1e6:,.1f} MB"))
        for name in ("linear", "svc"):
            train(few, "--model", name, "--solver", "gd", "--passes", "2")  # loads the kernels
            seconds, sent = one_round(few, 100, "--model", name)
            arithmetic = one_round(data, 20, "--model", name, "--threads", "1", cluster=())[0]
            rounds.append((name, seconds, sent, arithmetic / n_rows))
    heads = "One machine", "Cluster", "All traffic", "Into the driver"
    show((f"{n_rows:,} rows, four addresses", *heads), *runs)
    show(
        ("One batch round", "Over 4 small partitions", "Traffic", "Arithmetic a row"),
        *(
            (n, f"{1e3 * s:.0f} ms", f"{b / 1e3:,.0f} kB", f"{1e9 * a:.0f} ns")
            for n, s, b, a in rounds
        ),
    )
    # A million rows make a partition. At worst one scheduler spends all of their overhead in turn.
    times = 10_000 / 4
    show(
        (
            "Estimate, not measured: a round of 10 billion rows on 100 workers",
            "Arithmetic",
            "Overhead at most",
            "Traffic",
        ),
        *(
            (n, f"{1e8 * a:.0f} s", f"{times * s:.0f} s", f"{times * b / 1e6:,.0f} MB")
            for n, s, b, a in rounds
        ),
    )


PARTS = {"workers": workers, "peer": peer, "shards": shards, "network": network}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every row count")
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), options.scale)


if __name__ == "__main__":
    main()
