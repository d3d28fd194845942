"""Right answers that owe nothing to the library: exact rationals and textbook loops over rows."""

from fractions import Fraction

import numpy as np


def exact_fit(X, y, weights=None, intercept=True):
    """The coefficients (intercept first) and the RSS, by Gauss-Jordan elimination in rationals."""
    rows = [
        [Fraction(v) for v in [1] * intercept + list(row) + [target]]
        for row, target in zip(np.asarray(X).tolist(), np.asarray(y).tolist(), strict=True)
    ]
    weights = (
        [1] * len(rows) if weights is None else [Fraction(w) for w in np.asarray(weights).tolist()]
    )
    size = len(rows[0])
    table = [
        [
            sum(w * row[i] * row[j] for row, w in zip(rows, weights, strict=True))
            for j in range(size)
        ]
        for i in range(size)
    ]
    for i in range(size - 1):
        table[i] = [value / table[i][i] for value in table[i]]
        for k in range(size):
            if k != i:
                table[k] = [a - table[k][i] * b for a, b in zip(table[k], table[i], strict=True)]
    return np.array([float(row[-1]) for row in table[:-1]]), float(table[-1][-1])


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def lstsq(X, y, weights=None):
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    return np.linalg.lstsq(with_ones(X) * root[:, None], y * root, rcond=None)[0]


def dummies(levels):
    """A column for each level but the first."""
    levels = np.asarray(levels)
    return (levels[:, None] == np.unique(levels)[1:]).astype(float)


def elastic_net(X, y, ridge, lasso, weights=None):
    """The stated objective, solved by scikit-learn on standardised columns."""
    from sklearn.linear_model import ElasticNet, Ridge

    mean = np.average(X, axis=0, weights=weights)
    sd = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    if lasso:
        alpha = lasso / 2 + ridge
        peer = ElasticNet(alpha=alpha, l1_ratio=lasso / 2 / alpha, tol=1e-14, max_iter=200_000)
    else:
        peer = Ridge(alpha=ridge * (len(y) if weights is None else np.sum(weights)))
    peer.fit((X - mean) / sd, y, sample_weight=weights)
    return np.append(peer.intercept_ - peer.coef_ @ (mean / sd), peer.coef_ / sd)


def line(model):
    return np.array([model.intercept, *model.coefficients.values()])


def problem(rows, columns, seed=0, noise=1.0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns)) + generator.normal(size=columns)
    return X, 3 + X @ generator.uniform(0.5, 2, columns) + noise * generator.normal(size=rows)


def quartic_in_years(rows=2_000):
    """Raw powers too alike for their cross-products, and a target that needs all four."""
    generator = np.random.default_rng(0)
    year = generator.uniform(1990, 2020, rows)
    u = (year - 2005) / 15
    return year[:, None] ** np.arange(1, 5), 10 * (u**4 - u**2) + 0.1 * generator.normal(size=rows)
