"""Options in pairs: each pair gives the independently computed answer, or a clear refusal."""

from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import dummies, elastic_net, line, lstsq, with_ones

import leastwrong as lw

OPTIONS = {
    "weights": {"weights": "w"},
    "counts": {"counts": "w"},
    "category": {},
    "blanks": {},
    "degree": {"degree": 2},
    "log": {},
    "no intercept": {"intercept": False},
    "ridge": {"ridge": 0.05},
    "lasso": {"lasso": 0.02},
    "tuned": {"ridge": "auto"},
    "descent": {"solver": "descent"},
    "minibatch": {"method": "minibatch", "steps": 100_000},
    "kfold": {"holdout": "kfold"},
    "loo": {"holdout": "loo"},
    "no holdout": {"holdout": "none"},
    "time": {"time": "day"},
    "hc3": {"errors": "hc3"},
    "classical": {"interval": "classical"},
    "update": {},
    "dask": {},
    "file": {},
}
REFUSED = {
    frozenset(pair)
    for pair in [
        ("weights", "counts"),
        ("no holdout", "time"),
        ("lasso", "descent"),
        ("lasso", "minibatch"),
        ("lasso", "loo"),
        ("tuned", "loo"),
        *(
            (penalty, other)
            for penalty in ("ridge", "lasso", "tuned")
            for other in ("hc3", "classical")
        ),
    ]
}
PAIRS = [
    (a, b)
    for a, b in combinations(OPTIONS, 2)
    if not OPTIONS[a].keys() & OPTIONS[b].keys() and {a, b} != {"dask", "file"}
]


def table():
    generator = np.random.default_rng(0)
    a, b = generator.normal(size=(2, 90))
    shop = generator.choice(list("pqr"), 90)
    y = np.exp(0.4 * a - 0.2 * b + 0.5 * (shop == "q") + generator.normal(1, 0.2, 90))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "shop": shop,
            "w": generator.integers(1, 4, 90),
            "day": np.arange(90),
            "y": y,
        }
    )


def penalised_through_zero(X, y, weights, ridge, lasso, found):
    """With no peer for this objective, solve its optimality conditions for the signs found."""
    sd = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))
    gram, pull, on = (
        X.T * weights @ X / weights.sum(),
        X.T * weights @ y / weights.sum(),
        found != 0,
    )
    slopes = np.zeros(len(found))
    slopes[on] = np.linalg.solve(
        (gram + ridge * np.diag(sd**2))[np.ix_(on, on)],
        (pull - lasso / 2 * sd * np.sign(found))[on],
    )
    assert (np.abs(pull - gram @ slopes)[~on] <= lasso / 2 * sd[~on]).all()
    return slopes


@pytest.mark.parametrize("pair", PAIRS, ids=" + ".join)
def test_pair(pair, tmp_path):
    rows, options = table(), OPTIONS[pair[0]] | OPTIONS[pair[1]]
    if "blanks" in pair:
        rows.loc[[4, 70], "a"] = np.nan
    features = ["a", "b", *["shop"] * ("category" in pair)]
    if "log" in pair:
        terms = [
            f"poly({name}, 2)" if "degree" in pair and name != "shop" else name for name in features
        ]
        options = {"formula": "log(y) ~ " + " + ".join(terms), **options, "degree": 1}
    else:
        options = {"target": "y", "features": features, **options}

    def given(part):
        if "file" in pair:
            part.to_csv(tmp_path / "rows.csv", index=False)
        return (
            dd.from_pandas(part, 3)
            if "dask" in pair
            else tmp_path / "rows.csv"
            if "file" in pair
            else part
        )

    if frozenset(pair) in REFUSED:
        with pytest.raises(lw.LeastwrongError):
            lw.fit(rows, **options)
        return
    if "update" in pair:
        model = lw.fit(given(rows[:50]), **options).update(given(rows[50:]))
    else:
        model = lw.fit(given(rows), **options)
        wanted = "forward" if "time" in pair else "kfold" if {"lasso", "tuned"} & {*pair} else "loo"
        assert model.holdout_method == {"none": None}.get(
            method := options.get("holdout", wanted), method
        )

    rows, constant = rows.dropna(), "no intercept" not in pair
    powers = [rows[name] ** k for name in "ab" for k in range(1, 2 + ("degree" in pair))]
    levels = dummies(rows.shop) if constant else pd.get_dummies(rows.shop).to_numpy(float)
    X = np.column_stack(powers + [levels] * ("category" in pair))
    y = (np.log(rows.y) if "log" in pair else rows.y).to_numpy()
    weights = rows.w.to_numpy(float) if {"weights", "counts"} & {*pair} else np.ones(len(y))
    if not constant:
        wanted = np.append(
            0, penalised_through_zero(X, y, weights, model.ridge, model.lasso, line(model)[1:])
        )
    elif model.ridge or model.lasso:
        wanted = elastic_net(X, y, model.ridge, model.lasso, weights)
    else:
        wanted = lstsq(X, y, weights)
    assert (model.ridge > 0, model.lasso > 0) == ("ridge" in options, "lasso" in options)
    np.testing.assert_allclose(line(model), wanted, rtol=1e-6, atol=1e-9)

    model.save(tmp_path / "model.json")
    made = model.forecast(rows)
    pd.testing.assert_frame_equal(
        lw.load(tmp_path / "model.json").forecast(rows), made, check_exact=True
    )
    if "log" not in pair:
        np.testing.assert_allclose(made.prediction, with_ones(X) @ wanted, rtol=1e-6, atol=1e-7)
    if model.rmse is not None:
        assert model.rmse == pytest.approx(
            np.sqrt(np.average((rows.y - made.prediction) ** 2, weights=weights))
        )
        assert model.score(given(rows)).rmse == pytest.approx(model.rmse)
        assert "update" in pair or ((made.low < rows.y) & (rows.y < made.high)).mean() > 0.85
