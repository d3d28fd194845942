"""`leastwrong score`"""

from typing import Any

import click

from leastwrong.cli.options import (
    json_option,
    level_option,
    print_json,
    reading_options,
    working_on,
)


@click.command(short_help="Check a model on rows whose answers are known.")
@click.argument("path", metavar="MODEL.json")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option("--by", metavar="COLUMN", help="Give the figures for each value of this column too.")
@level_option
@reading_options
@json_option
def score(
    path: str, tables: tuple[str, ...], by: str | None, level: float, as_json: bool, **reading: Any
) -> None:
    """Report the miss, the bias and the ranges' coverage on TABLE, beside what was promised.

    \b
    Example:
      leastwrong score model.json last_month.csv
    """
    from leastwrong.loading import load

    with working_on(tables):
        result = load(path).score(list(tables), level=level, by=by, **reading)
    if as_json:
        print_json(result)
    else:
        from leastwrong.show.scores import score_text

        click.echo(score_text(result))
