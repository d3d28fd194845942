"""The fitted equation as LaTeX, which MathJax and KaTeX read too."""

from leastwrong.results.result import Result, shaped_of
from leastwrong.show.equation import Equation
from leastwrong.terms.design import Slot
from leastwrong.terms.typesetting import latex_number, latex_text
from leastwrong.wording import rounded, spelt

_ON_A_LINE = 4  # terms


def equation(model: Result, full: bool = False) -> str:
    """Without dollar signs. Coefficients are rounded for reading, unless `full`."""
    left, pieces = _of_line(model, full) if shaped_of(model) is None else _of_shape(model, full)
    if len(pieces) <= _ON_A_LINE + 1:
        return f"{left} = {' '.join(pieces)}"
    lines = (" ".join(pieces[k : k + _ON_A_LINE]) for k in range(0, len(pieces), _ON_A_LINE))
    body = " \\\\\n  &".join(lines)
    return f"\\begin{{aligned}}\n{left} ={{}} &{body}\n\\end{{aligned}}"


def _of_line(model: Result, full: bool) -> tuple[str, list[str]]:
    written = Equation.of(model)

    def product(value: float, slot: Slot | None) -> str:
        number = latex_number(spelt(value) if full else rounded(value, written.digits))
        return rf"{number} \cdot {_slot(slot)}" if slot else number

    absorbed = (f"+ f({latex_text(name)})" for name in model.figures.absorbed)
    left = rf"\widehat{{{model.predictor.plan.target.fitted.latex()}}}"
    return left, [*written.pieces(product), *absorbed]


def _of_shape(model: Result, full: bool) -> tuple[str, list[str]]:
    """Its curves and tables are named, since they are too long to write out."""
    from leastwrong.show.shape_words import sum_of_pieces

    shaped, intercept = shaped_of(model), model.figures.intercept or 0.0
    assert shaped is not None
    scale, left = shaped.shape.scale, rf"\widehat{{{shaped.plan.target.predicted.latex()}}}"
    if not scale.is_plain:
        raised = f" + {latex_number(rounded(-scale.origin))}" if scale.origin else ""
        left = rf"\operatorname{{{scale.function}}}({left}{raised})"
    pieces = [latex_number(spelt(intercept) if full else rounded(intercept))]
    for k, names in enumerate(sum_of_pieces(shaped.shape), 1):
        pieces.append(f"+ f_{{{k}}}({', '.join(map(latex_text, names))})")
    return left, pieces


def _slot(slot: Slot) -> str:
    levels = iter(slot.levels)
    return r" \cdot ".join(
        latex_text(part.column_name([next(levels)])) if part.groupings else part.latex(closed=True)
        for part in slot.term.parts
    )
