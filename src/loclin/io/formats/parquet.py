"""Parquet files, read a batch of rows at a time."""

import contextlib
import copy
import functools
import itertools
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers, strings
from loclin.errors import DataError
from loclin.io.formats.periods import period_columns, starts_of
from loclin.io.formats.reader import Job, Reader
from loclin.io.header import Header
from loclin.io.inference import plan
from loclin.io.layout import Table
from loclin.io.source import Request
from loclin.io.streams import CHUNK_BYTES, Input, NoRows, TextChunk

_BATCH_ROWS, _BATCH_CELLS = 65_536, 1 << 20
_BATCHES_PEEKED = 16
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_CATEGORY = "categorical"
_BINARY = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
)


class ParquetReader(Reader):
    reads_folder_keys = True

    @staticmethod
    def recognises(head: bytes, request: Request) -> bool:
        return head.startswith(b"PAR1\x15")

    def __init__(self, input: Input, head: TextChunk, request: Request) -> None:
        if not input.repeatable:
            raise DataError(f"{input.name}: Parquet must be a file, and cannot be piped")
        self.input = input
        with self._opened() as file:
            stored, pandas = file.schema_arrow.names, file.schema_arrow.pandas_metadata or {}
            self._periods = period_columns(pandas)
            row_labels = {*_row_labels(file.schema_arrow)} - self._periods.keys()
            blank_texts = _blank_text_columns(file) if request.schema is None else []
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.group_sizes = [(group.num_rows, group.total_byte_size) for group in groups]
            self._list_cells = _list_cells(file)
        if not any(n_rows for n_rows, _ in self.group_sizes):
            raise NoRows(f"{input.name} has no rows")
        if model := request.schema:  # one from an earlier release has learned their counts
            numbers = {n for n, c in zip(model.features, model.columns, strict=True) if c.is_plain}
            self._periods = {n: p for n, p in self._periods.items() if n not in numbers}
        self.groups = list(range(len(self.group_sizes)))
        # They come first, so that the default target is still the file's last column.
        self.keys = [key for key in input.keys if key.name not in stored]
        self.names = [*(key.name for key in self.keys), *stored]
        columns = Header(self.names, len(self.names), input.name)
        unused = [at for at, key in enumerate(self.keys) if len(key.values) == 1]
        index = [
            at for at, name in enumerate(self.names) if name in pandas.get("index_columns", [])
        ]
        unused += [at for at in index if request.schema or self.names[at] in row_labels]
        if request.schema is None:
            # pandas writes the index last, but it is never the default target.
            target = columns.for_training(request, unused + index, has_target=True).target
            request = replace(request, target=None if target is None else columns.names[target])
            # Arrow restores only the categories that are strings.
            marked = {c["name"] for c in pandas.get("columns", []) if c["pandas_type"] == _CATEGORY}
            marked.update(blank_texts)  # later files will have text there
            features = columns.for_training(request, unused, has_target=True).features
            forced = (columns.names[at] for at in features if self.names[at] in marked)
            worded = (columns.names[at] for at, key in enumerate(self.keys) if key.has_words)
            request = replace(request, categorical=(*request.categorical, *forced, *worded))
        tables = self._tables(list(range(len(self.names))), of_all_files=request.schema is None)
        self.layout = plan(
            columns, itertools.islice(tables, _BATCHES_PEEKED), request, unused=unused
        )
        self.schema = self.layout.schema
        self.notes = [f"{input.name}: Parquet, {len(self.names)} columns", *self.layout.notes]

    def jobs(self) -> Iterator[Job]:
        row = sum(n_rows for n_rows, _ in self.group_sizes[: self.groups[0]])
        all_rows = sum(n_rows for n_rows, _ in self.group_sizes)
        for table in self._tables(self.layout.positions):
            yield functools.partial(self.layout.read, table, self.input.name, row)
            row += len(next(iter(table.values())))
            self.input.bytes_read = (self.input.size or 0) * row // all_rows

    def split(self, size: int) -> list[Self]:
        ends = list(itertools.accumulate(n_bytes for _, n_bytes in self.group_sizes))
        parts = []
        for _, groups in itertools.groupby(self.groups, lambda group: ends[group] // size):
            parts.append(part := copy.copy(self))
            part.groups = list(groups)
        return parts

    def _tables(self, positions: list[int], of_all_files: bool = False) -> Iterator[Table]:
        """Yield batches. To infer its kind, a folder's key can have the values `of_all_files`."""
        n_rows = max(1, min(_BATCH_ROWS, _BATCH_CELLS // (len(positions) + self._list_cells)))
        names = {at: self.names[at] for at in positions if at >= len(self.keys)}
        keys = {
            at: strings(key.values if of_all_files else [key.value])
            for at, key in enumerate(self.keys)
            if at in positions
        }
        buffer = max(CHUNK_BYTES // len(positions), 1 << 12)
        with self._opened(pre_buffer=False, buffer_size=buffer) as file:
            for batch in file.iter_batches(n_rows, self.groups, list(names.values())):
                table = {at: _readable(batch[name]) for at, name in names.items()}
                for at, name in names.items():
                    if name in self._periods:
                        table[at] = starts_of(table[at], *self._periods[name])
                for at, values in keys.items():
                    table[at] = values.take(from_numbers(np.arange(len(batch)) % len(values)))
                yield table

    @contextlib.contextmanager
    def _opened(self, **options: Any) -> Iterator[Any]:
        from pyarrow import parquet  # slow, and needless for recognising

        with self.input.reporting(), contextlib.ExitStack() as stack:
            stored = stack.enter_context(self.input.open(seekable=True))
            # Such a name mostly tells how the pages inside are compressed.
            if self.input.compression and stored.read(4) != b"PAR1":
                stored.seek(0)
                whole = self.input.decompressed(stored)
                shutil.copyfileobj(whole, stored := stack.enter_context(tempfile.TemporaryFile()))
            # In nanoseconds, Spark's dates would wrap round after the year 2262.
            yield parquet.ParquetFile(stored, coerce_int96_timestamp_unit="us", **options)


def _row_labels(schema: pa.Schema) -> list[str]:
    """Return the indexes that only count rows: whole numbers that nobody has named."""
    integers = (field.name for field in schema if pa.types.is_integer(field.type))
    return [name for name in integers if _UNNAMED_INDEX.fullmatch(name)]


def _list_cells(file: Any) -> int:
    """Count a row's values beyond one a column, as the first row group's lists have them."""
    if not file.num_row_groups:
        return 0
    group = file.metadata.row_group(0)
    lists = (at for at in range(group.num_columns) if file.schema.column(at).max_repetition_level)
    return sum(group.column(at).num_values for at in lists) // max(group.num_rows, 1)


def _blank_text_columns(file: Any) -> list[str]:
    texts = {field.name for field in file.schema_arrow if "string" in str(field.type)}
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]

    def is_blank(at: int) -> bool:
        facts = ((group.column(at).statistics, group.num_rows) for group in groups)
        return all(known and known.null_count == n_rows for known, n_rows in facts)

    leaves = (file.schema.column(at).path for at in range(len(file.schema)))
    return [name for at, name in enumerate(leaves) if name in texts and is_blank(at)]


def _readable(column: pa.Array) -> pa.Array:
    """Spell bytes as the text that they hold or in hexadecimal, and UUIDs in their usual form."""
    to_text: Callable[[bytes], str] = _text_or_hex
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _readable(column.dictionary))
    if isinstance(column.type, pa.UuidType):
        column, to_text = column.storage, lambda value: str(uuid.UUID(bytes=value))
    if not any(is_kind(column.type) for is_kind in _BINARY):
        return column
    encoded = column.cast(pa.binary()).dictionary_encode()
    return strings(map(to_text, encoded.dictionary.to_pylist())).take(encoded.indices)


def _text_or_hex(value: bytes) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        if (text := value.decode()).isprintable():
            return text
    return f"0x{value.hex()}"
