"""loclin predict"""

import itertools
import sys
from pathlib import Path
from typing import Annotated

import typer

from loclin.cli import options, results
from loclin.cli.options import ClusterAddress, Data, Machine, ModelFile, Reading
from loclin.cli.terminal import counting, working
from loclin.progress import say


def predict(
    model_file: ModelFile,
    data: Data,
    reading: Reading,
    machine: Machine,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .tsv or .parquet. Default: stdout."
        ),
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None,
        typer.Option(metavar="COVERAGE", help="Add bounds that hold this share, such as 0.9."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy to the output, such as an id. Repeat for more."),
    ] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    cluster: ClusterAddress = None,
) -> None:
    """Write one prediction for each row, in order.

    For example: loclin predict churn.loclin new.csv --keep id --proba -o scores.csv
    """
    resources = machine.resources()

    from loclin.model.file.storage import load
    from loclin.scoring.decisions import decision_for
    from loclin.scoring.drift import counting_drift
    from loclin.scoring.output import Tabulator, write_tables
    from loclin.scoring.predict import map_scores, threads_within

    model = load(model_file)
    threads = threads_within(model, resources)
    decision = decision_for(model, positive, threshold)
    if threshold is not None:
        label = str(model.encoder.classes[decision.positive])
        say(f"Predicting {label!r} where its probability is at least {threshold:g}.")
    tabulate = Tabulator(model, keep or [], proba, decision, interval)
    source = reading.scan(data).conform(model.encoder.schema, need_target=False, keep=keep or [])
    output = None if str(output) in ("-", "/dev/stdout") else output
    if output:
        results.refuse_overwriting(output, [model_file, *source.paths])

    has_bar = output is not None or not sys.stdout.isatty()
    with (
        counting() as counts,
        counting_drift(model, counts) as sample,
        working(bar=has_bar) as progress,
    ):
        tables = map_scores(
            model, source, tabulate, threads, counts, progress, cluster, sample=sample
        )
        first = next(tables, None) or tabulate.empty()
        n_rows = write_tables(itertools.chain([first], tables), output)
    if output:
        say(f"Saved {output}; rows: {n_rows:,}.")
