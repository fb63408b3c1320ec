"""The service on loopback, predicting and learning at once, replaced, and killed many times.

python -m benchmarks.serving [--seconds 10] [--clients 8] [--kills 10] [--memory]
"""

import argparse
import asyncio
import hashlib
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

import loclin

PROGRAM = str(Path(sys.executable).with_name("loclin"))
X = np.random.default_rng(0).normal(size=(20_000, 8)).round(3)
Y = X[:, 0] * X[:, 1] > 0


@contextmanager
def serving(path, *options):
    command = [PROGRAM, "serve", path, "--port", "0", *options]
    environment = os.environ | {"LOCLIN_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            found = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            yield process, int(next(filter(None, found))[1])
        finally:
            process.kill()


async def client(port, route, n_rows, until, times, counts):
    """One connection that waits for each answer. A client library would be the bottleneck."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while (start := time.perf_counter()) < until:
            first = counts[route, "sent"] * n_rows % (len(X) - n_rows)
            body = {"rows": X[first : first + n_rows].tolist()}
            body |= {"targets": Y[first : first + n_rows].tolist()} if route == "/learn" else {}
            text = "" if route == "/health" else json.dumps(body)
            writer.write(
                f"{'POST' if text else 'GET'} {route} HTTP/1.1\r\nHost: localhost\r\n"
                f"Content-Type: application/json\r\n"
                f"Content-Length: {len(text)}\r\n\r\n{text}".encode()
            )
            counts[route, "sent"] += 1
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            times.append(time.perf_counter() - start)
            counts[route, "ok"] += head.startswith(b"HTTP/1.1 200")
            counts["known"] = max(counts["known"], json.loads(answer).get("rows", 0))
    writer.close()


async def load(port, routes, n_rows, seconds, kill=None):
    times, counts = {route: [] for route in routes}, Counter()
    if kill:
        asyncio.get_running_loop().call_later(seconds, kill)
    until = time.perf_counter() + seconds + 5 * bool(kill)
    await asyncio.gather(*(client(port, r, n_rows, until, times[r], counts) for r in routes))
    return times, counts


async def replace_under_load(port, path, contents, n_clients):
    """Overwrite the file in place, the worst way, and wait each time until it is served."""
    times, counts, waits = [], Counter(), []
    clients = [
        asyncio.create_task(client(port, "/predict", 1, np.inf, times, counts))
        for _ in range(n_clients)
    ]
    for content in contents:
        path.write_bytes(content)
        start, name = time.perf_counter(), hashlib.sha256(content).hexdigest()[:16]
        while await asyncio.to_thread(served_id, port) != name:
            await asyncio.sleep(0.02)
        waits.append(time.perf_counter() - start)
    n_cut_off = sum(task.done() for task in clients)
    return times, len(times) - counts["/predict", "ok"] + n_cut_off, waits


def served_id(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return json.load(connection.getresponse())["model"]["id"]


def replacements(path, n_clients, count=20):
    model, contents = loclin.load(path), []
    for at in range(count):
        model.learn_one(X[at], Y[at])
        model.save(draft := path.with_name("next"))
        contents.append(draft.read_bytes())
    with serving(path, "--read-only") as (_, port):
        times, errors, waits = asyncio.run(replace_under_load(port, path, contents, n_clients))
    print("\n| Replacements | Requests | Errors | p99 ms | Median seconds until served |")
    print("|---|---|---|---|---|")
    p99 = 1e3 * np.percentile(times, 99)
    print(f"| {count} | {len(times):,} | {errors} | {p99:.1f} | {np.median(waits):.2f} |")


def memory(path, n_requests=5000):
    """Send each route its requests in turn, and read the service's memory from its own metrics."""
    loclin.LocallyLinearClassifier().fit(X[:5000], Y[:5000] ^ (X[:5000, 2] > 1)).save(path)
    marks = n_requests // 50, n_requests // 2, n_requests
    print("| Route | " + " | ".join(f"MB after {mark:,}" for mark in marks) + " |")
    print("|---|---|---|---|")
    with serving(path) as (_, port), closing(http.client.HTTPConnection("127.0.0.1", port)) as link:

        def ask(route, body=None):
            text, headers = body and json.dumps(body), {"Content-Type": "application/json"}
            link.request("POST" if body else "GET", route, text, headers)
            answer = link.getresponse()
            assert answer.status == 200, route
            return answer.read()

        for route in (
            "/predict",
            "/learn",
            "/explain",
            "/health",
            "/metrics",
            "/docs",
            "/openapi.json",
        ):
            sizes = []
            for at in range(1, n_requests + 1):
                rows = {"rows": [X[at].tolist()]}
                bodies = {
                    "/predict": rows,
                    "/explain": rows,
                    "/learn": rows | {"targets": [bool(Y[at])]},
                }
                ask(route, bodies.get(route))
                if at in marks:
                    found = re.search(rb"\nprocess_resident_memory_bytes (\S+)", ask("/metrics"))
                    sizes.append(f"{float(found[1]) / 1e6:.1f}")
            print(f"| `{route}` | {' | '.join(sizes)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--memory", action="store_true", help="Measure only that, on Linux.")
    options = parser.parse_args()
    mixed = ["/predict", "/learn"] * (options.clients // 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        if options.memory:
            memory(path)
            return
        loclin.LocallyLinearClassifier(track_drift=True).partial_fit(X, Y).save(path)
        print(f"| {len(mixed)} clients | Route | Requests a second | Median ms | p99 ms | Errors |")
        print("|---|---|---|---|---|---|")
        with serving(path, "--save-every", "2") as (_, port):
            for name, routes, n_rows in [
                ("The framework alone", ["/health"] * len(mixed), 0),
                ("One row a request", mixed, 1),
                ("100 rows a request", mixed, 100),
            ]:
                times, counts = asyncio.run(load(port, routes, n_rows, options.seconds))
                for route, own in times.items():
                    median, p99 = 1e3 * np.percentile(own, [50, 99])
                    rate, errors = (
                        len(own) / options.seconds,
                        counts[route, "sent"] - counts[route, "ok"],
                    )
                    print(
                        f"| {name} | {route} | {rate:,.0f} | {median:.1f} | {p99:.1f} | {errors} |"
                    )

        replacements(path, options.clients)

        lives = []  # the rows known at each start, then those acknowledged and those sent
        for seconds in np.random.default_rng(0).uniform(0.3, 1, options.kills + 1):
            with serving(path, "--save-every", "0.1") as (process, port):
                known = asyncio.run(load(port, ["/health"], 0, 0.2))[1]["known"]
                counts = asyncio.run(load(port, mixed, 1, seconds, process.kill))[1]
                lives.append([known, counts["/learn", "ok"], counts["/learn", "sent"]])
        kept, (_, acknowledged, sent) = np.diff(np.array(lives)[:, 0]), np.array(lives)[:-1].T
        lost, doubled = (np.maximum(gaps, 0).sum() for gaps in (acknowledged - kept, kept - sent))
        print(
            "\n| kill -9 under load | Rows acknowledged | Lost | Learned twice |\n|---|---|---|---|"
        )
        print(f"| {options.kills} times | {acknowledged.sum():,} | {lost} | {doubled} |")


if __name__ == "__main__":
    main()
