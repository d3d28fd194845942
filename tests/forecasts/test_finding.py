"""The time, its step and the series are found however a table holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up_series import cut, daily, dates, hourly, monthly, rms, shops

import leastwrong as lw


def ahead(table, count=5, **options):
    return lw.fit(table, "sold", **options).forecast(ahead=count)


@pytest.mark.parametrize(
    "step", ["15min", "h", "6h", "D", "B", "W", "2W", "MS", "ME", "QS", "QE", "YS"]
)
def test_the_next_times_continue_the_step(step):
    when = dates(126, step, "1901-01-07" if step == "YS" else "2001-01-08")
    sold = 100 + np.random.default_rng(0).normal(size=120).cumsum()
    made = ahead(pd.DataFrame({"date": when[:120], "sold": sold}), 6)
    assert list(pd.to_datetime(made["date"].to_list())) == list(when[120:])


MONTHS = monthly()
SPLIT = MONTHS.assign(Year=MONTHS.date.dt.year).drop(columns="date")


@pytest.mark.parametrize(
    ("table", "first"),
    [
        (MONTHS.set_index("date"), None),
        (MONTHS.sample(frac=1, random_state=0), None),
        (MONTHS.assign(date=MONTHS.date.dt.strftime("%b %Y")), None),
        (SPLIT.assign(Month=MONTHS.date.dt.month), (2020, 1)),
        (SPLIT.assign(Month=MONTHS.date.dt.strftime("%b")), (2020, "Jan")),
    ],
)
def test_the_form_of_the_time_changes_nothing(table, first):
    made = ahead(table, 12)
    np.testing.assert_allclose(made["prediction"], ahead(MONTHS, 12)["prediction"], rtol=1e-9)
    assert first is None or made.row(0)[:2] == first


def test_a_year_and_its_quarter():
    years, quarters = np.divmod(np.arange(40), 4)
    sold = 100 + 20 * (quarters == 3) + np.random.default_rng(0).normal(size=40)
    made = ahead(
        {"year": 2010 + years, "quarter": [f"Q{k + 1}" for k in quarters], "sold": sold}, 4
    )
    assert made.row(3)[:3] == (2020, "Q4", pytest.approx(120, abs=2))


def test_a_date_beside_an_hour():
    table = hourly(dates(24 * 35, "h"))
    apart = table.assign(date=table.date.dt.date, hour=table.date.dt.hour)
    made = ahead(apart, 24)
    assert made["hour"].to_list() == list(range(24))
    np.testing.assert_allclose(made["prediction"], ahead(table, 24)["prediction"], rtol=1e-3)


@pytest.mark.parametrize("form", ["zoned", "polars", "naive", "text", "parquet"])
def test_seasons_follow_the_clock_when_it_changes(form, tmp_path):
    """The change comes just after the known rows, and there was another among them."""
    when = pd.date_range("2023-10-20", "2024-04-04", freq="h", tz="Europe/Berlin")
    table = hourly(when).iloc[np.r_[:400, -900:0]]
    if form == "naive":
        table = table.assign(date=table.date.dt.tz_localize(None))
    known, later = cut(table, 120)
    if form == "text":
        known, later = (
            own.assign(date=own.date.map(pd.Timestamp.isoformat)) for own in (known, later)
        )
    elif form == "polars":
        known = pl.from_pandas(known)
    elif form == "parquet":
        known.to_parquet(path := tmp_path / "zoned.parquet")
        known = path
    model = lw.fit(known, "sold")
    assert rms(model.predict(later) - later.sold) < 2
    if form == "zoned":
        elsewhere = later.assign(date=later.date.dt.tz_convert("Asia/Tokyo"))
        for rows in (elsewhere, elsewhere.astype({"date": str})):
            np.testing.assert_allclose(model.predict(rows), model.predict(later))


def test_a_day_that_starts_before_midnight_in_utc_keeps_its_name():
    table = daily()
    model = lw.fit(table.assign(date=table.date.dt.tz_localize("Australia/Sydney")), "sold")
    assert "Saturdays +" in model.summary()


def test_series_are_told_apart(chain):
    made = chain.forecast(ahead=3)
    assert made.columns == ["date", "store", "item", "prediction", "low", "high", "note"]
    assert made.select("store", "item").unique().height == 6 and made.height == 18
    assert made["store"].dtype == pl.Int64


def test_gaps_and_late_starts():
    known, later = cut(shops(), 14)
    is_late = (known.store == 3) & (known.date < known.date.iloc[150])
    kept = ~is_late & (np.random.default_rng(0).random(len(known)) > 0.2)
    model = lw.fit(known[kept].sample(frac=1, random_state=0), "sold")
    assert rms(model.predict(later) / later.sold - 1) < 0.06


def test_several_rows_at_one_time_are_measurements_of_it():
    table = pd.concat([daily(seed=seed, drift=0) for seed in range(3)])
    saturday = ahead(table, 7).filter(pl.col("date").dt.weekday() == 6)
    assert saturday["prediction"].to_list() == [pytest.approx(280, rel=0.02)]


def test_unrelated_rows_with_a_date_make_no_series():
    generator = np.random.default_rng(0)
    size, day = generator.uniform(50, 200, 600), generator.integers(0, 400, 600)
    price = 3 * size + day / 10 + generator.normal(0, 20, 600)
    model = lw.fit({"date": dates(400)[day], "size": size, "price": price}, "price")
    assert (model.holdout_method, model.naive_rmse) == ("forward", None)
    with pytest.raises(lw.LeastwrongError, match="series in time"):
        model.forecast(ahead=3)


def test_a_mistyped_year_does_not_move_the_end():
    table = daily()
    table.loc[100, "date"] += pd.DateOffset(years=10)
    model = lw.fit(table, "sold")
    assert model.forecast(ahead=1)["date"][0] == dates(401)[-1].date()
    assert any("typing error" in note for note in model.notes)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2.5}, "horizon"),
        ({"horizon": 7, "shape": "line"}, "--horizon"),
        ({"holidays": "Atlantis"}, "Atlantis"),
        ({"horizon": 7, "exclude": "date"}, "series in time"),
    ],
)
def test_refusals_name_the_cause(options, words):
    with pytest.raises(lw.LeastwrongError, match=words):
        lw.fit(shops(40), "sold", **options)


@pytest.mark.parametrize("day", [15, 28])
def test_months_keep_their_day(day):
    made = ahead(MONTHS.assign(date=MONTHS.date + pd.Timedelta(days=day - 1)), 4)
    assert made["date"].dt.day().to_list() == [day] * 4


@pytest.mark.parametrize("sizes", [(30, 40), (6, 7, 8)])
def test_many_series_by_several_columns(sizes):
    """The stock has more values than any of them, and tells nothing apart."""
    generator, keys = np.random.default_rng(0), ["store", "item", "size"][: len(sizes)]
    table = pd.MultiIndex.from_product([dates(30), *map(range, sizes)], names=["date", *keys])
    table = table.to_frame(index=False).sample(frac=0.9, random_state=0)
    table["stock"] = generator.integers(0, 90, len(table))
    table["sold"] = generator.poisson(20 + table.store + 9 * (table.date.dt.day_of_week == 5))
    made = ahead(table, 1)
    assert made.columns[1:-4] == keys and made.height == np.prod(sizes)


def test_a_survey_with_a_year_makes_no_series():
    generator = np.random.default_rng(0)
    year, age = np.arange(2010, 2018).repeat(50), generator.integers(20, 60, 400)
    model = lw.fit({"year": year, "age": age, "pay": age + generator.normal(0, 5, 400)}, "pay")
    assert (model.holdout_method, model.horizon) == ("loo", None)


def test_a_yearly_panel_with_features_is_forecast_only_if_asked():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"year": np.arange(2000, 2020).repeat(5), "land": list("abcde") * 20})
    table["tax"], table["sold"] = generator.normal(size=100), generator.normal(50, 1, 100)
    assert lw.fit(table, "sold").horizon is None
    assert lw.fit(table, "sold", horizon=2).forecast(ahead=2).height == 10
    assert lw.fit(table, "sold", exclude="tax").forecast(ahead=2).height == 10
