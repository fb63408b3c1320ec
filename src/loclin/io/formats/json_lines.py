"""JSON Lines: an object a row. Arrow parses the regular chunks, and Python all others."""

import functools
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import LIST_MARK, spelled_list, strings
from loclin.columns.cells import BadCell
from loclin.columns.vector import are_vectors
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
        model = request.schema
        known = enumerate(model.features) if model else ()
        vectors = {folded(name) for at, name in known if model and model.kind(at).is_vector}
        # A model tells which lists are vectors. In training, any is until it shows otherwise.
        self._vectors, self._flat = vectors if model else None, set[str]()
        while not (found := self._find_keys(request)):
            pass
        self.names, telling = found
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

    def _find_keys(self, request: Request) -> tuple[list[str], set[int]] | None:
        """Return the columns, and the numbers of the chunks in which each first has a value.

        None means that some lists have turned out to be no vectors, so the keys have changed.
        """
        model = request.schema
        wanted = [*model.inputs, *request.keep] if model else []
        if model and request.need_target:
            wanted += filter(None, [request.target or model.target, *request.side.values()])
        types: dict[str, pa.DataType] = {}
        last_keys: Counter[str] = Counter()
        telling, lists = set(), _Lists()
        chunks = self.input.chunks() if self.input.repeatable else self.input.peek()
        for at, chunk in enumerate(chunks):
            if types and (table := _parsed(chunk, types, "error")) is not None:
                for name, lengths in lists.lengths.items():
                    lengths.update(pc.list_value_length(table[name]).drop_null().to_pylist())
                rows: Iterable[tuple[int, Row]] = ()
            else:
                rows = self._rows(chunk)
            for _, row in rows:
                last_keys.update(itertools.islice(reversed(row), at == 0))
                for name, cell in row.items():
                    if types.setdefault(name, _NULL) is _NULL and cell:
                        types[name] = _TYPES[type(cell)]
                        telling.add(at)
                    if cell and (type(cell) is _List or types[name] == _VECTOR):
                        lists.add(name, cell, is_first_kind=types[name] == _VECTOR)
            if not model and self._flatten(lists.others()):
                return None
            check_width(len(types), self.input.name)
            if model and types and set(map(folded, wanted)) <= set(map(folded, types)):
                break
        if not types:
            raise NoRows(f"{self.input.name} has no rows")
        # The default target is the key that usually ends a row, and not one that turned up late.
        last = max(last_keys, key=last_keys.__getitem__, default=None)
        options = *request.categorical, *request.text, *request.ignore, *request.side.values()
        options += (*request.dates, *filter(None, [request.time]))
        if not model and self._flatten(_taken_apart(lists, request.target or last, options)):
            return None
        names = sorted(types, key=lambda name: name == last)
        if model and model.named and (request.is_continuation or self.input.live):
            present = set(map(folded, names))  # a part of the rows need not show every key
            names += [name for name in model.inputs if folded(name) not in present]
        return names, telling

    def _flatten(self, names: set[str]) -> bool:
        self._flat |= names
        return bool(names)

    def _is_whole(self, name: str) -> bool:
        return name not in self._flat if self._vectors is None else folded(name) in self._vectors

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
        vectors = {at for at, each in layout.features.items() if each.is_vector} - {*layout.kept}
        types |= {names[at]: _VECTOR for at in vectors}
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
            if self._vectors:  # nothing is inferred, and a kept list should look as it did
                cells = (c.removeprefix(LIST_MARK) if type(c) is _List else c for c in cells)
            table[at] = strings(cells)
        return table

    def _rows(self, chunk: TextChunk) -> Iterator[tuple[int, Row]]:
        for line, text in enumerate(self.input.decode(chunk).split("\n"), chunk.line):
            if not text.strip():
                continue
            try:
                if not isinstance(value := _decode(text), dict):
                    raise json.JSONDecodeError("Expecting an object", text, 0)
                row = _flattened(value.items(), "", {}, self._is_whole)
            except json.JSONDecodeError as error:
                where = f"{self.input.where(line)}, column {error.colno}"
                raise DataError(f"{where}: the line is not a row of JSON ({error.msg})") from None
            except RecursionError:
                raise DataError(f"{self.input.where(line)}: the row is nested too deep") from None
            yield line, row


class _Truth(str):
    """A JSON boolean, spelled "true" or "false"."""


class _List(str):
    """A JSON list that may be a vector, spelled out."""

    items: list[Any]


class _Lists:
    """The lengths of each key's lists. Any other value counts as the length -1."""

    def __init__(self) -> None:
        self.lengths: dict[str, Counter[int]] = defaultdict(Counter)
        self._with_fractions: set[str] = set()

    def add(self, name: str, cell: str, is_first_kind: bool) -> None:
        items = cell.items if isinstance(cell, _List) and is_first_kind else [False]
        are_numbers = {*map(type, items)} <= {_Number, type(None)}
        self.lengths[name][len(items) if are_numbers else -1] += 1
        if are_numbers and "." in cell:
            self._with_fractions.add(name)

    def others(self) -> set[str]:
        """Return the keys whose lists are no vectors."""
        found = self.lengths.items()
        return {name for name, each in found if not are_vectors(each, name in self._with_fractions)}


def _taken_apart(lists: _Lists, target: str | None, options: Iterable[str]) -> set[str]:
    """Return the lists that hold the target, or that an option needs in parts, as scores.0."""
    named = [folded(name) for name in (target or "", *options)]
    return {
        name
        for name in lists.lengths
        if name == target or any(n.isdecimal() or n.startswith(f"{folded(name)}.") for n in named)
    }


_NULL, _VECTOR = pa.null(), pa.list_(pa.float64())
_TYPES = {str: pa.string(), _Number: pa.float64(), _Truth: pa.bool_(), _List: _VECTOR}


def _flattened(
    items: Iterable[tuple[Any, Any]], prefix: str, row: Row, is_whole: Callable[[str], bool]
) -> Row:
    """Flatten nested values into `row`: {"a": {"b": 1}, "c": [2]} has the columns a.b and c.0.

    A list stays one cell if `is_whole` says so of its name, unless it lies within another.
    """
    for key, value in items:
        name = f"{prefix}{key}"
        if isinstance(value, str):
            row[name] = value
        elif isinstance(value, dict):
            _flattened(value.items(), f"{name}.", row, is_whole)
        elif isinstance(value, list) and is_whole(name):
            row[name] = cell = _List(spelled_list(value))
            cell.items = value
        elif isinstance(value, list):
            _flattened(enumerate(value), f"{name}.", row, lambda name: False)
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
