"""Made-up tables whose rows come in groups."""

import numpy as np
import pandas as pd


def trial(rows=120, seed=1):
    """Numbers, categories, weights and two blanks."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": generator.uniform(1, 10, rows),
            "z": generator.normal(size=rows),
            "k": generator.integers(0, 4, rows),
            "a": generator.choice(list("abc"), rows),
            "b": generator.choice(list("pq"), rows),
            "w": generator.uniform(0.5, 2, rows),
            "ward": generator.integers(0, 15, rows),
        }
    )
    noise = generator.normal(size=rows) * (1 + table.z**2 / 2)
    table["y"] = 20 + 3 * np.sin(table.x) + table.z + 2 * (table.a == "b") + noise
    table.loc[[3, 9], "z"] = np.nan
    return table


def workers(rows=400, rows_each=8, seed=0):
    """Most stay with one firm. States hold whole workers, and regions cut across everything."""
    generator, count = np.random.default_rng(seed), rows // rows_each
    worker, firms = generator.integers(0, count, rows), max(6, rows // 60)
    firm = np.where(
        generator.random(rows) < 0.8, worker % firms, generator.integers(0, firms, rows)
    )
    table = pd.DataFrame(
        {
            "worker": worker,
            "firm": [f"firm {k}" for k in firm],
            "year": generator.integers(2000, 2008, rows),
            "state": worker % 13,
            "region": generator.integers(0, 25, rows),
            "x": 50 + 3 * generator.normal(size=rows),
            "z": generator.normal(size=rows),
            "c": generator.choice(list("abc"), rows),
            "w": generator.uniform(0.5, 3, rows),
        }
    )
    effects = 3 * generator.normal(size=count)[worker] + table.year % 3
    noise = generator.normal(size=rows) * (1 + table.z**2)
    table["y"] = 200 + table.x + table.z * (table.c == "a") + effects + noise
    table.loc[[5, 17], "x"] = np.nan
    return table


def visits(generator, patients=30, each=20, facts=15, between=1.0, curved=False):
    """Each patient has some `facts`, which are noise unless the table is `curved`."""
    patient = np.repeat(np.arange(patients), each)
    table = pd.DataFrame(generator.normal(size=(patients, facts))[patient]).add_prefix("f")
    table["patient_id"] = generator.choice(10**7, patients, replace=False)[patient]
    table["dose"] = generator.normal(size=len(patient))
    table["y"] = 50 + between * generator.normal(size=patients)[patient]
    table["y"] += 0.7 * generator.normal(size=len(patient))
    if curved:
        table["y"] += table.dose**2 + 2 * table.f0.abs()
    return table


def shops(count, each, seed=0):
    """Each has its own line."""
    generator, rows = np.random.default_rng(seed), count * each
    shop = generator.permutation(rows) % count
    table = pd.DataFrame(
        {
            "shop": shop,
            "x": generator.uniform(1, 10, rows),
            "z": generator.normal(size=rows),
            "promo": generator.random(rows) < 0.3,
            "w": generator.uniform(0.5, 2, rows),
            "n": generator.integers(1, 4, rows),
        }
    )
    slopes = generator.uniform(0, 3, count)[shop]
    table["y"] = 30 + slopes * table.x + table.z + 2 * table.promo + generator.normal(size=rows)
    return table
