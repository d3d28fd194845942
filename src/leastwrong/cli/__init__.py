"""The `leastwrong` command. Each subcommand imports the library only when it runs."""

import gc
import os
import signal
import sys
from typing import Any

import click

from leastwrong.cli.explain import explain
from leastwrong.cli.explore import explore
from leastwrong.cli.export import export
from leastwrong.cli.fit import fit
from leastwrong.cli.predict import predict
from leastwrong.cli.score import score
from leastwrong.cli.update import update
from leastwrong.errors import LeastwrongError
from leastwrong.wording import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except LeastwrongError as error:
            raise click.ClickException(printable(str(error))) from None
        except MemoryError:
            raise click.ClickException(
                "There is not enough memory. Use fewer columns or terms."
            ) from None
        except BrokenPipeError:
            raise  # the reader has seen enough, and Click ends quietly
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or flushing at exit fails once more
            raise click.ClickException(
                printable(f"{error}. Check the disk and the output.")
            ) from None
        return result


@click.group(
    cls=_Commands,
    commands=[fit, predict, score, update, export, explore, explain],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="leastwrong")
def commands() -> None:
    """Predict a number from a table, and learn how wrong the prediction will be.

    \b
    Example:
      leastwrong fit sales.csv -y cones --save model.json
      leastwrong predict model.json temp=30
    """


def main() -> None:
    # Ending by an exception lets a half-written output be removed.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) == signal.SIG_DFL:  # nohup ignores hang-ups
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # imports make many lasting objects, which the default keeps searching
    commands(prog_name="leastwrong")
