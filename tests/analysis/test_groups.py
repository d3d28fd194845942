"""Rows that belong together: whole groups held out, clustered errors, and finding them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from panels import visits, workers

import leastwrong as lw


def clustered(formula, table, column):
    codes = pd.factorize(table[column])[0]
    return smf.wls(formula, table, weights=table.w).fit(
        cov_type="cluster", cov_kwds={"groups": codes}
    )


@pytest.mark.parametrize("source", ["frame", "file", "dask"])
def test_clustered_errors_with_weights_and_blanks(source, tmp_path):
    table = workers(30_000)
    table.loc[[7, 11], "firm"] = None
    table.loc[table.firm == "firm 3", "w"] = 0
    data = table
    if source == "file":
        table.to_csv(data := tmp_path / "workers.csv", index=False)
    elif source == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    model = lw.fit(data, formula="y ~ c + x", weights="w", groups="firm")
    peer = clustered("y ~ c + x", table.dropna().query("w > 0"), "firm")
    np.testing.assert_allclose(model.covariance, peer.cov_params(), rtol=1e-8)
    assert (model.rows, model.groups) == (peer.nobs, {"firm": 499})
    assert model.f_statistic == pytest.approx(peer.fvalue)


def test_a_blank_group_is_blamed_for_its_rows():
    table = workers().dropna()
    table.loc[[7, 11], "firm"] = None
    assert "Left out 2 rows with a blank in 'firm'." in lw.fit(table, "y", "x", groups="firm").notes


def test_the_levels_of_a_very_large_category_have_clustered_errors():
    table = workers(3_000, 5).dropna()
    model = lw.fit(table, formula="y ~ C(worker) + x", weights="w", groups="region")
    peer = clustered("y ~ C(worker) + x", table, "region")
    np.testing.assert_allclose(model.table()["std_error"], peer.bse, rtol=1e-6)
    assert model.test("x").std_error == pytest.approx(peer.bse["x"])
    with pytest.raises(lw.LeastwrongError, match="no covariances"):
        model.test("worker")


def test_few_groups_are_each_predicted_from_the_others():
    table, squares = workers().dropna(), []
    for state in table.state.unique():
        fit = smf.ols("y ~ x + z", table[table.state != state]).fit()
        own = table[table.state == state]
        squares += list((own.y - fit.predict(own)) ** 2)
    model = lw.fit(table, formula="y ~ x + z", groups="state")
    assert model.holdout_method == "groups"
    assert model.holdout_rmse == pytest.approx(np.sqrt(np.mean(squares)))


def test_the_order_of_the_rows_does_not_change_the_test():
    table = workers(2_000)
    ours, shuffled = (
        lw.fit(own, "y", ["x"], groups="worker")
        for own in (table, table.sample(frac=1, random_state=0))
    )
    assert ours.holdout_rmse == pytest.approx(shuffled.holdout_rmse)


@pytest.mark.parametrize(
    ("options", "table", "tables"),
    [
        ({"shape": "line"}, {}, 60),
        ({}, {"facts": 2, "curved": True}, 12),
        ({"ridge": "auto"}, {}, 12),
    ],
)
def test_the_promise_holds_for_new_patients(options, table, tables):
    figures = []
    for seed in range(tables):
        generator = np.random.default_rng(seed)
        model = lw.fit(visits(generator, **table), "y", exclude="patient_id", **options)
        score = model.score(visits(generator, 1_000, 1, **table))
        assert "taken as --groups patient_id" in " ".join(model.notes)
        figures.append([model.holdout_rmse, score.rmse, score.coverage])
    promised, delivered, coverage = np.mean(figures, axis=0)
    assert promised == pytest.approx(delivered, rel=0.15)
    assert 0.92 < coverage < 0.98


def test_clustered_intervals_cover_with_thirty_groups():
    covered = []
    for seed in range(600):
        table = visits(np.random.default_rng(seed), facts=1)
        table["dose"] += table.f0
        model = lw.fit(table, formula="y ~ dose", groups="patient_id", holdout="none")
        covered += [
            low < truth < high
            for truth, (low, high) in zip(
                (50, 0), model.confidence_intervals().values(), strict=True
            )
        ]
    assert np.mean(covered) >= 0.92


def test_named_features_keep_rs_numbers_and_get_the_option():
    table = visits(np.random.default_rng(0))
    model = lw.fit(table, formula="y ~ f0 + dose")
    np.testing.assert_allclose(model.table()["p"], smf.ols("y ~ f0 + dose", table).fit().pvalues)
    assert "Add --groups patient_id" in model.findings[0]


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("source", ["frame", "file"])
def test_groups_are_found_in_a_large_table(order, source, tmp_path):
    data = visits(np.random.default_rng(0), 40_000, 5, facts=1)
    data = data.assign(who="P" + data.pop("patient_id").astype(str))
    data = data.sample(frac=1, random_state=0) if order == "shuffled" else data
    if source == "file":
        data.to_csv(data := tmp_path / "visits.csv", index=False)
    assert lw.fit(data, "y", exclude="who").groups == {"who": 40_000}


def test_groups_are_found_where_the_features_tell_them_all_apart():
    assert lw.fit(visits(np.random.default_rng(0), 12, facts=11), "y", exclude="patient_id").groups


def test_rows_that_do_not_miss_alike_are_left_alone():
    for seed in range(40):
        table = visits(np.random.default_rng(seed), facts=3, between=0)
        assert not lw.fit(table, "y", exclude="patient_id", shape="line").groups


def test_an_excluded_column_that_is_no_identifier_is_left_alone():
    table = visits(np.random.default_rng(0), facts=1).drop(columns="patient_id")
    table["band"] = pd.qcut(table.y, 10, labels=False)
    assert not lw.fit(table, "y", exclude="band").groups


@pytest.mark.parametrize("curved", [False, True])
def test_an_identifier_that_is_a_feature_gives_both_misses(curved):
    generator = np.random.default_rng(0)
    table = visits(generator, 200, 6, facts=2, curved=curved)
    model, new = lw.fit(table, "y"), visits(generator, 2_000, 1, facts=2, curved=curved)
    for_new = model if model.shape == "shaped" else lw.fit(table, "y", groups="patient_id")
    assert model.holdout_rmse < 0.85
    assert model.new_group.rmse == pytest.approx(for_new.score(new).rmse, rel=0.1)
    assert for_new.score(new).coverage > 0.92
    assert "known patient_id" in model.summary() and "new patient_id" in model.summary()


def test_a_feature_within_the_groups_is_tested_row_by_row():
    model = lw.fit(workers(), formula="y ~ x + C(worker)", groups="state")
    assert (model.holdout_method, model.errors) == ("loo", "clustered")
    assert "for more rows of a known 'state'" in " ".join(model.notes)


def test_an_update_keeps_the_ranges_and_gives_no_false_errors():
    generator = np.random.default_rng(0)
    model = lw.fit(visits(generator, facts=8), "y", groups="patient_id", shape="line")
    new = visits(generator, facts=8)
    before, after = (own.forecast(new[:1]) for own in (model, model.update(new)))
    assert (after.high - after.low).item() == pytest.approx((before.high - before.low).item())
    assert model.update(new).std_errors["f0"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["firm", "year", "state"]}, "one or two columns"),
        ({"groups": "y"}, "is the target"),
        ({"groups": "one"}, "at least two groups"),
        ({"errors": "clustered"}, "Add --groups"),
        ({"groups": "firm", "horizon": 3}, "cannot take --groups"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(lw.LeastwrongError, match=message):
        lw.fit(workers().assign(one=1), "y", ["x"], **options)


def test_a_slope_in_the_groups_own_column_still_holds_them_out():
    assert lw.fit(workers(), formula="y ~ x + state", groups="state").holdout_method == "groups"


def test_shared_dates_do_not_hide_the_groups():
    table = visits(np.random.default_rng(0), facts=3)
    table["date"] = np.datetime64("2024-01-01") + 7 * (table.index % 20).to_numpy()
    assert lw.fit(table, "y", exclude="patient_id").holdout_method == "groups"
    assert lw.fit(table, "y", exclude="patient_id", horizon=2).holdout_method == "forward"


def test_an_identifier_of_any_name_is_known_by_its_layout():
    table = visits(np.random.default_rng(0), facts=2).rename(columns={"patient_id": "who"})
    shuffled = table.sample(frac=1, random_state=0)
    assert lw.fit(shuffled, "y", exclude="who").groups == {"who": 30}
    uneven = table.sample(frac=0.5, random_state=0).sort_index()
    assert lw.fit(uneven, "y", exclude="who").groups == {"who": 30}
    assert any("groups" in finding for finding in lw.fit(table, "y", "dose").findings)


def test_an_amount_that_is_laid_out_evenly_is_no_identifier():
    generator, level = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    table = pd.DataFrame({"strength": level, "x": generator.normal(size=200)})
    table["y"] = table.x + np.sqrt(level) + generator.normal(size=200) / 3
    assert lw.fit(table, "y", exclude="strength").groups == {}


def test_numbered_subjects_are_labels_and_amounts_of_such_a_name_are_not():
    table = visits(generator := np.random.default_rng(0), facts=1)
    table = table.rename(columns={"patient_id": "school"})
    assert lw.fit(table, "y").new_group.column == "school"
    table["school"] = generator.poisson(12, len(table))
    assert "school" in lw.fit(table, "y", shape="line").coefficients


@pytest.mark.parametrize("seed", range(4))
def test_a_curve_between_groups_is_found(seed):
    generator, group = np.random.default_rng(seed), np.repeat(np.arange(80), 8)
    own = generator.uniform(0, 4, 80)[group]
    table = pd.DataFrame({"g": group, "x": own + 0.15 * generator.normal(size=640)})
    table["u"] = generator.normal(size=640)
    table["y"] = 3 * np.sin(2 * own) + 0.7 * generator.normal(size=80)[group]
    table["y"] += 0.3 * generator.normal(size=640)
    model = lw.fit(table, "y", groups="g")
    assert model.holdout_rmse < 0.6 * model.line_rmse


def test_an_error_that_is_only_rounding_is_blank():
    table = visits(np.random.default_rng(0), patients=6, facts=0)
    table["week"] = np.tile(np.arange(20), 6)
    model = lw.fit(table, formula="y ~ week + C(patient_id)", groups="patient_id")
    assert [name for name, p in model.p_values.items() if p is not None] == ["intercept", "week"]
    assert model.test("week").p == pytest.approx(model.p_values["week"])
    assert any("clustered standard error" in note for note in model.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"robust": "HC1"}, "errors='hc1'"),
        ({"cluster": "firm"}, "Use groups"),
        ({"groups": range(400)}, "a column's values"),
    ],
)
def test_the_spellings_of_other_tools_get_the_right_option(options, message):
    with pytest.raises(lw.LeastwrongError, match=message):
        lw.fit(workers(), "y", "x", **options)


def test_the_new_group_is_of_the_identifier_with_the_most_values():
    table = visits(np.random.default_rng(0), facts=0)
    table.insert(0, "region", np.array(list("nsew"))[table.patient_id % 4])
    assert lw.fit(table, "y").new_group.column == "patient_id"
    assert lw.fit(table.drop(columns="patient_id"), "y").new_group is None


@pytest.mark.parametrize(("between", "groups"), [(1, {"patient_id": 12}), (0, {})])
def test_a_strong_curve_does_not_hide_the_groups(between, groups):
    table = visits(np.random.default_rng(0), patients=12, each=15, facts=2, between=between)
    table["week"] = np.tile(np.arange(15), 12)
    table["y"] += 8 * np.sin(table.week / 3)
    assert lw.fit(table, "y", exclude="patient_id").groups == groups
