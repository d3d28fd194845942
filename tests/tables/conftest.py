import numpy as np
import pytest

from leastwrong.tables import file_sample
from leastwrong.tables.batch import Levels, stack
from leastwrong.tables.column import Reading
from leastwrong.tables.files import open_files
from leastwrong.tables.formats import source
from leastwrong.tables.table import Misjudged


def _listed(cells):
    if isinstance(cells, Levels):
        return [cells.labels[code] if code >= 0 else None for code in cells.codes]
    return [None if np.isnan(value) else value for value in cells.tolist()]


@pytest.fixture(scope="session")
def contents():
    """A table's columns as lists, with None for a blank, starting again when it asks to."""

    def read(table, names=None):
        for _ in range(4):
            wanted = list(table.columns) if names is None else names
            try:
                batch = stack(list(table.batches(wanted)))
                return {name: _listed(batch[name]) for name in wanted}
            except Misjudged as again:
                table = again.table
        raise AssertionError("the table never settled")

    return read


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    """Save text or bytes as t.csv, and open that."""

    def save_and_open(content, known=(), lenient=False, **reading):
        path = tmp_path_factory.mktemp("table") / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_files([path], Reading(**reading), known, lenient)

    return save_and_open


@pytest.fixture
def large(monkeypatch):
    """Shrink the thresholds, so that a few thousand rows take the paths of a huge file."""
    monkeypatch.setattr(file_sample, "SMALL_BYTES", 1000)
    monkeypatch.setattr(file_sample, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(source, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(source, "PART_BYTES", 10_000)
