"""The cells of regular delimited text. A kernel that meets anything unusual gives up.

First the ends of all cells are found, so that no cell has to wait for the one before it.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from loclin.kernels.parse.bits import (
    as_bits,
    as_float,
    count_ones,
    places_of,
    trailing_zeros,
    word_at,
)
from loclin.kernels.parse.decimals import any_number, short_number
from loclin.kernels.runtime.jit import helper, kernel

STRIDE = 64  # bytes that are searched at once

_NEWLINE, _SPACE, _QUOTE, _MINUS = b'\n "-'
_NONE, _ONE, _EIGHT, _LAST, _STRIDE = map(uint64, (0, 1, 8, STRIDE - 1, STRIDE))
_MIX = uint64(0x9E3779B97F4A7C15)
_PROBES = 4


class Grid(NamedTuple):
    """Cell i, counted row by row, is text[starts[i] : starts[i + 1] - 1]."""

    text: np.ndarray  # uint8
    starts: np.ndarray  # uint32
    width: int
    n_rows: int


@helper
def _places(text: np.ndarray, at: int, byte: int) -> int:
    if at + _STRIDE <= uint64(len(text)):
        return places_of(text, at, byte)
    found = _NONE
    for step in range(uint64(len(text)) - at):
        found |= uint64(text[at + step] == byte) << step
    return found


@kernel
def count_newlines(text: np.ndarray) -> int:
    count = _NONE
    for at in range(_NONE, uint64(len(text)), _STRIDE):
        count += count_ones(_places(text, at, _NEWLINE))
    return count


@helper
def _inside(quotes: int, before: int) -> int:
    """Mark the bytes from each opening quote to its closing one, given the last stride's marks."""
    if quotes:
        for step in (1, 2, 4, 8, 16, 32):  # each bit becomes the parity of those up to it
            quotes ^= quotes << uint64(step)
    return quotes ^ _NONE - (before >> _LAST)


@kernel
def has_tidy_quotes(text: np.ndarray, delimiter: int) -> bool:
    """Tell whether each quote opens a cell, closes one or is doubled, and none stays open."""
    inside, closing, bounds = _NONE, _NONE, _ONE << _LAST
    for at in range(_NONE, uint64(len(text)), _STRIDE):
        quotes, after_closing, after_bound = _places(text, at, _QUOTE), closing, bounds
        inside = _inside(quotes, inside)
        bounds = quotes | _places(text, at, delimiter) | _places(text, at, _NEWLINE)
        closing = quotes & ~inside
        after_closing = closing << _ONE | after_closing >> _LAST
        after_bound = bounds << _ONE | after_bound >> _LAST
        if after_closing & ~bounds or quotes & inside & ~after_bound:
            return False
    return not inside >> _LAST


@kernel
def find_cells(text: np.ndarray, delimiter: int, width: int, starts: np.ndarray) -> int:
    """Fill a Grid's starts, which need STRIDE spare places. Give its rows, or 0 if they differ."""
    count, n_rows, inside = _ONE, _NONE, _NONE
    starts[0] = 0
    for at in range(_NONE, uint64(len(text)), _STRIDE):
        if count + _STRIDE > uint64(len(starts)):
            return 0
        inside = _inside(_places(text, at, _QUOTE), inside)
        newlines = _places(text, at, _NEWLINE) & ~inside
        ends = _places(text, at, delimiter) & ~inside | newlines
        n_rows += count_ones(newlines)
        place, count = count, count + count_ones(ends)
        while ends:  # eight at a time, which the processor foresees better
            for step in range(_EIGHT):
                starts[place + step] = at + trailing_zeros(ends) + _ONE
                ends &= ends - _ONE
            place += _EIGHT
    if int64(count) != int64(n_rows) * width + 1 or starts[count - _ONE] != len(text):
        return 0
    for row in range(1, int64(n_rows) + 1):
        if text[starts[row * width] - 1] != _NEWLINE:
            return 0
    return int64(n_rows)


@helper
def _find_word(text: np.ndarray, start: int, end: int, words: np.ndarray) -> int:
    """Return the row of `words` that spells a cell, or -1."""
    for word in range(len(words)):
        if words[word, 1] == int64(end - start):
            at = start
            while at < end and text[at] == words[word, at - start + uint64(2)]:
                at += _ONE
            if at == end:
                return word
    return -1


@helper
def _read_short(grid: Grid, first: int, count: int, mark: int, scratch: np.ndarray) -> None:
    """Leave in scratch[0] the float64 of so many cells of a column; NaN unless a short number."""
    text, starts, width, _ = grid
    words, lengths = scratch[0], scratch[1]
    for n in range(count):
        cell = uint64(first + n * width)
        start, end = uint64(starts[cell]), uint64(starts[cell + _ONE]) - _ONE
        negative = uint64(text[start] == _MINUS)
        words[n] = word_at(text, end - _EIGHT) if end >= _EIGHT else _NONE
        lengths[n] = (end - start - negative) << _ONE | negative
    for n in range(count):  # the compiler does many at once
        words[n] = as_bits(short_number(words[n], lengths[n] >> _ONE, lengths[n] & _ONE, mark))


@kernel
def read_numbers(
    grid: Grid,
    places: np.ndarray,
    mark: int,
    words: np.ndarray,
    scratch: np.ndarray,
    numbers: np.ndarray,
) -> bool:
    """Fill numbers[:, place] for each (column, place), or give False for an unusual cell.

    A row of words is the value of a text such as "true" or "NA", its length, and its bytes. scratch
    is uint64 (2, the rows to take at once), which stay in the cache while their columns take turns.
    """
    text, starts, width, n_rows = grid
    for first in range(0, n_rows, scratch.shape[1]):
        count = min(scratch.shape[1], n_rows - first)
        for n in range(len(places)):
            column, place, are_short = places[n, 0], uint64(places[n, 1]), True
            _read_short(grid, first * width + column, count, mark, scratch)
            for row in range(count):
                value = numbers[uint64(first + row), place] = as_float(scratch[0, row])
                are_short &= value == value
            for row in range(first, first + count * (not are_short)):
                if np.isnan(numbers[uint64(row), place]):
                    cell = uint64(row * width + column)
                    start, end = uint64(starts[cell]), uint64(starts[cell + _ONE]) - _ONE
                    if start + _ONE < end and text[start] == text[end - _ONE] == _QUOTE:
                        start, end = start + _ONE, end - _ONE
                    while start < end and text[start] == _SPACE:
                        start += _ONE
                    while start < end and text[end - _ONE] == _SPACE:
                        end -= _ONE
                    value = any_number(text, start, end, mark)
                    if value != value:
                        word = _find_word(text, start, end, words)
                        if word < 0:
                            return False
                        value = words[word, 0]
                    numbers[uint64(row), place] = value
    return True


@helper
def _unquoted(text: np.ndarray, start: int, end: int, out: np.ndarray, filled: int) -> int:
    """Append a cell's text, and give the bytes now filled; or -1 if a quote is out of place."""
    is_quoted = start + _ONE < end and text[start] == text[end - _ONE] == _QUOTE
    at, end = start + uint64(is_quoted), end - uint64(is_quoted)
    while at < end:
        if text[at] == _QUOTE:
            at += _ONE
            if not (is_quoted and at < end and text[at] == _QUOTE):
                return -1
        out[uint64(filled)] = text[at]
        at, filled = at + _ONE, filled + 1
    return filled


@helper
def _ends_of(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Return a cell's first and last eight bytes. With its length, they tell most cells apart."""
    head = _NONE
    if start + _EIGHT <= uint64(len(text)):
        head = word_at(text, start)
    else:
        for step in range(end - start):
            head |= uint64(text[start + step]) << step * _EIGHT
    half = min(end - start, _EIGHT) * uint64(4)  # no shift may be as long as the word
    tail = word_at(text, max(end, _EIGHT) - _EIGHT) if len(text) >= 8 else _NONE
    return head & ((_ONE << half << half) - _ONE), tail * uint64(end - start > _EIGHT)


@kernel
def read_texts(
    grid: Grid,
    columns: np.ndarray,
    seen: np.ndarray,
    codes: np.ndarray,
    firsts: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Write a dictionary for each column, and its rows' codes. False if a quote is out of place.

    The dictionaries follow one another as Arrow's strings do, in offsets and out; the nth starts
    at string firsts[n]. A text is listed again if it found no room in the scratch table `seen`,
    which is (a power of two, 5), so no input makes the search long.
    """
    text, starts, width, n_rows = grid
    count = filled = offsets[0] = 0
    last_slot = uint64(len(seen) - 1)
    for n in range(len(columns)):
        firsts[n] = first = count
        column = columns[n]
        for slot in range(len(seen)):
            seen[slot, 0] = 0
        for row in range(n_rows):
            cell = uint64(row * width + column)
            start, end = uint64(starts[cell]), uint64(starts[cell + _ONE]) - _ONE
            (head, tail), size = _ends_of(text, start, end), end - start + _ONE
            slot, code = (head * _MIX + tail + size) * _MIX >> uint64(48), -1
            for _ in range(_PROBES):
                slot = (slot + _ONE) & last_slot
                if (seen[slot, 0] == size) & (seen[slot, 1] == head) & (seen[slot, 2] == tail):
                    at, other = start + _EIGHT, seen[slot, 3] + _EIGHT
                    while at + _EIGHT < end and word_at(text, at) == word_at(text, other):
                        at, other = at + _EIGHT, other + _EIGHT
                    if at + _EIGHT >= end:
                        code = int64(seen[slot, 4])
                        break
                elif not seen[slot, 0]:
                    seen[slot, 0], seen[slot, 1], seen[slot, 2] = size, head, tail
                    seen[slot, 3], seen[slot, 4] = start, count - first
                    break
            if code < 0:
                filled = _unquoted(text, start, end, out, filled)
                if filled < 0:
                    return False
                code, count = count - first, count + 1
                offsets[count] = filled
            codes[n, row] = code
    firsts[len(columns)] = count
    return True


@kernel
def code_numbers(
    numbers: np.ndarray, places: np.ndarray, seen: np.ndarray, codes: np.ndarray, listed: np.ndarray
) -> int:
    """List the numbers, most of them once, and give the count. All are the bits of float64s.

    codes[:, places[j]] gets where numbers[:, j] are in the list. seen is 2¹⁶ zeros.
    """
    count, listed[0] = 1, 0
    for row in range(len(numbers)):
        for j in range(len(places)):
            number = numbers[row, j]
            slot = (number ^ number >> uint64(32)) * _MIX >> uint64(48)
            if listed[seen[slot]] != number:
                listed[count], seen[slot] = number, count
                count += 1
            codes[row, uint64(places[j])] = seen[slot]
    return count
