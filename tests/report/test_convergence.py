import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
from sklearn.datasets import make_classification

import loclin

matplotlib.use("Agg")


def test_the_plot_shows_the_curve_the_held_out_loss_and_the_verdict():
    X, y = make_classification(1000, random_state=0)
    model = loclin.LinearClassifier(solver="sgd", early_stopping=True, max_iter=6).fit(X, y)
    ax = loclin.plot.convergence(model, window=300)
    curve, held_out = ax.lines
    np.testing.assert_array_equal(curve.get_ydata(), model.history_.curve(300)[1])
    np.testing.assert_array_equal(held_out.get_ydata(), model.history_.held_out)
    assert curve.get_xdata()[-1] == held_out.get_xdata()[-1] == model.n_iter_
    assert model.history_.judge(300) in ax.get_title("left").lower()


def test_the_example_shows_that_a_decaying_rate_settles(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["descent.py", str(tmp_path / "descent.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "descent.py"))
    verdicts = [line.split(": ")[1].split()[0] for line in capsys.readouterr().out.splitlines()]
    assert verdicts[2:] == ["oscillating", "converged"] * 2
    assert (tmp_path / "descent.png").stat().st_size > 10_000
