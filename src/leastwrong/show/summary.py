"""A model as text, for Python."""

from __future__ import annotations

from leastwrong.model.fitted import Fitted
from leastwrong.show.equation import equation_text
from leastwrong.show.measures import Measure
from leastwrong.show.terminal import fit_text
from leastwrong.wording import counted


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook, without `print`."""

    def __repr__(self) -> str:
        return str(self)


def summary(model: Fitted) -> Summary:
    return Summary(fit_text(model, details=True))


def brief(model: Fitted) -> str:
    """One line."""
    target = Measure.of_target(model.predictor.plan)
    terms = counted(len(model.coefficients), "term")
    facts = [equation_text(model, 3) or f"{target.name} from {terms}", counted(model.rows, "row")]
    if model.holdout_rmse is None:
        facts.append(f"misses them by {target.change(model.rmse)}")
    else:
        facts.append(f"misses new ones by {target.change(model.holdout_rmse)}")
    if model.descent and model.descent.outcome != "converged":
        facts.append("not converged")
    if model.notes:
        facts.append(counted(len(model.notes), "note"))
    return f"<Model {'; '.join(facts)}>".replace("\xa0", " ")
