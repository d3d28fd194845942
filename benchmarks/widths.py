"""`lw.fit(X, y, holdout="none")` on 240 MB, from 1 to 1,000 columns, in each layout."""

import os
import tracemalloc

import numpy as np

import leastwrong as lw
from benchmarks import peers
from benchmarks.timing import agree, best, fastest, machine, row, slopes, table

WIDTHS = [1, 2, 3, 5, 10, 17, 30, 47, 64, 100, 131, 200, 256, 301, 400, 500, 750, 1_000]
THOROUGH = [1, 10, 100, 500]


def run():
    for width in map(int, os.environ.get("WIDTHS", "").split() or WIDTHS):
        measure(30_000_000 // (width + 1), width)


def measure(rows, width):
    X, y = table(rows, width, width)
    fortran, frame = np.asfortranarray(X), peers.frame_of(X, y)
    layouts = {"C": (X, y), "Fortran": (fortran, y), "frame": (frame, "y")}
    times = {
        name: best(lambda given=given: lw.fit(*given, holdout="none"))
        for name, given in layouts.items()
    }
    others = peers.quick(X, y, frame) | {"Ridge (Fortran)": peers.quick(fortran, y, frame)["Ridge"]}
    answer = slopes(times["C"][1])
    assert all(agree(1e-9)(slopes(model), answer) for _, model in times.values())
    peer, theirs = fastest(
        others | (peers.thorough(X, y) if width in THOROUGH else {}), answer, agree()
    )

    tracemalloc.start()
    lw.fit(X, y, holdout="none")
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds, (bandwidth, rate) = max(seconds for seconds, _ in times.values()), machine()
    shares = (
        f"{(X.nbytes + y.nbytes) / seconds / bandwidth:.0%} of bandwidth, "
        f"{rows * (width + 1) ** 2 / seconds / rate:.0%} of dgemm"
    )
    each = ", ".join(f"{name} {theirs / own:.1f}x" for name, (own, _) in times.items())
    row(
        f"{rows:,} × {width}, slowest layout",
        seconds,
        peer,
        theirs,
        f"{each}; {shares}; {extra / 1e6:.0f} MB",
    )
