from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import loclin as library


def test_classification_figures_are_those_of_the_predictions(loclin, trained):
    frame, model = pd.read_csv("shop.csv"), library.load("shop.loclin")
    result, y = loclin("evaluate shop.loclin shop.csv --json").json, frame["bought"]
    assert (result["rows"], result["accuracy"]) == (400, model.score(frame, y))
    assert result["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(frame)))
    assert result["confusion"] == metrics.confusion_matrix(y, model.predict(frame)).tolist()
    text = loclin("evaluate shop.loclin shop.csv").out
    assert all(word in text for word in (f"{result['accuracy']:.2%}", "AUC", "recall", "predicted"))


def test_regression_figures_are_in_the_targets_units(loclin, shop):
    loclin("train shop.csv -o model --target age --model linear")
    frame = pd.read_csv("shop.csv")
    rmse = metrics.root_mean_squared_error(frame["age"], library.load("model").predict(frame))
    assert loclin("evaluate model shop.csv --json").json["rmse"] == pytest.approx(rmse)
    assert "R²" in loclin("evaluate model shop.csv").out


def test_every_score_stands_beside_the_baselines(loclin, shop):
    share = pd.read_csv("shop.csv")["bought"].value_counts(normalize=True).max()
    train = "train shop.csv -o model --model linear --ignore id --test shop.csv"
    for line in (train, "evaluate model shop.csv"):
        result = loclin(f"{line} --json").json
        assert result["baseline"]["accuracy"] == pytest.approx(share)
        lines = [each.split() for each in loclin(line).out.splitlines()]
        assert lines[0] == ["model", "baseline"]
        assert ["accuracy", f"{result['accuracy']:.2%}", f"{share:.2%}"] in lines


@pytest.mark.parametrize(("option", "positive"), [("", "yes"), ("--positive no", "no")])
def test_a_threshold_decides_alike_in_predict_and_evaluate(option, positive, loclin, trained):
    frame, model = pd.read_csv("shop.csv"), library.load("shop.loclin")
    chances = model.predict_proba(frame)[:, list(model.classes_).index(positive)]
    threshold = round(float(pd.Series(chances).quantile(0.8)), 4)
    line = f"shop.loclin shop.csv --threshold {threshold} {option}"
    predicted = [row[0] for row in loclin(f"predict {line}").rows[1:]]
    assert [label == positive for label in predicted] == (chances >= threshold).tolist()
    result, y = loclin(f"evaluate {line} --json").json, frame["bought"]
    assert result["confusion"] == metrics.confusion_matrix(y, predicted).tolist()
    precision = metrics.average_precision_score(y == positive, chances)
    assert result["average_precision"] == pytest.approx(precision, abs=1e-3)
    (in_use,) = (each for each in result["thresholds"] if each["threshold"] == threshold)
    assert in_use["recall"] == metrics.recall_score(y, predicted, pos_label=positive)
    assert f"{threshold} (in use)" in loclin(f"evaluate {line}").out


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_threshold_needs_two_classes(command, loclin, shop):
    loclin("train shop.csv -o model --target age --model linear")
    assert "two classes" in loclin(f"{command} model shop.csv --threshold 0.2", status=1).err


def test_labels_that_never_occurred_are_named(loclin, trained):
    Path("some.csv").write_text("\n".join([*trained, "1,30,Oslo,maybe", "2,30,Oslo,"]))
    run = loclin("evaluate shop.loclin some.csv --json")
    assert "'maybe'" in run.err
    assert (run.json["rows"], run.json["counts"]) == (401, {"rows without a target": 1})
    Path("all.csv").write_text("\n".join([trained[0], *(f"{line}." for line in trained[1:])]))
    message = loclin("evaluate shop.loclin all.csv", status=1).err
    assert "'yes.'" in message
    assert "knows 'no', 'yes'" in message


def test_the_target_is_needed_and_may_be_renamed(loclin, trained):
    Path("other.csv").write_text("\n".join(["id,age,city,truth", *trained[1:]]))
    assert "'bought'" in loclin("evaluate shop.loclin other.csv", status=1).err
    expected = loclin("evaluate shop.loclin shop.csv").out
    assert loclin("evaluate shop.loclin other.csv --target truth").out == expected


def test_many_classes_show_the_commonest_mistakes(loclin):
    Path("many.csv").write_text("x,y\n" + "".join(f"{i % 20},c{i % 20}\n" for i in range(200)))
    loclin("train many.csv -o model --model linear --alpha 10")
    assert "mistaken for" in loclin("evaluate model many.csv").out


def test_evaluate_and_predict_name_a_column_that_has_drifted(loclin, trained):
    assert "Drift" not in loclin("predict shop.loclin shop.csv").err
    Path("new.csv").write_text("\n".join(trained).replace("Oslo", "Lima"))
    drift = loclin("evaluate shop.loclin new.csv --json").json["drift"]
    assert [*drift] == ["city"]
    assert abs(drift["city"]["now"] - drift["city"]["training"]) == pytest.approx(0.5, abs=0.1)
    assert "Drift from training: 'city' (" in loclin("predict shop.loclin new.csv").err


def test_a_weight_counts_as_so_many_copies_where_the_file_has_the_column(loclin):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=600), rng.integers(4, size=600)
    rows = pd.DataFrame({"x": x, "w": w, "y": (x + rng.logistic(size=600) > 0) ^ (w == 1)})
    rows.to_csv("rows.csv", index=False)
    rows.loc[rows.index.repeat(w), ["x", "y"]].to_csv("copies.csv", index=False)
    line = "train rows.csv -o m --model linear --weight w --test rows.csv --cv 3 --json"
    trained = loclin(line).json
    ours, copies = (loclin(f"evaluate m {name}.csv --json").json for name in ("rows", "copies"))
    assert (ours["weighted"], copies["weighted"], ours["rows"]) == (True, False, (w > 0).sum())
    for key in "accuracy", "log_loss", "auc", "ece":
        assert ours[key] == pytest.approx(copies[key]) == trained["test"][key]
    for key in "thresholds", "classes", "confusion":
        assert ours[key] == copies[key]
    rows[w > 0].drop(columns="w").to_csv("once.csv", index=False)
    once = loclin("evaluate m once.csv --json").json["auc"]
    assert abs(trained["cv"]["auc"] - ours["auc"]) < abs(trained["cv"]["auc"] - once) / 2
    assert "by its weight" in loclin("evaluate m rows.csv").err


def test_segments_and_costs_are_alike_in_python_from_a_pipe_and_in_the_report(
    loclin, trained, monkeypatch
):
    frame = pd.read_csv("shop.csv").assign(**{"<i>": ["<script>", "\x1b[2J"] * 200})
    frame.to_csv("more.csv", index=False)
    expected = library.load("shop.loclin").evaluate(frame, "bought", by="<i>", costs=(1, 4))
    line = "evaluate shop.loclin more.csv --by <i> --costs 1,4"
    assert loclin(f"{line} --json").json == expected
    with open("more.csv") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert loclin(f"{line.replace('more.csv', '-')} --json").json == expected
    texts = loclin(f"{line} --report page.html").out, Path("page.html").read_text()
    for text in texts:
        assert f"on these rows is {expected['cheapest_threshold']}." in text
        assert r"\x1b[2J" in text
    assert "&lt;script&gt;" in texts[1]
    assert not any(tag in texts[1] for tag in ("<script>", "<i>"))
    assert "--by 'town'" in loclin("evaluate shop.loclin shop.csv --by town", status=1).err
