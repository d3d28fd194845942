"""Series in time whose truth is known."""

import numpy as np
import pandas as pd

WEEK = np.array([0.8, 0.85, 0.9, 0.95, 1.1, 1.4, 1.0])  # from Monday


def dates(count, step="D", start="2021-01-04"):
    return pd.date_range(start, periods=count, freq=step)


def daily(count=400, seed=0, drift=0.004, noise=0.04):
    """Busy Saturdays, on a level that wanders."""
    generator, when = np.random.default_rng(seed), dates(count)
    logs = generator.normal(0, drift, count).cumsum() + generator.normal(0, noise, count)
    return pd.DataFrame({"date": when, "sold": 200 * WEEK[when.day_of_week] * np.exp(logs)})


def monthly(count=120, seed=0):
    """Busy Decembers, and 4% more each year."""
    generator, when = np.random.default_rng(seed), dates(count, "MS", "2010-01-01")
    sold = 500 * 1.04 ** (np.arange(count) / 12) * np.where(when.month == 12, 1.3, 1)
    return pd.DataFrame({"date": when, "sold": sold * np.exp(generator.normal(0, 0.01, count))})


def shops(count=200, seed=0, stores=3, items=("tea", "cake")):
    """Each series has its own size, and a warm day or an offer sells more."""
    generator, parts = np.random.default_rng(seed), []
    temp = generator.normal(15, 4, count).round(1)
    for store in range(1, stores + 1):
        for k, item in enumerate(items):
            own = daily(count, [seed, store, k]).assign(store=store, item=item, temp=temp)
            own["offer"] = generator.random(count) < 0.2
            own["sold"] *= store**2 / (1 + k) * np.exp(0.02 * temp + 0.2 * own.offer)
            parts.append(own)
    return pd.concat(parts, ignore_index=True)


def hourly(when, seed=0):
    """An evening peak by the clock, which comes later at weekends."""
    peak = np.exp(-(((when.hour - 18 - 2 * (when.day_of_week > 4)) / 1.5) ** 2))
    noise = np.random.default_rng(seed).normal(0, 1, len(when))
    return pd.DataFrame({"date": when, "sold": 50 + 40 * np.asarray(peak) + noise})


def cut(table, times):
    """The rows before the last so many times, and those at them."""
    is_later = table.date >= table.date.drop_duplicates().sort_values().iloc[-times]
    return table[~is_later], table[is_later]


def rms(misses):
    return float(np.sqrt(np.mean(np.square(misses))))
