"""The fitted equation as LaTeX, which MathJax and KaTeX read too."""

from __future__ import annotations

from leastwrong.results.result import Result
from leastwrong.show.equation import Equation
from leastwrong.terms.design import Slot
from leastwrong.terms.typesetting import latex_number, latex_text
from leastwrong.wording import rounded, spelt

_ON_A_LINE = 4  # terms


def equation(model: Result, full: bool = False) -> str:
    """Without dollar signs. Coefficients are rounded for reading, unless `full`."""
    written = Equation.of(model)

    def product(value: float, slot: Slot | None) -> str:
        number = latex_number(spelt(value) if full else rounded(value, written.digits))
        return rf"{number} \cdot {_slot(slot)}" if slot else number

    pieces = written.pieces(product)
    left = rf"\widehat{{{model.predictor.plan.target.fitted.latex()}}}"
    if len(pieces) <= _ON_A_LINE + 1:
        return f"{left} = {' '.join(pieces)}"
    lines = (" ".join(pieces[k : k + _ON_A_LINE]) for k in range(0, len(pieces), _ON_A_LINE))
    body = " \\\\\n  &".join(lines)
    return f"\\begin{{aligned}}\n{left} ={{}} &{body}\n\\end{{aligned}}"


def _slot(slot: Slot) -> str:
    levels = iter(slot.levels)
    return r" \cdot ".join(
        latex_text(part.column_name([next(levels)])) if part.groupings else part.latex(closed=True)
        for part in slot.term.parts
    )
