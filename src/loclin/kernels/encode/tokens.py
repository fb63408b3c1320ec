"""Free text: splitting it into hashed words, counting new ones, and scoring them.

Model files hold the hashes, so the rules are fixed ranges of code points and no library's tables.
"""

import numpy as np

from loclin.kernels.hash_table import slot_of
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel

SEPARATOR, LETTER, UNSPACED = range(3)
_START, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


@helper
def sort_of(code: np.int64) -> int:
    if code < 0x80:
        if 0x61 <= code <= 0x7A or 0x41 <= code <= 0x5A or 0x30 <= code <= 0x39:
            return LETTER
        return UNSPACED if code == 0x21 or code == 0x3F else SEPARATOR
    if (
        0x0E00 <= code < 0x10A0  # Thai, Lao, Tibetan, Myanmar
        or 0x1780 <= code < 0x1800  # Khmer
        or 0x2600 <= code < 0x27C0  # pictures
        or 0x3040 <= code < 0xA000  # kana and Han
        or 0xAC00 <= code < 0xFB00  # Hangul, whose words carry their particles
        or 0x1F000 <= code < 0x40000  # emoji and rare Han
    ):
        return UNSPACED
    is_punctuation = (
        code < 0xC0
        or 0x0609 <= code < 0x0620  # Arabic
        or code == 0x06D4
        or 0x0964 <= code < 0x0966  # Indic
        or 0x1360 <= code < 0x1369  # Ethiopic
        or 0x2000 <= code < 0x2C00
        or 0x2E00 <= code < 0x3040
        or 0xFE00 <= code < 0xFE70
    )
    return SEPARATOR if is_punctuation else LETTER


@helper
def _add(state: np.uint64, row: int, seen: np.ndarray, hashes: np.ndarray, count: int) -> int:
    """Append a word's hash, unless this row has it."""
    mixed = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    mask = np.uint64(len(seen) - 1)
    slot = (mixed >> np.uint64(40)) & mask
    while seen[slot, 0] == np.uint64(row + 1):
        if seen[slot, 1] == mixed:
            return count
        slot = (slot + np.uint64(1)) & mask
    seen[slot, 0], seen[slot, 1], hashes[count] = row + 1, mixed, mixed
    return count + 1


@helper
def _add_with_pair(
    state: np.uint64, last: np.uint64, row: int, seen: np.ndarray, hashes: np.ndarray, count: int
) -> int:
    """Append a word, and its pair with the last word unless that is 0."""
    count = _add(state, row, seen, hashes, count)
    return _add((last * _PRIME ^ state) * _PRIME, row, seen, hashes, count) if last else count


@kernel
def hash_words(
    offsets: np.ndarray,
    text: np.ndarray,
    has_pairs: bool,
    seen: np.ndarray,
    starts: np.ndarray,
    hashes: np.ndarray,
) -> None:
    """Hash the distinct words of each UTF-8 string, with ASCII letters lowered.

    A word is a run of letters and digits, and with `has_pairs` also each two adjacent runs. In
    scripts without spaces, it is each character and each pair of them. `seen` is zeros (a power of
    two, 2), and a row stops once it fills half of that.
    """
    count = 0
    for row in range(len(offsets) - 1):
        at, end, state, before = offsets[row], offsets[row + 1], _START, SEPARATOR
        last = np.uint64(0)
        while at < end and count - starts[row] < len(seen) // 2:
            code = np.int64(text[at])
            at += 1
            if code >= 0xC0:
                more = 1 + (code >= 0xE0) + (code >= 0xF0)
                code &= 0x3F >> more
                for _ in range(min(more, end - at)):
                    code = code << 6 | np.int64(text[at]) & 0x3F
                    at += 1
            elif 0x41 <= code <= 0x5A:
                code += 0x20
            sort = sort_of(code)
            if before == LETTER and sort != LETTER:
                count = _add_with_pair(state, last, row, seen, hashes, count)
                last = state if has_pairs else last
            if sort == LETTER:
                state = ((state if before == LETTER else _START) ^ np.uint64(code)) * _PRIME
            elif sort == UNSPACED:
                if before == UNSPACED:
                    count = _add((state ^ np.uint64(code)) * _PRIME, row, seen, hashes, count)
                state = (_START ^ np.uint64(code)) * _PRIME
                count = _add(state, row, seen, hashes, count)
            before = sort
        if before == LETTER and at == end:
            count = _add_with_pair(state, last, row, seen, hashes, count)
        starts[row + 1] = count


@kernel
def count_waiting(keys: np.ndarray, table: np.ndarray, room: int, counts: np.ndarray) -> int:
    """Count each key's rows so far. The table takes `room` more keys; return the room left."""
    for entry in range(len(keys)):
        slot = slot_of(table, keys[entry])
        if table[slot, 1] >= 0:
            table[slot, 1] += 1
        elif room:
            table[slot, 0], table[slot, 1] = keys[entry], 1
            room -= 1
        counts[entry] = table[slot, 1]
    return room


@kernel
def add_word_scores(
    rows: Rows, input_of: np.ndarray, weights: np.ndarray, inputs: np.ndarray
) -> None:
    """Add each sparse value times weights[feature, s] to the input input_of[feature, s], if any."""
    for i in range(inputs.shape[1]):
        for cell in range(rows.indptr[i], rows.indptr[i + 1]):
            feature = rows.indices[cell]
            for s in range(input_of.shape[1] if feature < len(input_of) else 0):
                if input_of[feature, s] >= 0:
                    inputs[input_of[feature, s], i] += rows.values[cell] * weights[feature, s]
