"""`leastwrong update`"""

import os
from contextlib import nullcontext
from typing import Any

import click

from leastwrong.cli.options import json_option, print_json, reading_options, working_on


@click.command(short_help="Add new rows to a saved model.")
@click.argument("path", metavar="MODEL.json")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option("--again", is_flag=True, help="Add the rows even if the model has already had them.")
@reading_options
@json_option
def update(path: str, tables: tuple[str, ...], again: bool, as_json: bool, **reading: Any) -> None:
    """Add the rows of TABLE to a saved model, without the old ones, and replace its file.

    \b
    Example:
      leastwrong update model.json today.csv
    """
    from leastwrong.atomic import locked
    from leastwrong.loading import load_one

    # Without a model there is nothing to guard, and loading says so.
    with locked(path) if os.path.isfile(path) else nullcontext():
        model = load_one(path, "update")
        with working_on(tables, [path]):
            model = model.update(list(tables), again=again, **reading)
        model.save(path)
    if as_json:
        print_json(model.to_dict())
    else:
        from leastwrong.show.terminal import fit_text

        click.echo(fit_text(model))
