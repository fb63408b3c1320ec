import random
import struct

import numpy as np
import pytest

from loclin.kernels.parse import csv_cells as cells


def parse(tokens, mark="."):
    """As a column of cells, or None if the kernel gives up."""
    text = np.frombuffer("".join(f"{token}\n" for token in tokens).encode(), np.uint8)
    starts = np.empty(len(tokens) + 1 + cells.STRIDE, np.uint32)
    grid = cells.Grid(text, starts, 1, cells.find_cells(text, ord(";"), 1, starts))
    assert grid.n_rows == len(tokens)
    places, markers, numbers = (
        np.zeros((1, 2), int),
        np.zeros((0, 1), int),
        np.empty((len(tokens), 1)),
    )
    is_read = cells.read_numbers(grid, places, ord(mark), markers, np.empty((2, 50), "u8"), numbers)
    return numbers[:, 0] if is_read else None


def random_token(rng):
    match rng.randrange(5):
        case 0:
            return repr(rng.gauss() * 10.0 ** rng.randint(-270, 270))
        case 1:
            return f"{rng.gauss():.18e}"
        case 2:  # halfway between two floats, or next to it
            return str(
                ((rng.getrandbits(52) | 2**52) * 2 + 1 << rng.randrange(9)) + rng.randint(-1, 1)
            )
        case 3:
            return f"{rng.getrandbits(52) | 2**52}.5"
    digits = "".join(rng.choices("0123456789", k=rng.choice([1, 2, 3, 5, 7, 8, 9, 12, 16, 19])))
    cut = rng.randint(0, len(digits))
    number = digits[:cut] + rng.choice([".", ""]) + digits[cut:]
    return rng.choice(["", "-", "+", "-00"]) + number + rng.choice(["", "", "e5", "E-30", "e+22"])


@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_pythons_to_the_bit(mark):
    rng = random.Random(0)
    tokens = [*(random_token(rng) for _ in range(30_000)), "-0.0", "-0e5", "7"]
    found = parse([token.replace(".", mark) for token in tokens], mark)
    assert found.tobytes() == struct.pack(f"{len(tokens)}d", *map(float, tokens))


def test_without_a_mark_only_whole_numbers_are_read():
    assert parse(["12345678", "-12"], chr(256)).tolist() == [12345678, -12]
    for token in ["1.5", "1,5", "5\0", "12345678901234567890"]:
        assert parse(["12345678", token], chr(256)) is None


def test_no_other_text_is_taken_for_a_number():
    rng = random.Random(1)
    tokens = ["".join(rng.choices("019..--+e /:,é", k=rng.randrange(11))) for _ in range(5000)]
    for token in [*tokens, "1" * 21, "1e999", "1e-320", "inf", "1e18446744073709551617"]:
        if (found := parse(["1234567", token, "1234567"][rng.randrange(2) :])) is not None:
            assert found[-2] == float(token)
            assert np.isfinite(found[-2])
