"""Turn what the user asked for into a plan."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from leastwrong.design.expression import (
    Expr,
    column,
    label,
    leaves,
    number,
    parts_of,
    product_of,
)
from leastwrong.design.plan import Plan, columns_of
from leastwrong.errors import LeastwrongError
from leastwrong.tables.column import Column
from leastwrong.tables.names import find_column
from leastwrong.tables.table import Misjudged, Table
from leastwrong.wording import quoted


@dataclass(frozen=True)
class Request:
    """Which columns play which part, in the user's own spelling."""

    targets: tuple[str, ...] = ()
    features: tuple[str, ...] | None = None
    formula: str | None = None
    exclude: tuple[str, ...] = ()
    choose: bool = True  # whether, with no features named, to pick them and keep gappy rows
    degree: int | None = 1  # None: as many as are worth trying
    intercept: bool = True
    weights: str | None = None
    counts: bool = False
    time: str | None = None
    forward: bool = True  # whether a date among the features orders the rows
    centred: bool = True  # whether powers may be taken about the mean


@dataclass(frozen=True)
class Planned:
    plan: Plan
    notes: list[str]
    unverified: tuple[str, ...] = ()  # left out for being empty in the sample


def make_plan(table: Table, request: Request, gappy: Collection[str] = ()) -> Planned:
    """`gappy` are columns known to have blanks, whatever the sample shows."""

    def found(names: Sequence[str | None]) -> list[str]:
        return [find_column(name, table.columns, table.name) for name in names if name is not None]

    weights, time, excluded = (
        found([request.weights]),
        found([request.time]),
        found(request.exclude),
    )
    unverified: tuple[str, ...] = ()
    intercept, notes, fills = request.intercept, [], {}
    chooses = request.choose and request.features is None and request.formula is None
    if request.formula is not None:
        from leastwrong.design.formula import parse

        formula = parse(request.formula, table.columns, table.name, weights + excluded)
        targets, terms = [formula.target], list(formula.terms)
        intercept = intercept and formula.intercept
        if unused := set(request.targets).difference(columns_of(targets)):
            raise LeastwrongError(
                f"The target's values are called {quoted(min(unused))}, "
                "which the formula does not predict. "
                "Put that name before the ~, or drop the values."
            )
    else:
        targets = list(map(column, found(request.targets)))
        taken = {*weights, *excluded, *(target.name for target in targets)}
        if request.features is not None:
            terms = list(map(column, dict.fromkeys(found(request.features))))
        else:
            terms = [column(name) for name in table.columns if name not in taken]
            if not terms:
                raise LeastwrongError(
                    f"{table.name} has no column left to predict from. Add one, or exclude fewer."
                )
    # The columns of a bare array need no checks, and there may be a million of them.
    by_name = request.choose or request.formula is not None or request.features is not None
    _check_roles(table, targets, terms if by_name else [], weights + time, excluded)
    if chooses:
        from leastwrong.design.choosing import choose

        choice = choose(table, [term.name for term in terms], targets[0].name)
        terms, notes, unverified = choice.terms, choice.notes, choice.empty
        fills = {t.name: 0.0 for t in terms if t.name in choice.gappy or t.name in gappy}
    if by_name or any(c.kind != "number" or c.typed_as for c in table.columns.values()):
        amounts = [*columns_of(targets), *weights, *time]
        notes += _labels_kept(table, terms, amounts, request.formula is not None)
        terms = _coded(terms, table, intercept)
    if request.degree != 1 or fills:
        terms = _expanded(terms, table, request.degree or _most_degree(terms, table), fills)
    inputs = [term.name for term in terms] if all(t.op == "column" for t in terms) else None
    if inputs is None:
        terms, inputs = _with_bases(terms, intercept and request.centred), columns_of(terms)
    if not terms and not intercept:
        raise LeastwrongError("With no features and no intercept there is nothing to fit. Add one.")
    if not time and request.forward:
        time = [name for name in inputs if table.columns[name].kind == "date"][:1]
    used = dict.fromkeys([*inputs, *columns_of(targets), *weights, *time])
    plan = Plan(
        tuple(map(table.columns.__getitem__, used)),
        tuple(terms),
        tuple(targets),
        intercept,
        next(iter(weights), None),
        request.counts,
        next(iter(time), None),
        fills,
        keeps_blanks=chooses,
    )
    return Planned(plan, notes, unverified)


def _labels_kept(
    table: Table, terms: list[Expr], amounts: list[str], in_formula: bool
) -> list[str]:
    """Start again if the table must be read otherwise to keep its levels; or give the notes."""
    names = columns_of(terms)
    if all(t.op == "column" for t in terms) and not any(table.columns[n].typed_as for n in names):
        return []
    from leastwrong.design.labels import label_columns, on_labels

    columns = label_columns(table, terms, amounts, amounts[0], in_formula)
    if columns and (better := table.reading_as(columns)) is not table:
        raise Misjudged(better)
    return list(on_labels(table, names))


def _check_roles(
    table: Table, targets: list[Expr], terms: list[Expr], numeric: list[str], excluded: list[str]
) -> None:
    computed = [leaf.name for t in terms for p in parts_of(t) if p.args for leaf in leaves(p)]
    for name in (*columns_of(targets), *numeric, *computed):
        if (described := table.columns[name]).kind == "category":
            raise LeastwrongError(described.problem or _not_numbers(table, name))
    used = set(columns_of(terms))
    for target in targets:
        if target in terms or (target.op == "column" and target.name in used):
            raise LeastwrongError(
                f"{quoted(label(target))} is the target, so it cannot be a feature too. "
                "Remove it from the features."
            )
    if clash := (used | set(columns_of(targets))).intersection(excluded):
        raise LeastwrongError(f"{quoted(min(clash))} is both used and excluded. Choose one.")


def _not_numbers(table: Table, name: str) -> str:
    """If some cells are numbers, the first that is not is named, with its line and the fix."""
    labels = getattr(table.sample([name])[name], "labels", ())
    if any(re.fullmatch(r"\W*[0-9][0-9.,]*", label) for label in labels):
        as_numbers = Column(name, blanks=table.columns[name].blanks)
        if problem := table.reading_as([as_numbers]).columns[name].problem:
            return problem
    return (
        f"{quoted(name)} holds text such as {quoted(next(iter(labels), ''))}, where numbers are "
        "needed. Choose a column of numbers."
    )


def _coded(terms: list[Expr], table: Table, intercept: bool) -> list[Expr]:
    """Mark the categories, with a baseline wherever R's `lm` would take one."""
    kinds = {name: c.kind for name, c in table.columns.items() if c.kind in ("category", "flag")}
    if not kinds and all(term.op == "column" for term in terms):
        return terms
    coded: list[Expr] = []
    earlier: list[set[str]] = [set()] if intercept else []
    for term in terms:
        parts, labels = [], set(map(label, parts_of(term)))
        for part in parts_of(term):
            kind = kinds.get(part.name) if part.op == "column" else None
            if kind == "flag" and term is part and set() in earlier:
                part = Expr("flag", part.name)
            elif kind or part.op == "category":
                others = labels - {part.name}
                spanned = any(others <= other for other in earlier) if others else set() in earlier
                part = Expr("category", part.name, value=float(spanned))
                if not others and not spanned:
                    earlier.insert(0, set())  # all its levels together stand in for an intercept
            parts.append(part)
        coded.append(product_of(tuple(parts)))
        earlier.append(labels)
    return coded


def _most_degree(terms: list[Expr], table: Table) -> int:
    """Eight for a feature or two, fewer for many, and never more than the rows can support."""
    curves = max(1, sum(term.op == "column" for term in terms))
    return max(1, min(8, max(3, 24 // curves), (table.rows * 3 // 4 - 1) // curves))


def _expanded(terms: list[Expr], table: Table, degree: int, fills: Collection[str]) -> list[Expr]:
    """Each numeric feature is followed by its powers and, if it is gappy, by a mark for that."""
    expanded = []
    for term in terms:
        expanded.append(term)
        if term.op == "column":
            expanded += [Expr("power", "", (term,), power) for power in range(2, degree + 1)]
        if term.name in fills and term.op != "category":
            expanded.append(Expr("blank", term.name))
    return expanded


def _with_bases(terms: list[Expr], centred: bool) -> list[Expr]:
    """Centring powers changes nothing only if every lower power, down to 1, is there too."""
    raised = Counter(term.args[0] for term in terms if term.op == "power")
    gapless = {
        value
        for value, count in raised.items()
        if centred and all(Expr("power", "", (value,), k + 2) in terms for k in range(count))
    }

    def raw(part: Expr) -> Expr:
        return Expr("^", args=(part.args[0], number(part.value))) if part.op == "power" else part

    return [
        Expr("power", "", (term,), 1)
        if term in gapless
        else Expr(":", args=tuple(map(raw, term.args)))
        if term.op == ":"
        else term
        for term in terms
    ]
