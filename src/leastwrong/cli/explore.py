"""`leastwrong explore`"""

from typing import Any

import click

from leastwrong.cli.options import reading_options, working_on


@click.command(short_help="Drag a line, watch gradient descent and predict, in the browser.")
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@click.option("-y", "--target", metavar="COLUMN", help="The column to predict.")
@click.option("-x", "--feature", multiple=True, metavar="COLUMN", help="The column to go by.")
@click.option("-o", "--output", metavar="FILE.html", help="Write the page here; do not open it.")
@reading_options
def explore(
    tables: tuple[str, ...],
    target: str | None,
    feature: tuple[str, ...],
    output: str | None,
    **reading: Any,
) -> None:
    """Open an interactive page about two columns of TABLE, or about an ice cream stand.

    The page is one file, and works offline.

    \b
    Example:
      leastwrong explore
      leastwrong explore sales.csv -y cones -x temp -o sales.html
    """
    import tempfile
    import webbrowser
    from pathlib import Path

    from leastwrong.errors import LeastwrongError
    from leastwrong.exploring import study
    from leastwrong.show.explorer.page import save_page
    from leastwrong.wording import printable

    if len(feature) > 1:
        raise LeastwrongError("The explorer draws one column against another. Give -x once.")
    with working_on(tables, [output]):
        scene = study(list(tables) or None, target, next(iter(feature), None), **reading)
    # The page holds rows of the table, so it goes in a folder that only its owner can read.
    path = Path(output or Path(tempfile.mkdtemp(prefix="leastwrong-"), "explorer.html"))
    save_page(scene, path)
    click.echo(f"Wrote {printable(str(path))}", err=True)
    if not output and not webbrowser.open(path.as_uri()):
        click.echo("No browser could be started. Open that file in one.", err=True)
