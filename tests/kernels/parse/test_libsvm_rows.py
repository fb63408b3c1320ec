"""The text kernels against plain Python. Run as a script, this checks every array access."""

import math
import os
import random
import re
import subprocess
import sys

import numpy as np

from loclin.kernels.parse import libsvm_rows as libsvm
from loclin.kernels.parse.csv_rows import copy_whole_rows

NUMBER = rb"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|\?|nan?)"


def plain_number(token):
    if not re.fullmatch(NUMBER, token, re.IGNORECASE):
        raise ValueError(token)
    value = float(token) if re.search(rb"\d", token) else math.nan
    if math.isinf(value):
        raise ValueError(token)
    return value


def plain_rows(text):
    """Rows as (label, indices, values), or the number of the first bad line."""
    rows = []
    for number, line in enumerate(text.split(b"\n")):
        tokens = re.findall(rb"[^ \t]+", line.split(b"#")[0])
        if not tokens:
            continue
        try:
            label = math.nan if re.match(rb"\d+:", tokens[0]) else plain_number(tokens.pop(0))
            pairs = [token.split(b":") for token in tokens if not token.startswith(b"qid:")]
            if not all(index.isdigit() and int(index) < 10**18 for index, _ in pairs):
                return number
            indices = [int(index) for index, _ in pairs]
            rows.append((label, indices, [plain_number(value) for _, value in pairs]))
        except ValueError:
            return number
    return rows


def parse(text, n_rows, n_cells):
    arrays = np.empty(n_rows), np.empty(n_rows + 1, np.int64)
    arrays += np.empty(n_cells, np.int64), np.empty(n_cells)
    return libsvm.parse_rows(np.frombuffer(text, np.uint8), *arrays), arrays


def check(text):
    (status, n_rows, at), arrays = parse(text, text.count(b"\n"), len(text) // 4)
    labels, indptr, columns, values = arrays
    expected = plain_rows(text)
    if isinstance(expected, int):
        assert status > libsvm.UNSORTED, text
        assert text.count(b"\n", 0, at) == expected, text
        return
    in_order = all(sorted(set(indices)) == indices for _, indices, _ in expected)
    assert (status, n_rows) == (libsvm.SORTED if in_order else libsvm.UNSORTED, len(expected)), text
    for row, (label, indices, numbers) in enumerate(expected):
        cells = slice(indptr[row], indptr[row + 1])
        assert columns[cells].tolist() == indices, text
        for got, wanted in zip([labels[row], *values[cells]], [label, *numbers], strict=True):
            assert abs(got - wanted) <= 2 * math.ulp(wanted) or (got != got and wanted != wanted), (
                text
            )


def random_text(rng):
    def number():
        value = rng.uniform(-1, 1) * 10.0 ** rng.choice([0, 0, 3, -5, rng.randint(-320, 308)])
        return rng.choice([repr(value), f"{value:+.3E}", f"{value:.25f}", "1", ".5", "7.", "NA"])

    lines = []
    for _ in range(rng.randint(1, 3)):
        indices = [rng.randrange(10 ** rng.randint(1, 18)) for _ in range(rng.randrange(4))]
        tokens = [number(), *["qid:4"] * rng.randrange(2), *(f"{i}:{number()}" for i in indices)]
        lines.append(rng.choice([" ", "\t", "  "]).join(tokens) + rng.choice(["", " ", " # 1:x"]))
    return "\n".join(lines).encode() + b"\n"


def mangled(text, rng):
    text = bytearray(text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text[at : at + rng.choice([0, 1, 5, 999])] = rng.choices(b'09:. \n#-+eqidnaN?"\0\xff', k=2)
    return bytes(text)


def check_many(count):
    rng = random.Random(0)
    for _ in range(count):
        text = random_text(rng)
        check(text)
        check(mangled(text, rng) + b"\n")
        parse(mangled(text, rng), rng.randrange(3), rng.randrange(3))
        table = np.frombuffer(bytes(rng.choices(b'a, \t"\n', k=rng.randrange(12))), np.uint8)
        read, written, _ = copy_whole_rows(table, rng.choice(b", \t"), np.empty_like(table))
        assert 0 <= written <= read <= len(table)


def test_valid_and_mangled_text_with_bounds_checks():
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, __file__], env=checked, check=True)


def test_valid_and_mangled_text_as_shipped():
    check_many(500)


def test_short_decimals_are_exact():
    rng = random.Random(1)
    tokens = [f"{rng.uniform(-1e4, 1e4):.{rng.randrange(11)}f}" for _ in range(2000)]
    _, (labels, *_) = parse("".join(f"{token}\n" for token in tokens).encode(), 2000, 0)
    assert labels.tolist() == list(map(float, tokens))


if __name__ == "__main__":
    check_many(int(sys.argv[1]) if sys.argv[1:] else 5000)
