"""The glossary, and everything else that is written as LaTeX."""

import re

import pytest
from latex2mathml.converter import convert

import leastwrong as lw
from leastwrong.show.glossary import ENTRIES, latex, look_up, notations


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_every_entry_is_whole_and_answers_to_its_names(entry):
    assert all(look_up(name.upper()) is entry for name in (entry.term, *entry.aliases))
    assert entry.definition.endswith(".") and entry.example.endswith(".")
    for formula in notations(entry).values():
        assert "\\" not in convert(formula)  # an unknown command would be left as it is


@pytest.mark.parametrize("term", ["RSS", "MSE", "update rule"])
def test_both_notations(term, run):
    assert r"\hat{y}_i" in latex(term) and r"h_\theta(x^{(i)})" in latex(term, "theta")
    assert run("explain", term, "--latex", "theta").stdout == latex(term, "theta") + "\n"


def test_explain(run):
    said = run("explain", "Learning", "Rate").stdout
    assert said.startswith("learning rate\n") and "Formula" in said and "Example" in said
    listing = run("explain").stdout
    assert all(entry.term in listing for entry in ENTRIES.values())
    refused = run("explain", "gradiant")
    assert refused.exit_code == 1 and "Did you mean 'gradient'?" in refused.stderr
    with pytest.raises(lw.LeastwrongError, match="no formula in the theta notation"):
        latex("AIC", "theta")


def test_the_equation(ice_cream):
    model = lw.fit(ice_cream, "cones")
    assert model.latex() == r"\widehat{\text{cones}} = -43.8 + 7.92 \cdot \text{temp}"
    assert repr(model.coefficients["temp"]) in model.export("latex")


def test_arithmetic_keeps_its_meaning():
    rows = {"a": [1, 2, 4, 7], "b": [3, 1, 2, 2]}
    rows["y"] = [2e-9 * (a - (b + 1)) ** 2 / a for a, b in zip(rows["a"], rows["b"], strict=True)]
    assert lw.fit(rows, formula="y ~ I((a - (b + 1))^2 / a) - 1").latex() == (
        r"\widehat{\text{y}} = 2 \times 10^{-9} \cdot \frac{{\left(\text{a} - "
        r"\left(\text{b} + 1\right)\right)}^{2}}{\text{a}}"
    )


def test_names_stay_text(table_kind, fitted):
    written = fitted(table_kind).latex()
    assert not re.search(r"\\text\{[^}]*[\\$%&#_^~{]", written)
    plain = re.sub(r"\\[{}$%#&_]|\n  &|\{\} &", "", written)
    assert plain.count("{") == plain.count("}") and not re.search(r"[$%#&]|\\alpha", plain)
