"""CSV and its kin, a chunk at a time: by kernels if it is regular, and otherwise by Arrow."""

import functools
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow import csv

from loclin.columns.arrow import from_numbers, pooled
from loclin.columns.cells import MISSING, BadCell
from loclin.errors import DataError, hint
from loclin.io.formats.dialect import Record, is_comment, records, sniff
from loclin.io.formats.reader import Job, Reader
from loclin.io.formats.regular_csv import RegularReader, has_tidy_quotes
from loclin.io.header import Header
from loclin.io.inference import plan
from loclin.io.layout import Table, blank_rows
from loclin.io.source import Request
from loclin.io.streams import FEW_BYTES, MAX_LINE_BYTES, Input, TextChunk, count_lines
from loclin.rows.raw import RawBlock

# Each column of a chunk has a fixed cost, so a wide table is read in larger chunks.
_BYTES_A_COLUMN, _MOST_BYTES = 1 << 10, 8 << 20
_MANY_COLUMNS = 500
# Kernels save a millisecond a chunk and take seconds to compile, so a process begins without them.
_CHUNKS_BY_ARROW, _large_chunks = 4, itertools.count()
_TOTALS = re.compile(
    rb"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)( ?:| result)?", re.I
)


class DelimitedReader(Reader):
    def __init__(self, input: Input, head: TextChunk, request: Request) -> None:
        self.input = input
        self.dialect = dialect = sniff(input.decode_head(head), request, input.name)
        self._first_line, self._keeps_blank_rows = dialect.first_line, False
        columns = Header(dialect.header, dialect.width, input.name)
        tables = map(self._strings, self._whole_rows(input.peek(), is_all=False))
        self.layout = plan(
            columns, tables, request, unused=dialect.unused, delimiter=dialect.delimiter
        )
        self.schema = self.layout.schema
        self._regular = RegularReader(self.layout, dialect.delimiter, dialect.width)
        if self.layout.target is None and dialect.delimiter != " ":
            # Predictions are pasted beside their rows, so none may drop out.
            self._keeps_blank_rows = True
            if dialect.width > 1 or dialect.header:
                self._first_line = dialect.body_line
        mark = {"\t": "tabs", " ": "spaces"}.get(dialect.delimiter, repr(dialect.delimiter))
        shape = f"{dialect.width} columns separated by {mark}, "
        shape += "with a header" if dialect.header else "with no header"
        if dialect.skipped:
            shape += f"; skipped {dialect.skipped} title or unit rows"
        self.notes = [f"{input.name}: {shape}", *self.layout.notes]

    def jobs(self) -> Iterator[Job]:
        tail: deque[TextChunk] = deque(maxlen=2)
        chunks = self._whole_rows(self.input.chunks(), is_all=True)
        if self._keeps_blank_rows and self.input.reaches_end:
            chunks = self._without_blank_end(chunks)
        for chunk in chunks:
            tail.append(chunk)
            yield functools.partial(self._block, chunk)
        # Such a row does no harm where rows are only scored.
        if tail and self.layout.target is not None and self.input.reaches_end:
            self._refuse_totals(b"".join(chunk.text for chunk in tail), tail[0].line)

    def split(self, size: int) -> list[Self]:
        return [self] if self.dialect.spans_lines else super().split(size)

    def _whole_rows(self, chunks: Iterable[TextChunk], *, is_all: bool) -> Iterator[TextChunk]:
        """Drop what is above the first row, and move each cut out of any quoted cell."""
        first_line = 0 if self.input.start else self._first_line
        least = 0 if self.input.live else min(self.dialect.width * _BYTES_A_COLUMN, _MOST_BYTES)
        rest, line, retry = b"", first_line, 0
        for chunk in itertools.chain(chunks, [None]):
            if chunk is not None:
                above = first_line - chunk.line
                rest += chunk.text.split(b"\n", above)[-1] if above > 0 else chunk.text
                if len(rest) < max(least, retry):
                    continue
            text, rest, stray = self._cut(rest)
            # An open quote is scanned again only once the text after it has doubled.
            retry = 0 if self.input.live else min(2 * len(rest), MAX_LINE_BYTES + 1)
            if text:
                n_lines = chunk.n_lines if chunk and text is chunk.text else count_lines(text)
                yield TextChunk(text, line, n_lines)
                line += n_lines
            if stray or len(rest) > MAX_LINE_BYTES or (rest and chunk is None and is_all):
                raise self._open_quote(rest[: rest.find(b"\n")].decode(errors="replace"), line)

    def _without_blank_end(self, chunks: Iterable[TextChunk]) -> Iterator[TextChunk]:
        """Hold back blank rows until a row follows them."""
        filler = f' \t\n"{self._mark}'.encode()
        held: list[TextChunk] = []
        for chunk in chunks:
            if filled := len(chunk.text.rstrip(filler)):
                # Quotes may still be open: the last cell can end in newlines.
                end = chunk.text.index(b"\n", filled) + 1
                after = chunk.text[end:]
                if after.count(b'"') % 2:
                    end, after = len(chunk.text), b""
                n_lines = chunk.n_lines - after.count(b"\n")
                yield from held
                yield TextChunk(chunk.text[:end], chunk.line, n_lines)
                blank = TextChunk(after, chunk.line + n_lines, chunk.n_lines - n_lines)
                held = [blank] if after else []
            else:
                held.append(chunk)

    def _refuse_totals(self, text: bytes, first_line: int) -> None:
        """Refuse a spreadsheet's row of totals, unless its word is a category of rows above."""
        mark, filler = self._mark.encode(), f' \t\n"{self._mark}'.encode()

        def first_cell(line: bytes) -> bytes:
            return line.lstrip(filler).partition(mark)[0].strip(filler)

        above, _, last = text.rstrip(filler).rpartition(b"\n")
        word = first_cell(last)
        if above and _TOTALS.fullmatch(word) and word not in map(first_cell, above.split(b"\n")):
            where = self.input.where(first_line + above.count(b"\n") + 1)
            column = last.count(mark, 0, last.index(word)) + 1
            raise DataError(
                f"{where}, column {column}: a last row that starts with {word.decode()!r} "
                "looks like a summary of the others. Remove it, or move it up if it is data"
            )

    def _open_quote(self, text: str, line: int) -> DataError:
        cells = [cell for record in records(text, self._mark) for cell in record.cells]
        column = next((at for at, cell in enumerate(cells, 1) if cell.startswith('"')), len(cells))
        where = f"{self.input.where(line)}, column {column}"
        return DataError(f"{where}: a quote opens here and does not close with its cell")

    @property
    def _mark(self) -> str:
        return self.dialect.delimiter

    def _cut(self, text: bytes) -> tuple[bytes, bytes, bool]:
        if self._mark != " " and (
            b'"' not in text or (len(text) > FEW_BYTES and has_tidy_quotes(text, self._mark))
        ):
            return text, b"", False
        from loclin.kernels.parse.csv_rows import copy_whole_rows

        out = pooled(len(text), np.uint8)
        read, written, stray = copy_whole_rows(np.frombuffer(text, np.uint8), ord(self._mark), out)
        return out[:written].tobytes(), text[read:], stray

    def _block(self, chunk: TextChunk) -> RawBlock:
        try:
            is_large = len(chunk.text) > FEW_BYTES and next(_large_chunks) >= _CHUNKS_BY_ARROW
            if is_large and (block := self._regular(chunk)):
                return block
            if (table := self._typed(chunk)) is not None:
                return self.layout.block(table)
        except (pa.ArrowInvalid, BadCell):
            pass  # read it again as text, which copes or says where the fault is
        table = self._strings(chunk)
        blank = np.zeros(len(table[0]), bool)
        blank[blank_rows(table.values())] = True
        try:
            return self.layout.block(table, blank if blank.any() else None)
        except BadCell as error:
            row = error.row - int(blank[: error.row].sum())
            line = chunk.line + next(itertools.islice(self._records(chunk), row, None)).line
            titles = line == self.dialect.first_line and self.dialect.header is None
            advice = ". If this line holds the columns' names, pass " + hint(
                "--header", "header=True"
            )
            problem = f"{self.input.where(line)}, " + self.layout.describe(error)
            raise DataError(problem + advice if titles else problem) from None

    def _with_whole_blank_rows(self, chunk: TextChunk) -> TextChunk:
        """Give each row of only delimiters the table's width, so that it holds its place."""
        whole = self._mark.encode() * (self.dialect.width - 1)
        quoted_or_blank = rb'("[^"]*+")|^(?: *+%b)++ *+$' % re.escape(self._mark.encode())
        text = re.sub(quoted_or_blank, lambda found: found[1] or whole, chunk.text, flags=re.M)
        return chunk._replace(text=text)

    def _typed(self, chunk: TextChunk) -> Table | None:
        """Read a chunk with Arrow parsing the numbers. Return None if a row may be blank."""
        layout, spelling = self.layout, self.layout.spelling
        numeric = layout.plain_positions
        markers = [gap + marker for gap in ("", " ") for marker in MISSING + spelling.missing]
        if len(numeric) > _MANY_COLUMNS:  # Arrow gives each column its own 16 kB index of them all
            markers = [marker for marker in markers if marker.encode() in chunk.text]
        table = self._parse(
            chunk,
            {at: pa.float64() if at in numeric else pa.string() for at in layout.positions},
            null_values=markers,
            # Where either mark may be meant, accept neither.
            decimal_point=spelling.decimal or ("." if spelling.point_is_decimal else "\x7f"),
        )
        return None if len(blank_rows(table.values())) else table

    def _strings(self, chunk: TextChunk) -> Table:
        self.input.decode(chunk)
        width = self.dialect.width
        try:
            types = dict.fromkeys(range(width), pa.string())
            odd_rows: list[str] = []
            skip = functools.partial(self._if_filler, odd_rows)
            table = self._parse(chunk, types, skip, null_values=[])
            if self._keeps_blank_rows and any(self._mark in row for row in odd_rows):
                table = self._parse(self._with_whole_blank_rows(chunk), types, skip, null_values=[])
        except pa.ArrowInvalid as error:
            for line, cells in self._records(chunk):
                if len(cells) != width:
                    where = self.input.where(chunk.line + line)
                    raise DataError(
                        f"{where}, column {min(len(cells), width) + 1}: "
                        f"the row has {len(cells)} cells, and the others have {width}"
                    ) from None
            raise DataError(f"{self.input.where(chunk.line)} or below: {error}") from None
        if not self._keeps_blank_rows and len(blank := blank_rows(table.values())):
            rows = from_numbers(np.delete(np.arange(len(table[0])), blank))
            return {position: column.take(rows) for position, column in table.items()}
        return table

    def _parse(
        self,
        chunk: TextChunk,
        types: dict[int, pa.DataType],
        on_odd_row: Any = None,
        **options: Any,
    ) -> Table:
        names = [str(position) for position in range(self.dialect.width)]
        table = csv.read_csv(
            pa.BufferReader(chunk.text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(chunk.text) + 1),
            csv.ParseOptions(
                delimiter=self._mark,
                invalid_row_handler=on_odd_row,
                ignore_empty_lines=len(names) > 1 or not self._keeps_blank_rows,
            ),
            csv.ConvertOptions(
                column_types={names[position]: kind for position, kind in types.items()},
                include_columns=[names[position] for position in types],
                **options,
            ),
        )
        return {
            position: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for position, column in zip(types, table.columns, strict=True)
        }

    def _if_filler(self, seen: list[str], row: Any) -> str:
        seen.append(row.text)
        found = next(records(row.text, self._mark), None)
        return "skip" if found is None or is_comment(found.cells, self.dialect.width) else "error"

    def _records(self, chunk: TextChunk) -> Iterator[Record]:
        rows = records(chunk.text.decode(), self._mark)
        return (row for row in rows if not is_comment(row.cells, self.dialect.width))
