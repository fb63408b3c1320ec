"""Predictions as tables, written as CSV or Parquet."""

import bz2
import lzma
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import from_numbers, strings
from loclin.errors import SettingsError
from loclin.model.file.atomic import naming_if_full, replacing
from loclin.model.file.storage import is_loclin_file
from loclin.model.model import Model
from loclin.progress import printable
from loclin.rows.raw import RawBlock
from loclin.scoring.decisions import Decision
from loclin.scoring.intervals import Intervals

# A spreadsheet runs a cell that starts like this, unless it is only a number or only signs.
_FORMULA = r"^[\s\p{Z}]*[-+=@]|^[\t\r]"
_HARMLESS = r"^\s*([-+]?[0-9.,]+([eE][-+]?[0-9]+)?%?|[-+=@/]*)\s*$"
# Spreadsheets in other locales also split cells at a semicolon or a tab.
_NEEDS_QUOTES = '[",;\t\r\n]'
_ROW_GROUP_BYTES = 16 * 2**20
_OPENERS: dict[str, Callable[..., IO[bytes]]] = {
    ".gz": lambda path, mode: pa.output_stream(path, "gzip"),
    ".zst": lambda path, mode: pa.output_stream(path, "zstd"),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


class Tabulator:
    """Makes the output's columns: the kept ones, the prediction, and probabilities or bounds."""

    def __init__(
        self,
        model: Model,
        keep: Sequence[str],
        with_probabilities: bool,
        decision: Decision,
        coverage: float | None = None,
        as_text: bool = False,
    ) -> None:
        if with_probabilities and not model.is_classifier:
            raise SettingsError("--proba needs a classifier, but this model predicts numbers")
        self._model, self._with_probabilities = model, with_probabilities
        self._decision, classes = decision, model.encoder.classes
        self._labels, target = label_array(classes), model.encoder.target
        # Scores are float32, so further digits are noise, unless they hold a large offset.
        self._shortens = as_text and max(abs(target.center) / 100, 1e-20) < target.scale
        added = ["prediction", *(f"proba_{label}" for label in classes if with_probabilities)]
        self._intervals = None if coverage is None else Intervals(model, coverage)
        self.names = output_names(keep, added + ["lower", "upper"] * (coverage is not None))

    def __call__(self, raw: RawBlock, scores: np.ndarray) -> pa.Table:
        columns = [] if raw.kept is None else list(raw.kept.columns)
        readout = self._model.readout
        if self._decision.threshold is None:
            predicted = readout.predictions(scores)
        else:
            predicted = self._decision.classes(scores, readout.probabilities(scores))
        if self._model.is_classifier:
            columns.append(self._labels.take(from_numbers(predicted)))
        else:
            columns.append(self._values(predicted))
        if self._with_probabilities:
            columns += map(from_numbers, readout.probabilities(scores).T.astype(np.float32))
        if self._intervals:
            columns += map(self._values, self._intervals(raw, scores).T)
        return output_table(columns, self.names, raw)

    def _values(self, values: np.ndarray) -> pa.Array:
        fits = self._shortens and np.abs(values).max(initial=0) < np.finfo(np.float32).max
        return from_numbers(values.astype(np.float32) if fits else values)

    def empty(self) -> pa.Table:
        """Return the table for an input without rows."""
        n_kept = self.names.index("prediction")
        kept = pa.Table.from_arrays([strings([])] * n_kept, names=self.names[:n_kept])
        scores = np.zeros((0, self._model.encoder.n_scores), np.float32)
        return self(RawBlock(np.zeros((0, 0)), kept=kept), scores)


def output_names(keep: Sequence[str], added: Sequence[str]) -> list[str]:
    names = [*keep, *added]
    if twice := [name for name in keep if names.count(name) > 1]:
        raise SettingsError(f"--keep would give the output two columns named {twice[0]!r}")
    return names


def output_table(columns: list[pa.Array], names: Sequence[str], raw: RawBlock) -> pa.Table:
    """Join the kept columns and the added ones, which are left empty in a blank row."""
    if raw.blank is not None:
        blank, n_kept = from_numbers(raw.blank), 0 if raw.kept is None else raw.kept.num_columns
        added = (pc.if_else(blank, pa.nulls(len(raw), c.type), c) for c in columns[n_kept:])
        columns = [*columns[:n_kept], *added]
    return pa.Table.from_arrays(columns, names=names)


def label_array(classes: Sequence[object]) -> pa.Array:
    labels = np.array(classes)
    return from_numbers(labels) if labels.dtype.kind in "iufb" else strings(map(str, classes))


def csv_lines(columns: Sequence[pa.Array | pa.ChunkedArray], delimiter: str) -> pa.Buffer:
    """Format rows as UTF-8. Arrow's own writer would quote every label."""
    between, end, nothing, empty = strings([delimiter, "\n", "", '""'])
    cells = (_cells(column) for column in columns)
    lines = pc.binary_join_element_wise(*cells, between, null_handling="replace")
    if len(columns) == 1:  # readers skip an empty line
        lines = pc.if_else(pc.equal(lines, nothing), empty, lines)
    lines = pc.binary_join_element_wise(lines, nothing, end)
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _cells(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_nested(column.type):  # such as a kept vector
        column = strings("" if cell is None else str(cell) for cell in column.to_pylist())
    cells = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return cells
    matches = pc.match_substring_regex
    if not pc.any(matches(cells, f"{_FORMULA}|{_NEEDS_QUOTES}")).as_py():
        return cells
    apostrophe, quote, nothing = strings(["'", '"', ""])
    runs = pc.and_not(matches(cells, _FORMULA), matches(cells, _HARMLESS))
    cells = pc.if_else(runs, pc.binary_join_element_wise(apostrophe, cells, nothing), cells)
    doubled = pc.replace_substring(cells, '"', '""')
    quoted = pc.binary_join_element_wise(quote, doubled, quote, nothing)
    return pc.if_else(matches(cells, _NEEDS_QUOTES), quoted, cells)


def is_parquet(path: Path | None) -> bool:
    return path is not None and path.name.lower().endswith((".parquet", ".pq"))


def write_tables(tables: Iterator[pa.Table], path: Path | None) -> int:
    """Write one or more tables in the format that the name asks for. Return the number of rows."""
    name = path.name.lower() if path else ""
    with naming_if_full(path or "to standard output"), _opened(path) as file:
        if is_parquet(path):
            return _write_parquet(tables, file)
        return _write_csv(tables, file, "\t" if re.search(r"\.tsv(\.\w+)?$", name) else ",")


@contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    if is_loclin_file(path):
        raise SettingsError(f"{path} is a model; give the output another name")
    with ExitStack() as stack:
        is_stream = path.exists() and not (path.is_file() or path.is_dir())  # such as a named pipe
        draft = path if is_stream else stack.enter_context(replacing(path))
        yield stack.enter_context(_OPENERS.get(path.suffix.lower(), open)(draft, "wb"))


def _write_csv(tables: Iterator[pa.Table], file: IO[bytes], delimiter: str) -> int:
    on_terminal, n_rows = file.isatty(), 0
    for index, table in enumerate(tables):
        header = [[strings([name]) for name in table.column_names]] if index == 0 else []
        for columns in (*header, table.columns):
            lines = csv_lines(columns, delimiter)
            file.write(printable(str(lines, "utf-8")).encode() if on_terminal else lines)
        n_rows += len(table)
    return n_rows


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> int:
    import pyarrow.parquet as pq

    group = [next(tables)]
    n_rows = len(group[0])
    with pq.ParquetWriter(file, group[0].schema) as writer:
        for table in tables:
            if sum(each.nbytes for each in group) > _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group.clear()
            group.append(table.cast(writer.schema))
            n_rows += len(table)
        writer.write_table(pa.concat_tables(group))
    return n_rows
