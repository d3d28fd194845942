"""`leastwrong update`"""

from __future__ import annotations

from typing import Any

import click

from leastwrong.cli.options import json_option, print_json, reading_options, working_on


@click.command(short_help="Add new rows to a saved model.")
@click.argument("path", metavar="MODEL.json")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@reading_options
@json_option
def update(path: str, tables: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    """Add the rows of TABLE to a saved model, without the old ones, and replace its file.

    \b
    Example:
      leastwrong update model.json today.csv
    """
    from leastwrong.api import load

    model = load(path)
    with working_on(tables, [path]):
        model = model.update(list(tables), **reading)
    model.save(path)
    if as_json:
        print_json(model.to_dict())
    else:
        from leastwrong.show.terminal import fit_text

        click.echo(fit_text(model))
