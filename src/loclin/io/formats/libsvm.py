"""LIBSVM files, parsed by a compiled kernel a chunk at a time."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np

from loclin.columns.arrow import pooled
from loclin.columns.cells import BadCell, quoted
from loclin.columns.ranges import check_range
from loclin.columns.schema import Schema
from loclin.errors import INDEX_FROM_ZERO, DataError, SettingsError, hint
from loclin.io.formats.reader import Job, Reader
from loclin.io.header import check_sparse_fits
from loclin.io.source import Request
from loclin.io.streams import Input, NoRows, TextChunk
from loclin.rows.ragged import SparseCells
from loclin.rows.raw import RawBlock

# A date and a time look like a label and a pair, so a lone pair must follow a plain label.
_ROW = re.compile(r"(?:[-+.\w]+\s+)?\d+:[^\s:,;|]*|(?:\S+\s+)?(?:(?:qid|\d+):\S*+\s*+){2,}")
_A_ROW = re.compile(rb"^[ \t]*+[^#\n]", re.MULTILINE)
_INDEX_ZERO = re.compile(rb"^(?:[^#\n]*?[ \t])??0+:", re.MULTILINE)


class LibsvmReader(Reader):
    @staticmethod
    def recognises(head: bytes, request: Request) -> bool:
        text = head.decode(errors="replace")
        lines = (match[1].strip() for match in re.finditer(r"(?m)^([^#\n]*)", text))
        rows = itertools.islice(filter(None, lines), 1000)
        with_cells = list(itertools.islice(filter(re.compile(r"[\s:,;|]").search, rows), 20))
        if not with_cells:  # only labels, or a table of one column
            return request.schema is not None and not request.schema.features
        return 2 * sum(bool(_ROW.fullmatch(row)) for row in with_cells) >= len(with_cells)

    def __init__(self, input: Input, head: TextChunk, request: Request) -> None:
        input.decode_head(head)
        if request.target or request.categorical or request.text or request.ignore or request.keep:
            raise SettingsError(
                f"{input.name} is a LIBSVM file, whose label comes first and whose columns have "
                + hint("no names: --target, --categorical, --text")
                + hint(", --ignore, --keep and --by", ", ignore= and by=")
                + " do not apply"
            )
        for role in (*request.side, *["date"] * bool(request.time or request.dates)):
            raise SettingsError(f"{input.name} is a LIBSVM file, which has no {role} column")
        if not any(_A_ROW.search(chunk.text) for chunk in itertools.chain([head], input.peek())):
            raise NoRows(f"{input.name} has no rows")
        self.input, self.need_target = input, request.need_target
        model, base = request.schema, request.index_base
        if model is not None:
            check_sparse_fits(model, input.name)
            base = model.index_base if base is None else base
        self.shift, self._range = 0, (model or request).target_range
        if base is None:
            sparse = self._block(head).sparse
            assert sparse is not None
            base = int(sparse.columns.min(initial=1))
        self.schema = model or Schema(index_base=base, target_range=self._range)
        self.shift = (self.schema.index_base or 0) - base
        self.notes = [f"{input.name}: LIBSVM, with indices from {base}"]

    def jobs(self) -> Iterator[Job]:
        return (functools.partial(self._block, chunk) for chunk in self.input.chunks())

    def _block(self, chunk: TextChunk) -> RawBlock:
        from loclin.kernels.parse import libsvm_rows as kernel

        room = len(chunk.text) // len("1:1 ")
        labels, indptr = np.empty(chunk.n_lines), np.empty(chunk.n_lines + 1, np.int64)
        columns, values = pooled(room, np.int64), pooled(room, np.float64)
        text = np.frombuffer(chunk.text, np.uint8)
        status, n_rows, at = kernel.parse_rows(text, labels, indptr, columns, values)
        if status > kernel.UNSORTED:
            raise self._error(chunk, at, _problem(chunk.text[at : at + 200], status))
        indptr = indptr[: n_rows + 1]
        cells = SparseCells(indptr, columns[: indptr[-1]], values[: indptr[-1]])
        if status == kernel.UNSORTED:
            cells = self._sorted(cells, chunk)
        if self.shift:
            np.add(cells.columns, self.shift, out=cells.columns)
            if cells.columns.min(initial=0) < 0:
                zero = _INDEX_ZERO.search(chunk.text)
                problem = "index 0 in a file read as counting from 1; " + INDEX_FROM_ZERO
                raise self._error(chunk, zero.end() - 2 if zero else 0, problem)
        target = labels[:n_rows] if self.need_target else None
        try:
            check_range(target, self._range)
        except BadCell as error:
            start = next(itertools.islice(_A_ROW.finditer(chunk.text), error.row, None))
            raise self._error(chunk, start.end() - 1, error.problem) from None
        return RawBlock(np.empty((n_rows, 0)), sparse=cells, target=target)

    def _sorted(self, cells: SparseCells, chunk: TextChunk) -> SparseCells:
        rows = np.repeat(np.arange(len(cells.indptr) - 1), np.diff(cells.indptr))
        order = np.lexsort((cells.columns, rows))
        columns = cells.columns[order]
        repeats = np.flatnonzero((np.diff(columns) == 0) & (np.diff(rows) == 0))
        if len(repeats):
            pairs = (m for m in re.finditer(rb"#.*|qid:[^\s#]*|(\d+):", chunk.text) if m[1])
            pair = next(itertools.islice(pairs, int(order[repeats + 1].min()), None))
            raise self._error(chunk, pair.start(), f"index {int(pair[1])} is repeated in the row")
        return SparseCells(cells.indptr, columns, cells.values[order])

    def _error(self, chunk: TextChunk, at: int, problem: str) -> DataError:
        where = self.input.where(chunk.line + chunk.text.count(b"\n", 0, at))
        column = at - chunk.text.rfind(b"\n", 0, at)
        return DataError(f"{where}, column {column}: " + problem)


def _problem(text: bytes, status: int) -> str:
    from loclin.kernels.parse.libsvm_rows import BAD_INDEX, BAD_LABEL

    token = re.split(rb"[ \t\n#]", text)[0].decode(errors="replace")
    if status == BAD_LABEL and re.fullmatch(r"[-+.\d]+(,[-+.\d]*)+", token):
        return f"{quoted(token)} is several labels, and a row may have only one"
    if status == BAD_LABEL:
        return f"the label {quoted(token)} is not a finite number"
    if status == BAD_INDEX:
        return f"{quoted(token)} is not index:value, with a whole index of up to 18 digits"
    if token.endswith(":"):
        return f"{quoted(token)} has no value"
    return f"the value in {quoted(token)} is not a finite number"
