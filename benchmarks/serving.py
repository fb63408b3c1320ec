"""The service on loopback, predicting and learning at once, and killed again and again.

python -m benchmarks.serving [--seconds 10] [--clients 8] [--kills 10]
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--kills", type=int, default=10)
    options = parser.parse_args()
    mixed = ["/predict", "/learn"] * (options.clients // 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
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
