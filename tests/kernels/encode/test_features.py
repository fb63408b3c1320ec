import numpy as np
import pyarrow as pa
import pytest

from loclin.columns.keys import hash_text, positions_in


def plain_hash(text):
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return (state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_text_hashes_equal_plain_pythons(kind):
    words = ["skipped", "", "a", None, "Zürich", "x" * 300] * 3
    expected = [0 if word is None else plain_hash(word) >> 20 for word in words[1:]]
    assert list(hash_text(pa.array(words, kind)[1:], 44)) == expected


def test_the_table_finds_what_a_dict_finds():
    rng = np.random.default_rng(0)
    distinct = np.concatenate([np.arange(500), np.arange(1, 500) << 32, -np.arange(1, 500)])
    keys = np.append(rng.choice(distinct, 2000), rng.integers(-(2**63), 2**63, 500))
    numbers = {key: number for number, key in enumerate(distinct)}
    assert list(positions_in(distinct, keys)) == [numbers.get(key, -1) for key in keys]
