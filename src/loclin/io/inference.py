"""Inferring a table's columns and spelling from its first rows, or matching them to a model's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from loclin.columns.arrow import simplified
from loclin.columns.category import CATEGORY
from loclin.columns.cells import Spelling, listed, quoted
from loclin.columns.date import DateColumn
from loclin.columns.kinds import KINDS, column_of_gaps, infer_column
from loclin.columns.number import NUMBER
from loclin.columns.roles import ROLES
from loclin.columns.schema import Schema
from loclin.columns.target import Target, infer_target, without_unit
from loclin.columns.text import WORDS
from loclin.errors import DataError, hint
from loclin.io.header import Header
from loclin.io.layout import Table, TableLayout
from loclin.io.source import Request
from loclin.settings import Task


def plan(
    header: Header,
    tables: Iterable[Table],
    request: Request,
    *,
    unused: Sequence[int] = (),
    has_target: bool = True,
    delimiter: str = ",",
) -> TableLayout:
    """Lay out an input from its first table, and from later ones while something is ambiguous."""
    model, names = request.schema, header.names
    assign = header.for_training if model is None else header.for_model
    features, target, side = assign(request, unused, has_target)
    columns: dict[int, Any] = {at: ROLES[role].column for role, at in side.items()}
    columns |= _declared(header, request, features, target)
    spelling = Spelling(
        request.decimal,
        request.date_order,
        tuple(dict.fromkeys(request.missing + (model.missing if model else ()))),
        point_is_decimal=delimiter != ";",
        comma_is_grouping=delimiter == "," and (model is None or model.decimal != ","),
    )
    form = Target((target is not None and columns[target]) or NUMBER)
    if model is not None:
        form = Target(form.column, model.target_unit, model.na_is_label)
    # Where a model knows numbers, 007 is 7.
    task: Task | None = request.task if model is None or request.is_continuation else "regression"
    spelling, form = _survey(tables, columns, target, spelling, form, task, model is None)

    found = {position: columns[position] or NUMBER for position in features}
    if model is None:
        width = len(names)
        while width - 1 in unused and width - 1 not in (target, *side.values()):
            width -= 1
        schema = Schema(
            features=tuple(names[position] for position in features),
            columns=tuple(found.values()),
            named=header.named,
            target=None if target is None else names[target],
            header=names[:width],
            target_kind=form.column.kind,
            decimal=spelling.decimal,
            date_order=spelling.date_order,
            missing=spelling.missing,
            target_unit=form.unit,
            na_is_label=form.na_is_label,
            target_range=request.target_range,
            side={role: names[position] for role, position in side.items()},
            time=_time_column(header, request, found),
        ).with_gaps()
        found = dict(zip(found, schema.columns, strict=True))
        notes = _notes(schema, names)
    else:
        schema, notes = model, ()
        # A mark that is unusual beside this delimiter says nothing of a file that does not show it.
        usual = model.decimal if (model.decimal == ",") == (delimiter != ",") else None
        spelling = replace(
            spelling,
            decimal=spelling.decimal or usual,
            date_order=spelling.date_order or model.date_order,
        )
    kept = tuple(header.position(name, request.keep_option) for name in request.keep)
    return TableLayout(schema, names, found, target, form, kept, spelling, notes, side)


def _declared(
    header: Header, request: Request, features: Sequence[int], target: int | None
) -> dict[int, Any]:
    """Return the columns that the model or the user names, with None for those to be inferred."""
    model = request.schema
    columns = dict.fromkeys([*features, *([] if target is None else [target])])
    formats = {header.position(name, "--date"): format for name, format in request.dates.items()}
    if model is not None:
        columns.update((position, model.kind(at)) for at, position in enumerate(features))
        for position in formats.keys() & features:  # this input may spell its dates otherwise
            if not isinstance(column := columns[position], DateColumn):
                raise DataError(
                    f"The model does not read {quoted(header.names[position])} as dates."
                )
            columns[position] = replace(column, format=formats[position])
        # Words where a model knows numbers are labels that it has not seen, and no mistake yet.
        known = KINDS[model.target_kind]()
        if target is not None and (known.texts or model.target_unit or request.is_continuation):
            columns[target] = known
        return columns
    given: dict[int, Any] = {}
    given |= {header.position(name, "--categorical"): CATEGORY for name in request.categorical}
    given |= {header.position(name, "--text"): WORDS for name in request.text}
    if target is not None and given.get(target) == WORDS:
        raise DataError("The target cannot be free text" + hint(" (see --text, --target)."))
    for position, format in formats.items():
        if position in given or position == target:
            raise DataError(
                f"{quoted(header.names[position])} cannot be read as dates: "
                "it is the target, or is named as categories or as text."
            )
        given[position] = DateColumn(format=format)
    return {position: given.get(position) for position in columns}


def _time_column(header: Header, request: Request, features: dict[int, Any]) -> str | None:
    if request.time is None:
        return None
    position = header.position(request.time, "--time")
    if (column := features.get(position)) is None:
        problem = "it is the target, is ignored, or has another role"
    elif column.is_vector or not column.n_numbers:
        problem = "it is not read as dates or as numbers"
    else:
        return header.names[position]
    raise DataError(f"The rows cannot be ordered by {quoted(header.names[position])}: {problem}.")


def _survey(
    tables: Iterable[Table],
    columns: dict[int, Any],
    target: int | None,
    spelling: Spelling,
    form: Target,
    task: Task | None,
    is_training: bool,
) -> tuple[Spelling, Target]:
    """Fill in the columns that are None, and settle the spelling and the target's form."""
    unsettled, table = list(columns), {}
    for whole in tables:
        table = {position: simplified(whole[position]) for position in unsettled}
        for position, cells in table.items():
            if columns[position] is None and position != target:
                columns[position] = infer_column(cells, spelling)
            elif columns[position] is None and (found := infer_target(cells, spelling, task)):
                columns[position], form = found.column, found
        for position in [at for at in table if getattr(columns[at], "format", None)]:
            cells = table.pop(position)  # a format of its own says nothing of the input's spelling
            if is_training:
                columns[position] = columns[position].suited_to(cells, spelling)
        if target in table:  # its numbers too may show the decimal mark
            table[target] = without_unit(table[target], form.unit)
            if columns[target]:
                form = form.guarded(table[target], spelling, task)
        unsettled = [position for position in table if columns[position] is None]
        for kind in KINDS.values():
            alike = {at: cells for at, cells in table.items() if type(columns[at]) is kind}
            spelling = kind.settle(list(alike.values()), spelling)
            unsettled += [at for at, cells in alike.items() if kind.is_ambiguous(cells, spelling)]
        if not unsettled:
            break
    for position, cells in table.items():
        if columns[position] is None and position != target:
            columns[position] = column_of_gaps(cells, spelling)
    return spelling, form


def _notes(schema: Schema, names: Sequence[str]) -> tuple[str, ...]:
    notes = [] if schema.target is None else [f"Target: column {quoted(schema.target)}"]
    notes += [f"{role.capitalize()}: column {quoted(name)}" for role, name in schema.side.items()]
    for kind in reversed(KINDS.values()):
        own = [name for at, name in enumerate(schema.features) if type(schema.kind(at)) is kind]
        if own and kind.heading:
            notes.append(f"{kind.heading}: {listed(own)}")
    used = {*schema.features, schema.target, *schema.side.values()}
    if unused := [name for name in names if name not in used]:
        notes.append(f"Ignored: {listed(unused)}")
    if schema.target_unit:
        notes.append(f"The target is an amount in {quoted(schema.target_unit)}")
    if schema.na_is_label:
        notes.append(
            "The label 'NA' is a class. For a gap: " + hint("--missing NA", 'missing="NA"')
        )
    if schema.decimal == ",":
        notes.append("Numbers have a decimal comma")
    if schema.date_order:
        notes.append(f"Dates have the {'day' if schema.date_order == 'dmy' else 'month'} first")
    for name, column in zip(schema.features, schema.columns, strict=True):
        if isinstance(column, DateColumn):
            notes += column.notes(quoted(name))
    return tuple(notes)
