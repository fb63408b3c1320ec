"""--group, --validation, --validate and --cv."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from loclin import scan
from loclin.dataset.dataset import prepare
from loclin.model_selection.duplicate_folds import duplicate_folds
from loclin.model_selection.kfold import FoldRows, plan_folds
from loclin.settings import Resources, Settings

TRAIN = "train sales.csv -o m.loclin --model linear"


@pytest.fixture
def sales(loclin):
    """Twelve shops on fifty days, in no order. Each row's target ends in its number."""
    rng = np.random.default_rng(0)
    days, shops = np.divmod(rng.permutation(600), 12)
    table = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})
    table = table.assign(
        shop=[f"s{shop}" for shop in shops], x=rng.normal(size=600), row=range(600)
    )
    table["sold"] = 3 * table.x + 2 * rng.normal(size=12)[shops] + 0.1 * rng.normal(size=600)
    table.to_csv("sales.csv", index=False)
    return table


@pytest.mark.parametrize("validation", ["random", "last"])
@pytest.mark.parametrize("group", [None, "shop"])
def test_folds_keep_to_groups_and_to_time(sales, validation, group):
    for part in range(3):
        sales[200 * part : 200 * part + 200].to_csv(f"part{part}.csv", index=False)
    source = scan("part*.csv", target="row", group=group)
    folds = plan_folds(source.partitions(), 3, Settings(validation=validation), 1)

    def rows(*sources):
        return sales.iloc[np.concatenate([raw.target for s in sources for raw in s.blocks()])]

    seen = []
    for fold in range(3):
        sides = [FoldRows(source, folds, fold, scored=each) for each in (False, True)]
        learned, scored = map(rows, sides)
        assert scored.equals(rows(*sides[1].partitions()))
        assert not set(learned.row) & set(scored.row)
        assert len(scored) == pytest.approx(200 if validation == "random" else 150, abs=6)
        if group:
            assert not set(learned.shop) & set(scored.shop)
        elif validation == "last":
            assert learned.day.max() < scored.day.min()
        seen += list(scored.row)
    assert len(set(seen)) == len(seen)
    assert validation == "last" or len(seen) == 600


def test_cv_by_position_agrees_with_scikit_learn(loclin, sales):
    cv = loclin(f"{TRAIN} --ignore day --ignore shop --cv 3 --validation last --json").json["cv"]
    theirs = cross_val_score(
        LinearRegression(), sales[["x", "row"]], sales.sold, cv=TimeSeriesSplit(3)
    )
    np.testing.assert_allclose([fold["r2"] for fold in cv["folds"]], theirs, atol=0.003)
    assert cv["r2"] == pytest.approx(theirs.mean(), abs=0.003)
    assert cv["std"]["r2"] == pytest.approx(theirs.std(), abs=0.003)
    assert cv["baseline"]["rmse"] > cv["rmse"]


def test_cv_by_group_shows_the_error_on_new_shops(loclin, sales):
    assert loclin(f"{TRAIN} --cv 4 --json").json["cv"]["rmse"] < 0.2
    assert loclin(f"{TRAIN} --cv 4 --group shop --json").json["cv"]["rmse"] > 1
    sales[["day", "x", "row"]].to_csv("new.csv", index=False)
    assert len(loclin("predict m.loclin new.csv").rows) == 601


def test_sorted_labels_are_shared_among_the_folds(loclin):
    Path("a.csv").write_text("x,y\n" + "".join(f"{x},{x >= 54}\n" for x in range(60)))
    run = loclin("train a.csv -o m.loclin --model linear --cv 6")
    assert run.out.split()[:5] == ["6", "folds", "mean", "deviation", "baseline"]
    assert "90.00%" in run.out
    assert "AUC" in run.out


def test_the_notes_say_which_rows_validate(loclin, sales):
    sales[:100].to_csv("own.csv", index=False)
    fast = "train sales.csv -o m.loclin --effort fast"
    assert "the latest rows, by 'day'" in loclin(f"{fast} --validation last").err
    assert "Validation: 100 given rows" in loclin(f"{fast} --validate own.csv").err
    assert "no early stopping" in loclin(f"{TRAIN} --validation last").err


def test_mistakes_are_named(loclin, sales):
    sales.drop(columns="x").to_csv("own.csv", index=False)
    assert "own.csv lacks the column 'x'" in loclin(f"{TRAIN} --validate own.csv", status=1).err
    assert "13 groups, but there are 12" in loclin(f"{TRAIN} --group shop --cv 13", status=1).err
    assert "both target and group" in loclin(f"{TRAIN} --group sold --target sold", status=1).err
    assert "leave out" in loclin(f"{TRAIN} --from m.loclin --cv 2", status=1).err
    assert "is an input" in loclin("train sales.csv -o own.csv --validate own.csv", status=1).err


def _snapshots(blur):
    """Five rows of each of 150 subjects, whose targets can only be memorised."""
    rng = np.random.default_rng(0)
    subject = rng.permutation(750) // 5
    cells = rng.normal(size=(150, 6))[subject] + blur * rng.normal(size=(750, 6))
    table = pd.DataFrame(cells, columns=list("abcdef")).assign(y=rng.normal(size=150)[subject])
    table.to_csv("snapshots.csv", index=False)
    return table


@pytest.mark.parametrize("blur", [0, 0.01])
def test_cv_does_not_reward_memorising_repeated_rows(loclin, blur):
    _snapshots(blur)
    run = loclin("train snapshots.csv -o m.loclin --effort fast --cv 3 --json")
    assert "stay in one fold" in run.err
    assert run.json["cv"]["repeats_kept_together"]
    assert [fold["rows"] for fold in run.json["cv"]["folds"]] == [250] * 3
    assert run.json["cv"]["r2"] < 0.05


@pytest.mark.parametrize("blur", [0, 0.01])
def test_duplicates_beyond_the_sample_stay_together_too(loclin, monkeypatch, blur):
    _snapshots(blur)
    monkeypatch.setattr("loclin.model_selection.holdout._SAMPLE_ROWS", 300)
    source, settings = scan("snapshots.csv", target="y"), Settings(task="regression")
    with prepare(source, settings, Resources()) as dataset:
        folds = plan_folds([source], 3, settings, 1).keeping(duplicate_folds(dataset, 3))
    for fold in range(3):
        sides = (FoldRows(source, folds, fold, scored=each).blocks() for each in (False, True))
        learned, scored = (np.concatenate([raw.target for raw in side]) for side in sides)
        assert len(learned) + len(scored) == 750
        assert len(scored) > 180
        assert not set(learned) & set(scored)


def test_date_gives_a_format_and_time_names_one_of_several_dates(loclin, sales):
    table = pd.read_csv("sales.csv", parse_dates=["day"])
    table.insert(0, "paid", table.day.dt.strftime("%d|%m|%Y"))
    table.to_csv("sales.csv", index=False)
    command = f"{TRAIN} --validation last --early-stopping --date paid=%d|%m|%Y"
    assert "with --time" in loclin(command, status=1).err
    assert "the latest rows, by 'paid'" in loclin(f"{command} --time paid").err
