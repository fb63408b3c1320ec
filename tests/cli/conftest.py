import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from loclin.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))


@pytest.fixture
def loclin(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as stopped:
            main.run([*line.split(), *map(str, more)])
        result = Run(stopped.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def shop(loclin):
    """Writes shop.csv, where people buy if young in Oslo or old elsewhere, and gives its lines."""
    rng = np.random.default_rng(0)
    lines = ["id,age,city,bought"]
    for row in range(400):
        age, city = rng.uniform(20, 70), rng.choice(["Oslo", "Lima"])
        lines.append(
            f"{row:04}x,{age:.1f},{city},{'yes' if (age < 40) == (city == 'Oslo') else 'no'}"
        )
    Path("shop.csv").write_text("\n".join(lines) + "\n")
    return lines


@pytest.fixture
def trained(loclin, shop):
    """Also writes a quick model of it, shop.loclin."""
    loclin("train shop.csv -o shop.loclin --model linear --ignore id")
    return shop
