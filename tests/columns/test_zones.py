"""Hours and weekdays are those of the wall clock, which pandas gives independently."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import loclin
from loclin.columns.zones import zone_named
from loclin.io.memory.in_memory import as_source
from tests.export.agreement import graph_outputs

WINTER = pd.date_range("2024-01-01", periods=24 * 30, freq="h", tz="Europe/Berlin")
SPRING = pd.date_range("2024-03-29", periods=24 * 5, freq="h", tz="Europe/Berlin")
BOTH = WINTER.append(SPRING)


def seconds(times):
    return times.as_unit("s").asi8.astype(float)


def read(cells, trained_on=None):
    """Return the times and their hours."""
    schema = as_source({"at": cells if trained_on is None else trained_on}).schema
    (block,) = as_source({"at": cells}).conform(schema, need_target=False).blocks()
    return block.numbers[:, :2].T


@pytest.mark.parametrize("name", ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe"])
def test_a_zone_has_the_offsets_that_pandas_gives(name):
    instants = pd.date_range("2017-01-01", "2019-12-31", freq="30min", tz=name)
    walls, zone = instants.tz_localize(None), zone_named(name)
    offsets = seconds(walls) - seconds(instants)
    np.testing.assert_array_equal(zone.offset_at(seconds(instants)), offsets)
    first = ~walls.duplicated()  # a repeated hour is the earlier one
    np.testing.assert_array_equal(zone.offset_of(seconds(walls))[first], offsets[first])


SPELLINGS = {
    "typed": lambda times: times,
    "polars": lambda times: pl.from_pandas(times.to_series()).to_arrow(),
    "datetimes": lambda times: [*times.to_pydatetime()],
    "offsets": lambda times: times.astype(str),
    "objects with offsets": lambda times: [pd.Timestamp(str(each)) for each in times],
    "mail": lambda times: times.strftime("%a, %d %b %Y %H:%M:%S %z"),
    "compact": lambda times: times.strftime("%Y%m%dT%H%M%S%z"),
    "named": lambda times: times.strftime("%Y-%m-%d %H:%M:%S Europe/Berlin"),
    "java": lambda times: [f"{each.isoformat()}[Europe/Berlin]" for each in times],
}


@pytest.mark.parametrize("write", SPELLINGS.values(), ids=SPELLINGS)
def test_the_hour_is_local_after_a_clock_change_that_training_lacked(write):
    expected = seconds(SPRING), SPRING.hour
    np.testing.assert_array_equal(read(write(SPRING), trained_on=write(WINTER)), expected)


def test_an_abbreviation_keeps_the_hour():
    np.testing.assert_array_equal(read(BOTH.strftime("%Y-%m-%d %H:%M %Z"))[1], BOTH.hour)
    assert as_source({"at": ["2024-05-01 10:00 OUT"] * 3}).schema.kinds == ("text",)


def test_later_times_are_put_on_the_clock_of_the_models_zone():
    elsewhere, in_utc = SPRING.tz_convert("Asia/Tokyo"), SPRING.tz_convert("UTC")
    naive = SPRING.tz_localize(None)
    for cells in (naive, naive.astype(str), elsewhere, elsewhere.astype(str), in_utc):
        np.testing.assert_array_equal(read(cells, WINTER), [seconds(SPRING), SPRING.hour])
    np.testing.assert_array_equal(read(SPRING, WINTER.tz_convert("UTC"))[1], in_utc.hour)


def test_times_in_utc_or_without_a_zone_get_the_usual_offset():
    in_utc = WINTER.tz_convert("UTC")
    for cells in (WINTER.tz_localize(None), in_utc, in_utc.strftime("%Y-%m-%dT%H:%MZ")):
        expected = seconds(WINTER), WINTER.hour
        np.testing.assert_array_equal(read(cells, WINTER.astype(str)), expected)


def test_utc_among_other_offsets_keeps_its_own_hour():
    cells = ["2024-05-01T09:00:00" + end for end in ("+02:00", "+02:00", "Z", "-08:00")]
    times, hours = read(cells)
    np.testing.assert_array_equal(times, seconds(pd.to_datetime(cells, utc=True)))
    assert hours.tolist() == [9] * 4


def test_a_model_without_a_zone_reads_the_clock_as_it_is_written():
    naive = WINTER.tz_localize(None)
    np.testing.assert_array_equal(read(SPRING, naive), read(SPRING.tz_localize(None), naive))


@pytest.mark.parametrize("keeps_offsets", [False, True])
def test_the_graph_and_one_row_agree_across_a_clock_change(keeps_offsets, tmp_path):
    write = SPELLINGS["offsets" if keeps_offsets else "typed"]
    model = loclin.LocallyLinearRegressor(effort="fast")
    model.fit({"at": write(WINTER)}, 10.0 * (WINTER.hour == 8)).save(tmp_path / "m")
    model = loclin.load(tmp_path / "m")
    predicted = model.predict({"at": write(SPRING)})
    np.testing.assert_array_equal(predicted > 5, SPRING.hour == 8)
    cells = seconds(SPRING)
    if keeps_offsets:
        cells = np.c_[cells, seconds(SPRING.tz_localize(None)) - cells]
    in_graph = graph_outputs(model, {"at": cells.tolist()})["prediction"]
    singly = [model.predict_one({"at": cell}) for cell in write(SPRING)]
    np.testing.assert_allclose([in_graph, singly], [predicted] * 2, atol=1e-3)
    shown = model.explain({"at": write(SPRING)})[8].reasons[0].value
    assert shown == "2024-03-29T08:00:00" + "+01:00" * keeps_offsets


LONDON = pd.date_range("2024-02-15", "2024-05-15", freq="h", tz="Europe/London")
JULY = pd.date_range("2024-07-01", periods=24 * 3, freq="h", tz="Europe/London")


def rush_hours(times):
    cells = pd.Series(times.astype(str)).where(np.arange(len(times)) != 5)
    return pd.DataFrame({"at": cells, "rush": times.hour == 8})


def trained(way, times, folder):
    """Train on text whose first part, and so whose inferred zone, is in winter."""
    model, rows = loclin.LocallyLinearClassifier(effort="fast"), rush_hours(times)
    if way == "with Z":
        rows["at"] = rows["at"].str.replace("+00:00", "Z")
    if way == "learn_one":
        for row in rows.to_dict("records"):
            model.learn_one({"at": row["at"]}, row["rush"])
        return model
    rows[:500].to_csv(folder / "1.csv", index=False)
    rows[500:].to_csv(folder / "2.csv", index=False)
    return (model.partial_fit if way == "partial_fit" else model.fit)(loclin.scan(folder))


def learned_hours(model, cells):
    schema = model.model_.encoder.schema
    (block,) = as_source({"at": cells}).conform(schema, need_target=False).blocks()
    return block.numbers[:, 1]


@pytest.mark.parametrize("way", ["fit", "with Z", "partial_fit", "learn_one"])
def test_times_that_start_in_utc_and_leave_it_keep_the_wall_clock(way, tmp_path):
    trained(way, LONDON, tmp_path).save(tmp_path / "m")
    model, cells = loclin.load(tmp_path / "m"), JULY.astype(str)
    np.testing.assert_array_equal(learned_hours(model, cells), JULY.hour)
    assert "Times in 'at' are on the clock of each one's own offset" in model.notes_
    predicted = model.predict_proba({"at": cells})
    if way in ("fit", "with Z"):  # one pass online does not yet single out an hour
        assert predicted[:, 1].reshape(-1, 24).argmax(axis=1).tolist() == [8] * 3
    in_graph = graph_outputs(model, {"at": [[each, 3600] for each in seconds(JULY)]})
    np.testing.assert_allclose(in_graph["probabilities"], predicted, atol=1e-3)


@pytest.mark.parametrize("way", ["fit", "with Z", "partial_fit", "learn_one"])
def test_times_that_stay_in_utc_are_one_number_in_the_graph(way, tmp_path):
    model, later = trained(way, LONDON.tz_convert("UTC"), tmp_path), JULY.tz_convert("UTC")
    in_graph = graph_outputs(model, {"at": seconds(later).tolist()})["probabilities"]
    np.testing.assert_allclose(in_graph, model.predict_proba({"at": later.astype(str)}), atol=1e-3)
    if way in ("fit", "with Z"):  # a stream may yet leave UTC
        np.testing.assert_array_equal(learned_hours(model, JULY.astype(str)), later.hour)
