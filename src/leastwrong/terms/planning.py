"""Turn what the user asked for into a plan."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from leastwrong.errors import LeastwrongError
from leastwrong.tables.names import find_column, nearest_name
from leastwrong.tables.table import Misjudged, Table
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.plan import Plan
from leastwrong.terms.target import Target
from leastwrong.terms.term import Term, inputs_of
from leastwrong.terms.whole_columns import WholeColumns, not_numbers
from leastwrong.wording import printable, quoted

_LEADING = 3  # columns, among which an identifier usually stands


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
    groups: tuple[str, ...] = ()
    by: str | None = None

    @property
    def names_features(self) -> bool:
        return self.features is not None or self.formula is not None


@dataclass(frozen=True)
class Planned:
    plan: Plan
    notes: list[str]
    unverified: tuple[str, ...] = ()  # left out for being empty in the sample
    groups: tuple[str, ...] = ()
    absorbed: tuple[tuple[str, ...], ...] = ()  # the columns of each category after a |
    by: str | None = None
    chosen: bool = False  # whether the features were
    has_named_time: bool = False
    unused_identifiers: tuple[str, ...] = ()  # whose rows may belong together
    known_group: str | None = None  # a feature whose rows may
    found_groups: bool = False  # whether the groups are such an identifier, and were not asked for
    set_aside: int = 0  # rows whose target has been hidden, for being wild
    excluded: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """All the columns that its fit reads."""
        labels = chain(self.groups, *self.absorbed, filter(None, [self.by]))
        return list(dict.fromkeys([*self.plan.names, *labels]))


def make_plan(table: Table, request: Request) -> Planned:
    weights, time = _found(table, [request.weights]), _found(table, [request.time])
    excluded = _found(table, request.exclude)
    groups, by = list(dict.fromkeys(_found(table, request.groups))), _found(table, [request.by])
    targets, terms, intercept, absorbed = _asked_for(
        table, request, weights + excluded + groups + by
    )
    labels = [*groups, *by, *chain(*absorbed)]
    _check_labels(labels, targets, by, terms)
    if labels:
        _keep_as_labels(table, labels, inputs_of([*terms, *(target.fitted for target in targets)]))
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
        formula=request.formula,
    )
    if gappy:
        plan = plan.keeping_blanks(dict.fromkeys(gappy, 0.0))
    unused, known = (
        _identifiers(table, plan, labels, excluded, chooses)
        if by_name and not groups
        else ((), None)
    )
    if groups and groups[0] in plan.categories:
        known = groups[0]
    return Planned(
        plan,
        notes,
        unverified,
        groups=tuple(groups),
        absorbed=absorbed,
        by=next(iter(by), None),
        chosen=chooses,
        has_named_time=request.time is not None,
        unused_identifiers=unused,
        known_group=known,
        excluded=tuple(excluded),
    )


def _identifiers(
    table: Table, plan: Plan, labels: list[str], excluded: list[str], chosen: bool
) -> tuple[tuple[str, ...], str | None]:
    """Those that the plan does not use, and the main one among any chosen features."""
    unused = [name for name in table.columns if name not in plan.by_name and name not in labels]
    if not (unused or chosen):
        return (), None
    from leastwrong.terms.choosing.identifiers import identifiers, main_identifier

    likely = [*excluded, *islice(table.columns, _LEADING)]
    known = main_identifier(table, plan.categories) if chosen else None
    return identifiers(table, unused, likely), known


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
) -> tuple[list[Target], list[Term], bool, tuple[tuple[str, ...], ...]]:
    """The targets, the terms, whether there is an intercept, and the categories to absorb."""
    if request.formula is not None:
        from leastwrong.terms.formula import parse

        counts = _found(table, [request.weights])[0] if request.counts else None
        formula = parse(request.formula, WholeColumns(table, counts), no_features)
        if unused := set(request.targets).difference(formula.target.fitted.inputs):
            raise LeastwrongError(
                f"The target's values are called {quoted(min(unused))}, "
                "which the formula does not predict. "
                "Put that name before the ~, or drop the values."
            )
        intercept = bool(formula.absorbed) or (request.intercept and formula.intercept)
        return [formula.target], list(formula.terms), intercept, formula.absorbed
    _refuse_formulas(table, request)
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
        (),
    )


def _refuse_formulas(table: Table, request: Request) -> None:
    """Where the name of a column was due, and the table has none like it."""
    features = request.features or ()
    for name in (*request.targets, *features):
        if name in table.columns or not re.fullmatch(r".*~.*|[\w.]+\(.*\)", name):
            continue
        if nearest_name(name, [column for column in table.columns if "(" in column]):
            continue
        whole = f"{' + '.join(request.targets)} ~ {' + '.join(features) or '.'}"
        text = printable(name if "~" in name else whole)
        raise LeastwrongError(
            f"{quoted(name)} is not a column of {table.name}, but belongs in a formula. "
            f"Write --formula {shlex.quote(text)}, or formula={text!r} in Python."
        )


def _check_labels(
    labels: list[str], targets: list[Target], by: list[str], terms: list[Term]
) -> None:
    if clash := set(labels).intersection(inputs_of(target.fitted for target in targets)):
        raise LeastwrongError(
            f"{quoted(min(clash))} is the target, so it cannot also tell the groups apart. "
            "Choose another column."
        )
    if by and (by[0] in inputs_of(terms) or labels.count(by[0]) > 1):
        raise LeastwrongError(
            f"{quoted(by[0])} is the same in all the rows of each fit, so it can have no other "
            "part in them. Use it for --by alone."
        )


def _keep_as_labels(table: Table, names: list[str], used: list[str]) -> None:
    """Start again if reading these columns as numbers would join groups, or fail."""
    from leastwrong.terms.choosing.labels import as_labels, loses_levels

    numbers = (table.columns[name] for name in dict.fromkeys(names) if name not in used)
    columns = [
        as_labels(c) for c in numbers if c.kind == "number" and loses_levels(table, c, used[-1])
    ]
    if columns and (better := table.reading_as(columns)) is not table:
        raise Misjudged(better)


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


def _read_as_numbers(terms: Iterable[Term]) -> Iterator[str]:
    for term in terms:
        yield from [term.name] if isinstance(term, Number) else _read_as_numbers(term.arguments)


def _check_roles(
    table: Table, targets: list[Term], terms: list[Term], numeric: list[str], excluded: list[str]
) -> None:
    computed = [part for term in terms for part in term.parts if part.arguments]
    answers, used = inputs_of(targets), set(inputs_of(terms))
    for name in (*_read_as_numbers(targets), *numeric, *_read_as_numbers(computed)):
        if table.columns[name].kind == "category":
            raise not_numbers(table, name)
    for target in targets:
        if target.column in used or (target.arguments and target in terms):
            raise LeastwrongError(
                f"{quoted(target.label)} is the target, so it cannot be a feature too. "
                "Remove it from the features."
            )
    if clash := used.union(answers).intersection(excluded):
        raise LeastwrongError(f"{quoted(min(clash))} is both used and excluded. Choose one.")


def _most_degree(terms: list[Term], table: Table) -> int:
    """Eight for a feature or two, fewer for many, and never more than the rows can support."""
    curves = max(1, sum(type(term) is Number for term in terms))
    worth_trying = min(8, max(3, 24 // curves))
    supported = (table.rows * 3 // 4 - 1) // curves
    return max(1, min(worth_trying, supported))
