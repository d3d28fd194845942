"""`leastwrong export`"""

import click


@click.command(short_help="Write a model as a formula to paste elsewhere.")
@click.argument("path", metavar="MODEL.json")
@click.option(
    "--to",
    required=True,
    type=click.Choice(["excel", "sql", "python", "latex"], case_sensitive=False),
    help="The language of the formula.",
)
def export(path: str, to: str) -> None:
    """Print a formula that gives the model's predictions without leastwrong.

    Only the formula goes to standard output. How to use it goes to standard error.

    \b
    Example:
      leastwrong export model.json --to excel
      leastwrong export model.json --to python > cones.py
    """
    from leastwrong.loading import load_one
    from leastwrong.show.export import hints
    from leastwrong.show.layout import wrapped

    model = load_one(path, "export")
    # As UTF-8 whatever the locale, since a replaced letter would change a level.
    click.echo(model.export(to).encode())
    for hint in hints(model, to):
        click.echo("\n".join(wrapped(hint)), err=True)
