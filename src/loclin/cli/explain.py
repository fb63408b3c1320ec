"""loclin explain"""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from loclin.cli import results
from loclin.cli.options import (
    ClusterAddress,
    Data,
    Json,
    Machine,
    ModelFile,
    Reading,
    Repeated,
    option,
)
from loclin.cli.terminal import counting, show_json, show_table, working
from loclin.errors import DataError, SettingsError
from loclin.progress import Progress, say
from loclin.scoring.figures import percent

if TYPE_CHECKING:
    from loclin.explain.explanation import RowExplanation
    from loclin.explain.overview import Overview
    from loclin.explain.units import Value
    from loclin.rows.raw import RawBlock

_FIRST_ROWS = (1, 2, 3)
_ANCHORS, _COLUMNS = 3, 5  # anchors, and columns of each, shown as text; --json has them all
_LISTED, _EFFECTS = 10, 50  # columns
_LONGEST_TEXT = 40


def explain(
    model_file: ModelFile,
    data: Data,
    reading: Reading,
    machine: Machine,
    row: Annotated[
        list[int] | None, option("N", "A row to show. Repeat for more. Default: 1 to 3.", min=1)
    ] = None,
    top: Annotated[
        int | None,
        option("N", "The most columns to list. Default: 10, and 50 for --effects.", min=1),
    ] = None,
    label: Annotated[str | None, option("CLASS", "The class whose score to explain.")] = None,
    local: Annotated[
        bool, option("--local", "Give the terms of each row's local linear model.")
    ] = False,
    output: Annotated[
        Path | None, option("--output -o FILE", "All rows' contributions: .csv or .parquet.")
    ] = None,
    keep: Annotated[
        Repeated, option("COLUMN", "Copy to that file, such as an id. Repeat for more.")
    ] = None,
    effects: Annotated[
        Path | None, option("FILE", "The top columns' effects, value by value: .csv or .parquet.")
    ] = None,
    cluster: ClusterAddress = None,
    json: Json = False,
) -> None:
    """Show why rows got their predictions, and which columns matter most.

    For example: loclin explain churn.loclin new.csv --row 17
    """
    if keep and not output:
        raise SettingsError("--keep copies columns to the file that --output names; give both")
    if output and effects and output.resolve() == effects.resolve():
        raise SettingsError("--output and --effects name the same file")

    from loclin.dataset.reservoir import RowSample
    from loclin.explain.explanation import Explainer
    from loclin.explain.overview import ContributionTabulator, Overview
    from loclin.explain.tables import as_one_table, effect_tables
    from loclin.scoring.output import write_tables
    from loclin.scoring.predict import map_scores

    model, threads = machine.load(model_file)
    explainer = Explainer(model, label, local)
    source = reading.scan(data).conform(model.encoder.schema, need_target=False, keep=keep or [])
    written = [path for path in (output, effects) if path]
    for path in written:
        results.refuse_overwriting(path, [model_file, *source.paths])
    sample, tabulated = RowSample(model.encoder) if effects else None, {}
    if output:
        tabulate = ContributionTabulator(model, keep or [])

    overview = Overview(explainer, row or _FIRST_ROWS)

    def finish(raw: "RawBlock", scores: Any) -> tuple["RawBlock", Any, Any]:
        return raw, scores, tabulate(explainer(raw, scores)) if output else None

    def tables(progress: Progress) -> Iterator[Any]:
        job = finish, threads, counts, progress, cluster
        for raw, scores, table in map_scores(model, source, *job, sample=sample):
            overview.add(raw, scores)
            yield table
        if overview.n_rows < (last := max(row or [1])):
            raise DataError(f"there is no row {last:,} to explain; rows: {overview.n_rows:,}")

    with counting() as counts, working() as progress:
        if output:
            write_tables(tables(progress), output)
        else:
            deque(tables(progress), maxlen=0)
        if effects:
            progress("Finding effects", None)
            job = top or _EFFECTS, label, threads, cluster, sample
            tabulated["effects"] = effect_tables(model, source, None, *job)
            write_tables(iter([as_one_table(model, tabulated["effects"])]), effects)
    say(*(f"Saved {path}." for path in written))
    if json:
        explained = [{"row": number} | asdict(row) for number, row in overview.stories.items()]
        far = {"far_rows": overview.n_far, "first_far_rows": overview.first_far}
        figures = {"rows": overview.n_rows, "importance": overview.importance}
        show_json(figures | far | {"explanations": explained} | tabulated)
        return
    for number, why in overview.stories.items():
        _show_row(number, why, top or _LISTED, local)
    _show_overview(overview, top or _LISTED)


def _show_row(number: int, why: "RowExplanation", top: int, local: bool) -> None:
    heading = f"Row {number:,}: predicted {_text(why.prediction)}"
    if why.probability is not None:
        heading += f"; probability of {_text(why.label)}: {percent(why.probability)}"
    _line(heading)
    if why.out_of_range:
        names = ", ".join(map(_name, why.out_of_range[:top]))
        _line(f"FAR: beyond the training rows' range in {names}.")
    elif why.far:
        _line("FAR from every anchor: the model saw no rows like this one.")
    shown, rest = why.reasons[:top], why.reasons[top:]
    lines = [
        (_name(each.column), _text(each.value), _text(each.typical, none="-"), each.contribution)
        for each in shown
    ]
    if rest:
        lines.append((f"[{len(rest):,} more]", "", "", sum(each.contribution for each in rest)))
    lines.append(("[local baseline]" if local else "[baseline]", "", "", why.baseline))
    whose = "" if why.label is None else f" for {_text(why.label)}"
    lines.append((f"[score{whose}]", "", "", why.score))
    # All lines have the same number of decimals, so that the sum can be checked by eye.
    digits = max(0, 3 - int(f"{max(abs(line[3]) for line in lines):e}".split("e")[1]))
    table = ((*line[:3], f"{line[3]:+,.{digits}f}") for line in lines)
    show_table([("column", "value", "typical", "contribution"), *table], left=3)
    for anchor in why.anchors[:_ANCHORS]:
        place = [f"{_name(name)} = {_text(value, 4)}" for name, value in anchor.place.items()]
        _line(f"anchor, {anchor.weight:.0%}: {', '.join(place[:_COLUMNS]) or 'not described'}")
    print()


def _show_overview(overview: "Overview", top: int) -> None:
    importance = overview.importance
    _line(f"Column importance: the mean size of its contribution; rows: {overview.n_rows:,}")
    largest, total = max(importance.values(), default=0) or 1, sum(importance.values()) or 1
    show_table(
        (_name(name), size, f"{size / total:.1%}", f"{'#' * round(30 * size / largest):30}")
        for name, size in itertools.islice(importance.items(), top)
    )
    if overview.n_far:
        more = ", ..." if overview.n_far > len(overview.first_far) else ""
        numbers = ", ".join(map(str, overview.first_far))
        _line(f"Rows far from the training rows: {overview.n_far:,} (row {numbers}{more})")


def _line(text: str) -> None:
    show_table([[text]])


def _name(column: str) -> str:
    return f"column {column}" if column.isdecimal() else _text(column)


def _text(value: "Value", digits: int = 6, none: str = "(missing)") -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"
    text = none if value is None else str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."
