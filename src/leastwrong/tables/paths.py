"""The files that paths, folders and globs stand for."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from leastwrong.atomic import PathLike
from leastwrong.errors import LeastwrongError
from leastwrong.wording import printable

_TABLE_NAME = re.compile(
    r"(?i)\.(csv|tsv|tab|dat|data|txt|parquet|pq|feather|arrow|jsonl|ndjson|json|xls[xmb]?|ods)"
    r"(\.(gz|bz2|xz|zst|zip))?$"
)
_HIDDEN = (".", "_", "~$")  # also Spark's _SUCCESS, and the lock file of an open workbook


def expand(paths: Sequence[PathLike]) -> list[Path]:
    """Each file once, in a repeatable order."""
    found: dict[str, Path] = {}
    for given in paths:
        for path in _matches(os.fspath(given)):
            for file in _tables_in(path) if path.is_dir() else [path]:
                found.setdefault(os.path.realpath(file), file)
    if not found:
        raise LeastwrongError("No table was given. Name a file, a folder or a pattern.")
    return list(found.values())


def _matches(given: str) -> list[Path]:
    path = given if os.path.exists(given) else os.path.expanduser(given)
    if given == "-" or os.path.exists(path):
        return [Path(path)]
    if "://" in given:
        raise LeastwrongError(f"{printable(given)} is not a local file. Download it first.")
    if "\0" not in path and (matches := sorted(glob.glob(path, recursive=True))):
        return [Path(match) for match in matches]
    from difflib import get_close_matches

    folder, name = os.path.split(path)
    near = get_close_matches(name, glob.glob("*", root_dir=folder or None), n=1, cutoff=0.8)
    advice = (
        f"Did you mean {printable(os.path.join(folder, near[0]))}?" if near else "Check the path."
    )
    raise LeastwrongError(f"There is no file {printable(given)}. {advice}")


def tables_among[P: PurePath](paths: Iterable[P]) -> list[P]:
    """Of the files in a folder or an archive, by their names within it."""
    named = [path for path in paths if _TABLE_NAME.search(path.name)]
    shown = [path for path in named if not any(part.startswith(_HIDDEN) for part in path.parts)]
    # Beside real tables, these are a read-me, or a description or model of the data.
    return [path for path in shown if path.suffix.lower() not in (".txt", ".json")] or shown


def _tables_in(folder: Path) -> list[Path]:
    inside = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [folder / path for path in tables_among(inside)]
    if not files:
        raise LeastwrongError(
            f"The folder {printable(str(folder))} holds no CSV, Parquet or spreadsheet file. "
            "Name the files themselves."
        )
    return files
