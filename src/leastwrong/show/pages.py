"""Fill the HTML templates. Everything that they are given is escaped."""

import re
from functools import cache
from typing import Any

import jinja2

from leastwrong.results.result import Result, shaped_of
from leastwrong.show import glossary
from leastwrong.show.equation import Equation, legend
from leastwrong.terms.design import Slot
from leastwrong.wording import printable, rounded, shortened

# Words in a sentence that get a definition, and the term that each stands for.
_PHRASES = {
    "typically misses": "typical miss",
    "typical miss": "typical miss",
    "guessing the average": "baseline",
    "a flat line": "baseline",
    "a new row": "held-out error",
    "a later row": "forward test",
    "held-out miss": "held-out error",
    "Gradient descent": "gradient descent",
    "did not converge": "convergence",
    "a rate of": "learning rate",
    "ridge penalty": "ridge",
    "lasso penalty": "lasso",
    "overfit": "overfitting",
    "redundant": "redundant",
    "smearing factor": "smearing",
    "standard errors": "standard error",
    "95% range": "range",
    "95% band": "band",
}
_ANY_PHRASE = re.compile(rf"\b({'|'.join(_PHRASES)})\b")


def _glossed(sentence: str) -> list[tuple[str, str | None]]:
    return [(piece, _PHRASES.get(piece)) for piece in _ANY_PHRASE.split(sentence)]


@cache
def templates(package: str) -> jinja2.Environment:
    """Those in a package's folder of that name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["look_up"] = glossary.look_up
    environment.filters.update(glossed=_glossed, shortened=shortened)
    return environment


def render(template: str, **values: Any) -> str:
    return templates("leastwrong.show").get_template(template).render(**values)


def typeset(model: Result, most: int) -> dict[str, Any]:
    """The equation's first `most` terms, in parts for MathML."""

    def parts(value: float, slot: Slot | None, digits: int) -> dict[str, str]:
        number, _, exponent = rounded(abs(value), digits).partition("e")
        name, power = slot.name if slot else "", ""
        if slot and slot.term.degree > 1:
            name, _, power = name.rpartition("^")
        return {
            "sign": "−" if value < 0 else "+",
            "number": number.replace("inf", "(too large)"),
            "exponent": exponent and str(int(exponent)).replace("-", "−"),
            "name": shortened(printable(name), 60),
            "power": power,
        }

    if (shaped := shaped_of(model)) is not None:
        from leastwrong.show.shape_words import left_side, sum_of_pieces

        left, pieces = left_side(shaped), sum_of_pieces(shaped.shape)
        terms, omitted = [parts(model.figures.intercept or 0.0, None, 3)], len(pieces[most:])
        functions = [shortened(printable(", ".join(names)), 60) for names in pieces[:most]]
    else:
        equation, left = Equation.of(model, most), model.predictor.plan.target.fitted.label
        terms = [parts(*term, equation.digits) for term in equation.terms]
        omitted = equation.omitted
        functions = [shortened(printable(name), 60) for name in model.figures.absorbed]
    return {
        "target": shortened(printable(left), 60),
        "terms": terms,
        "functions": functions,
        "omitted": omitted,
        "legend": legend(model),
    }
