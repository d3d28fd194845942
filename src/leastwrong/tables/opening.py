"""Open whatever the user passed as a table, importing only what that kind needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from leastwrong.errors import LeastwrongError, NoSuchColumnError, RowError
from leastwrong.tables.arrays import open_array, with_columns
from leastwrong.tables.beside import check_row_order
from leastwrong.tables.column import AS_FOUND, Column, Reading
from leastwrong.tables.forms import is_array, is_dask, is_file_object, paths_in
from leastwrong.tables.table import Misjudged, Table


def open_table(
    data: Any,
    reading: Reading = AS_FOUND,
    known: Sequence[Column] = (),
    lenient: bool = False,
    beside: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
) -> Table:
    """`known` are a model's columns. `beside` are more columns, each given as its own array."""
    paths = paths_in(data)
    if (paths or is_file_object(data)) and beside:
        raise LeastwrongError(
            "With a file, the target and the weights are columns in it. Give their names."
        )
    if beside or isinstance(data, Mapping):
        check_row_order(data, beside or {})
    if is_dask(data) or scheduler:
        from leastwrong.tables.distributed import open_distributed

        return open_distributed(paths or data, reading, known, beside or {}, scheduler)
    if paths:
        from leastwrong.tables.files import open_files

        return open_files(paths, reading, known, lenient)
    if is_file_object(data):
        from leastwrong.tables.files import open_file_object

        return open_file_object(data, reading, known, lenient)
    if is_array(data):
        if reading is not AS_FOUND and reading != AS_FOUND:
            raise LeastwrongError(
                "An array is taken as given, so it has no reading options. Drop them."
            )
        return with_columns(open_array(data, known), beside or {})
    from leastwrong.tables.frames import open_frame

    if reading.sheet or reading.encoding:
        raise LeastwrongError(
            "A frame has no sheet or encoding. Drop that option, or pass the file's path."
        )
    return open_frame(data, known, lenient, reading, beside)


def reading_from[T](table: Table, job: Callable[[Table], T]) -> T:
    """Do a job on a table: again if its sample misled, and with faulty rows named for people."""
    while True:
        try:
            return job(table)
        except Misjudged as revision:
            table = revision.table
        except NoSuchColumnError as error:
            if not table.guessed_encoding:
                raise
            raise LeastwrongError(
                f"{error} The file was taken for Windows-1252: if its names are garbled, "
                "give the right --encoding."
            ) from None
        except RowError as error:
            raise error.at(table.locate([error.position])[0]) from None
