"""A large click log in Parquet files, through the `loclin` command: one machine and two workers."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.problems import TEST_ROWS, generator
from benchmarks.scale import LOCLIN, costs, run, show, train

SHARD_ROWS = 1_500_000
PLACES = {"machine": (), "workers": ("--cluster", "local", "--threads", "2")}


def write(path, n_rows, seed):
    X, y, _ = generator("clicks")(n_rows, seed)
    X.assign(click=y).to_parquet(path, index=False, row_group_size=250_000)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", default=list(PLACES), help=", ".join(PLACES))
    parser.add_argument("--rows", type=float, default=30e6)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        (data := Path(name, "rows")).mkdir()
        test, model = write(Path(name, "test.parquet"), TEST_ROWS, 1), Path(name, "model")
        for shard in range(round(options.rows / SHARD_ROWS)):
            write(data / f"{shard}.parquet", SHARD_ROWS, 2 + shard)
        train(test, model)  # compiles, if need be
        for place in options.places:
            trained = train(data, model, *PLACES[place])
            scores = json.loads(run(LOCLIN, "evaluate", model, test, "--json").output)
            rows.append((place, *costs(trained), f"{scores['auc']:.4f}"))
    show((f"{options.rows:,.0f} rows", "Time", "Peak memory", "AUC"), *rows)


if __name__ == "__main__":
    main()
