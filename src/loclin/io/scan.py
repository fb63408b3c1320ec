"""`scan`: files, URLs and standard input as one source of rows."""

import codecs
import hashlib
import os
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from loclin.columns.arrow import reuse_freed_memory
from loclin.columns.cells import listed
from loclin.columns.schema import Schema
from loclin.docstrings import documented
from loclin.errors import Concern, DataError, SettingsError
from loclin.io.folder_keys import folder_keys
from loclin.io.formats.reader import Job, Reader
from loclin.io.formats.registry import FORMATS, refuse_foreign
from loclin.io.layout import with_plain_texts
from loclin.io.listing import expand, table_format
from loclin.io.locations import file_name
from loclin.io.source import Request, Source, T
from loclin.io.streams import Input, NoRows, TextChunk
from loclin.pool import ordered_map
from loclin.rows.raw import RawBlock
from loclin.settings import Columns, as_formats, as_words

Path = str | os.PathLike[str]
Column = str | int

PARTITION_BYTES = 64 << 20
_MOST_THREADS = 8  # each holds a chunk and what it becomes


@documented
def scan(
    paths: Path | Iterable[Path],
    *,
    target: Column | None = None,
    categorical: Columns = (),
    text: Columns = (),
    ignore: Columns = (),
    dates: Mapping[Any, str] | None = None,
    weight: Column | None = None,
    group: Column | None = None,
    missing: str | float | Iterable[str | float] = (),
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    format: str | None = None,
    index_base: int | None = None,
    live: bool = False,
) -> Source:
    r"""Open CSV, JSON Lines, LIBSVM or Parquet data of any size, to be read a block at a time.

    What is left as None is inferred from the head of the data.

    Parameters
    ----------
    paths : str, path or list of them
        Files, globs, folders or URLs, or "-" for standard input. Files that end in .gz, .bz2, .xz
        or .zst are decompressed.
    target : str or int, default=None
        The column to predict, by name or by number from 1. By default the last.
    {columns}
    weight : str or int, default=None
        The column of each row's weight. It is no feature.
    group : str or int, default=None
        The column that names each row's group, such as its customer. The rows of a group are held
        out together. It is no feature.
    encoding : str, default="utf-8"
        The text's encoding, such as "cp1252". It is never guessed.
    delimiter : str, default=None
        One character, or "tab". A space stands for any run of spaces and tabs.
    header : bool, default=None
        Whether the first row holds the columns' names.
    decimal : {".", ","}, default=None
        The decimal mark.
    date_order : {"dmy", "mdy"}, default=None
        How to read dates such as 01/02/2024.
    format : {"csv", "jsonl", "libsvm", "parquet"}, default=None
        The files' format.
    index_base : {0, 1}, default=None
        What LIBSVM indices count from.
    live : bool, default=False
        Give the rows of a slow pipe as they arrive, without waiting for a full block.

    Returns
    -------
    Source
        It stands for both `X` and `y` in the estimators' methods, and iterates as (X, y) blocks.
        Its `notes` list what was inferred, and its `paths` the files.

    Examples
    --------
    >>> import loclin, pathlib
    >>> _ = pathlib.Path("flats.csv").write_text("price,rooms\n" + "100,1\n200,2\n" * 50)
    >>> flats = loclin.scan("flats*.csv", target="price")
    >>> loclin.LinearRegressor().fit(flats).predict({"rooms": [3]}).round()
    array([300.])
    >>> [(X.shape, y.shape) for X, y in flats]
    [((100, 1), (100,))]
    """
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n' or delimiter > "~"):
        raise SettingsError(f"the delimiter must be one ASCII character or tab, not {delimiter!r}")
    for name, value, choices in (
        ("decimal", decimal, (".", ",")),
        ("date_order", date_order, ("dmy", "mdy")),
        ("format", format, sorted(FORMATS)),
        ("index_base", index_base, (0, 1)),
    ):
        if value is not None and value not in choices:
            raise SettingsError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    try:
        encoding = codecs.lookup(encoding).name
    except LookupError:
        raise SettingsError(f"unknown encoding {encoding!r}") from None
    patterns = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not patterns:
        raise DataError("no file was given")
    inputs = [Input(path, encoding, live) for each in patterns for path in expand(os.fspath(each))]
    for input, keys in zip(inputs, folder_keys([input.path for input in inputs]), strict=True):
        input.keys = keys
    side = {"weight": weight, "group": group}
    request = Request(
        target=None if target is None else str(target),
        categorical=as_words("categorical", categorical),
        text=as_words("text", text),
        ignore=as_words("ignore", ignore),
        dates=as_formats(dates),
        side={role: str(column) for role, column in side.items() if column is not None},
        missing=as_words("missing", missing),
        delimiter=delimiter,
        header=header,
        decimal=decimal,
        date_order=date_order,
        format=format,
        index_base=index_base,
    )
    return FileSource(inputs, request)


class FileSource(Source):
    """Inputs one after another. The first that has rows sets the schema for the others."""

    def __init__(self, inputs: Sequence[Input], request: Request) -> None:
        self.inputs, self.request = inputs, request
        self.paths = [input.path for input in inputs]
        self.repeatable = all(input.repeatable for input in inputs)
        if all(input.size is not None for input in inputs):
            self.size_hint = sum(input.size or 0 for input in inputs)

    @property
    def schema(self) -> Schema:
        if self.request.schema is not None:
            return self.request.schema
        if (first := self._first) is None:
            others = f", nor has any of the {len(self.inputs) - 1} after it" * bool(self.inputs[1:])
            raise DataError(f"{self.inputs[0].name} has no rows{others}")
        return first.schema

    @property
    def notes(self) -> list[str]:
        if (first := self._first) is None:
            return []
        # The notes go into the model file, which others may get.
        name = first.input.name
        notes = [
            file_name(name) + note[len(name) :] if note.startswith(f"{name}: ") else note
            for note in first.notes
        ]
        if len(self.inputs) > 1:
            notes.append(f"Files: {len(self.inputs):,}")
        unread = [key.name for key in first.input.keys if len(key.values) > 1]
        if unread and not first.reads_folder_keys:
            notes.append(Concern(f"Folder keys are read only with Parquet: {listed(unread)}"))
        # Files that are named one by one may be the table's current ones, or a shell's glob.
        if format := table_format(input.path for input in self.inputs if input.size is not None):
            notes.append(Concern(f"These files of {format} table may hold deleted rows."))
        return notes

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        return self._map(with_plain_texts, threads)

    def _map(self, function: Callable[[RawBlock], T], threads: int) -> Iterator[T]:
        def run(job: Job) -> list[T]:
            return [function(block)] if len(block := job()) else []

        reuse_freed_memory()
        if any(input.live for input in self.inputs):
            results: Iterator[list[T]] = map(run, self._jobs())  # no reading ahead
        else:
            results = ordered_map(run, self._jobs(), min(threads, _MOST_THREADS))
        for result in results:
            yield from result

    def fingerprint(self) -> str:
        versions = [(input.version(), input.encoding) for input in self.inputs]
        return hashlib.sha256(repr((versions, self.request)).encode()).hexdigest()

    def partitions(self) -> list[Source]:
        if not self.repeatable:
            raise DataError("a pipe cannot be shared among workers; save it to a file first")
        sources: list[Source] = []
        for reader in self._readers():
            for part in reader.split(PARTITION_BYTES):
                sources.append(source := FileSource([part.input], self.request))
                source._reading = part
        return sources

    @property
    def _first(self) -> Reader | None:
        if self._reading is None:
            readers = (_open(input, self.request) for input in self.inputs)
            self._reading = next(filter(None, readers), None)
        return self._reading

    def _readers(self) -> Iterator[Reader]:
        request = replace(self.request, schema=self.schema, is_continuation=not self.request.schema)
        if (first := self._first) is None:
            return
        yield first
        for input in self.inputs[self.inputs.index(first.input) + 1 :]:
            if reader := _open(input, request):
                yield reader

    def _jobs(self) -> Iterator[Job]:
        done = 0
        for reader in self._readers():
            for job in reader.jobs():
                self.bytes_read = done + reader.input.bytes_read
                yield job
            self.bytes_read = done = done + reader.input.bytes_read


def _open(input: Input, request: Request) -> Reader | None:
    """Return the reader for an input, or None if it has no rows."""
    while True:
        try:
            return _reader_for_format(input, request)
        except NoRows:
            if not input.wait_for_more():
                return None


def _reader_for_format(input: Input, request: Request) -> Reader:
    by_suffix = (name for name, format in FORMATS.items() if input.suffix in format.suffixes)
    name = request.format or next(by_suffix, None)
    head = input.head() if name is None or FORMATS[name].is_text else TextChunk(b"", 0, 0)
    if request.format is None:
        refuse_foreign(head.text, input.name)
    formats = [FORMATS[name]] if name else FORMATS.values()
    readers = (pkgutil.resolve_name(f"loclin.io.formats.{format.reader}") for format in formats)
    reader = next(reader for reader in readers if name or reader.recognises(head.text, request))
    return reader(input, head, request)
