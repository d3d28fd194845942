"""Tables whose true shape is known, so that a fit can be held to it."""

import numpy as np
import pandas as pd

SHOPS = {"north": 6.0, "south": -4.0, "east": 0.0, "west": -2.0}


def truth(table):
    """A valley at 19, steeper above it when open; a line in staff; a step for each shop."""
    warm = np.maximum(table.temp - 19, 0)
    valley = 3 * np.maximum(19 - table.temp, 0) + (2 + 4 * (table.open == "yes")) * warm
    return (100 + valley + 1.5 * table.staff + table.shop.map(SHOPS)).to_numpy(float)


def days(rows, seed=0, noise=2.0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "temp": generator.uniform(0, 36, rows).round(2),
            "open": generator.choice(["yes", "no"], rows),
            "staff": generator.uniform(0, 10, rows).round(2),
            "shop": generator.choice(list(SHOPS), rows),
        }
    )
    return table.assign(kwh=truth(table) + noise * generator.normal(size=rows))


def gappy(table, seed=0):
    """With a tenth of staff and of shop blank. Such rows use 8 more."""
    generator, table = np.random.default_rng(seed), table.copy()
    for name in ("staff", "shop"):
        blank = generator.random(len(table)) < 0.1
        table.loc[blank, name] = None
        table.loc[blank, "kwh"] += 8
    return table


def prices(rows, seed=0):
    """Effects that multiply, so that a line goes below zero."""
    generator = np.random.default_rng(seed)
    size, age = generator.uniform(0, 3, (2, rows))
    grade = generator.choice(list("abc"), rows)
    mean = 50 * np.exp(1.3 * size - 0.6 * age) * np.where(grade == "a", 2.0, 1.0)
    price = mean * generator.gamma(100, 0.01, rows)
    return pd.DataFrame({"size": size, "age": age, "grade": grade, "price": price}), mean


def bowl(rows, seed):
    generator = np.random.default_rng(seed)
    x, z = generator.uniform(-2, 2, (2, rows))
    return pd.DataFrame({"x": x, "z": z, "y": x**2 + z + generator.normal(0, 0.3, rows)})


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))
