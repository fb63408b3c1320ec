"""JSON Lines: an object a row. Arrow parses the regular chunks, and Python all others."""

import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from loclin.columns.arrow import strings
from loclin.columns.cells import BadCell
from loclin.errors import DataError
from loclin.io.formats.reader import Job, Reader
from loclin.io.header import Header, check_width, folded
from loclin.io.inference import plan
from loclin.io.layout import Table
from loclin.io.source import Request
from loclin.io.streams import Input, NoRows, TextChunk
from loclin.rows.raw import RawBlock

Row = dict[str, str]

_START = re.compile(rb'\s*+(?:\{\s*+["}]|\[\s*+[\[{]|\[[^\[\]\n]*+\]\s*+$|\[\s*$)', re.MULTILINE)
_MOST_CELLS = 1 << 21
_CHUNKS_SURVEYED = 8


class _Number(str):
    """A JSON number as it was written, so that a long id or a label keeps its digits."""


_decode = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number).decode


class JsonLinesReader(Reader):
    @staticmethod
    def recognises(head: bytes, request: Request) -> bool:
        return bool(_START.match(head))

    def __init__(self, input: Input, head: TextChunk, request: Request) -> None:
        self.input, self._decimal = input, "."
        self._refuse_document(input.decode_head(head))
        self.names, telling = self._find_keys(request)
        chunks = input.chunks() if input.repeatable else input.peek()
        surveyed = (
            chunk for at, chunk in enumerate(chunks) if at < _CHUNKS_SURVEYED or at in telling
        )
        everything = range(len(self.names))
        tables = (self._strings(chunk, everything) for chunk in self._pieces(surveyed))
        columns = Header(self.names, len(self.names), input.name)
        self.layout = plan(columns, filter(lambda table: len(table[0]), tables), request)
        self.schema, self._decimal = self.layout.schema, self.layout.spelling.decimal or "."
        shape = f"{input.name}: JSON Lines, {len(self.names)} keys"
        if not input.repeatable and request.schema is None:
            shape += "; a key that first turns up after the head of a pipe is not read"
        self.notes = [shape, *self.layout.notes]

    def jobs(self) -> Iterator[Job]:
        chunks = self._pieces(self.input.chunks())
        return (functools.partial(self._block, chunk) for chunk in chunks)

    def _refuse_document(self, head: str) -> None:
        first, _, rest = head.lstrip().partition("\n")
        try:
            row = _decode(first or "{}")
        except (ValueError, RecursionError):
            # A broken first row is located later. An indented document opens with no value.
            row = None if first[0] == "[" or first.rstrip()[-1] in "{[," else {}
        values = list(row.values()) if isinstance(row, dict) and not rest.strip() else []
        columns = sum(isinstance(value, dict | list) for value in values)
        tables = (v for v in values if isinstance(v, list) and v and isinstance(v[0], dict | list))
        if not isinstance(row, dict) or 0 < columns == len(values) or any(tables):
            raise DataError(
                f"{self.input.name} is JSON, but not JSON Lines, which has one object a line. "
                "pandas writes that with to_json(orient='records', lines=True)"
            )

    def _find_keys(self, request: Request) -> tuple[list[str], set[int]]:
        """Return the columns, and the numbers of the chunks in which each first has a value."""
        model = request.schema
        wanted = [*model.inputs, *request.keep] if model else []
        if model and request.need_target:
            wanted += filter(None, [request.target or model.target, *request.side.values()])
        types: dict[str, pa.DataType] = {}
        last_keys: Counter[str] = Counter()
        telling = set()
        chunks = self.input.chunks() if self.input.repeatable else self.input.peek()
        for at, chunk in enumerate(chunks):
            if types and _parsed(chunk, types, "error") is not None:
                continue
            for _, row in self._rows(chunk):
                last_keys.update(itertools.islice(reversed(row), at == 0))
                for name, cell in row.items():
                    if types.setdefault(name, _NULL) is _NULL and cell:
                        types[name] = _TYPES[type(cell)]
                        telling.add(at)
            check_width(len(types), self.input.name)
            if model and types and set(map(folded, wanted)) <= set(map(folded, types)):
                break
        if not types:
            raise NoRows(f"{self.input.name} has no rows")
        # The default target is the key that usually ends a row, and not one that turned up late.
        last = max(last_keys, key=last_keys.__getitem__, default=None)
        names = sorted(types, key=lambda name: name == last)
        if model and model.named and (request.is_continuation or self.input.live):
            present = set(map(folded, names))  # a part of the rows need not show every key
            names += [name for name in model.inputs if folded(name) not in present]
        return names, telling

    def _pieces(self, chunks: Iterable[TextChunk]) -> Iterator[TextChunk]:
        """Cut chunks short, since rows with few of many keys make far more cells than text."""
        most = max(1, _MOST_CELLS // len(self.names))
        for chunk in chunks:
            if chunk.n_lines <= most:
                yield chunk
                continue
            lines = chunk.text.splitlines(keepends=True)
            for at in range(0, len(lines), most):
                some = lines[at : at + most]
                yield TextChunk(b"".join(some), chunk.line + at, len(some))

    def _block(self, chunk: TextChunk) -> RawBlock:
        try:
            if (table := self._typed(chunk)) is not None:
                return self.layout.block(table)
        except BadCell:
            pass  # read it again as text, which copes or says where the fault is
        try:
            return self.layout.block(self._strings(chunk, self.layout.positions))
        except BadCell as error:
            line, _ = next(itertools.islice(self._rows(chunk), error.row, None))
            raise DataError(f"{self.input.where(line)}, " + self.layout.describe(error)) from None

    def _typed(self, chunk: TextChunk) -> Table | None:
        layout = self.layout
        names = {at: self.names[at] for at in layout.positions}
        if layout.spelling.missing or any("." in name for name in names.values()):
            return None
        numeric = layout.plain_positions
        types = {names[at]: pa.float64() if at in numeric else pa.string() for at in names}
        self.input.decode(chunk)
        if (table := _parsed(chunk, types, "ignore")) is None:
            return None
        return {at: table[name].combine_chunks() for at, name in names.items()}

    def _strings(self, chunk: TextChunk, positions: Iterable[int]) -> Table:
        rows = [row for _, row in self._rows(chunk)]
        table = {}
        for at in positions:
            cells: Iterable[str] = (row.get(self.names[at], "") for row in rows)
            if self._decimal != ".":  # JSON numbers must be spelled as those in its strings are
                cells = (c.replace(".", self._decimal) if type(c) is _Number else c for c in cells)
            table[at] = strings(cells)
        return table

    def _rows(self, chunk: TextChunk) -> Iterator[tuple[int, Row]]:
        for line, text in enumerate(self.input.decode(chunk).split("\n"), chunk.line):
            if not text.strip():
                continue
            try:
                if not isinstance(value := _decode(text), dict):
                    raise json.JSONDecodeError("Expecting an object", text, 0)
                row = _flattened(value.items(), "", {})
            except json.JSONDecodeError as error:
                where = f"{self.input.where(line)}, column {error.colno}"
                raise DataError(f"{where}: the line is not a row of JSON ({error.msg})") from None
            except RecursionError:
                raise DataError(f"{self.input.where(line)}: the row is nested too deep") from None
            yield line, row


class _Truth(str):
    """A JSON boolean, spelled "true" or "false"."""


_NULL = pa.null()
_TYPES = {str: pa.string(), _Number: pa.float64(), _Truth: pa.bool_()}


def _flattened(items: Iterable[tuple[Any, Any]], prefix: str, row: Row) -> Row:
    """Flatten nested values into `row`: {"a": {"b": 1}, "c": [2]} has the columns a.b and c.0."""
    for key, value in items:
        name = f"{prefix}{key}"
        if isinstance(value, str):
            row[name] = value
        elif isinstance(value, dict | list):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            _flattened(inner, f"{name}.", row)
        else:
            row[name] = "" if value is None else _Truth(str(value).lower())
    return row


def _parsed(chunk: TextChunk, types: dict[str, pa.DataType], others: str) -> pa.Table | None:
    """Parse with Arrow, or return None for a value of another type, or a key that is refused."""
    from pyarrow import json as arrow_json

    if len(types) * chunk.n_lines > _MOST_CELLS:
        return None
    try:
        return arrow_json.read_json(
            pa.BufferReader(chunk.text),
            arrow_json.ReadOptions(use_threads=False, block_size=len(chunk.text) + 1),
            arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior=others),
        )
    except (pa.ArrowInvalid, UnicodeError):
        return None
