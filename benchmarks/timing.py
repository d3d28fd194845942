"""Timing, checking and reporting."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from leastwrong.parallel import blas_threads, cores

COMMAND = str(Path(sys.executable).with_name("leastwrong"))


def best(work, budget=0.6):
    """The best time and the result. Work that takes under two seconds gets a warm-up first."""
    time.sleep(0.15)  # the last contender's idle threads are still spinning
    times = []
    while not times or (
        sum(times) < 4 if len(times) < 4 else sum(times[1:]) < budget and len(times) < 2_000
    ):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def duration(seconds):
    return (
        f"{seconds:.2f} s"
        if seconds >= 1
        else f"{seconds * 1e3:.3g} ms"
        if seconds >= 1e-3
        else f"{seconds * 1e6:.3g} µs"
    )


def row(work, seconds, peer="", theirs=None, also=""):
    ratio = "" if theirs is None else f"{theirs / seconds:.{1 if theirs < 20 * seconds else 0}f}x"
    print(
        f"| {work} | {duration(seconds)} | {peer} {'' if theirs is None else duration(theirs)} | "
        f"{ratio} | {also} |",
        flush=True,
    )


def figures_row(name, size, values, formats):
    cells = map(format, values, formats, strict=True)
    print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)


def agree(tolerance=1e-6):
    def check(ours, theirs):
        return (
            np.abs(np.asarray(ours) - np.asarray(theirs)).max() <= tolerance * np.abs(theirs).max()
        )

    return check


def no_worse(tolerance=1e-9):
    return lambda ours, theirs: ours <= theirs * (1 + tolerance)


def fastest(peers, answer, check):
    times = {}
    for name, work in peers.items():
        times[name], theirs = best(work)
        if not check(answer, theirs):
            raise AssertionError(f"{name} gives {theirs}, and leastwrong {answer}")
    return min(times.items(), key=lambda pair: pair[1])


def compare(work, ours, peers, check=None, also=""):
    """Each contender is a function that does the whole job and returns its answer."""
    seconds, answer = best(ours)
    row(
        work, seconds, *fastest(peers, answer, check or agree()), also() if callable(also) else also
    )
    return seconds


def process(*arguments):
    """Run a program. Gives its output and its peak memory in MB."""
    # A child starts with its parent's peak, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-IS", "-c", launcher, *map(str, arguments)],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout, int(done.stderr.split()[-1]) / (
        1e6 if os.uname().sysname == "Darwin" else 1e3
    )


@cache
def machine():
    """Bytes read a second by all cores, and floating-point operations a second in dgemm."""
    parts, square = np.ones((cores(), 80_000_000 // cores())), np.ones((3_000, 3_000))
    with ThreadPoolExecutor(cores()) as pool, blas_threads(1):
        reading = best(lambda: list(pool.map(lambda part: np.dot(part, part), parts)))[0]
    return parts.nbytes / reading, 2 * 3_000**3 / best(lambda: square @ square)[0]


def table(rows, columns, seed=0):
    """Features with everyday means and units, and a noisy line in them."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns))
    y = X @ generator.uniform(-2, 2, columns) + 3 * generator.standard_normal(rows) + 40
    X *= generator.uniform(1, 5, columns)
    X += generator.uniform(-20, 20, columns)
    return X, y


def slopes(model):
    return list(model.coefficients.values())
