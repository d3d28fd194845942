"""`leastwrong predict`"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from leastwrong.cli.options import level_option, reading_options, working_on
from leastwrong.errors import LeastwrongError

if TYPE_CHECKING:
    from leastwrong.model import Model
    from leastwrong.models import Models
    from leastwrong.prediction.new_rows import Make, Total
    from leastwrong.tables.batch import Batch
    from leastwrong.tables.table import Table


@click.command(short_help="Predict new rows, each with its range.")
@click.argument("path", metavar="MODEL.json")
@click.argument("rows", nargs=-1, metavar="[TABLE | NAME=VALUE...]")
@click.option("--ahead", type=int, metavar="N", help="Predict the next N times of every series.")
@click.option("--total", is_flag=True, help="End with the sum of the rows, and its own range.")
@level_option
@click.option(
    "--enough",
    type=float,
    metavar="SHARE",
    help="Add the amount that suffices for this share of rows, such as 0.9.",
)
@click.option(
    "--of",
    type=click.Choice(["row", "mean"], case_sensitive=False),
    default="row",
    help="mean gives the band of the line itself, not the range of a row.",
)
@click.option("--why", is_flag=True, help="Split each prediction into what each feature adds.")
@click.option("-o", "--output", metavar="FILE", help="Write a .csv, .tsv, .parquet or .xlsx file.")
@reading_options
@click.option(
    "--words", is_flag=True, help="Answer in sentences, as on a terminal, even into a pipe."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON list with an object for each row."
)
def predict(
    path: str,
    rows: tuple[str, ...],
    ahead: int | None,
    total: bool,
    level: float,
    enough: float | None,
    of: str,
    why: bool,
    output: str | None,
    words: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict each row of TABLE, or the one that you type, with a range that should hold.

    The result has the input's columns, then prediction, low, high and note. Into a pipe it is CSV.
    With --why, it ends with why_base and a column for each feature, which add up to the prediction.

    \b
    Example:
      leastwrong predict model.json temp=30
      leastwrong predict model.json --ahead 7 --total
      leastwrong predict model.json next_week.csv -o forecast.xlsx
    """
    from leastwrong.loading import load, load_one
    from leastwrong.model import Model
    from leastwrong.prediction.new_rows import beside_inputs, known_columns
    from leastwrong.tables.column import reading_of
    from leastwrong.tables.files import open_files
    from leastwrong.tables.pairs import open_pairs

    if bool(output) + words + as_json > 1:
        raise LeastwrongError("-o, --words and --json each choose the output. Give one of them.")
    if not rows and ahead is None:
        raise LeastwrongError("There is nothing to predict. Give a TABLE, NAME=VALUE or --ahead N.")
    given = {"--ahead": ahead is not None, "--total": total, "--why": why, "--of": of != "row"}
    for_one = [name for name, is_given in given.items() if is_given]
    model, reading = load_one(path, for_one[0]) if for_one else load(path), reading_of(options)
    typed = all("=" in row and not os.path.exists(row) for row in rows)
    known = known_columns(model.predictor, answers=False)
    with working_on(() if typed else rows, [output], also=[path]):
        table: Table | None = None
        if rows:
            table = (
                open_pairs(rows, reading, known)
                if typed
                else open_files(rows, reading, known, True)
            )
        if ahead is not None and isinstance(model, Model):
            from leastwrong.prediction.ahead import rows_ahead

            table = rows_ahead(model.predictor, ahead, table)
        frames = beside_inputs(
            model.predictor, table, *_making(model, level, enough, total, of, why)
        )
        if as_json:
            _print_rows(frames)
        elif words or (not output and sys.stdout.isatty()):
            from leastwrong.show.forecasts import forecast_lines

            plan = model.predictor.plan
            for line in forecast_lines(plan, frames, level, enough, why, total, of):
                click.echo(line)
        else:
            from leastwrong.tables.writing import write_table

            write_table(frames, output)


def _making(
    model: Model | Models, level: float, enough: float | None, total: bool, of: str, why: bool
) -> tuple[Make, Total | None]:
    from leastwrong.model import Model
    from leastwrong.prediction.new_rows import check_shares
    from leastwrong.results.forecasting import forecasting

    if not isinstance(model, Model):
        check_shares(level, enough)
        return partial(model.predictor.forecast, level=level, enough=enough), None
    make, last = forecasting(model, level, enough, total, of)
    return partial(_with_reasons, model, make) if why else make, last


def _with_reasons(model: Model, make: Make, batch: Batch) -> Batch:
    from leastwrong.inference.why import why

    made, parts = make(batch), why(model.predictor, model.moments, batch).values
    return replace(made, values={**made.values, **{f"why_{n}": parts[n] for n in parts}})


def _print_rows(frames: Iterable[Any]) -> None:
    opening = "["
    for frame in frames:
        if frame.height:
            sys.stdout.buffer.write((opening + frame.write_json()[1:-1]).encode())
            opening = ","
    sys.stdout.buffer.write(b"[]\n" if opening == "[" else b"]\n")
