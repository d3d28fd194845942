"""`cut(x, breaks)`, against pandas' intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import dummies, line, lstsq

import leastwrong as lw


def people(rows=400, seed=0):
    generator = np.random.default_rng(seed)
    age, x = generator.integers(1, 90, rows), generator.normal(size=rows)
    y = 30 + 5 * (age > 20) + 3 * (age > 60) + x + generator.normal(size=rows)
    return pd.DataFrame({"age": age, "x": x, "y": y})


@pytest.mark.parametrize(
    ("arguments", "breaks", "options", "last"),
    [
        ("c(0, 20, 60, Inf)", [0, 20, 60, np.inf], {}, "age(60,Inf]"),
        ("breaks = [90, 20, -Inf]", [-np.inf, 20, 90], {}, "age(20,90]"),
        ("seq(0, 90, by = 30), right = FALSE", [0, 30, 60, 90], {"right": False}, "age[60,90)"),
        ("c(1, 20, 89), include.lowest = T", [1, 20, 89], {"include_lowest": True}, "age(20,89]"),
        ("right = F, bins = (0, 45, np.inf)", [0, 45, np.inf], {"right": False}, "age[45,Inf)"),
        ("4", 4, {}, "age(67,Inf]"),
    ],
)
@pytest.mark.parametrize("rows", [400, 40_000])
def test_it_fits_a_level_for_each_interval(arguments, breaks, options, last, rows):
    table = people(rows)
    model = lw.fit(table, formula=f"y ~ x + cut(age, {arguments})")
    levels = pd.cut(table.age, breaks, labels=False, **options)
    np.testing.assert_allclose(
        line(model), lstsq(np.column_stack([table.x, dummies(levels)]), table.y)
    )
    assert list(model.coefficients)[-1] == last


def test_equal_intervals_span_the_rows_and_not_the_sample():
    table = people(40_000).assign(age=lambda table: table.age.mask(table.index == 7, 161))
    assert list(lw.fit(table, formula="y ~ cut(age, 2)").coefficients) == ["age(81,Inf]"]


def test_it_is_saved_and_updated():
    table, formula = people(), "y ~ x * cut(age, c(0, 20, 60, Inf))"
    young = table.age <= 60
    model = pickle.loads(pickle.dumps(lw.fit(table[young], formula=formula))).update(table[~young])
    levels = dummies(pd.cut(table.age, [0, 20, 60, np.inf], labels=False))
    X = np.column_stack([table.x, levels, levels * table[["x"]].to_numpy()])
    np.testing.assert_allclose(line(model), lstsq(X, table.y))


def test_it_is_worded():
    table = pd.DataFrame({"age": [5, 10, 30, 40, 70, 80], "y": [1, 1, 6, 6, 9, 9]})
    summary = lw.fit(table, formula="y ~ cut(age, c(0, 20, 60, Inf))").summary()
    assert "+8 for (60,Inf] and +5 for (20,60], against (0,20]" in summary


def test_a_new_value_outside_the_breaks_gets_no_prediction():
    made = lw.fit(people(), formula="y ~ cut(age, c(0, 20, 90))").forecast({"age": [0, 90, 91]})
    assert made["prediction"].is_null().to_list() == [True, False, True]
    assert "has no value for this row" in made["note"][2]


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("cut(age, c(10, 50))", "outside the breaks"),
        ("cut(age, c(1, 50, 90))", "include.lowest = TRUE"),
        ("cut(age)", "both a column and its breaks"),
        ("cut(age, 1)", "2 to 1,000 intervals"),
        ("cut(age, c(5, 5, 90))", "different breaks"),
        ("cut(age, seq(0, 1e9, 1))", "at most 1,000 intervals"),
        ("factor(cut(age, 3))", "use cut\\(\\) alone"),
        ("cut(age, x)", "breaks that are not numbers"),
        ("cut(age, 3, labels = FALSE)", "right or include.lowest"),
    ],
)
def test_refusals(term, words):
    with pytest.raises(lw.LeastwrongError, match=words):
        lw.fit(people(), formula=f"y ~ {term}")


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("cut(day, c(-Inf, '2024-03-02', Inf))", "day(2024-03-02,Inf]"),
        ("cut(day, 2)", "day(2024-03-02 12:00:00,Inf]"),
        ('cut(at, c("06:00", "12:30", "23:00"))', "at(12:30,23:00]"),
        ("cut(off, c(0, 7%, 50%))", "off(0.07,0.5]"),
    ],
)
def test_breaks_are_in_the_columns_own_terms(term, name, tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text(
        "day,at,off,y\n2024-03-01,07:00,5%,1\n2024-03-02,12:30,7%,3\n"
        "2024-03-03,13:00,8%,11\n2024-03-04,20:00,30%,13\n"
    )
    assert lw.fit(path, formula=f"y ~ {term}").coefficients == {name: pytest.approx(10)}
    with pytest.raises(lw.LeastwrongError, match="the breaks of a date in quotes"):
        lw.fit(path, formula="y ~ cut(day, c(2023, 2024, Inf))")


def test_a_value_on_a_break_is_in_the_interval_that_is_named():
    table = {"x": [0, 0.1, 0.15, 0.2, 0.25, 0.3], "y": [1, 1, 5, 5, 8, 8]}
    expected = {"x(0.1,0.2]": pytest.approx(4), "x(0.2,Inf]": pytest.approx(7)}
    assert lw.fit(table, formula="y ~ cut(x, 3)").coefficients == expected
