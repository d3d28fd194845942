"""`leastwrong explain`"""

import click

_NOTATIONS = {"hat": "LaTeX, ŷ", "theta": "LaTeX, h_θ"}


@click.command(short_help="Say what a term means, with its formula and an example.")
@click.argument("words", nargs=-1, metavar="[TERM]")
@click.option(
    "--latex",
    "notation",
    type=click.Choice(list(_NOTATIONS), case_sensitive=False),
    help="Print only the formula, as LaTeX: hat writes a prediction as ŷ, and theta as h_θ(x).",
)
def explain(words: tuple[str, ...], notation: str | None) -> None:
    """Explain TERM in plain words. With no TERM, list them all.

    \b
    Example:
      leastwrong explain learning rate
      leastwrong explain mse --latex theta
    """
    from leastwrong.show import glossary
    from leastwrong.show.layout import wrapped

    if notation:
        if not words:
            raise click.UsageError("--latex needs a term, such as: explain mse --latex hat")
        click.echo(glossary.latex(" ".join(words), notation))
        return
    if not words:
        terms = ", ".join(e.term.replace(" ", "\xa0") for e in glossary.ENTRIES.values())
        lines = ["Run 'leastwrong explain TERM' for any of these:", "", *wrapped(terms, "  ")]
    else:
        entry = glossary.look_up(" ".join(words))
        lines = [entry.term, "", *wrapped(entry.definition, "  "), ""]
        facts = {"Formula": entry.formula, "Example": entry.example}
        for name, text in (facts | {"Also for": ", ".join(entry.aliases)}).items():
            lines += wrapped(text, f"  {name:<12}")
        for kind, text in glossary.notations(entry).items():  # unwrapped, to be copied
            lines.append(f"  {_NOTATIONS[kind]:<12}{text}")
    click.echo("\n".join(lines))
