import os
from pathlib import Path

import numpy as np
import pytest

import loclin as library
from loclin import load as load_estimator
from loclin.errors import ModelFileError
from loclin.settings import InverseTime, Settings


def test_the_default_model_learns_what_a_linear_one_cannot(loclin, shop):
    run = loclin("train shop.csv -o model --test shop.csv --json")
    assert (run.json["rows"], run.json["task"]) == (400, "classification")
    assert run.json["accuracy"] > 0.95
    assert "'bought'" in run.err
    assert "classification into 2 classes" in run.err
    assert (
        loclin("train shop.csv -o model --test shop.csv --json --model linear").json["accuracy"]
        < 0.8
    )
    assert sorted(os.listdir()) == ["model", "shop.csv"]


def test_python_and_the_command_line_make_the_same_file(loclin, shop):
    loclin("train shop.csv -o first --threads 1")
    library.LocallyLinearClassifier().fit(library.scan("shop.csv")).save("second")
    assert Path("first").read_bytes() == Path("second").read_bytes()


def test_every_option_reaches_the_settings(loclin, shop):
    loclin(
        "train shop.csv -o model --model svc --anchors 9 --neighbors 3 --coding inverse_distance "
        "--loss hinge --solver minibatch --alpha 0.01 --learning-rate 2/(t+50) --batch-size 7 "
        "--passes 2 --tol none --no-shuffle --standardize --seed 5 --window 20 "
        "--class-weight yes=2 --no-intercept --early-stopping --memory 2GB --temp-dir ."
    )
    assert library.load("model").model_.settings == Settings(
        kind="svc",
        task="classification",
        n_anchors=9,
        n_neighbors=3,
        coding="inverse_distance",
        loss="hinge",
        solver="minibatch",
        alpha=0.01,
        learning_rate=InverseTime(2, 50),
        batch_size=7,
        max_iter=2,
        tol=None,
        shuffle=False,
        seed=5,
        window=20,
        class_weight={"yes": 2},
        fit_intercept=False,
        early_stopping=True,
    )
    facts = loclin("info model --json").json
    assert (facts["anchors"], facts["passes"], facts["classes"]) == (9, 2, ["no", "yes"])
    assert "2: 'no', 'yes'" in loclin("info model").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("shop.csv --test absent.csv", "absent.csv"),
        ("shop.csv --target price", "price"),
        ("shop.csv --anchors 0", "anchors"),
        ("shop.csv --memory lots", "600MB"),
        ("shop.csv --memory 1MB", "is needed"),
        ("shop.csv --tol small", "--tol"),
        ("shop.csv --class-weight yes", "LABEL=WEIGHT"),
        ("shop.csv --model linear --anchors 9", "no anchors"),
        ("shop.csv --model linear --neighbors 3", "no anchors or neighbors"),
        ("shop.csv --model linear --effort best", "linear model cannot use an effort"),
        ("shop.csv --solver gd --effort fast", "gd solver cannot use an effort"),
        ("shop.csv --model linear --coding reconstruction", "belongs to the svc"),
        ("shop.csv --batch-size 8", "use the minibatch solver"),
        ("shop.csv --no-intercept", "without an intercept"),
        ("shop.csv --solver lbfgs --loss hinge", "hinge"),
        ("shop.csv --task regression", "text"),
        ("shop.csv --target age --model linear --solver gd --learning-rate 1e4", "diverge"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_model_alone(loclin, trained, options, cause):
    Path("model").write_bytes(precious := Path("shop.loclin").read_bytes())
    assert cause in loclin(f"train -o model {options}", status=1).err.splitlines()[-1]
    assert Path("model").read_bytes() == precious


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("word.csv", "a,b,y\n" + "1,2,0\n3,4,1\n" * 50 + "5,oops,1\n", ["line 102", "'b'"]),
        ("infinite.csv", "a,b,y\n1,2,0\n3,inf,1\n", ["line 3", "'b'"]),
        ("cut.csv", "a,b,y\n1,2,0\n3,4,1\n5,6", ["line 4"]),
        ("twice.libsvm", "1 1:1\n0 2:1 2:3\n", ["line 2"]),
        ("cut.libsvm", "1 1:1\n0 2:1 3:", ["line 2"]),
        ("empty.csv", "", ["no rows"]),
    ],
)
def test_bad_rows_are_located(loclin, name, text, words):
    Path(name).write_text(text)
    message = loclin(f"train {name} -o model", status=1).err
    assert all(word in message for word in [name, *words]), message
    assert not Path("model").exists()


def test_an_input_is_never_the_output(loclin, shop):
    os.symlink("shop.csv", "link")
    assert "is an input" in loclin("train sh*.csv -o link", status=1).err
    assert "no folder" in loclin("train shop.csv -o absent/model", status=1).err
    assert Path("shop.csv").read_text().splitlines() == shop


def test_missing_cells_and_targets_are_counted(loclin):
    rows = [f"{x},{2 * x}" for x in range(10, 2001, 10)] + ["NA,1000", "#DIV/0!,1000", "5,"]
    Path("line.csv").write_text("\n".join(["x,y", *rows]))
    run = loclin("train line.csv -o model --json --test line.csv")
    assert (run.json["rows"], run.json["task"]) == (202, "regression")
    assert "Missing cells: 2." in run.err
    assert "Rows without a target: 1." in run.err
    assert library.load("model").predict([[1000]]) == pytest.approx(2000, rel=0.01)
    assert np.isfinite(library.load("model").predict([[np.nan]]))


def test_resume_without_a_checkpoint_starts_afresh(loclin, shop):
    assert "from the beginning" in loclin("train shop.csv -o model --model linear --resume").err


def test_text_cannot_drive_the_terminal(loclin):
    name, label = "[red]\x1b]0;title\x07", "\x1b[2J[/b]"
    Path("odd.csv").write_text(f"x,{name}\n" + f"0,{label}\n1,plain\n" * 9)
    lines = "train odd.csv -o model --model linear --header", "evaluate model odd.csv", "info model"
    for run in map(loclin, lines):
        assert r"\x1b" in run.out + run.err
        assert "\x1b" not in run.out + run.err


@pytest.mark.parametrize("option", ["--model svc", "--class-weight balanced"])
def test_an_option_for_classes_does_not_make_classes_of_measurements(loclin, tmp_path, option):
    (tmp_path / "sizes.csv").write_text("x,y\n" + "".join(f"{x},{x / 8}\n" for x in range(50)))
    assert "--task classification" in loclin(f"train sizes.csv -o model {option}", status=1).err


def test_a_model_replaces_only_a_model(loclin, trained):
    Path("a.csv").write_text(rows := Path("shop.csv").read_text())
    assert "not a loclin model" in loclin("train -o a.csv shop.csv", status=1).err
    with pytest.raises(ModelFileError, match="not a loclin model"):
        load_estimator("shop.loclin").save("a.csv")
    assert Path("a.csv").read_text() == rows
    Path("empty").touch()
    Path("cut").write_bytes(Path("shop.loclin").read_bytes()[:99])
    for name in ("empty", "cut", "shop.loclin"):
        loclin(f"train shop.csv -o {name} --model linear")


@pytest.mark.parametrize("memory", ["1MB", "365MB"])
def test_the_memory_that_a_refusal_advises_is_enough(memory, loclin):
    rows = (f"c{n % 3000},d{n % 2999},e{n % 2998},k{n % 900}\n" for n in range(9000))
    Path("many.csv").write_text("a,b,c,y\n" + "".join(rows))
    line = "train many.csv -o m --model linear --solver adagrad --passes 1 --threads 4 --memory"
    advised = loclin(line, memory, status=1).err.split("--memory ")[-1].strip(".\n")
    loclin(line, advised)


def test_constraints_are_flags_of_train_and_learn(loclin, shop):
    run = loclin("train shop.csv -o model --decreasing age")
    assert "never raises the probability of 'yes' in: 'age'" in run.err
    assert load_estimator("model").monotonic_cst == {"age": -1}
    loclin("learn model shop.csv --decreasing age")
    assert "other settings" in loclin("learn model shop.csv --increasing age", status=1).err
    Path("flats.csv").write_text("area,price\n" + "".join(f"{n},{900 - n}\n" for n in range(200)))
    assert "Task: regression" in loclin("learn flats flats.csv --increasing area").err
    assert np.diff(load_estimator("flats").predict({"area": np.arange(200)})).min() >= 0
    Path("few.svm").write_text("1 1:2\n0 2:1\n")
    assert "index 3 is beyond" in loclin("train few.svm -o other --increasing 3", status=1).err
    for flags, message in [
        ("--increasing age --decreasing age", "both increasing and decreasing"),
        ("--increasing age --model svc", "svc model cannot keep"),
    ]:
        assert message in loclin(f"train shop.csv -o other {flags}", status=1).err
