"""The delimiter, the header and the first row of a delimited file, judged from its head."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from loclin.columns.cells import is_blank
from loclin.columns.kinds import is_quantity, is_value
from loclin.io.header import MAX_COLUMNS, check_width, folded
from loclin.io.source import Request
from loclin.io.streams import NoRows

# Among equally regular splits the first wins: commas between semicolons are decimal marks.
_DELIMITERS = "\t;,|"
_MOST_TITLE_ROWS = 50
_MOST_ROWS, _MOST_CELLS = 200, 50_000


class Record(NamedTuple):
    line: int  # from 0
    cells: list[str]


class Dialect(NamedTuple):
    delimiter: str  # a space stands for any run of spaces and tabs
    header: list[str] | None
    width: int
    first_line: int  # of the first row, from 0
    body_line: int  # below the header and units, where blank rows may come first
    unused: list[int]  # row names, and the blank that a closing delimiter leaves
    skipped: int  # title and unit rows
    spans_lines: bool  # a quoted cell holds a newline


def records(text: str, delimiter: str) -> Iterator[Record]:
    """Yield the rows that are not blank, trimmed. It is slow, so only for heads and errors."""
    spaced = delimiter == " "
    mark = r" \t" if spaced else re.escape(delimiter)
    gap = r"[ \t]*+" if spaced else " *+"
    cell = re.compile(rf'{gap}(?:"((?:[^"]++|"")*+)")?([^{mark}\n]*+){gap}([{mark}\n]?)')
    at = line = 0
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        if text.find('"', at, end) < 0:
            row = re.sub(r"[ \t]+", " ", text[at:end]).strip(" \n") if spaced else text[at:end]
            cells = row.split(delimiter, MAX_COLUMNS)
        else:
            cells = []
            for match in itertools.islice(cell.finditer(text, at), MAX_COLUMNS + 1):
                cells.append((match[1] or "").replace('""', '"') + match[2])
                if match[3] == "\n" or (end := match.end()) == len(text):
                    end = match.end()
                    break
        if any(cells := list(map(str.strip, cells))):
            yield Record(line, cells)
        line += text.count("\n", at, end)
        at = end


def is_comment(cells: list[str], width: int) -> bool:
    """Tell whether a row is a comment. A first column of colours or tags starts with # too."""
    first = cells[0].strip()
    if len(cells) == width or not first.startswith("#"):
        return False
    return len(cells) == 1 or " " in first or not first.strip("#")


def sniff(text: str, request: Request, origin: str) -> Dialect:
    delimiter = request.delimiter or _find_delimiter(text, request)
    sample = _sample(text, delimiter)
    if not sample:
        raise NoRows(f"{origin} has no rows")
    width, _ = _usual_width(sample)
    check_width(width, origin)
    if delimiter == " " and sample[0].cells[0] == "#" and len(sample[0].cells) == width + 1:
        del sample[0].cells[0]  # NumPy's header
    rows = [record for record in sample if not is_comment(record.cells, width)]
    head = _Head([record.cells for record in rows], width, request)
    at = head.find_header()
    header = None if at is None else head.names(at)
    if at is None:
        first = next((row for row in range(len(rows)) if not head.is_title(row)), 0)
    else:
        first = at + 1 + head.is_units(at + 1)
    if first >= len(rows):
        raise NoRows(f"{origin} has no rows")
    if header:
        vacant = itertools.takewhile(
            lambda column: not header[column] and not any(head.column(column, first)),
            reversed(range(1, width)),
        )
        unused = list(vacant)
    elif any(head.column(-1, first)):
        unused = []
    else:
        lines = text.split("\n")[rows[first].line :]
        ends = (line[len(cells) :] for line in lines if (cells := line.rstrip(delimiter + " ")))
        unused = list(range(width - min(end.count(delimiter) for end in ends), width))
    is_unnamed = header and header[0] in ("", "Unnamed: 0") and width > 2
    if is_unnamed and _are_row_labels(head.column(0, first), text, delimiter):
        unused.append(0)
    spans_lines = any("\n" in cell for record in rows[first:] for cell in record.cells)
    skipped = first - (header is not None)
    body_line = 0
    if first:
        body_line = rows[first - 1].line + 1 + "".join(rows[first - 1].cells).count("\n")
    lines_at = rows[first].line, body_line
    return Dialect(delimiter, header, width, *lines_at, unused, skipped, spans_lines)


def _are_row_labels(cells: list[str], text: str, delimiter: str) -> bool:
    """Tell whether an unnamed column only counts or names the rows. An index may also be data."""
    if not all(cell.isdecimal() for cell in cells):  # frames that are joined each count from 0
        if any(map(is_quantity, cells)):
            return False
        cells = [line.partition(delimiter)[0] for line in text.splitlines()]
    return 2 * len(set(cells)) > len(cells)


def _sample(text: str, delimiter: str) -> list[Record]:
    sample, n_cells = [], 0
    for record in itertools.islice(records(text, delimiter), _MOST_ROWS):
        sample.append(record)
        n_cells += len(record.cells)
        if n_cells > _MOST_CELLS and len(sample) >= 5:
            break
    return sample


def _usual_width(sample: list[Record]) -> tuple[int, float]:
    """Return the commonest number of cells, the larger in a tie, and its share of the rows."""
    rows = [record for record in sample if not record.cells[0].startswith("#")] or sample
    widths = Counter(len(record.cells) for record in rows)
    # Title rows may outnumber the rows of a very short table.
    if len(rows) > 2 and len(rows[-2].cells) == len(rows[-1].cells) > 1 and len(rows) < 20:
        widths = Counter({width: n for width, n in widths.items() if width > 1})
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / max(len(rows), 1)


def _find_delimiter(text: str, request: Request) -> str:
    model = request.schema
    lone = model is not None and len(model.inputs) == 1 and not request.need_target
    candidates = _DELIMITERS
    if lone and model and "," in (model.decimal, request.decimal):
        first = text.partition("\n")[0].strip()
        if "," not in first or is_value(first):  # one column, whose commas are decimal marks
            candidates = candidates.replace(",", "")
    shapes = {mark: _usual_width(_sample(text, mark)) for mark in candidates if mark in text}
    shares = {mark: share for mark, (width, share) in shapes.items() if width > 1}
    if shares:
        return max(shares, key=shares.__getitem__)
    spaced = _usual_width(_sample(text, " "))[0] > 1
    if spaced and not (lone and model and not model.kind(0).is_plain):
        return " "
    return "," if "," in candidates else ";"


def _is_word(cell: str) -> bool:
    return not is_blank(cell) and not is_value(cell)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


class _Head:
    """The first rows of a file. A header is a row of words above columns of values."""

    def __init__(self, rows: list[list[str]], width: int, request: Request) -> None:
        self.rows, self.width, self.request = rows, width, request

    def column(self, column: int, first: int) -> list[str]:
        return [cells[column] for cells in self.rows[first:] if len(cells) == self.width]

    def names(self, row: int) -> list[str] | None:
        """Return the row as a header of the table's width, if it can be one."""
        cells = self.rows[row]
        if len(cells) == self.width - 1 > 0:
            if not any(self.column(-1, row + 1)):
                return [*cells, ""]
            labels = self.column(0, row + 1)  # R writes no name above its row names
            distinct = len(set(labels)) == len(labels)
            counted = labels == [str(number + 1) for number in range(len(labels))]
            return ["", *cells] if counted or (distinct and all(map(_is_word, labels))) else None
        if len(cells) < self.width or any(cells[self.width :]):
            return None
        return [cells[0].removeprefix("# "), *cells[1 : self.width]]

    def find_header(self) -> int | None:
        if self.request.header is False:
            return None
        best, most = None, self.width / 2
        for row in range(min(len(self.rows), _MOST_TITLE_ROWS)):
            names = self.names(row)
            if names is None:
                continue
            complete = all(
                name or not any(self.column(column, row + 1))
                for column, name in enumerate(names)
                if column
            )
            if (complete or _filled(names) > most) and self._is_header(names, row):
                best = row
                if self.rows[row][0].startswith("#"):  # a comment, if another header follows
                    continue
                most = _filled(names)
                if complete and len(self.rows[row]) >= self.width:
                    break
            elif _filled(names) > max(2, self.width / 2) or all(names):
                break
        return best

    def is_title(self, row: int) -> bool:
        cells = self.rows[row]
        sparse = 2 * _filled(cells) <= self.width and _is_word(cells[0])
        return sparse and (len(cells) != self.width or self._words_above_values(cells, row) > 0)

    def is_units(self, row: int) -> bool:
        if row + 1 >= len(self.rows) or len(cells := self.rows[row]) != self.width:
            return False
        if set(cells) <= {"", "-"}:  # the unit of what has none
            return True
        n_words, n_units = sum(map(_is_word, cells)), self._words_above_values(cells, row)
        alone = n_units == n_words == 1 < self.width  # as in -,-,$
        return not any(map(is_value, cells)) and (n_units >= 2 or alone)

    def _words_above_values(self, cells: list[str], row: int) -> int:
        count = 0
        for column in (column for column, cell in enumerate(cells) if _is_word(cell)):
            below = [cell for cell in self.column(column, row + 1) if not is_blank(cell)]
            is_category = below.count(cells[column]) > 1  # such as "3+" among 1 and 2
            count += not is_category and 2 * sum(map(is_value, below[-10:])) > len(below[-10:])
        return count

    def _is_header(self, names: list[str], row: int) -> bool:
        model = self.request.schema
        if self.request.header or self._has_known_names(names):
            return True
        values = [name for name in names if is_value(name)]
        if self._is_numbering(values, row):
            return True
        if contrast := self._words_above_values(names, row):
            return contrast > len(values)
        if values or not any(map(_is_word, names)):
            return False
        # Only words. A name does not turn up again in its own column, and a category does.
        if model and model.features and not model.number_columns and len(self.rows) < 20:
            return False
        if model is not None and len(self.rows) == 1 and any(map(is_blank, names)):
            return False
        return not any(name in self.column(at, row + 1) for at, name in enumerate(names) if name)

    def _has_known_names(self, names: list[str]) -> bool:
        model, target = self.request.schema, self.request.target
        present = set(map(folded, names))
        if target is not None and not target.isdecimal() and folded(target) in present:
            return True
        if model is None or not model.named:
            return False
        found = [name for name in model.features if folded(name) in present]
        everything = len(found) == len(model.features)
        return everything or 2 * sum(map(_is_word, found)) > len(model.features)

    def _is_numbering(self, values: list[str], row: int) -> bool:
        """Tell whether names are consecutive, such as pandas' 0, 1, 2 or a run of years."""
        if len(values) < 3 or not all(value.isdecimal() for value in values):
            return False
        if [int(value) - int(values[0]) for value in values] != list(range(len(values))):
            return False
        fractions = any(
            is_value(cell) and not cell.lstrip("-").isdecimal()
            for cells in self.rows[row + 1 : row + 11]
            for cell in cells
        )
        return row + 1 < len(self.rows) and (fractions or len(values) >= 6)
