"""The LIBSVM parser: `label index:value index:value ... # comment`, one row a line.

The text must end in a newline. Every scan stops at one, so none needs the text's length.
Positions are unsigned, which spares Numba's check for negative indices at each byte.
"""

import numpy as np
from numba import int64, uint64

from loclin.kernels.parse.bits import IS_LITTLE_ENDIAN
from loclin.kernels.parse.decimals import whole_number
from loclin.kernels.runtime.jit import helper, kernel

SORTED, UNSORTED, BAD_LABEL, BAD_INDEX, BAD_VALUE, NO_ROOM = range(6)

_NEWLINE, _SPACE, _TAB, _HASH, _COLON, _PLUS, _MINUS, _POINT, _ZERO, _QUERY = b"\n \t#:+-.0?"
_A, _D, _E, _I, _N, _Q = b"adeinq"
_LOWER = 0x20  # the bit that makes a letter lower case
_ONE, _TWO, _THREE, _TEN = map(uint64, (1, 2, 3, 10))
_FULL = uint64(10**18)  # one more digit still fits
_MAX_INDEX = uint64(10**18 - 1)
_POWERS = np.array([float(f"1e{power}") for power in range(309)])


@helper
def _digit(byte: int) -> int:
    """Return the digit's value, or 10 and over for any other byte."""
    return uint64(byte) - uint64(_ZERO)


@helper
def _is_space(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@helper
def _ends_row(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _HASH)


@helper
def _scaled(mantissa: int, exponent: int) -> float:
    """Scale by a power of ten: exactly up to 15 digits and 10 ** 22, and within 2 ulps beyond."""
    value = np.float64(mantissa)
    if exponent >= 0:
        return value * _POWERS[exponent] if exponent <= 308 else np.inf if mantissa else 0.0
    while exponent < -308:
        value, exponent = value / 1e22, exponent + 22
    return value / _POWERS[-exponent]


@helper
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """Return the number at a position, NaN if missing or infinite if malformed, and its end."""
    negative = text[at] == _MINUS
    if negative or text[at] == _PLUS:
        at += _ONE
    start, mantissa, exponent = at, uint64(0), 0
    while _digit(text[at]) < _TEN:
        if mantissa < _FULL:
            mantissa = mantissa * _TEN + _digit(text[at])
        else:
            exponent += 1
        at += _ONE
    if text[at] == _POINT:
        start, at = start + _ONE, at + _ONE
        while _digit(text[at]) < _TEN:
            if mantissa < _FULL:
                mantissa = mantissa * _TEN + _digit(text[at])
                exponent -= 1
            at += _ONE
    if at == start:
        if text[at - _ONE if at else at] == _POINT:
            return np.inf, at
        if text[at] == _QUERY:
            return np.nan, at + _ONE
        if text[at] | _LOWER == _N and text[at + _ONE] | _LOWER == _A:
            return np.nan, at + (_THREE if text[at + _TWO] | _LOWER == _N else _TWO)
        return np.inf, at
    if text[at] | _LOWER == _E:
        at += _ONE
        sign = -1 if text[at] == _MINUS else 1
        if sign < 0 or text[at] == _PLUS:
            at += _ONE
        if _digit(text[at]) >= _TEN:
            return np.inf, at
        power = 0
        while _digit(text[at]) < _TEN:
            power = min(10 * power + int64(_digit(text[at])), 1 << 30)
            at += _ONE
        exponent = max(exponent + sign * power, -400)
    value = _scaled(mantissa, exponent)
    return -value if negative else value, at


@helper
def _is_whole_token(text: np.ndarray, value: float, end: int) -> bool:
    return abs(value) != np.inf and (_is_space(text[end]) or _ends_row(text[end]))


@kernel
def parse_rows(
    text: np.ndarray,
    labels: np.ndarray,
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the arrays. Return a status, the rows read and the position of a bad token.

    There must be room for a row at each newline and for a cell in every four bytes.
    """
    if len(text) == 0 or text[-1] != _NEWLINE:
        return NO_ROOM, 0, 0
    status, row, cell, at = SORTED, 0, uint64(0), uint64(0)
    indptr[0] = 0
    while at < uint64(len(text)):
        while _is_space(text[at]):
            at += _ONE
        if not _ends_row(text[at]):
            label, end = _number(text, at)
            if text[end] == _COLON:  # a row to predict may have no label
                label = np.nan
            elif _is_whole_token(text, label, end):
                at = end
            else:
                return BAD_LABEL, row, int64(at)
            previous, are_whole = -1, IS_LITTLE_ENDIAN
            while True:
                while _is_space(text[at]):
                    at += _ONE
                token, index = at, uint64(0)
                while _digit(text[at]) < _TEN and index <= _MAX_INDEX:
                    index = index * _TEN + _digit(text[at])
                    at += _ONE
                if at == token:
                    if _ends_row(text[at]):
                        break
                    query = text[at] == _Q and text[at + _ONE] == _I and text[at + _TWO] == _D
                    if not (query and text[at + _THREE] == _COLON):
                        return BAD_INDEX, row, int64(token)
                    while not (_is_space(text[at]) or _ends_row(text[at])):
                        at += _ONE
                    continue
                if text[at] != _COLON or index > _MAX_INDEX:
                    return BAD_INDEX, row, int64(token)
                value, start = 0.0, at + _ONE
                if are_whole:  # so far in this row
                    count, at = whole_number(text, start)
                    value = np.float64(int64(count))
                    are_whole = at > start and (text[at] == _SPACE) | (text[at] == _NEWLINE)
                if not are_whole:
                    value, at = _number(text, start)
                    if not _is_whole_token(text, value, at):
                        return BAD_VALUE, row, int64(token)
                if cell == uint64(len(values)):
                    return NO_ROOM, row, int64(token)
                if int64(index) <= previous:
                    status = UNSORTED
                previous = int64(index)
                columns[cell], values[cell] = previous, value
                cell += _ONE
            if row == len(labels):
                return NO_ROOM, row, int64(at)
            labels[row] = label
            row += 1
            indptr[row] = cell
        while text[at] != _NEWLINE:
            at += _ONE
        at += _ONE
    return status, row, 0
