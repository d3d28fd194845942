"""A routine of updating with each new time and predicting the next few, beside fitting again."""

import os
from pathlib import Path

import numpy as np

import leastwrong as lw
from benchmarks.forecasts import listed, others

HEADER = ("Series", "Miss after updates, over that after refits")
UPDATES, AHEAD = 28, 7


def run():
    folder, ratios = os.environ.get("LEASTWRONG_REFERENCE_DATA"), []
    for name, table, task, *_ in (*(listed(Path(folder, "dated")) if folder else ()), *others()):
        if task.season != 168:  # refitting a year of hours so often takes too long
            ratios.append(ratio(table, task.target))
            print(f"| {name} | {ratios[-1]:.3f} |", flush=True)
    print(f"| **Geometric mean** | {np.exp(np.log(ratios).mean()):.3f} |", flush=True)


def ratio(table, target):
    times, squares = np.unique(table.date)[-UPDATES - AHEAD :], np.zeros(2)
    updated = lw.fit(table[table.date < times[0]], target)
    for k, now in enumerate(times[:UPDATES]):
        updated = updated.update(table[table.date == now])
        refitted = lw.fit(table[table.date <= now], target)
        later = table[(table.date > now) & (table.date <= times[k + AHEAD])]
        squares += [((m.predict(later) - later[target]) ** 2).sum() for m in (updated, refitted)]
    return np.sqrt(squares[0] / squares[1])
