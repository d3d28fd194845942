"""What to compute from each row, settled before the rows are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from leastwrong.tables.batch import Batch, Cells
from leastwrong.tables.column import Column
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.blank import Blank
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.measure import Measure
from leastwrong.terms.target import Target
from leastwrong.terms.term import Term, inputs_of


@dataclass(frozen=True, eq=False)
class Plan:
    columns: tuple[Column, ...]  # all that are read, in the order of the features
    terms: tuple[Term, ...]
    targets: tuple[Target, ...]
    intercept: bool = True
    weights: str | None = None
    counts: bool = False  # whether the weights are repeated rows, not precisions
    time: str | None = None  # the column that orders the rows in a forward test
    # Columns whose blanks are kept, and the number that stands in. A category gets its own level.
    fills: dict[str, float] = field(default_factory=dict)
    keeps_blanks: bool = False  # whether any feature that turns out to have blanks joins `fills`
    sparse: bool = False  # whether the features stay one sparse matrix
    derived: dict[str, Term] = field(default_factory=dict)  # columns that come of a row's time
    formula: str | None = None  # as it was typed, if it was
    absorbed: tuple[str, ...] = ()  # columns that add to a prediction, but are in no term

    @cached_property
    def by_name(self) -> dict[str, Column]:
        found = {column.name: column for column in self.columns}
        for name, term in self.derived.items():
            if term.groupings:
                found[name] = Column(name, "category", order=tuple(term.groupings[0].level_names))
            elif (unit := term.measure(found).unit) == "date":
                found[name] = Column(name, "date")
            else:
                found[name] = Column(name, unit=unit)
        return found

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def target(self) -> Target:
        """The first, which is the only one unless the estimator has several."""
        return self.targets[0]

    @cached_property
    def target_measure(self) -> Measure:
        return self.target.predicted.measure(self.by_name)

    @cached_property
    def plain(self) -> list[str] | None:
        """The features' names, if every term is just a column of numbers as it stands."""
        names = [term.name for term in self.terms if type(term) is Number]
        return names if len(names) == len(self.terms) and not self.fills else None

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that a prediction is made from."""
        own = self.plain or inputs_of(self.terms)
        return list(dict.fromkeys([*own, *self.absorbed])) if self.absorbed else own

    @cached_property
    def grouped(self) -> list[Term]:
        """The terms that have a column for every level."""
        return [] if self.plain else [term for term in self.terms if term.groupings]

    @cached_property
    def categories(self) -> list[str]:
        """The columns whose every value is a level."""
        names = (grouping.column for term in self.grouped for grouping in term.groupings)
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def features(self) -> Sequence[Term]:
        """The terms that are one dense column each."""
        return [term for term in self.terms if not term.groupings] if self.grouped else self.terms

    @cached_property
    def fitted(self) -> list[Term]:
        return [target.fitted for target in self.targets]

    @cached_property
    def watched(self) -> list[Term]:
        """Values that are not terms or targets, but whose extents are needed."""
        modelled = self.fitted if self.plain else (*self.terms, *self.fitted)
        # A saved model has them in this order: columns, then what is computed from them.
        wanted = [amount for term in modelled for amount in term.amounts]
        wanted += [value for term in modelled for value in term.watched]
        if self.time and self.time not in self.inputs:
            wanted.append(Number(self.time))
        present = {*modelled}
        return [value for value in dict.fromkeys(wanted) if value not in present]

    @cached_property
    def dense(self) -> list[Term]:
        """The dense columns of a block, in order."""
        return [*self.features, *self.watched, *self.fitted]

    @cached_property
    def place(self) -> dict[Term, int]:
        return {term: j for j, term in enumerate(self.dense)}

    @cached_property
    def markers(self) -> dict[str, int]:
        """For each column of numbers whose blanks are kept, the dense column that marks them."""
        return {name: self.place[Blank(name)] for name in self.fills if Blank(name) in self.place}

    @cached_property
    def families(self) -> dict[Term, list[int]]:
        """For each `base`, the dense features that are read together as a curve in it."""
        found: dict[Term, list[int]] = {}
        for j, term in enumerate(self.features):
            found.setdefault(term.base, []).append(j)
        return found

    @cached_property
    def offsets(self) -> list[int]:
        """The dense features whose coefficient is one."""
        return [] if self.plain else [j for j, term in enumerate(self.features) if term.is_offset]

    @cached_property
    def smooths(self) -> list[list[int]]:
        """For each penalised curve, the dense features that share its penalty."""
        families = () if self.plain else self.families.values()
        each = ([j for j in family if self.features[j].is_penalised] for family in families)
        return [penalised for penalised in each if penalised]

    def reading(self, batch: Batch, strict: bool = True) -> Inputs:
        return Inputs(batch, self.by_name, self.fills, strict)

    def reading_unfilled(self, batch: Batch) -> Inputs:
        """For a shape, which has its own rule for a blank."""
        return Inputs(batch, self.by_name, {}, False, self._derivations)

    @cached_property
    def _derivations(self) -> dict[str, Callable[[Inputs], Cells]]:
        return {
            name: term.groupings[0].levels if term.groupings else term.values
            for name, term in self.derived.items()
        }

    def term_of(self, name: str) -> Term:
        return self.derived.get(name) or Number(name)

    def sources(self, *names: str) -> list[str]:
        """The columns of a table that these come from."""
        return inputs_of(map(self.term_of, names))

    def absorbing(self, columns: Sequence[Column]) -> Plan:
        """With these among its inputs."""
        count = len(self.inputs)
        every = {c.name: c for c in (*self.columns[:count], *columns, *self.columns[count:])}
        names = tuple(dict.fromkeys(column.name for column in columns))
        return replace(self, columns=tuple(every.values()), absorbed=names)

    def up_to(self, degree: int) -> Plan:
        return replace(self, terms=tuple(term for term in self.terms if term.degree <= degree))

    def keeping_blanks(self, fills: Mapping[str, float]) -> Plan:
        """A category gets a level for the blank. Anything else gets a stand-in and a marker."""
        last = {term.inputs[0]: term for term in self.terms}
        terms: list[Term] = []
        for term in self.terms:
            terms.append(term)
            name = term.inputs[0]
            if name in fills and term is last[name] and not term.groupings:
                terms.append(Blank(name))
        return replace(self, terms=tuple(terms), fills={**self.fills, **fills})
