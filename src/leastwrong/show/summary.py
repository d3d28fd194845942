"""A model as text, for Python."""

from leastwrong.results.result import Result
from leastwrong.show.equation import equation_text
from leastwrong.show.terminal import fit_text
from leastwrong.wording import counted


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook, without `print`."""

    def __repr__(self) -> str:
        return str(self)


def summary(model: Result) -> Summary:
    return Summary(fit_text(model, details=True))


def brief(model: Result) -> str:
    """One line."""
    figures, target = model.figures, model.predictor.plan.target_measure
    terms = counted(len(figures.coefficients), "term")
    facts = [equation_text(model, 3) or f"{target.name} from {terms}", counted(figures.rows, "row")]
    if figures.holdout_rmse is None:
        facts.append(f"misses them by {target.change(figures.rmse)}")
    else:
        facts.append(f"misses new ones by {target.change(figures.holdout_rmse)}")
    if figures.stopped_short:
        facts.append("not converged")
    if model.remarks.notes:
        facts.append(counted(len(model.remarks.notes), "note"))
    return f"<Model {'; '.join(facts)}>".replace("\xa0", " ")
