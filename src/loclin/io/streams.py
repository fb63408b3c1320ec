"""Files, URLs and pipes as chunks of whole lines."""

import bz2
import codecs
import contextlib
import copy
import gzip
import io
import itertools
import lzma
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import pooled
from loclin.errors import DataError, hint
from loclin.io.folder_keys import FolderKey
from loclin.io.locations import is_web, public_name, remote, remote_version, reporting
from loclin.io.pipes import arrivals
from loclin.kernels.parse.csv_cells import count_newlines

CHUNK_BYTES = 2 << 20
FEW_BYTES = 1 << 18  # not worth compiling a kernel for
MAX_LINE_BYTES = 64 << 20
_LINE_BYTES = 1 << 14  # looked at for the end of a chunk's last line
_PEEK_BYTES = 64 << 20
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda stream: _gunzipped(io.BufferedReader(stream)),
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}


class NoRows(DataError):
    """An input is empty, which is no mistake if others beside it are not."""


class TextChunk(NamedTuple):
    text: bytes  # UTF-8, each line ending in \n
    line: int  # how many lines come before it
    n_lines: int


def count_lines(text: bytes) -> int:
    """Count line ends faster than bytes.count does, and let other threads run meanwhile."""
    if len(text) > FEW_BYTES:
        return count_newlines(np.frombuffer(text, np.uint8))
    ends = np.equal(np.frombuffer(text, np.uint8), ord("\n"), out=pooled(len(text), np.bool_))
    return int(np.count_nonzero(ends))


class Input:
    """One file, URL or pipe, or a range of the bytes of a plain file."""

    def __init__(self, path: str, encoding: str, live: bool) -> None:
        self.remote = "://" in path
        self.name = "standard input" if path == "-" else public_name(path)
        self.keys: Sequence[FolderKey] = ()
        self.path = path if self.remote or path == "-" else os.path.abspath(path)
        self.encoding = encoding
        suffixes = ["", *PurePath(self.name.lower()).suffixes]
        self.compression = suffixes.pop() if suffixes[-1] in _DECOMPRESSORS else None
        self.suffix = suffixes[-1]
        self.size: int | None = None
        if not self.remote and path != "-":
            with self.reporting():
                status = os.stat(path)
            self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.repeatable = self.remote or self.size is not None
        self.live = live and not self.repeatable
        self.start, self.stop = 0, sys.maxsize
        self.reaches_end = True
        self.bytes_read = 0
        self._pipe: Iterator[TextChunk] | None = None
        self._peeked: list[TextChunk] = []
        self._spent = False

    def reporting(self) -> contextlib.AbstractContextManager[None]:
        return reporting(self.path if self.remote else self.name)

    @contextlib.contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[Any]:
        """Open the stored bytes, without decompressing them."""
        if self.remote:
            system, path = remote(self.path)
            streamed = is_web(self.path) and not seekable  # needs no range requests
            with system.open(path, **({"block_size": 0} if streamed else {})) as file:
                yield file
        elif self.path == "-":
            yield getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        else:
            with open(self.path, "rb", buffering=0) as file:
                yield file

    def decompressed(self, stored: Any) -> Any:
        return _DECOMPRESSORS[self.compression](stored) if self.compression else stored

    def version(self) -> object:
        """Return a value that changes when the file does."""
        with self.reporting():
            if self.remote:
                return remote_version(self.path)
            if not self.repeatable:
                return None
            status = os.stat(self.path)
            return self.path, status.st_size, status.st_mtime_ns, self.start, self.stop

    def head(self) -> TextChunk:
        """Return enough of the start to infer the format from."""
        text, n_lines = b"", 0
        for chunk in self.peek():
            text, n_lines = text + chunk.text, n_lines + chunk.n_lines
            if len(text) > CHUNK_BYTES // 2:
                break
        return TextChunk(text, 0, n_lines)

    def peek(self) -> Iterator[TextChunk]:
        """Yield the first chunks, which `chunks` will give again."""
        most = max(len(self._peeked), 1) if self.live else _PEEK_BYTES // CHUNK_BYTES
        if self.repeatable:
            yield from itertools.islice(self._read(), most)
            return
        self._pipe = self._pipe or self._read()
        for number in range(most):
            if number == len(self._peeked):
                if (chunk := next(self._pipe, None)) is None:
                    return
                self._peeked.append(chunk)
            yield self._peeked[number]

    def wait_for_more(self) -> bool:
        """Lengthen the head of a live pipe, which may have sent only its header so far."""
        if not self.live or self._pipe is None or (chunk := next(self._pipe, None)) is None:
            return False
        self._peeked.append(chunk)
        return True

    def chunks(self) -> Iterator[TextChunk]:
        if self._spent:
            raise DataError(f"{self.name} can be read only once; save it to a file first")
        self._spent = not self.repeatable
        while self._peeked:
            yield self._peeked.pop(0)
        yield from self._pipe or self._read()

    def ranges(self, size: int) -> list["Input"]:
        """Cut into parts of about `size` bytes that start at a line, if this is plain UTF-8."""
        if self.size is None or self.compression or self.encoding != "utf-8":
            return [self]
        cuts = [0]
        with self.reporting(), open(self.path, "rb") as file:
            while file.seek(cuts[-1] + size) < self.size - size // 2:
                if not file.readline(MAX_LINE_BYTES).endswith(b"\n"):
                    break
                cuts.append(file.tell())
        parts = []
        for start, stop in itertools.pairwise([*cuts, self.size]):
            parts.append(part := copy.copy(self))
            part.start, part.stop, part.size = start, stop, stop - start
            part.reaches_end = stop == self.size
        return parts

    def where(self, line: int) -> str:
        """Describe a line, numbered from 0 in this input, for a message."""
        if self.start:
            before = copy.copy(self)
            before.start, before.stop = 0, self.start
            line += sum(chunk.n_lines for chunk in before._read())
        return f"{self.name}, line {line + 1}"

    def decode(self, chunk: TextChunk) -> str:
        try:
            return chunk.text.decode()
        except UnicodeDecodeError as error:
            where = self.where(chunk.line + chunk.text.count(b"\n", 0, error.start))
            raise DataError(
                f"{where}: the text is not UTF-8; name its encoding with "
                + hint("--encoding, such as cp1252 or utf-16. A compressed file's name must end ")
                + "in .gz, .bz2, .xz or .zst"
            ) from None

    def decode_head(self, head: TextChunk) -> str:
        text = self.decode(head)
        if 4 * text.count("\0", 0, 1000) > len(text[:1000]):
            advice = hint("if it is UTF-16, pass --encoding")
            raise DataError(f"{self.name} is not UTF-8 text; " + advice)
        return text

    def _read(self) -> Iterator[TextChunk]:
        rest, line, after_return = b"", 0, False
        for piece in self._pieces():
            if after_return:  # the two bytes of one line end may be in two pieces
                piece = piece.removeprefix(b"\n")
            after_return = piece.endswith(b"\r")
            if b"\r" in piece:
                piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if cut := piece.rfind(b"\n") + 1:
                is_whole = not rest and cut == len(piece)
                text = piece if is_whole else b"".join((rest, memoryview(piece)[:cut]))
                yield (chunk := self._chunk(text, line))
                rest, line = b"", line + chunk.n_lines
            rest += piece[cut:]
            if len(rest) > MAX_LINE_BYTES:
                limit = f"the limit of {MAX_LINE_BYTES >> 20} MiB"
                raise DataError(f"{self.where(line)}: the line is longer than {limit}")
        if rest:
            yield self._chunk(rest + b"\n", line)

    @staticmethod
    def _chunk(text: bytes, line: int) -> TextChunk:
        text = text if line else text.removeprefix(codecs.BOM_UTF8)
        return TextChunk(text, line, count_lines(text))

    def _pieces(self) -> Iterator[bytes]:
        with self.reporting(), self.open() as stored:
            if self.start:
                stored.seek(self.start)
            stream = self.decompressed(stored)
            if self.live:
                pieces = arrivals(stream, CHUNK_BYTES)
            elif self.size and not self.compression and self.encoding == "utf-8":
                pieces = _pieces_of_lines(stream, self.start, self.stop)
            else:
                pieces = _full_pieces(stream, self.stop - self.start)
            if self.encoding != "utf-8":
                pieces = (text.encode() for text in codecs.iterdecode(pieces, self.encoding))
            self.bytes_read = 0
            for piece in pieces:
                counted = self.bytes_read + len(piece)
                self.bytes_read = stored.tell() - self.start if self.size else counted
                yield piece


def _gunzipped(stream: io.BufferedReader) -> Any:
    """Decompress, unless an HTTP client has already undone a gzip Content-Encoding."""
    return gzip.open(stream) if stream.peek(1).startswith(b"\x1f") else stream


def _pieces_of_lines(file: Any, start: int, stop: int) -> Iterator[bytes]:
    """Yield pieces of about one size that stop at a line end, which spares a copy of each."""
    for end in itertools.count(start + CHUNK_BYTES, CHUNK_BYTES):
        if end < stop:
            looked_at = file.seek(max(end - min(_LINE_BYTES, CHUNK_BYTES), start))
            tail = file.read(end - looked_at)
            if len(tail) == end - looked_at and (cut := max(map(tail.rfind, b"\n\r")) + 1):
                end = looked_at + cut
        file.seek(start)
        if start >= stop or not (piece := file.read(min(end, stop) - start)):
            return
        yield piece
        start += len(piece)


def _full_pieces(stream: Any, length: int) -> Iterator[bytes]:
    """Yield pieces of one size however a pipe delivers them, so that a seed gives one model."""
    while True:
        parts, room = [], min(CHUNK_BYTES, length)
        while room and (part := stream.read(room)):
            parts.append(part)
            room -= len(part)
        if not parts:
            return
        yield (piece := b"".join(parts))
        length -= len(piece)
