"""What to say of how a fit was tested on unseen rows."""

from collections.abc import Iterator

from leastwrong.holdout.held_out import HeldOut
from leastwrong.notes.rows import named_rows
from leastwrong.problems.options import Holdout
from leastwrong.problems.problem import Problem
from leastwrong.wording import counted, listed, quoted


def on_holdout(problem: Problem, held_out: HeldOut, asked: Holdout) -> Iterator[str]:
    split, passes = held_out.split, problem.passes
    if split is None or passes is None:
        return
    if held_out.rmse is None and held_out.baseline_rmse is not None:
        yield "The held-out miss is too large to hold, so some row lies very far from the others."
    elif held_out.rmse is None:
        yield "There are too few rows, for so many terms, to test the fit on unseen ones."
    if split.method == "kfold" and asked == "loo":
        yield "This fit has no leave-one-out shortcut, so it was tested in up to ten folds."
    if (time := problem.plan.time) and asked != "auto":
        yield f"--holdout {asked} was used instead of a test forward in {quoted(time)}."
    elif time and split.method != "forward" and not (problem.groups or problem.absorbed):
        yield f"{quoted(time)} has too few different values to test forward in time."

    if (count := held_out.refused.count) and count < problem.totals.rows:
        rows = named_rows(passes.table, list(held_out.refused.positions))
        if count > len(rows):
            rows.append("others")
        yield (
            f"The held-out miss leaves out {counted(count, 'row')} that predict would refuse, for "
            f"a level or a blank that the rows learned from did not determine: {listed(rows)}."
        )
    if held_out.rmse is None:
        return
    if held_out.far_row is not None:
        [row] = named_rows(passes.table, [held_out.far_row])
        yield (
            f"Nearly all the held-out miss comes from {row}, "
            "which is unlike the rows that it was predicted from."
        )
    yield from split.notes(problem.totals.fold_rows)
