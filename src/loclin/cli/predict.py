"""loclin predict"""

import itertools
import sys
from pathlib import Path
from typing import Annotated

from loclin.cli import options, results
from loclin.cli.options import Repeated, option
from loclin.cli.terminal import counting, working
from loclin.progress import say


def predict(
    model_file: options.ModelFile,
    data: options.Data,
    reading: options.Reading,
    machine: options.Machine,
    output: Annotated[
        Path | None, option("--output -o FILE", "A .csv, .tsv or .parquet. Default: stdout.")
    ] = None,
    proba: Annotated[bool, option("--proba", "Add each class's probability.")] = False,
    interval: Annotated[
        float | None, option("COVERAGE", "Add bounds that hold this share, such as 0.9.")
    ] = None,
    keep: Annotated[
        Repeated, option("COLUMN", "Copy to the output, such as an id. Repeat for more.")
    ] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    cluster: options.ClusterAddress = None,
) -> None:
    """Write one prediction for each row, in order.

    For example: loclin predict churn.loclin new.csv --keep id --proba -o scores.csv
    """
    from loclin.scoring.decisions import decision_for
    from loclin.scoring.drift import counting_drift
    from loclin.scoring.output import Tabulator, is_parquet, write_tables
    from loclin.scoring.predict import map_scores

    model, threads = machine.load(model_file)
    decision = decision_for(model, positive, threshold)
    if threshold is not None:
        label = str(model.encoder.classes[decision.positive])
        say(f"Predicting {label!r} where its probability is at least {threshold:g}.")
    tabulate = Tabulator(model, keep or [], proba, decision, interval, not is_parquet(output))
    source = reading.scan(data).conform(model.encoder.schema, need_target=False, keep=keep or [])
    output = None if str(output) in ("-", "/dev/stdout") else output
    if output:
        results.refuse_overwriting(output, [model_file, *source.paths])

    bar = working(bar=output is not None or not sys.stdout.isatty())
    with counting() as counts, counting_drift(model, counts) as sample, bar as progress:
        job = model, source, tabulate, threads, counts, progress
        tables = map_scores(*job, cluster, sample=sample)
        first = next(tables, None) or tabulate.empty()
        n_rows = write_tables(itertools.chain([first], tables), output)
    if output:
        say(f"Saved {output}; rows: {n_rows:,}.")
