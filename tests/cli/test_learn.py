import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import loclin as library
from loclin.model.file.atomic import sole_writer

PROGRAM = Path(sys.executable).with_name("loclin")


def test_it_creates_a_model_and_carries_on_from_it(loclin, shop):
    Path("first.csv").write_text("\n".join(shop[:150]))
    Path("rest.csv").write_text("\n".join([shop[0], *shop[150:], "x,30,Oslo,"]))
    Path("all.csv").write_text("\n".join([*shop, "x,30,Oslo,"]))  # the notes tell of a skipped row
    whole = loclin("learn whole.loclin all.csv --ignore id --json").json
    first = loclin("learn parts.loclin first.csv --ignore id --json").json
    rest = loclin("learn parts.loclin rest.csv --json")
    assert Path("parts.loclin").read_bytes() == Path("whole.loclin").read_bytes()
    assert "Rows without a target or a weight: 1." in rest.err
    hits = sum(part["accuracy"] * part["rows"] for part in (first, rest.json))
    assert (whole["rows"], hits / 400) == (400, pytest.approx(whole["accuracy"]))
    assert whole["accuracy"] > 0.8 > 0.6 > whole["majority_accuracy"]
    assert "last label" in loclin("learn whole.loclin shop.csv --track-drift").out
    assert library.load("whole.loclin").track_drift


@pytest.mark.parametrize(("n_values", "figure"), [(12, "accuracy"), (900, "rmse")])
def test_the_task_comes_from_the_first_rows(loclin, n_values, figure):
    y = np.random.default_rng(0).integers(n_values, size=1500)
    np.savetxt("rows.csv", np.column_stack([y, y]), "%d", ",")
    result = loclin("learn model rows.csv --json").json
    baseline = result["majority_accuracy" if figure == "accuracy" else "mean_rmse"]
    assert result["rows"] == 1500
    assert all(type(label) is int for label in library.load("model").model_.encoder.classes)
    assert result[figure] > 5 * baseline if figure == "accuracy" else result[figure] < baseline / 2


def test_a_libsvm_stream_meets_new_indices(loclin):
    Path("rows.svm").write_text("+1 1:1\n-1 2:1\n" * 600 + "+1 7:50\n-1 5000000000:0.5\n" * 200)
    assert (
        loclin("learn model rows.svm --model linear --json --window 100").json["window"]["accuracy"]
        == 1
    )
    Path("new.svm").write_text("0 7:50\n0 5000000000:0.5\n")
    assert loclin("predict model new.svm").rows == [["prediction"], ["1"], ["-1"]]


def test_mistakes_leave_the_model_as_it_was(loclin, trained):
    before = Path("shop.loclin").read_bytes()
    Path("bad.csv").write_text("age,city,bought\n30,Oslo,yes\nold,Oslo,no\n")
    assert "line 3" in loclin("learn shop.loclin bad.csv", status=1).err
    assert "other settings" in loclin("learn shop.loclin shop.csv --model local", status=1).err
    assert "svc" in loclin("learn new.loclin shop.csv --model svc", status=1).err
    assert "is an input" in loclin("learn shop.csv shop.csv", status=1).err
    line = "train shop.csv --from shop.loclin -o shop.loclin --anchors 5"
    assert "own settings" in loclin(line, status=1).err
    assert Path("shop.loclin").read_bytes() == before


def test_only_one_process_writes_a_model(loclin, trained):
    with sole_writer("shop.loclin"):
        for line in (
            "learn shop.loclin shop.csv",
            "train shop.csv -o shop.loclin",
            "serve shop.loclin --port 0",
        ):
            assert "another loclin process" in loclin(line, status=1).err
        with pytest.raises(library.LoclinError, match="another loclin process"):
            library.load("shop.loclin").save("shop.loclin")
    assert sorted(path.name for path in Path().iterdir()) == ["shop.csv", "shop.loclin"]


def test_train_from_adds_a_class(loclin, shop):
    loclin("train shop.csv -o shop.loclin --ignore id --effort fast")
    Path("young.csv").write_text("city,age,bought\n" + "Oslo,3,child\nLima,6,child\n" * 100)
    result = loclin("train young.csv --from shop.loclin -o more.loclin --test shop.csv --json").json
    assert result["rows"] == 600
    assert result["accuracy"] > 0.95
    assert loclin("evaluate more.loclin young.csv --json").json["accuracy"] == 1


@pytest.mark.parametrize("target", ["{:d}", "{:d}.5"])
def test_train_from_shuffles_a_sorted_file(loclin, target):
    y = np.arange(3000) >= 1500
    x = y + np.random.default_rng(2).normal(size=3000)
    lines = [f"{a},{target.format(int(b))}\n" for a, b in zip(x, y, strict=True)]
    Path("few.csv").write_text("".join(lines[::100]))
    Path("sorted.csv").write_text("".join(lines))
    loclin("train few.csv -o model --model linear")
    result = loclin("train sorted.csv --from model -o more --test sorted.csv --json").json
    best = loclin("train sorted.csv -o best --model linear --test sorted.csv --json").json
    figure = "rmse" if "rmse" in best else "log_loss"
    assert result["rows"] == 3030
    assert result["test"][figure] == pytest.approx(best["test"][figure], rel=0.01)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 0)])
def test_a_slow_pipe_is_learned_as_it_comes_and_saved_on_a_signal(tmp_path, stop, status):
    model = tmp_path / "model"
    period = "0.1" if stop == signal.SIGINT else "1000"
    command = [PROGRAM, "learn", model, "-", "--json", "--save-every", period]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        for rows, total in ("x,y\n1,a\n2,b\n", 2), ("3,a\n", 3):
            process.stdin.write(rows)
            process.stdin.flush()
            assert any(line.startswith(f"{total} rows") for line in process.stderr)
        for _ in range(600 * (stop == signal.SIGINT)):
            if model.exists():
                break
            time.sleep(0.05)
        assert model.exists() == (stop == signal.SIGINT)
        process.send_signal(stop)
        assert json.loads(process.stdout.read())["rows"] == 3
        assert process.wait() == status
    assert library.load(model).model_.n_rows == 3


@pytest.mark.parametrize("line", ["learn {0} more.csv", "train more.csv --from {0} -o {0}"])
def test_labels_spelled_anew_are_refused_unless_allowed(loclin, trained, line):
    before, line = Path("shop.loclin").read_bytes(), line.format("shop.loclin")
    Path("more.csv").write_text("age,city,bought\n" + "30,Oslo,1\n60,Oslo,0\n" * 20)
    assert "give --new-classes" in loclin(line, status=1).err
    assert Path("shop.loclin").read_bytes() == before
    notes = loclin(f"{line} --new-classes").err.splitlines()
    assert {"New class: '0'.", "New class: '1'."} <= set(notes)


def test_a_slow_pipe_of_labels_spelled_anew_changes_nothing(trained):
    before = Path("shop.loclin").read_bytes()
    pipes = dict.fromkeys(["stdin", "stderr"], subprocess.PIPE)
    with subprocess.Popen([PROGRAM, "learn", "shop.loclin", "-"], text=True, **pipes) as process:
        process.stdin.write("age,city,bought\n30,Oslo,ja\n31,Oslo,ja\n")
        process.stdin.flush()
        assert any(line.startswith("New class") for line in process.stderr)
        assert "None of these labels" in process.communicate("60,Oslo,nei\n")[1]
    assert Path("shop.loclin").read_bytes() == before


def test_it_reports_what_the_model_had_not_seen(loclin, trained):
    Path("more.csv").write_text("age,city,bought\n350,Oslo,no\n30,Rome,yes\n30,Lima,no\n")
    notes = loclin("learn shop.loclin more.csv").err
    assert "Beyond the training range: 'age' (rows: 1, such as 350.0)." in notes
    assert "Unseen categories: 'city' (rows: 1, such as 'Rome')." in notes


def test_other_letter_case_is_the_same_class(loclin, trained):
    Path("more.csv").write_text("age,city,bought\n" + "30,Oslo,YES\n60,Oslo,No\n" * 20)
    assert "New class" not in loclin("learn shop.loclin more.csv").err
    assert library.load("shop.loclin").classes_.tolist() == ["no", "yes"]


def test_a_new_model_reads_labels_for_its_task_and_says_what_it_guessed(loclin):
    Path("t.csv").write_text("x,version,grade\n" + "1,1.1,1\n2,1.10,2\n" * 20)
    assert "--task regression" in loclin("learn a t.csv --model linear").err
    loclin("learn b t.csv --model linear --target version --task classification")
    assert set(loclin("predict b t.csv").out.split()) == {"prediction", "1.1", "1.10"}
