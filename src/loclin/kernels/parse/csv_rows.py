"""Finds where rows end in delimited text whose quoted cells may hold newlines."""

import numpy as np

from loclin.kernels.runtime.jit import kernel

_NEWLINE, _SPACE, _TAB, _QUOTE = b'\n \t"'


@kernel
def copy_whole_rows(text: np.ndarray, delimiter: int, out: np.ndarray) -> tuple[int, int, bool]:
    """Copy rows to `out`, as long as `text`, without the spaces that Arrow would misread.

    Those are spaces before an opening quote and, if the delimiter is a space, all but one of
    a run. Return the bytes read and written up to the end of the last whole row, and whether
    the next row has a stray quote: one that would swallow lines and then close inside a cell.
    """
    size = len(text)
    at = filled = read = written = 0
    spaced = delimiter == _SPACE
    while at < size:
        first = at
        while first < size - 1 and (text[first] == _SPACE or (spaced and text[first] == _TAB)):
            first += 1
        if spaced or text[first] == _QUOTE:
            at = first
        if spaced and text[at] == _NEWLINE and filled > written:
            filled -= 1
        inside, spans_lines, quoted = False, False, text[at] == _QUOTE
        while at < size:
            byte = text[at]
            at += 1
            if spaced and byte == _TAB and not inside:
                byte = _SPACE
            out[filled] = byte
            filled += 1
            if quoted and byte == _QUOTE:
                inside = not inside
            elif inside:
                spans_lines |= byte == _NEWLINE
            elif byte == _NEWLINE:
                read, written = at, filled
                break
            elif byte == delimiter:
                break
            elif spans_lines and byte != _SPACE:
                return read, written, True
            else:
                quoted = False
    return read, written, False
