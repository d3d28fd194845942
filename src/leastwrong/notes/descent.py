"""What to say of a descent that stopped short of the minimum."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from leastwrong.wording import counted, rounded

if TYPE_CHECKING:
    from leastwrong.solvers.descent.driver import Run


def on_descent(run: Run | None) -> Iterator[str]:
    if run is None or run.outcome == "converged":
        return
    ending = "was stopped after" if run.outcome == "stopped" else "reached its limit of"
    if run.stalled:
        ending = "ran out of digits, with features so alike, after"
    yield (
        f"The descent did not converge: it {ending} {counted(run.points[-1].step, 'step')}, "
        f"{_gap(run)}, and {_prospect(run)}. "
        "Until then it has no standard errors or classical ranges."
    )


def _gap(run: Run) -> str:
    if run.least is None:
        return "it has not settled"
    if not run.least > 1e-24 * run.points[0].loss:
        return "it is above the exact minimum, which is zero"
    excess = run.points[-1].loss / run.least - 1
    size = (
        f"{rounded(100 * excess, 2)}% above" if excess < 10 else f"{rounded(excess + 1, 2)} times"
    )
    return f"its loss is still {size} the exact minimum"


def _prospect(run: Run) -> str:
    if run.steps_needed is None or not run.steps_needed < 1e15:
        return (
            f"it may never get there: try the {'conjugate method' if run.rate else 'exact solver'}"
        )
    two_digits = float(f"{run.steps_needed:.2g}")
    return f"it needs about {counted(math.ceil(two_digits), 'more step')}"
