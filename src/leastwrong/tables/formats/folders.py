"""A file in a folder called `region=west` has a column `region`, as Hive and Spark write them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from leastwrong.tables.column import Column
from leastwrong.tables.formats.source import Chunk, Source
from leastwrong.tables.inputs import Input

_BLANK = "__HIVE_DEFAULT_PARTITION__"
_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"


@dataclass(frozen=True)
class _InFolder:
    source: Any
    constants: Mapping[str, pl.Series]  # of one cell each

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "source":  # as while it is being unpickled
            raise AttributeError(name)
        return getattr(self.source, name)

    @property
    def names(self) -> Sequence[str]:
        return [*self.source.names, *self.constants]

    def chunks(self, names: Sequence[str], numbers: Mapping[str, Column]) -> Iterator[Chunk]:
        own = [name for name in names if name not in self.constants]
        quick = {name: column for name, column in numbers.items() if name in own}
        return (self._completed(chunk, names) for chunk in self.source.chunks(own, quick))

    def sample(self, rows: int) -> tuple[list[Chunk], int]:
        chunks, count = self.source.sample(rows)
        return [self._completed(chunk, self.names) for chunk in chunks], count

    def split(self) -> Sequence[_InFolder]:
        return [replace(self, source=part) for part in self.source.split()]

    def without_totals(self) -> _InFolder:
        return replace(self, source=self.source.without_totals())

    def _completed(self, chunk: Chunk, names: Sequence[str]) -> Chunk:
        wanted = (name for name in names if name in self.constants)
        added = {name: self.constants[name].new_from_index(0, chunk.size) for name in wanted}
        return replace(chunk, cells={**chunk.cells, **added})


def _settings(file: Input) -> dict[str, str | None]:
    folders = file.content.parts[-2::-1] if isinstance(file.content, Path) else ()
    pairs = [unquote(f).split("=", 1) for f in takewhile(lambda f: "=" in f[1:], folders)]
    return {name: None if value == _BLANK else value for name, value in reversed(pairs)}


def with_folder_columns(sources: list[Source], files: Sequence[Input]) -> list[Source]:
    if not any(settings := list(map(_settings, files))):
        return sources
    columns = {}
    for name in dict.fromkeys(name for own in settings for name in own):
        cells = pl.Series([own.get(name) for own in settings], dtype=pl.String)
        # Beside typed columns, digits would be labels. Here they had no way to be numbers.
        is_typed = sources[0].typed and cells.str.contains(_NUMBER).all()
        columns[name] = cells.cast(pl.Float64) if is_typed else cells
    return [
        _InFolder(source, {n: cells[[at]] for n, cells in columns.items() if n not in source.names})
        for at, source in enumerate(sources)
    ]
