"""The sentences that say what was left out or assumed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leastwrong.assess.folded import splits
from leastwrong.caching import cached
from leastwrong.design.design import spellings
from leastwrong.design.evaluate import as_date
from leastwrong.design.expression import BLANK_LEVEL, Expr, label, leaves
from leastwrong.estimating.doubts import doubts, places
from leastwrong.estimating.identity import identity
from leastwrong.estimating.judging import Judged
from leastwrong.estimating.options import Options
from leastwrong.estimating.solving import Solved
from leastwrong.estimating.survey import Survey
from leastwrong.wording import counted, listed, quoted, rounded

_MOST_EXPLAINED = 3  # redundant columns


@dataclass
class Notes:
    solved: Solved
    judged: Judged
    options: Options
    target: str

    @cached
    def identity(self) -> str | None:
        return identity(self.solved)

    @cached
    def findings(self) -> list[str]:
        if self.identity:  # the misses of such a fit say nothing about the data
            return [self.identity]
        return doubts(self.solved, self.judged, self.target)

    @property
    def everything(self) -> list[str]:
        solved = self.solved
        return [
            *on_descent(solved),
            *solved.survey.notes,
            *on_rows(solved.survey),
            *on_terms(solved),
            *on_holdout(solved, self.judged, self.options),
            *self.findings,
        ]


def on_descent(solved: Solved) -> Iterator[str]:
    run = solved.run
    if run is None or run.outcome == "converged":
        return
    last = run.points[-1]
    ending = "was stopped after" if run.outcome == "stopped" else "reached its limit of"
    if run.stalled:
        ending = "ran out of digits, with features so alike, after"
    least, gap = run.least, "it has not settled"
    if least is not None:
        gap = "it is above the exact minimum, which is zero"
        if least > 1e-24 * run.points[0].loss:
            ratio = last.loss / least - 1
            size = (
                f"{rounded(100 * ratio, 2)}% above"
                if ratio < 10
                else f"{rounded(ratio + 1, 2)} times"
            )
            gap = f"its loss is still {size} the exact minimum"
    more = f"it may never get there: try the {'conjugate method' if run.rate else 'exact solver'}"
    if run.steps_needed is not None and run.steps_needed < 1e15:
        more = f"it needs about {counted(math.ceil(float(f'{run.steps_needed:.2g}')), 'more step')}"
    yield (
        f"The descent did not converge: it {ending} {counted(last.step, 'step')}, {gap}, "
        f"and {more}. Until then it has no standard errors or classical ranges."
    )


def on_rows(survey: Survey) -> Iterator[str]:
    plan, moments = survey.plan, survey.moments
    if survey.dropped:
        why = "a blank or a weight of zero" if plan.weights else "a blank in a column that is used"
        if survey.blanks:
            name, count = survey.blanks.most_common(1)[0]
            why = (
                f"a blank in {quoted(name)}"
                if count == survey.dropped
                else f"{why}; {quoted(name)} cost the most ({count:,})"
            )
        yield f"Left out {counted(survey.dropped, 'row')} with {why}."
    numbers = [name for name in plan.fills if Expr("blank", name) in plan.place]
    if numbers:
        yield (
            f"Kept the rows with a blank in {listed(map(quoted, numbers))}: "
            "the blank counts as the "
            "column's average, and a term marked [blank] learns how such rows differ."
        )
    if texts := [name for name in plan.fills if name not in numbers]:
        yield (
            f"A blank in {listed(map(quoted, texts))} counts as a level of its own, {BLANK_LEVEL}."
        )
    if moments.levels is None:
        return
    for name, counts in spellings(plan, moments.levels).items():
        keys: dict[str, str] = {}
        key_of = plan.by_name[name].key
        twins = [
            (keys[key], text)
            for text in counts
            if keys.setdefault(key := key_of(text), text) != text
        ]
        if twins:
            example = " and ".join(map(quoted, twins[0]))
            yield (
                f"In {quoted(name)}, spellings that differ only in case or padding, "
                f"such as {example}, are one level."
            )
        if len(keys) == 1 and plan.intercept:
            yield f"Left out {quoted(name)}: it is constant, the same in every row."


def on_terms(solved: Solved) -> Iterator[str]:
    survey, solution = solved.survey, solved.solution
    design, plan = survey.design, survey.plan
    if solution.shortest:
        yield (
            f"There are more terms ({design.size - 1:,}) than rows ({survey.totals.rows:,}) can "
            "settle, so this is the minimum-norm fit of the many that match them. "
            "Try a --ridge penalty."
        )
    elif solution.left_out or solved.exact.left_out:
        yield from _left_out(solved)
    if survey.route.solver == "wide":
        yield (
            f"With {design.size - 1:,} terms, this was fitted by conjugate gradients. It has no "
            "standard errors or leave-one-out figure, redundant terms are not found, "
            "and it cannot be updated."
        )
    if plan.targets[0].op != "column" and not plan.log_target:
        yield (
            f"Predictions and errors are for {quoted(label(plan.targets[0]))}, "
            "as the formula has it."
        )
    if not survey.totals.centred and survey.moments.low[-1] == survey.moments.high[-1]:
        yield (
            f"{quoted(label(plan.targets[0]))} is the same in every row, "
            "so there is nothing to explain."
        )


def _left_out(solved: Solved) -> Iterator[str]:
    survey, exact = solved.survey, solved.exact
    design, moments, names = survey.design, survey.moments, survey.design.names
    count = len(survey.plan.features) if survey.held is None else 0
    sizes = np.ones(design.size)
    sizes[design.places[1 : 1 + count]] = np.sqrt(moments.variance[:count])
    constant: dict[str, None] = {}
    redundant = []
    for k, place in enumerate(exact.left_out):
        term = design.slots[place - 1].term if not survey.plan.plain else None
        if term and term.op == "blank":  # two columns that are blank in the same rows
            continue
        if (
            exact.relations is None
            or sizes[place] < 1e-15 * abs(survey.units.origins[place])
            or not sizes[place]
        ):
            constant[
                leaves(term)[0].name if term and term.op in ("power", "flag") else names[place - 1]
            ] = None
        elif place in solved.solution.left_out:
            shares = np.abs(exact.relations[1:, k]) * sizes[1:]
            shares[place - 1] = 0
            redundant.append(
                (names[place - 1], [names[j] for j in np.flatnonzero(shares > 1e-4 * sizes[place])])
            )
    if constant:
        yield f"Left out {listed(map(quoted, constant))}: constant, the same in every row."
    for name, others in redundant[:_MOST_EXPLAINED]:
        how = (
            f"follows from {listed(map(quoted, others), 4)}"
            if others
            else "follows from the other terms"
        )
        yield f"Left out {quoted(name)}: it is redundant, since it {how}."
    if rest := redundant[_MOST_EXPLAINED:]:
        yield f"Also left out as redundant: {listed((quoted(name) for name, _ in rest), 20)}."


def on_holdout(solved: Solved, judged: Judged, options: Options) -> Iterator[str]:
    survey, held, time = solved.survey, judged.held, solved.survey.plan.time
    if held.rmse is None and held.baseline is not None:
        yield "The held-out miss is too large to hold, so some row lies very far from the others."
    elif solved.method and held.rmse is None:
        yield "There are too few rows, for so many terms, to test the fit on unseen ones."
    if solved.method == "kfold" and options.holdout == "loo":
        yield "This fit has no leave-one-out shortcut, so it was tested in up to ten folds."
    if solved.method and time and solved.method != "forward" and options.holdout == "auto":
        yield f"{quoted(time)} has too few different values to test forward in time."
    if time and options.holdout in ("loo", "kfold"):
        yield f"--holdout {options.holdout} was used instead of a test forward in {quoted(time)}."
    if survey.passes is None:
        return
    if count := held.refused.count:
        named = places(survey.passes.table, list(held.refused.positions))
        yield (
            f"The held-out miss leaves out {counted(count, 'row')} that predict would refuse, for "
            "a level or a blank that the rows learned from did not determine: "
            f"{listed(named + ['others'] * (count > len(named)))}."
        )
    if held.rmse is None:
        return
    if held.far_row is not None:
        [row] = places(survey.passes.table, [held.far_row])
        yield (
            f"Nearly all the held-out miss comes from {row}, "
            "which is unlike the rows that it was predicted from."
        )
    if solved.method == "forward" and survey.route.folds.cuts and time:
        first = splits(survey.moments.rows, forward=True)[0][1]
        start = survey.route.folds.cuts[first - 1]
        since = as_date(start) if survey.plan.by_name[time].kind == "date" else rounded(start, 10)
        yield (
            f"Tested forward in time: rows with {quoted(time)} from {since} on were predicted "
            "from earlier ones."
        )
