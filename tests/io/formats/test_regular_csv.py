"""The kernels' reading of delimited text, against Arrow's."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from loclin.errors import DataError
from loclin.io import streams as inputs
from loclin.io.formats import csv as delimited
from loclin.io.formats.regular_csv import RegularReader
from loclin.io.scan import scan
from loclin.preprocessing.statistics import count_usable, summarize

LONG = "a long cell whose {} is in the middle of it"
CELLS = {
    "count": ["1", "0", "25", "-3", "", "NA", " 7", '"8"', "-999"],
    "size": ["0.5", "-1.25", "3e-4", "0.30000000000000004", "?", "12345.678901", "-999.0"],
    "town": [
        "Oslo",
        " Oslo",
        '"Oslo"',
        "Mu\u0308nchen",
        "",
        "N/A",
        '"a,b;c"',
        '"say ""hi"""',
        "007",
    ],
    "note": [LONG.format("x"), LONG.format("y"), '"two\nlines"', "TRUE", '""', "ab", "ab\0"],
    "day": ["2024-03-25", "2023-12-01", ""],
    "flag": ["true", "False", "TRUE", '"false"', " true", "", "1"],
    "class": ["1", "2", "3"],
}
FAULTS = [
    '"',
    '""',
    ",",
    ";",
    "\n",
    "\n\n",
    " ",
    "x",
    "inf",
    "1e999",
    "007",
    "#",
    "\udcff",
    "1,5",
    "%",
]


def random_file(rng):
    names, delimiter = rng.choices(list(CELLS), k=rng.randint(2, 5)), rng.choice(",;\t")
    rows = [[rng.choice(CELLS[name]) for name in names] for _ in range(rng.randint(30, 90))]
    text = "".join(delimiter.join(row) + "\n" for row in rows)
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randrange(len(text) // 2, len(text))
        text = text[:at] + rng.choice(FAULTS) + text[at + rng.randrange(3) :]
    header = delimiter.join(f"c{n}" for n in range(len(names)))
    options = {
        "delimiter": delimiter,
        "header": True,
        "missing": rng.choice([(), "-999", "true"]),
    }
    options["ignore"] = ["c0"] * (len(names) > 2 and rng.random() < 0.3)
    return f"{header}\n{text}".encode(errors="surrogateescape"), options


def counted_as_in_training(block):
    cells, statistics = summarize(block, None)
    arrays = cells.categories, cells.target, *vars(statistics.vocabulary).values()
    return count_usable(block), [np.array(each).tolist() for each in arrays]


def outcome(path, options, is_scored):
    try:
        source = scan(path, **options)
        if is_scored:
            source = source.conform(source.schema, need_target=False, keep=["c1"])
        blocks = [
            (b.numbers.tolist(), b.kept and b.kept.to_pydict(), b.blank) for b in source.blocks()
        ]
        texts = [[cells.to_pylist() for cells in block.texts] for block in source.blocks()]
        if not is_scored:
            texts += [counted_as_in_training(block) for block in source.coded_blocks(1)]
        return repr((blocks, texts, [(X.tolist(), y is None or y.tolist()) for X, y in source]))
    except DataError as error:
        return str(error)


def check_many(count, seed):
    rng, taken, read = random.Random(seed), [], RegularReader.__call__

    def counted(reader, chunk):
        taken.append((block := read(reader, chunk)) is not None)
        return block

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(inputs, "CHUNK_BYTES", 700)
        patch.setattr(delimited, "_CHUNKS_BY_ARROW", 0)
        patch.setattr(delimited, "_BYTES_A_COLUMN", 0)
        patch.setattr(RegularReader, "__call__", counted)
        path = Path(folder, "rows.csv")
        for _ in range(count):
            text, options = random_file(rng)
            path.write_bytes(text)
            is_scored, outcomes = rng.random() < 0.3, []
            for few_bytes in (0, 2**40):
                patch.setattr(delimited, "FEW_BYTES", few_bytes)
                outcomes.append(outcome(path, options, is_scored))
            assert outcomes[0] == outcomes[1], text
    assert 0.5 < np.mean(taken) < 1


def test_regular_and_faulty_text_is_read_or_refused_as_by_arrow():
    check_many(60, seed=0)


def test_the_same_with_bounds_checks():
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, __file__], env=checked, check=True)


def test_a_true_or_false_column_is_regular():
    text = b"x,member,y\n" + b"1.5,true,0.5\n2.5,False,1.5\n3.5,,2.5\n" * 20
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows.csv")).write_bytes(text)
        reader = RegularReader(scan(path)._first.layout, ",", 3)
    block = reader(inputs.TextChunk(text.partition(b"\n")[2], 1, 60))
    np.testing.assert_array_equal(block.numbers[:3], [[1.5, 1], [2.5, 0], [3.5, np.nan]])


def test_a_large_mixed_file_is_iterated_as_pandas_reads_it(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNKS_BY_ARROW", 0)
    rng, n = np.random.default_rng(0), 40_000
    table = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "id": [f"the-same-start-{code}-the-same-end" for code in rng.integers(20_000, size=n)],
            "count": rng.integers(9, size=n),
            "town": rng.choice(["Oslo", "Rome, Italy", None], n),
            "label": rng.choice(["yes", "no"], n),
        }
    )
    table.to_csv(tmp_path / "rows.csv", index=False)
    found = np.vstack([np.column_stack(block) for block in scan(tmp_path / "rows.csv")])
    pd.testing.assert_frame_equal(
        pd.DataFrame(found, columns=table.columns).astype(table.dtypes), table, check_exact=True
    )


if __name__ == "__main__":
    check_many(20, seed=1)
