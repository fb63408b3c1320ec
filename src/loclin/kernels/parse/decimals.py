"""Plain decimal numbers as correctly rounded floats. Whatever else a text holds gives NaN.

Positions are unsigned, which spares Numba's check for negative indices at each byte.
"""

import numpy as np
from numba import int64, uint64

from loclin.kernels.parse.bits import (
    as_bits,
    as_float,
    high_product,
    leading_zeros,
    trailing_zeros,
    word_at,
)
from loclin.kernels.runtime.jit import helper

_PLUS, _MINUS, _E = b"+-e"
_LOWER = 0x20  # the bit that makes a letter lower case
_NONE, _ONE, _EIGHT, _TEN, _BYTE, _ZERO = map(uint64, (0, 1, 8, 10, 0xFF, ord("0")))
_ZEROS, _PAST_NINE, _TOPS = (uint64(byte * 0x0101010101010101) for byte in (0x30, 0x76, 0x80))
_TENS = np.array([10**power for power in range(9)], np.uint64)
_EXACT = np.array([[float(sign * 10**power) for power in range(23)] for sign in (1, -1)])
_LEAST, _GREATEST = -300, 280  # powers of ten at which 19 digits are still a normal float


def _leading_bits(power: int) -> tuple[int, int]:
    """Return the first 128 bits of 5 ** power, as in Lemire's "Number parsing at a gigabyte"."""
    five = 5 ** abs(power)
    room = five.bit_length() + 127 if power >= -27 else 2 * five.bit_length() + 128
    bits = five << 128 if power >= 0 else (1 << room) // five + 1
    return divmod(bits >> bits.bit_length() - 128, 2**64)


_FIVES = np.array([*map(_leading_bits, range(_LEAST, _GREATEST + 1))], np.uint64)


@helper
def _non_digits(digits: int) -> int:
    """Set the top bit of each byte that is above 9. Past the first there may be false ones."""
    return ((digits + _PAST_NINE) | digits) & _TOPS


@helper
def _value(digits: int) -> int:
    """Convert eight digits, one a byte, by joining pairs, then fours, then all."""
    pairs = (digits * uint64(10 << 8 | 1) >> _EIGHT) & uint64(0x00FF00FF00FF00FF)
    fours = (pairs * uint64(100 << 16 | 1) >> uint64(16)) & uint64(0x0000FFFF0000FFFF)
    return fours * uint64(10_000 << 32 | 1) >> uint64(32)


@helper
def short_number(word: int, length: int, negative: int, mark: int) -> float:
    """Parse a word's last 1 to 8 bytes, if they are digits and their mark, with no branch."""
    unused = (_EIGHT - length) * _EIGHT & uint64(63)
    digits = (word ^ _ZEROS) >> unused << unused
    unit = _non_digits(digits) >> uint64(7)  # of the mark's byte, or 0
    at_mark = (unit << _EIGHT) - unit
    is_number = (unit & unit - _ONE == _NONE) & (length - _ONE < _EIGHT)
    is_number &= (digits & at_mark == (uint64(mark) ^ _ZERO) * unit) & (
        length > uint64(unit > _NONE)
    )
    is_number &= (unit == _NONE) | (mark < 256)
    before, after = unit - uint64(unit > _NONE), ~((unit << _EIGHT) - uint64(unit > _NONE))
    number = _value(digits & after | (digits & before) << _EIGHT)
    scale = _value(unit)  # read as digits, the unit is the power of ten that the mark stands for
    quotient = np.float64(np.int32(number)) / np.float64(max(np.int32(scale), np.int32(1)))
    return as_float(as_bits(quotient) | negative << uint64(63)) if is_number else np.nan


@helper
def whole_number(text: np.ndarray, at: int) -> tuple[int, int]:
    """Parse up to eight digits without a loop, or none near the text's end. Say where they stop."""
    if at + _EIGHT >= uint64(len(text)):
        return _NONE, at
    digits = word_at(text, at) ^ _ZEROS
    count = trailing_zeros(_non_digits(digits)) // _EIGHT
    return _value(digits << ((_EIGHT - count) * _EIGHT & uint64(63))), at + count


@helper
def _more_digits(text: np.ndarray, at: int, end: int, number: int) -> tuple[int, int]:
    """Append to a number the digits from here on, as many as fit, and say where they stop."""
    while at + _EIGHT <= uint64(len(text)) and number < uint64(10**11):
        digits = word_at(text, at) ^ _ZEROS
        count = min(trailing_zeros(_non_digits(digits)) // _EIGHT, end - at)
        if count:
            number = number * _TENS[count] + _value(digits << (_EIGHT - count) * _EIGHT)
        at += count
        if count < _EIGHT:
            return number, at
    while at < end and uint64(text[at]) - _ZERO < _TEN and number < uint64(10**18):
        number, at = number * _TEN + uint64(text[at]) - _ZERO, at + _ONE
    return number, at


@helper
def _nearest(number: int, power: int) -> float:
    """Return the float nearest to number × 10 ** power, by Eisel and Lemire's method."""
    shift = leading_zeros(number)
    number, row = number << shift, uint64(power - _LEAST)
    high, low = high_product(number, _FIVES[row, 0]), number * _FIVES[row, 0]
    if high & uint64(0x1FF) == uint64(0x1FF):  # a carry from below could change the rounding
        below = high_product(number, _FIVES[row, 1])
        low += below
        high += uint64(low < below)
    top = high >> uint64(63)
    bits = high >> top + uint64(9)
    if low <= _ONE and -4 <= power <= 23 and bits << top + uint64(9) == high:
        bits -= uint64(bits & uint64(3) == _ONE)  # a tie goes to the even neighbour
    exponent = (217_706 * power >> 16) + 1085 + int64(top) - int64(shift)
    return as_float((uint64(exponent) << uint64(52)) + (bits + _ONE >> _ONE))


@helper
def any_number(text: np.ndarray, start: int, end: int, mark: int) -> float:
    """Parse a sign, up to 19 significant digits, a mark and an exponent. text[end] must exist."""
    negative = text[start] == _MINUS
    start += uint64((start < end) & (negative | (text[start] == _PLUS)))
    number, at = _more_digits(text, start, end, _NONE)
    power, n_digits = 0, int64(at - start)
    if at < end and text[at] == mark:
        number, stop = _more_digits(text, at + _ONE, end, number)
        power, at = int64(at + _ONE) - int64(stop), stop
    if n_digits == power == 0:
        return np.nan
    if at + _ONE < end and text[at] | _LOWER == _E:
        sign = text[at + _ONE]
        first = at + _ONE + uint64(sign in (_MINUS, _PLUS))
        exponent, at = _more_digits(text, first, end, _NONE)
        if at == first or exponent > uint64(999):
            return np.nan
        power += -int64(exponent) if sign == _MINUS else int64(exponent)
    if at != end or not _LEAST <= power <= _GREATEST:
        return np.nan
    if number == _NONE or (number <= uint64(2**53) and -22 <= power <= 0):
        return int64(number) / _EXACT[uint64(negative), uint64(-power if number else 0)]
    return _nearest(number, power) * _EXACT[uint64(negative), 0]
