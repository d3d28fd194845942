"""A model as a notebook shows it: a compact summary that takes the notebook's own colours."""

from leastwrong.results.result import Result
from leastwrong.show.content import describe
from leastwrong.show.pages import render, typeset

_TERMS = 8
_EFFECTS = 8


def model_html(model: Result) -> str:
    content, equation = describe(model, _EFFECTS), typeset(model, _TERMS)
    return render("notebook.html", content=content, equation=equation)
