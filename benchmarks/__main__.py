"""`python -m benchmarks [SUITE...]` prints a Markdown table for each suite."""

import sys
import warnings
from importlib import import_module

from benchmarks.timing import machine

SUITES = ["widths", "startup", "descent", "honesty", "files", "large", "levels", "features"]
SUITES += ["accuracy", "shapes", "forecasts", "competitions", "routine", "series", "groups"]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"There is no suite {min(unknown)}. Choose from: {', '.join(SUITES)}.")
    bandwidth, rate = machine()
    print(
        f"This machine reads {bandwidth / 1e9:.0f} GB/s and does {rate / 1e9:.0f} GFLOP/s in dgemm."
    )
    for name in sys.argv[1:] or SUITES:
        suite = import_module(f"benchmarks.{name}")
        header = getattr(suite, "HEADER", ("Work", "leastwrong", "Fastest peer", "Ratio", "Also"))
        print(f"\n## {name}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        suite.run()
