import runpy
import sys
from pathlib import Path

import numpy as np


def test_the_shop_example_gains_most_of_what_knowing_each_visitor_would(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr(sys, "argv", ["shop.py", str(tmp_path / "shop.png")])
    panels = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "shop.py"))["panels"]
    for earned, common, best in panels.values():
        assert np.mean(earned[-1000:]) > common + 0.7 * (best - common)
