"""What each feature does to the prediction, in its own units, and which matter most."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.inference.effects import FittedEffects
from leastwrong.results.result import Result, line_of, shaped_of
from leastwrong.show.dust import DUST
from leastwrong.terms.term import Term
from leastwrong.wording import printable

if TYPE_CHECKING:
    from leastwrong.prediction.shaped import ShapedPredictor


@dataclass(frozen=True)
class Effect:
    name: str
    words: str  # "+8.08 per unit"
    influence: str  # the spread of what it adds to the predictions, in the target's units
    share: float | None  # of the largest influence; None where the model holds no spreads


@np.errstate(all="ignore")
def effects(model: Result, most: int) -> tuple[list[Effect], int]:
    """The `most` that move the predictions furthest, and how many have any effect."""
    if (shaped := shaped_of(model)) is not None:
        return _of_shape(shaped, most)
    fit, domain = FittedEffects(line_of(model), model.moments), line_of(model).domain
    terms, sizes = fit.terms, fit.deviations()
    if domain is not None:
        sizes[sizes < DUST * domain.sd[-1]] = 0
    count = int(np.count_nonzero(sizes))
    products = [_subjects(term) for term in terms if len(term.parts) > 1]
    found = []
    for j in np.argsort(-sizes, kind="stable")[: min(most, count)].tolist():
        name, words = printable(terms[j].subject), terms[j].effect(fit)
        if any(_subjects(terms[j]) < subjects for subjects in products):
            words += ", before its interactions"
        if domain is None:
            found.append(Effect(name, words, "", None))
        else:
            influence = fit.change(float(sizes[j])).removeprefix("+")
            found.append(Effect(name, words, influence, float(sizes[j] / sizes.max())))
    return found, count


def _of_shape(predictor: ShapedPredictor, most: int) -> tuple[list[Effect], int]:
    from leastwrong.show import shape_words

    shape, found = predictor.shape, []
    pieces = [piece for piece in shape_words.ranked(shape) if piece.deviation]
    for piece in pieces[:most]:
        name, words = shape_words.subject(shape, piece), shape_words.piece_words(predictor, piece)
        influence = predictor.plan.target_measure.change(shape_words.influence(shape, piece))
        found.append(Effect(name, words, influence, piece.deviation / pieces[0].deviation))
    return found, len(pieces)


def _subjects(term: Term) -> set[str]:
    """One column may be a different kind of term alone than it is in a product."""
    return {part.subject for part in term.parts}
