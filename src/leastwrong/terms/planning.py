"""Turn what the user asked for into a plan."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from leastwrong.errors import LeastwrongError
from leastwrong.tables.column import Column
from leastwrong.tables.names import find_column
from leastwrong.tables.table import Misjudged, Table
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.plan import Plan
from leastwrong.terms.target import Target
from leastwrong.terms.term import Term, inputs_of
from leastwrong.wording import quoted


@dataclass(frozen=True)
class Request:
    """Which columns play which part, in the user's own spelling."""

    targets: tuple[str, ...] = ()
    features: tuple[str, ...] | None = None
    formula: str | None = None
    exclude: tuple[str, ...] = ()
    choose: bool = True  # whether, with no features named, to pick them and keep gappy rows
    keeps_blanks: bool = False  # whether to keep gappy rows even if the features are named
    degree: int | None = 1  # None: as many as are worth trying
    intercept: bool = True
    weights: str | None = None
    counts: bool = False
    time: str | None = None
    forward: bool = True  # whether a date among the features orders the rows
    centred: bool = True  # whether powers may be taken about the mean

    @property
    def names_features(self) -> bool:
        return self.features is not None or self.formula is not None


@dataclass(frozen=True)
class Planned:
    plan: Plan
    notes: list[str]
    unverified: tuple[str, ...] = ()  # left out for being empty in the sample


def make_plan(table: Table, request: Request) -> Planned:
    weights, time = _found(table, [request.weights]), _found(table, [request.time])
    excluded = _found(table, request.exclude)
    targets, terms, intercept = _asked_for(table, request, weights + excluded)
    fitted = [target.fitted for target in targets]
    # The columns of a bare array need no checks, and there may be a million of them.
    by_name = request.choose or request.names_features
    _check_roles(table, fitted, terms if by_name else [], weights + time, excluded)

    chooses = request.choose and not request.names_features
    notes: list[str] = []
    gappy: list[str] = []
    unverified: tuple[str, ...] = ()
    if chooses:
        from leastwrong.terms.choosing.choice import choose

        choice = choose(table, inputs_of(terms), fitted[0].label)
        terms, notes, gappy, unverified = choice.terms, choice.notes, choice.gappy, choice.empty
    amounts = [*inputs_of(fitted), *weights, *time]
    as_given = not by_name and request.degree == 1
    if not as_given or any(c.kind != "number" or c.typed_as for c in table.columns.values()):
        notes += _labels_kept(table, terms, amounts, request.formula is not None)
        terms = _settled(terms, table, request, intercept)
    if not terms and not intercept:
        raise LeastwrongError("With no features and no intercept there is nothing to fit. Add one.")

    inputs = inputs_of(terms)
    if not time and request.forward:
        time = [name for name in inputs if table.columns[name].kind == "date"][:1]
    plan = Plan(
        columns=tuple(map(table.columns.__getitem__, dict.fromkeys([*inputs, *amounts]))),
        terms=tuple(terms),
        targets=tuple(targets),
        intercept=intercept,
        weights=next(iter(weights), None),
        counts=request.counts,
        time=next(iter(time), None),
        keeps_blanks=chooses or request.keeps_blanks,
    )
    if gappy:
        plan = plan.keeping_blanks(dict.fromkeys(gappy, 0.0))
    return Planned(plan, notes, unverified)


def _settled(terms: list[Term], table: Table, request: Request, intercept: bool) -> list[Term]:
    """Each with its kind, and followed by its powers."""
    from leastwrong.terms.coding import coded, with_centring, with_powers

    terms = coded(terms, table.columns, intercept)
    if request.degree != 1:
        terms = with_powers(terms, request.degree or _most_degree(terms, table))
    if request.degree != 1 or request.formula is not None:
        terms = with_centring(terms, intercept and request.centred)
    return terms


def _found(table: Table, names: Iterable[str | None]) -> list[str]:
    return [find_column(name, table.columns, table.name) for name in names if name is not None]


def _asked_for(
    table: Table, request: Request, no_features: list[str]
) -> tuple[list[Target], list[Term], bool]:
    """The targets, the terms and whether there is an intercept, before any is looked into."""
    if request.formula is not None:
        from leastwrong.terms.formula import parse

        formula = parse(request.formula, table.columns, table.name, no_features)
        if unused := set(request.targets).difference(formula.target.fitted.inputs):
            raise LeastwrongError(
                f"The target's values are called {quoted(min(unused))}, "
                "which the formula does not predict. "
                "Put that name before the ~, or drop the values."
            )
        return [formula.target], list(formula.terms), request.intercept and formula.intercept
    targets = _found(table, request.targets)
    if request.features is not None:
        features = list(dict.fromkeys(_found(table, request.features)))
    else:
        taken = {*no_features, *targets}
        if not (features := [name for name in table.columns if name not in taken]):
            raise LeastwrongError(
                f"{table.name} has no column left to predict from. Add one, or exclude fewer."
            )
    return (
        [Target(Number(name)) for name in targets],
        list(map(Number, features)),
        request.intercept,
    )


def _labels_kept(
    table: Table, terms: list[Term], amounts: list[str], in_formula: bool
) -> list[str]:
    """Start again if the table must be read otherwise to keep its levels; or give the notes."""
    names = inputs_of(terms)
    all_numbers = all(isinstance(term, Number) for term in terms)
    if all_numbers and not any(table.columns[name].typed_as for name in names):
        return []
    from leastwrong.terms.choosing.labels import label_columns, on_labels

    columns = label_columns(table, terms, amounts, amounts[0], in_formula)
    if columns and (better := table.reading_as(columns)) is not table:
        raise Misjudged(better)
    return list(on_labels(table, names))


def _check_roles(
    table: Table, targets: list[Term], terms: list[Term], numeric: list[str], excluded: list[str]
) -> None:
    computed = inputs_of(part for term in terms for part in term.parts if part.arguments)
    answers, used = inputs_of(targets), set(inputs_of(terms))
    for name in (*answers, *numeric, *computed):
        if (column := table.columns[name]).kind == "category":
            raise LeastwrongError(column.problem or _not_numbers(table, name))
    for target in targets:
        if target.column in used or (target.arguments and target in terms):
            raise LeastwrongError(
                f"{quoted(target.label)} is the target, so it cannot be a feature too. "
                "Remove it from the features."
            )
    if clash := used.union(answers).intersection(excluded):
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


def _most_degree(terms: list[Term], table: Table) -> int:
    """Eight for a feature or two, fewer for many, and never more than the rows can support."""
    curves = max(1, sum(type(term) is Number for term in terms))
    worth_trying = min(8, max(3, 24 // curves))
    supported = (table.rows * 3 // 4 - 1) // curves
    return max(1, min(worth_trying, supported))
