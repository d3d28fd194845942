"""A model as a formula to paste somewhere else."""

from leastwrong.errors import check_choice, lowered
from leastwrong.results.result import Result
from leastwrong.show import latex
from leastwrong.show.equation import legend
from leastwrong.show.export.dialect import Dialect
from leastwrong.show.export.excel import Excel
from leastwrong.show.export.python import Python
from leastwrong.show.export.sql import Sql

_DIALECTS: dict[str, type[Dialect]] = {"excel": Excel, "sql": Sql, "python": Python}


def export(model: Result, to: str) -> str:
    check_choice("to", to := lowered(to), (*_DIALECTS, "latex"))
    return latex.equation(model, full=True) if to == "latex" else _DIALECTS[to](model).written()


def hints(model: Result, to: str) -> list[str]:
    """What someone who pastes it must know."""
    return legend(model) if to == "latex" else _DIALECTS[to](model).hints()
