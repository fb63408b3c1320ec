"""loclin train"""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from loclin.cli import options, results
from loclin.cli.learn import recovered
from loclin.cli.options import Repeated, option
from loclin.cli.terminal import counting, show_json, working
from loclin.errors import SettingsError
from loclin.progress import say


def train(
    data: options.Data,
    output: Annotated[Path, option("--output -o MODEL", "The model file to write.")],
    columns: options.Columns,
    training: options.Training,
    reading: options.Reading,
    machine: options.Machine,
    test: options.Test = None,
    validate: Annotated[
        Repeated, option("DATA", "Rows to use in place of the held-out ones.")
    ] = None,
    cv: Annotated[int | None, option("K", "Also cross-validate, in K folds.", min=2)] = None,
    report: options.Report = None,
    start_from: Annotated[
        Path | None, option("--from MODEL", "Add the rows to what this model knows.")
    ] = None,
    new_classes: options.NewClasses = False,
    resume: Annotated[
        bool, option("--resume", "Carry on from the checkpoint of a stopped run.")
    ] = False,
    temp_dir: options.TempDir = None,
    cluster: options.ClusterAddress = None,
    json: options.Json = False,
) -> None:
    """Train a model on rows of any number, and save it.

    For example: loclin train churn.csv --target churned -o churn.loclin --test later.csv
    """
    settings, resources = training.settings(), machine.resources(temp_dir, cluster)
    has_settings = replace(training, max_iter=None, shuffle=True) != options.Training()
    if start_from and (resume or cluster or validate or cv or has_settings):
        raise SettingsError(
            "--from keeps the model's own settings and runs on one machine: "
            "leave out --resume, --cluster, --validate, --cv, "
            "and the model and solver options other than --passes and --no-shuffle"
        )

    from loclin.model.file.atomic import sole_writer
    from loclin.model.file.storage import refuse_replacing_data
    from loclin.scoring.evaluate import evaluate
    from loclin.scoring.predict import threads_within
    from loclin.training.fit import fit
    from loclin.training.online.journal import save_recovered

    source = reading.scan(data, columns)
    test_source = reading.scan(test) if test else None
    given = reading.scan(validate) if validate else None
    inputs = [path for each in (source, test_source, given) if each for path in each.paths]
    if cv and not all(each.repeatable for each in (source, given) if each):
        raise SettingsError("a pipe can be read only once, so --cv needs the rows in a file")
    results.refuse_overwriting(output, inputs)
    refuse_replacing_data(output)
    if report:
        results.check_report(report, output, inputs)
        if not (test_source or source.repeatable):
            raise SettingsError("a pipe can be read only once, so --report needs --test")
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if checkpoint.exists():
        say(f"Resuming from {checkpoint}." if resume else f"Ignoring {checkpoint}: no --resume.")
    elif resume:
        say(f"There is no {checkpoint}, so training starts from the beginning.")

    with counting() as counts, sole_writer(output), working() as progress:
        start = time.perf_counter()
        job = source, settings, resources
        shared: dict[str, Any] = {"given": given, "progress": progress, "tell": say}
        try:
            if start_from:
                from loclin.training.online.continue_fit import add_rows

                work = resources, training.max_iter or 1, training.shuffle, progress, counts
                model = add_rows(recovered(start_from), source, *work, new_classes, say)
            else:
                model = fit(*job, checkpoint=checkpoint, resume=resume, **shared)
        except KeyboardInterrupt:
            if checkpoint.exists():
                say(f"Stopped. To carry on from {checkpoint}, run this again with --resume.")
            raise
        seconds = time.perf_counter() - start
        save_recovered(model, output)
        checkpoint.unlink(missing_ok=True)
        history = model.history
        passes = f"passes: {history.passes}; " if history.passes else ""
        say(f"Trained in {seconds:.1f} s; {passes}{history.summary}.")
        say(f"Saved {output}.")
        summary = {}
        if report:
            from loclin.report.page import write_report

            rows = test_source or reading.scan(data, columns)
            scoring = threads_within(model, resources), counts if test else Counter(), progress
            figures = write_report(report, model, output.name, rows, *scoring, trained_on=not test)
            summary = figures if test else {}
            say(f"Saved {report}.")
        elif test_source:
            threads = threads_within(model, resources)
            summary = evaluate(model, test_source, threads, counts, progress, cluster).summary()
        folds = {}
        if cv:
            from loclin.training.cross_validation import cross_validate

            folds = cross_validate(source, model.settings, resources, cv, **shared)

    results.say_unknown_labels(summary)
    if json:
        names = "accuracy", "rmse", "baseline"
        headline = {name: summary[name] for name in names if name in summary}
        scored = headline | {"test": summary} if summary else {}
        scored |= {"cv": folds} if folds else {}
        show_json(results.describe(model) | {"seconds": seconds} | scored)
        return
    if summary:
        results.show_figures(summary)
    if folds:
        print(end="\n" * bool(summary))
        results.show_folds(folds)
