"""Every kind of term and scale of a target: by its tag in a saved model, and in a formula."""

from collections.abc import Callable
from functools import partial
from typing import Any

from leastwrong.terms.days import MONDAY
from leastwrong.terms.kinds.arithmetic import Constant, Function, Operation
from leastwrong.terms.kinds.blank import Blank
from leastwrong.terms.kinds.category import Category, read_category, read_relevel
from leastwrong.terms.kinds.cut import Cut, read_cut
from leastwrong.terms.kinds.logic import Among, Answer, Choice, Extreme, Logic
from leastwrong.terms.kinds.moment import Later, MonthStart
from leastwrong.terms.kinds.number import Flag, Number
from leastwrong.terms.kinds.occasion import Occasion
from leastwrong.terms.kinds.offset import Offset, read_offset
from leastwrong.terms.kinds.power import Power, read_poly
from leastwrong.terms.kinds.product import Product
from leastwrong.terms.kinds.scaled import Scaled, Statistic
from leastwrong.terms.kinds.season import Phase, Season, read_season
from leastwrong.terms.kinds.spline import Spline, read_spline
from leastwrong.terms.log_target import LogTarget
from leastwrong.terms.syntax import Reader
from leastwrong.terms.target import Target
from leastwrong.terms.term import Term
from leastwrong.wording import quoted

KINDS: tuple[type[Term], ...] = (
    Number,
    Flag,
    Blank,
    Constant,
    Function,
    Operation,
    Power,
    Category,
    Cut,
    Product,
    Season,
    Phase,
    Occasion,
    MonthStart,
    Later,
    Logic,
    Among,
    Choice,
    Extreme,
    Answer,
    Scaled,
    Statistic,
    Offset,
    Spline,
)

# Each reads what stands between the function's brackets.
CALLS: dict[str, Callable[[Reader], list[Term]]] = {
    "poly": read_poly,
    "cut": read_cut,
    "C": read_category,
    "factor": read_category,
    "as.factor": read_category,
    "relevel": read_relevel,
    "bs": partial(read_spline, "bs"),
    "ns": partial(read_spline, "ns"),
    "s": partial(read_spline, "s"),
    "offset": read_offset,
    "weekday": partial(read_season, "weekday", 7, MONDAY),
    "month": partial(read_season, "month", 12, 0.0),
    "hour": partial(read_season, "hour", 24, 0.0),
}

SCALES = {scale.tag: scale for scale in (Target, LogTarget)}

_BY_TAG = {kind.tag: kind for kind in KINDS}


def target_of(left_side: Term) -> Target:
    """The log of a column predicts that column. Anything else is predicted as it is written."""
    if isinstance(left_side, Function) and left_side.name == "log" and left_side.of.column:
        return LogTarget(left_side.of)
    return Target(left_side)


def saved(term: Term) -> list[Any]:
    """A list of its tag and its fields, in which any term is such a list too."""
    return [term.tag, *(saved(f) if isinstance(f, Term) else f for f in term.saved())]


def restored(listed: list[Any]) -> Term:
    tag, *fields = listed
    if tag not in _BY_TAG:
        raise ValueError(f"a term uses {quoted(str(tag))}, which this release does not know")
    return _BY_TAG[tag].restored([restored(f) if isinstance(f, list) else f for f in fields])
