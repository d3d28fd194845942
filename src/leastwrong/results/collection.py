"""The results of a fit for each group, however each was made."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.holdout.held_out import HeldOut, Refused
from leastwrong.moments.moments import Array, Indices, Mask, Shift, finite
from leastwrong.prediction.by_group import GroupPredictors
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.stacked_lines import Measured, StackedLines
from leastwrong.problems.dense import Dense
from leastwrong.problems.gather import Intake
from leastwrong.problems.options import Method, Options
from leastwrong.problems.totals import Totals
from leastwrong.results.diagnostics import coefficient_columns, coefficient_table
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import History, Result
from leastwrong.results.score import typical_of
from leastwrong.splits.split import WHOLE
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.terms.design import Design
from leastwrong.terms.plan import Plan
from leastwrong.terms.roster import Roster
from leastwrong.terms.units import Units
from leastwrong.wording import counted, listed, quoted

TOO_FEW = "It has too few rows for its terms."
_BY_GROUP = ("rows", "rmse", "holdout_rmse", "baseline_rmse")
_MOST_EXPLAINED = 3


@dataclass(frozen=True, eq=False)
class Collection:
    """Groups go by their number in the roster."""

    plan: Plan  # with the groups' column among its inputs
    roster: Roster
    lines: StackedLines | None
    apart: Mapping[int, Result]  # the groups that are not among those lines
    failures: Mapping[int, str]  # why one has no model, if that is more than too few rows
    table_rows: int
    sizes: Array  # each group's rows in the table
    weights: Array  # of those that were fitted
    own_notes: list[str]

    @cached_property
    def has_model(self) -> Mask:
        found = self.lines.has_line.copy() if self.lines else np.zeros(self.roster.size, bool)
        found[list(self.apart)] = True
        return found

    @cached_property
    def fitted(self) -> Indices:
        return np.flatnonzero(self.has_model)

    def label(self, group: int) -> str:
        return self.roster.parts[0].label(group)

    def result(self, group: int) -> Result:
        if group in self.apart:
            return self.apart[group]
        assert self.lines is not None
        return _from_sums(self.lines, group, int(self.sizes[group]))

    @cached_property
    def predictor(self) -> GroupPredictors:
        return GroupPredictors(self.plan, self.roster, self.lines, lambda: self._predictors)

    @cached_property
    def _predictors(self) -> dict[int, Predictor]:
        return {group: result.predictor for group, result in self.apart.items()}

    @cached_property
    def by_group(self) -> dict[str, Array]:
        """The rows and the misses of each. NaN where there is none."""
        found = {key: np.full(self.roster.size, np.nan) for key in _BY_GROUP}
        if lines := self.lines:
            figures = lines.measured._asdict() | {"rows": lines.stack.rows}
            found = {key: np.where(lines.has_line, figures[key], np.nan) for key in _BY_GROUP}
        for group, result in self.apart.items():
            for key, values in found.items():
                values[group] = getattr(result.figures, key)
        return found

    @property
    def rows(self) -> int:
        return int(np.nansum(self.by_group["rows"]))

    def pooled(self, key: str) -> float | None:
        """A miss over all the groups, each counting by the weight of its rows."""
        misses = self.by_group[key]
        if not (known := ~np.isnan(misses)).any():
            return None
        unit = float(misses[known].max()) or 1.0
        return finite(
            unit * math.sqrt(np.average((misses[known] / unit) ** 2, weights=self.weights[known]))
        )

    @property
    def typical(self) -> float:
        """A prediction that is not far from the others."""
        return typical_of(self.result(int(self.fitted[0])).predictor)

    @property
    def skipped(self) -> dict[str, str]:
        """Why each group that has no model has none."""
        groups = np.flatnonzero(~self.has_model).tolist()
        return {self.label(group): self.failures.get(group, TOO_FEW) for group in groups}

    @cached_property
    def notes(self) -> list[str]:
        return [*self._on_skipped(), *self.own_notes, *self._on_constants(), *self._on_groups()]

    def _on_skipped(self) -> Iterator[str]:
        skipped, name = self.skipped, quoted(self.roster.name)
        if small := [label for label, why in skipped.items() if why == TOO_FEW]:
            yield (
                f"There is no model for {counted(len(small), 'group')} of {name} with too few rows "
                f"for the terms: {listed(map(quoted, small), 10)}."
            )
        others = [(label, why) for label, why in skipped.items() if why != TOO_FEW]
        for label, why in others[:_MOST_EXPLAINED]:
            yield f"There is no model for {quoted(label)}. {why}"
        if rest := others[_MOST_EXPLAINED:]:
            yield f"Nor is there one for {listed(quoted(label) for label, _ in rest)}."

    def _on_constants(self) -> Iterator[str]:
        if (lines := self.lines) is None:
            return
        markers = lines.plan.markers.values()
        for j, term in enumerate(lines.plan.features):
            count = int(np.count_nonzero(lines.has_line & ~lines.solution.kept[1 + j]))
            if count and j not in markers:
                groups = counted(count, "group")
                yield f"Left out {quoted(term.label)} in {groups}, where it never varies."

    def _on_groups(self) -> Iterator[str]:
        """What was said of the groups that were fitted apart, each thing once."""
        said: dict[str, list[str]] = {}
        for group, result in self.apart.items():
            for note in (note for note in result.remarks.notes if note not in self.own_notes):
                said.setdefault(note, []).append(quoted(self.label(group)))
        for note, labels in said.items():
            is_shared = len(labels) == len(self.fitted) > 1
            yield note if is_shared else f"For {listed(labels, 3)}: {note}"

    def coefficient_table(self, level: float) -> tuple[Indices, Batch]:
        """Each line's group, and the table, in the groups' order."""
        parts = [coefficient_table(result, level) for result in self.apart.values()]
        groups = [np.repeat(list(self.apart), [part.size for part in parts]).astype(np.int64)]
        if self.lines is not None:
            own_groups, own = _stacked_table(self.lines, level)
            groups, parts = [own_groups, *groups], [own, *parts]
        every, table = np.concatenate(groups), stack(parts)
        if self.lines is None or not self.apart:
            return every, table
        order = every.argsort(kind="stable")
        return every[order], table.take(order)


@np.errstate(all="ignore")
def _stacked_table(lines: StackedLines, level: float) -> tuple[Indices, Batch]:
    plan, sums, solution = lines.plan, lines.stack, lines.solution
    design, origins = Design(plan), sums.origins * sums.scale
    units = Units(design, Shift(np.zeros(len(origins)), sums.exponent))
    # The coefficients and their factor change alike, so they are one matrix for each group.
    both = np.concatenate([solution.coefficients[:, None], solution.factor], axis=1)
    both[0] -= np.einsum("ig,ikg->kg", origins[: design.size - 1], both[1:])
    both[0, 0] += origins[-1]
    if units.polynomials:
        both = units.unshifted(both.reshape(design.size, -1)).reshape(both.shape)
    errors = np.sqrt(np.square(both[:, 1:]).sum(axis=1) * (lines.measured.rss / lines.dof))
    groups, terms = np.nonzero((solution.kept & lines.has_line).T)
    estimates, errors = (units.rescaled(own.T)[groups, terms] for own in (both[:, 0], errors))
    names = Levels(terms, ["intercept", *design.names])
    return groups, coefficient_columns(names, estimates, errors, lines.dof[groups], level)


def _from_sums(lines: StackedLines, group: int, size: int) -> Result:
    """As after an update, it has no rows to read. Its misses were measured beforehand."""
    own: Any = Measured._make(values[group].item() for values in lines.measured)
    moments = lines.stack.moments(group, own.log_weight)
    means = {name: float(own) for name, [own] in lines.own_fills(np.array([group])).items()}
    fills = {name: mean for name, mean in means.items() if not math.isnan(mean)}
    plan = replace(lines.plan, fills=lines.plan.fills | fills)
    problem = Dense(
        Design(plan), moments.shift, WHOLE, Totals(plan, moments, moments.shift), moments, None
    )
    degree = 1 if plan.formula else int(problem.design.degrees.max(initial=1))
    estimate = problem.solve(Method(degree=degree))
    estimate = replace(estimate, solution=replace(estimate.solution, rss=np.array([own.rss])))
    held_out = HeldOut()
    if (rmse := finite(own.holdout_rmse)) is not None:
        held_out = HeldOut(
            WHOLE, rmse, finite(own.baseline_rmse), refused=Refused(int(own.unscored))
        )
    assessment = Assessment(finite(own.rmse), own.smear, held_out)
    intake, options = Intake(size - moments.count, Counter(), []), Options(estimate.method)
    return LazyResult(problem, estimate, assessment, intake, options, History(()))
