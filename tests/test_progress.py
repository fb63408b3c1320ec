import numpy as np

import loclin
from loclin.progress import progress_bar, say


def test_a_verbose_fit_draws_a_bar_to_its_end_and_a_quiet_one_nothing(capsys):
    X = np.random.default_rng(0).normal(size=(500, 2))
    loclin.LocallyLinearRegressor(effort="fast").fit(X, X[:, 0])
    assert capsys.readouterr() == ("", "")
    loclin.LocallyLinearRegressor(effort="fast", verbose=1).fit(X, X[:, 0])
    out, err = capsys.readouterr()
    *notes, bar, verdict = (line.split("\r")[-1].rstrip() for line in err.rstrip().split("\n"))
    assert (out, bar) == ("", f"Training [{'#' * 25}] 100%")
    assert "Task: regression, from 500 rows." in notes
    assert "passes" in verdict
    assert err.count("\rTraining") > 2


def test_a_message_and_the_end_leave_nothing_of_the_bar(capsys):
    with progress_bar() as draw:
        draw("Reading", 0.5)
        say("ok")
        draw("Reading", 0.6)
    err, screen = capsys.readouterr().err, []
    for line in err.split("\n"):
        shown = ""
        for text in line.split("\r"):
            shown = text + shown[len(text) :]
        screen.append(shown.rstrip())
    assert "60%" in err
    assert screen == ["ok", ""]
