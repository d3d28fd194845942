"""One table with a column of every kind, and a model of every kind."""

import datetime
import functools

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import leastwrong as lw

MARKUP = "</script><img src=x onerror=alert(1)>"
SIGNS = "_a'b\"c $x$ \\frac{ %&#~^"
LEVELS = ["'); DROP TABLE t; --", '=1+"2"', "<b>$\\alpha$*", "?é?", "_Ünï"]


def table(rows, seed):
    random = np.random.default_rng(seed)
    temp, wind = random.uniform(12, 32, rows).round(1), random.uniform(1, 9, rows)
    shop, size = random.integers(0, 3, rows), random.integers(1, 4, rows)
    sunny, day = random.random(rows) < 0.5, random.integers(0, 900, rows)
    rain, odd = random.exponential(3, rows), random.integers(0, len(LEVELS), rows)
    cones = 8 * temp - 3 * wind + 15 * shop + 20 * sunny + day / 30 + random.normal(30, 6, rows)
    start = datetime.datetime(2023, 1, 1)
    return pl.DataFrame(
        {
            "temp": temp,
            "wind": wind,
            "shop": np.array(["East", "North", "West end"])[shop],
            "size": size,
            "sunny": sunny,
            "when": [start.date() + datetime.timedelta(int(d)) for d in day],
            "moment": [start + datetime.timedelta(seconds=int(d) * 7) for d in day],
            "rain": pl.Series(np.where(random.random(rows) < 0.2, np.nan, rain)).fill_nan(None),
            "event": [[None, "fair", "match"][k] for k in random.integers(0, 3, rows)],
            "fahrenheit": temp * 1.8 + 32,
            "huge": temp * 1e200,
            "tiny": temp * 1e-200,
            "vast": cones * 1e200,
            "slight": cones * 1e-200,
            "exact": 3 + 2 * temp,
            "same": np.full(rows, 7.0),
            MARKUP: wind,
            SIGNS: np.array(LEVELS)[odd],
            f"${MARKUP}$": cones + odd,
            "cones": cones,
        }
    )


KNOWN = table(120, 0)
SEVERAL = ["temp", "wind", "shop", "sunny"]


def fit(target="cones", features=None, **options):
    return lw.fit(KNOWN, None if "formula" in options else target, features, **options)


def sparse(columns, rows):
    features = scipy.sparse.random_array((rows, columns), density=3 / columns, rng=0).tocsr()
    return lw.fit(features, features @ np.linspace(-1, 2, columns) + np.sin(np.arange(rows)))


KINDS = {
    "line": lambda: fit(features=["temp"]),
    "several": lambda: fit(features=SEVERAL),
    "lines by level": lambda: fit(formula="cones ~ temp * shop"),
    "lines by flag": lambda: fit(features=["temp", "sunny"]),
    "category alone": lambda: fit(features=["shop"]),
    "crossed": lambda: fit(formula="cones ~ shop * C(size) + temp:wind + C(sunny)"),
    "date": lambda: fit(features=["when"]),
    "moment": lambda: fit(features=["moment", "temp"]),
    "blanks": lambda: lw.fit(KNOWN.select("temp", "rain", "event", "sunny", "cones"), "cones"),
    "curve": lambda: fit(features=["temp"], degree=6),
    "curve in time": lambda: fit(formula="cones ~ poly(when, 3) + temp"),
    "functions": lambda: fit(
        formula="cones ~ log(temp) + sqrt(wind) + I(-(temp - 20)^2 / size) + exp(wind / 9)"
        " + log2(wind) + log10(size) + log1p(wind) + abs(temp - 22) + sin(temp) + cos(wind)"
    ),
    "intervals": lambda: fit(
        formula="cones ~ cut(temp, 3) * shop + cut(size, c(1, 2, 4), right = FALSE)"
        " + cut(log(wind), c(0, 1, Inf), include.lowest = TRUE):temp"
    ),
    "splines": lambda: fit(formula="cones ~ bs(temp, 5) + ns(wind, 2):size"),
    "penalised curve": lambda: fit(formula="cones ~ s(temp, k = 5) + offset(wind / 2)"),
    "conditions": lambda: fit(
        formula="cones ~ I(temp >= 22 & size != 2) + ifelse(size > 1 | !(wind < 3), log(temp), 0)"
        " + pmax(temp, 20, wind) + scale(wind) + I(wind * (shop == 'North'))"
        " + I((wind - mean(wind))^2)"
    ),
    "absorbed": lambda: fit(formula="cones ~ temp | shop + size^sunny"),
    "groups": lambda: fit(features=["temp", "wind"], groups="size"),
    "robust": lambda: fit(features=["temp", "shop"], robust=True),
    "log target": lambda: fit(formula="log(cones) ~ temp + shop"),
    "root target": lambda: fit(formula="sqrt(cones) ~ temp"),
    "weights": lambda: fit(features=["temp"], weights="wind", errors="hc3"),
    "counts": lambda: fit(features=SEVERAL, counts="size"),
    "ridge": lambda: fit(features=["temp"], ridge=0.5),
    "lasso": lambda: fit(features=[*SEVERAL, "size"], lasso=6.0),
    "all shrunk": lambda: fit(features=["temp", "wind"], lasso=1e6),
    "auto degree": lambda: fit(features=["temp"], degree="auto"),
    "descent": lambda: fit(features=SEVERAL, solver="descent"),
    "unconverged": lambda: fit(
        features=["temp"], method="plain", scale="none", start="zero", steps=40
    ),
    "no intercept": lambda: fit(features=["temp"], intercept=False),
    "levels, no intercept": lambda: fit(formula="cones ~ shop + temp - 1"),
    "average": lambda: fit(formula="cones ~ 1"),
    "exact": lambda: fit("exact", ["temp"]),
    "constant": lambda: fit("same", ["temp"]),
    "redundant": lambda: fit(features=["temp", "fahrenheit", "same", "wind"]),
    "untested": lambda: fit(features=["temp"], holdout="none"),
    "huge": lambda: fit("vast", ["huge"], solver="descent"),
    "tiny": lambda: fit("slight", ["tiny"], degree=2),
    "overflowing slope": lambda: fit("vast", ["tiny"]),
    "two rows": lambda: lw.fit(KNOWN.head(2), "cones", ["temp"]),
    "more terms than rows": lambda: lw.fit(KNOWN.head(3), "cones", ["temp", "wind", "size"]),
    "updated": lambda: fit(features=SEVERAL).update(table(30, 2)),
    "odd names": lambda: fit(f"${MARKUP}$", [MARKUP, SIGNS]),
}
OF_ARRAYS = {"sparse": lambda: sparse(30, 300), "very wide": lambda: sparse(20_000, 3_000)}


@pytest.fixture(scope="session")
def fitted():
    """The model of a kind, fitted once."""
    return functools.cache(lambda kind: (KINDS | OF_ARRAYS)[kind]())


@pytest.fixture(params=[*KINDS, *OF_ARRAYS])
def any_model(request, fitted):
    return fitted(request.param)


@pytest.fixture(params=KINDS)
def table_kind(request):
    return request.param


@pytest.fixture(scope="session")
def table_kinds():
    return list(KINDS)


@pytest.fixture(scope="session")
def known():
    return KNOWN


@pytest.fixture(scope="session")
def odd():
    """Names and levels that mean something in one language or another."""
    return {"markup": MARKUP, "signs": SIGNS, "levels": LEVELS}


@pytest.fixture(scope="session")
def new_rows():
    """Ordinary rows, then rows with blanks, respelt and unseen levels, and impossible values."""
    rows = table(20, 1).to_dicts()
    changes = [
        {"temp": None},
        {"shop": None, "when": None, "sunny": None},
        {"shop": "  WEST END ", "event": "Fair ", SIGNS: "_ÜNÏ"},
        {"shop": "South", "event": "parade", SIGNS: "aéa"},
        {"shop": "*", SIGNS: "*"},
        {"size": 9},
        {"temp": -3.0},
        {"size": 0},
    ]
    return rows + [rows[0] | change for change in changes]


@pytest.fixture(autouse=True)
def screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
