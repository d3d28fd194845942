"""A model's formula: as it was typed, or else written from its terms."""

import re

from leastwrong.results.result import Result, shaped_of
from leastwrong.terms.plan import Plan


def formula_of(model: Result) -> str:
    plan = model.predictor.plan
    if plan.formula is not None:
        return plan.formula
    shaped = shaped_of(model)
    terms = _of_line(plan) if shaped is None else _of_shape(model)
    target = plan.target.fitted
    left = _name(target.label) if target.column else target.label
    if shaped and (function := shaped.shape.scale.function):
        left = f"{function}({left})"
    return f"{left} ~ {' + '.join(dict.fromkeys(terms)) or 1}{' - 1' * (not plan.intercept)}"


def _name(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"


def _as_levels(plan: Plan, name: str) -> str:
    return _name(name) if plan.by_name[name].kind in ("category", "flag") else f"C({_name(name)})"


def _of_line(plan: Plan) -> list[str]:
    """A formula has no way to keep blanks, so their markers are not in it."""
    degrees, found = {term.whole: term.degree for term in plan.terms}, []
    markers = {plan.dense[j] for j in plan.markers.values()}
    for term in (term for term in plan.terms if term not in markers):
        name = _name(term.whole) if term.whole in plan.by_name else term.whole
        if term.groupings and term.column:
            found.append(_as_levels(plan, term.column))
        else:
            found.append(
                f"poly({name}, {degrees[term.whole]})" if degrees[term.whole] > 1 else name
            )
    return found


def _of_shape(model: Result) -> list[str]:
    """The nearest that a formula comes: a curve is s(x), and features that act together a:b."""
    from leastwrong.shapes.axes import Knots, corners

    shaped, found = shaped_of(model), []
    assert shaped is not None
    for piece in shaped.shape.pieces:
        axis, names = piece.axes[0], shaped.plan.sources(*piece.reads)
        if len(names) > 1:
            found.append(":".join(map(_name, names)))
        elif isinstance(axis, Knots) and not piece.axes[1:]:
            is_straight = corners(axis.knots, piece.heights[1:]).sum() == 2
            found.append(_name(names[0]) if is_straight else f"s({_name(names[0])})")
        else:
            is_derived = axis.name in shaped.plan.derived
            found.append(
                f"s({_name(names[0])})" if is_derived else _as_levels(shaped.plan, names[0])
            )
    return found
