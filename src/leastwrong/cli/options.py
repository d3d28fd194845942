"""Options that several commands share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
level_option = click.option(
    "--level",
    default=0.95,
    show_default=True,
    help="The share of new rows that a range should hold.",
)

_READING = [
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    click.option(
        "--encoding", metavar="NAME", help="The text encoding, if it is not a Western one."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        help="Day, month or year first.",
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="VALUE|none",
        help="Read this as a blank; none keeps -999, and NA among words, as typed.",
    ),
]


def reading_options[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(_READING):
        command = option(command)
    return command


@contextmanager
def working_on(
    tables: Iterable[str], outputs: Iterable[str | None] = (), also: Iterable[str] = ()
) -> Iterator[None]:
    """Refuse outputs that would overwrite the tables or `also`, and show progress in long reads."""
    from leastwrong.atomic import check_outputs
    from leastwrong.tables.paths import expand
    from leastwrong.tables.progress import showing_progress

    if outputs := [path for path in outputs if path]:
        check_outputs(outputs, [*(expand(paths) if (paths := list(tables)) else ()), *also])
    with showing_progress():
        yield


def print_json(content: dict[str, Any]) -> None:
    import json

    click.echo(json.dumps(content, indent=2, allow_nan=False))
