import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import leastwrong as lw
from leastwrong.show.effects import effects
from leastwrong.show.terminal import fit_text


def words(text):
    return " ".join(text.split())


def test_the_ice_cream_stand(run, ice_cream, tmp_path):
    model = tmp_path / "model.json"
    said = words(run("fit", ice_cream, "-y", "cones", "--save", model).stdout)
    assert "cones = -43.8 + 7.92 × temp" in said
    assert "a flat line misses by 49.3 cones and this one by 18.4" in said
    assert said.index("21.3 cones") < said.index("52.6") < said.index("18.4")
    assert run("predict", model, "temp=30", "--enough", 0.9, "--words").stdout.splitlines() == [
        "194 cones (95% range 148 to 239) at temp = 30",
        "To have enough 90% of the time: 222 cones",
    ]
    assert "outside the range" in run("predict", model, "temp=45", "--words").stdout
    assert run("predict", model, "temp=", "--words").stdout.startswith("No prediction at temp")


@pytest.mark.parametrize("width", [40, 80, 100])
def test_every_model_reads_cleanly(any_model, width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    text = fit_text(any_model)
    assert max(map(len, text.splitlines())) <= width
    assert width < 80 or len(text.splitlines()) <= 40
    assert not re.search(r"\b(None|nan|inf)\b", text + any_model.summary() + repr(any_model))


def test_details_hold_every_note(any_model):
    summary = any_model.summary()
    assert repr(summary) == summary
    assert all(words(note) in words(summary) for note in any_model.notes)


def test_a_loaded_model_says_the_same(fitted, table_kind, tmp_path):
    fitted(table_kind).save(tmp_path / "model.json")
    without_curve = [
        [line for line in model.summary().splitlines() if not re.search("│|step 0", line)]
        for model in (lw.load(tmp_path / "model.json"), fitted(table_kind))
    ]
    assert without_curve[0] == without_curve[1]


def test_a_descent_that_stopped_short_says_so_first(fitted):
    lines = fit_text(fitted("unconverged")).splitlines()
    assert "did not converge" in lines[2]
    assert sum("│" in line for line in lines) == 3
    assert "not converged" in repr(fitted("unconverged"))


@pytest.mark.parametrize("kind", ["ridge", "lasso", "unconverged"])
def test_no_invalid_statistic_is_printed(kind, fitted):
    assert not re.search("p-value|std. error|AIC|F statistic", fitted(kind).summary())


def test_statistics_agree_with_statsmodels(fitted, known):
    peer = smf.ols("cones ~ temp + wind + shop + sunny", known.to_pandas()).fit()
    row = next(
        line
        for line in fitted("several").summary().splitlines()
        if re.match(r"  wind +-\d\S+ +\d", line)
    )
    _, estimate, error, t, _, low, _, high = row.split()
    expected = [peer.params["wind"], peer.bse["wind"], peer.tvalues["wind"]]
    expected += list(peer.conf_int().loc["wind"])
    assert list(map(float, (estimate, error, t, low, high))) == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("kind", ["line", "curve", "curve in time", "moment", "no intercept"])
def test_the_rounded_equation_still_predicts(kind, fitted, known):
    model = fitted(kind)
    right = words(fit_text(model).split("\n\n")[1].split("A date")[0]).partition("=")[2]
    values = {
        "temp": known["temp"].to_numpy(),
        "when": known["when"].cast(pl.Int64).to_numpy().astype(float),
        "moment": known["moment"].dt.epoch("s").to_numpy() / 86_400,
    }
    by_hand = eval(right.replace(",", "").replace("×", "*").replace("^", "**"), values)
    assert np.abs(by_hand - model.predict(known)).max() < 0.05 * model.flat_rmse


def test_influence_is_the_spread_of_what_a_feature_adds(known):
    model = lw.fit(known, formula="cones ~ poly(temp, 3) + shop + wind")
    first = known.row(0, named=True)
    spreads = {
        name: model.predict(
            known.with_columns(pl.lit(first[o]).alias(o) for o in model.features if o != name)
        ).std()
        for name in model.features
    }
    found, count = effects(model, 10)
    assert [effect.name for effect in found] == sorted(spreads, key=spreads.get, reverse=True)
    assert {e.name: float(e.influence) for e in found} == pytest.approx(spreads, rel=5e-3)
    assert count == 3


def test_effects_are_in_each_columns_own_units(tmp_path):
    random = np.random.default_rng(0)
    day, rate, hour, cost = (random.integers(1, 24, 40) for _ in range(4))
    sales = 2 * day + 3 * rate + 4 * hour + 5 * cost
    rows = zip(day, rate, hour, cost, sales, strict=True)
    lines = [f"2024-03-{d:02},{r}%,{h:02}:00,${c},${s}" for d, r, h, c, s in rows]
    (tmp_path / "t.csv").write_text("\n".join(["day,rate,at,cost,sales", *lines]))
    model = lw.fit(tmp_path / "t.csv", "sales", ["day", "rate", "at", "cost"])
    assert {effect.words for effect in effects(model, 4)[0]} == {
        "+$2 per day",
        "+$3 per percentage point",
        "+$4 per hour",
        "+$5 per $1",
    }


def test_logs_are_worded_as_percentages_and_doublings():
    x = np.arange(1.0, 9)
    growth = lw.fit({"x": x, "y": 1.1**x}, formula="log(y) ~ x")
    power = lw.fit({"x": x, "y": x**2}, formula="log(y) ~ log(x)")
    assert effects(growth, 1)[0][0].words == "+10% per unit"
    assert effects(power, 1)[0][0].words == "+300% per doubling"


def test_many_levels_are_compared_with_the_commonest():
    rows = {"shop": list("aabbccccddee"), "y": [50, 50, 3, 3, 5, 5, 5, 5, 6, 6, 9, 9]}
    effect = effects(lw.fit(rows, "y", ["shop"]), 1)[0][0]
    assert effect.words == "from -2 for b to +45 for a, against c"


def test_a_column_called_intercept():
    assert "y = 1 + 2 × intercept" in repr(lw.fit({"intercept": [1, 2, 4], "y": [3, 5, 9]}, "y"))


def test_ames_fits_a_screen_and_counts_the_notes_it_hides(reference, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    model = lw.fit(reference / "tables" / "ames_housing.csv", "SalePrice")
    text = fit_text(model)
    hidden = sum(words(note) not in words(text) for note in model.notes)
    assert len(text.splitlines()) <= 40
    assert hidden and text.endswith(f"{hidden} more notes: see --details.")


def test_a_table_of_predictions_is_aligned(run, fitted, known, tmp_path):
    fitted("several").save(tmp_path / "model.json")
    known.write_csv(tmp_path / "new.csv")
    table, _, foot = run(
        "predict", tmp_path / "model.json", tmp_path / "new.csv", "--words"
    ).stdout.partition("\n\n")
    header, *rows = table.splitlines()
    end = header.index("prediction") + len("prediction")
    shown = [float(row[:end].split()[-1]) for row in rows]
    assert shown == pytest.approx(fitted("several").predict(known), abs=0.5)
    assert len(header) <= 100 and "Not shown" in words(foot)


def test_score_words_the_bias_and_the_promise(run, ice_cream, tmp_path):
    lw.fit(ice_cream, "cones").save(tmp_path / "model.json")
    pl.read_csv(ice_cream).with_columns(pl.col("cones") + 10).write_csv(tmp_path / "busy.csv")
    said = words(run("score", tmp_path / "model.json", tmp_path / "busy.csv").stdout)
    assert "miss by 21 cones" in said  # √(18.43² + 10²)
    assert "promised 21.3" in said and "10 cones too low" in said


def test_a_tables_text_cannot_drive_the_terminal(run, tmp_path):
    table, model = tmp_path / "t.csv", tmp_path / "model.json"
    table.write_text("k\x1b[31m,y\u202e\n" + "a\x1b[2J,1\nb\x07,5\na\x1b[2J,2\nb\x07,7\n" * 2)
    outputs = [
        run("fit", table, "-y", "y\u202e", "--details", "--save", model).stdout,
        run("predict", model, table, "--words").stdout,
        run("predict", model, "k\x1b[31m=b\x07", "--words").stdout,
        run("score", model, table).stdout,
    ]
    assert all(text and text.replace("\n", "").isprintable() for text in outputs)
    assert "a\\x1b[2J" in outputs[0]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["fit", "TABLE", "-y", "cones"], {"scipy", "rich", "jinja2", "matplotlib"}),
        (["fit", "TABLE", "-y", "cones", "--report", "r.html"], {"matplotlib"}),
        (["explain", "loss"], {"numpy", "polars"}),
    ],
)
def test_commands_load_only_what_they_need(arguments, unwanted, ice_cream, tmp_path):
    arguments = [ice_cream if word == "TABLE" else word for word in arguments]
    command = [sys.executable, "-X", "importtime", "-m", "leastwrong", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)", log))
    assert "click" in loaded and not loaded & unwanted


def test_unit_words_and_durations_are_said():
    rows = range(20)
    table = {
        "weight": [f"{60 + k}.5 kg" for k in rows],
        "lap": [f"{30 + k}:{k % 3}5" for k in rows],
    }
    text = fit_text(lw.fit(table, "lap"))
    assert "per kg" in text
    assert " min" in text


@pytest.mark.parametrize("options", [{}, {"ridge": 1e-12}, {"intercept": False}])
def test_a_curve_is_one_effect_whether_or_not_its_powers_are_centred(options):
    x = np.linspace(0, 4, 41)
    [effect], count = effects(lw.fit({"x": x, "y": x * (4 - x) + x}, "y", degree=2, **options), 5)
    assert count == 1
    assert effect.words == "+6.25 along a curve, from its lowest (at 0) to its highest (at 2.5)"


def test_a_flag_in_a_product_says_so(known):
    found, _ = effects(lw.fit(known, formula="cones ~ temp * sunny"), 5)
    words = {effect.name: effect.words for effect in found}
    assert words["sunny"].endswith("when yes, before its interactions")
