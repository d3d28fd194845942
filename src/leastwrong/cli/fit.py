"""`leastwrong fit`"""

from collections.abc import Callable
from typing import Any

import click

from leastwrong.cli.options import json_option, print_json, reading_options, working_on
from leastwrong.errors import DivergenceError, LeastwrongError


def _or_auto(kind: Callable[[str], float]) -> Callable[[Any], Any]:
    def convert(text: Any) -> Any:
        try:
            return "auto" if str(text).lower() == "auto" else kind(text)
        except ValueError:
            raise ValueError(
                f"{text!r} is not a {'whole ' * (kind is int)}number, or auto."
            ) from None

    return convert


def _start(text: str) -> Any:
    """flat, zero, '0,1.5' or 'intercept=0,temp=1.5'."""
    if text.lower() in ("flat", "zero"):
        return text
    parts = [
        part.rpartition("=")
        for part in (text.split(",") if "," in text or "=" in text else text.split())
    ]
    try:
        values = [float(value) for _, _, value in parts]
    except ValueError:
        raise ValueError(
            "give flat, zero, numbers such as 0,1.5 or names such as temp=1.5."
        ) from None
    return (
        dict(zip((name.strip() for name, _, _ in parts), values, strict=True))
        if "=" in text
        else values
    )


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@click.command(short_help="Fit a table, and say how wrong the fit will be.")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option("-y", "--target", metavar="COLUMN", help="The column to predict.")
@click.option(
    "-x",
    "--feature",
    "features",
    multiple=True,
    metavar="COLUMN",
    help="A column to predict from. By default they are chosen for you.",
)
@click.option(
    "--formula", help="Instead of -y and -x: 'log(y) ~ a * b + poly(c, 2) + C(d) | firm'."
)
@click.option("--exclude", multiple=True, metavar="COLUMN", help="A column to leave out.")
@click.option(
    "--shape",
    type=_choice("auto", "line"),
    help="auto finds curves and pairs that predict better. It is the default with -y alone.",
)
@click.option("--degree", type=_or_auto(int), metavar="N|auto", help="Fit curves of this degree.")
@click.option(
    "--no-intercept",
    "intercept",
    flag_value=False,
    default=True,
    help="Make the line pass through zero.",
)
@click.option("--weights", metavar="COLUMN", help="Each row's precision.")
@click.option("--counts", metavar="COLUMN", help="How many times each row occurred.")
@click.option(
    "--solver", type=_choice("exact", "descent"), help="How to find the line.  [default: exact]"
)
@click.option(
    "--method",
    type=_choice("auto", "plain", "momentum", "conjugate", "minibatch"),
    metavar="NAME",
    help="The descent: auto, plain, momentum, conjugate or minibatch.",
)
@click.option(
    "--rate", type=float, metavar="R", help="Each step is this times the gradient of MSE."
)
@click.option("--steps", type=int, metavar="N", help="The most steps to take.  [default: 10000]")
@click.option(
    "--scale",
    type=_choice("standard", "center", "none"),
    help="What a descent does to the features first.",
)
@click.option(
    "--start",
    type=_start,
    metavar="LINE",
    help="flat, zero, or the intercept and slopes: 0,1.5 or temp=1.5.",
)
@click.option("--batch-size", type=int, metavar="N", help="Rows in a minibatch.  [default: 32]")
@click.option("--trace", metavar="FILE.csv", help="Write every step of the descent.")
@click.option(
    "--ridge", type=_or_auto(float), metavar="A|auto", help="Penalise the squares of the slopes."
)
@click.option(
    "--lasso",
    type=_or_auto(float),
    metavar="A|auto",
    help="Penalise their sizes, which sets some to zero.",
)
@click.option(
    "--holdout",
    type=_choice("auto", "none", "loo", "kfold"),
    default="auto",
    help="How to test on unseen rows.",
)
@click.option("--time", metavar="COLUMN", help="Test forward in the order of this column.")
@click.option("--horizon", type=int, metavar="N", help="How many steps ahead a forecast is needed.")
@click.option(
    "--holidays", metavar="COUNTRY", help="Allow for its public holidays: US, GB-SCT, Germany."
)
@click.option(
    "--groups",
    multiple=True,
    metavar="COLUMN",
    help="Rows that belong together: hold out whole groups, and cluster the errors.",
)
@click.option("--by", metavar="COLUMN", help="Fit a model apart for each value of this column.")
@click.option(
    "--robust", is_flag=True, help="Give less weight to wild rows, such as typing errors."
)
@click.option(
    "--errors",
    type=_choice("classical", "hc1", "hc3", "clustered"),
    help="The kind of standard error.",
)
@click.option(
    "--interval",
    type=_choice("auto", "classical"),
    help="classical always gives the t interval.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Spread the files over this Dask cluster.")
@reading_options
@click.option("--save", metavar="MODEL.json", help="Save the model, for predict.")
@click.option("--report", metavar="FILE.html", help="Write a page to send to someone.")
@click.option("--details", is_flag=True, help="Show the full table of statistics.")
@json_option
def fit(
    tables: tuple[str, ...],
    features: tuple[str, ...],
    trace: str | None,
    save: str | None,
    report: str | None,
    details: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict one column of TABLE from the others, by a line or a shape that does better.

    TABLE is a CSV, text, Parquet or spreadsheet file, a folder or glob of them, or - for
    standard input.

    \b
    Example:
      leastwrong fit sales.csv -y cones -x temp --save model.json
    """
    from leastwrong import fitting

    if trace and options["solver"] == "exact":
        raise LeastwrongError("--trace records a gradient descent. Use it with --solver descent.")
    if options["by"] is not None and (report or trace):
        raise LeastwrongError("--report and --trace are for one model. Drop them, or --by.")
    if trace:
        options["solver"] = "descent"
    with working_on(tables, (save, report, trace)):
        try:
            model: Any = fitting.fit(list(tables), features=features or None, **options)
        except DivergenceError as error:
            if trace:
                error.trace.save(trace)
            raise
    if report:
        from leastwrong.show.report import write_report

        write_report(model, report)
    if trace and model.trace is not None:
        model.trace.save(trace)
    if save:
        model.save(save)
    if as_json:
        print_json(model.to_dict())
    elif options["by"] is not None:
        from leastwrong.show.collection import collection_text

        click.echo(collection_text(model.collection, details))
    else:
        from leastwrong.show.terminal import fit_text

        click.echo(fit_text(model, details=details))
