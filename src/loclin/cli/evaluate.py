"""loclin evaluate"""

from typing import Annotated

from loclin.cli import options, results
from loclin.cli.options import option
from loclin.cli.terminal import counting, show_json, show_table, working
from loclin.progress import by_column, say, totals
from loclin.scoring.figures import segment_table


def evaluate(
    model_file: options.ModelFile,
    data: options.Data,
    reading: options.Reading,
    machine: options.Machine,
    target: Annotated[
        str | None, option("COLUMN", "The true values. Default: as in training.")
    ] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    by: Annotated[
        str | None, option("COLUMN", "Also measure each of its values, or ranges of them.")
    ] = None,
    costs: Annotated[
        str | None, option("FALSE_ALARM,MISS", "Of two classes, find the cheapest threshold.")
    ] = None,
    report: options.Report = None,
    cluster: options.ClusterAddress = None,
    json: options.Json = False,
) -> None:
    """Measure a model on labelled rows.

    Each figure stands beside that of a model that ignores the columns. Two classes also get
    precision, recall and lift by threshold.
    """
    from loclin.scoring.decisions import decision_for
    from loclin.scoring.evaluate import evaluate

    model, threads = machine.load(model_file)
    decision = decision_for(model, positive, threshold, None if costs is None else costs.split(","))
    source = reading.scan(data, options.Columns(target))
    with counting() as counts, working() as progress:
        job = source, threads, counts, progress
        if report:
            results.check_report(report, model_file, source.paths)
            from loclin.report.page import write_report

            summary = write_report(report, model, model_file.name, *job, decision=decision, by=by)
            say(f"Saved {report}.")
        else:
            summary = evaluate(model, *job, cluster, decision=decision, by=by).summary()
    results.say_unknown_labels(summary)
    if json:
        show_json(summary | {"counts": totals(counts)} | by_column(counts))
        return
    results.show_figures(summary)
    if model.is_classifier:
        results.show_classes(summary)
        results.show_thresholds(summary)
    if "segments" in summary:
        print()
        show_table(segment_table(summary))
