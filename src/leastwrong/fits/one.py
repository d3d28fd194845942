"""The way to one model that the options call for."""

from leastwrong.fits.single import fit_planned
from leastwrong.problems.options import Options
from leastwrong.results.result import Result
from leastwrong.tables.table import Table
from leastwrong.terms.planning import Planned


def fit_one(table: Table, planned: Planned, options: Options) -> Result:
    if options.robust and options.shape == "auto":
        from leastwrong.fits.robust import fit_robustly

        return fit_robustly(table, planned, options)
    return fit_planned(table, planned, options)
