"""The saved model: strict JSON that holds aggregates, and is parsed but never run."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from leastwrong.atomic import PathLike, locked, replacing
from leastwrong.errors import LeastwrongError
from leastwrong.results.result import History, Result, StoredResult
from leastwrong.saving import schema
from leastwrong.saving.reading import result_of
from leastwrong.wording import printable

if TYPE_CHECKING:
    from leastwrong.results.collection import Collection

FORMAT, VERSION = "leastwrong-model", 2
MOST_BYTES = 2_000_000_000
# What content that is signed but makes no sense can raise.
_NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, MemoryError)


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, so that a change of layout or line ends does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()


def encode(model: Result) -> bytes:
    from leastwrong.saving.writing import file_of

    return _encoded(file_of(model))


def encode_collection(collection: Collection) -> bytes:
    from leastwrong.saving.collections import saved_collection

    return _encoded(saved_collection(collection))


def save_collection(collection: Collection, path: PathLike) -> None:
    text = encode_collection(collection)
    with replacing(path) as stream:
        stream.write(text)


def _encoded(record: msgspec.Struct) -> bytes:
    content = msgspec.json.decode(msgspec.json.encode(record, enc_hook=np.generic.item))
    head = {"format": FORMAT, "format_version": VERSION, "checksum": _checksum(content)}
    lines = []
    for key, value in (head | content).items():
        text = msgspec.json.encode(value)
        if key in schema.Readable.__struct_fields__:
            text = msgspec.json.format(text, indent=2).replace(b"\n", b"\n  ")
        lines.append(b'  "%s": %s' % (key.encode(), text))
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def save(model: Result, path: PathLike) -> None:
    text = encode(model)
    may_lose_rows = model.history.additions and os.path.isfile(path)
    with locked(path) if may_lose_rows else nullcontext():
        if may_lose_rows:
            _check_nothing_is_lost(model.history, path)
        with replacing(path) as stream:
            stream.write(text)


def _check_nothing_is_lost(history: History, path: PathLike) -> None:
    """Another update of the same fit may have been saved there meanwhile."""
    try:
        there = load(path)
    except LeastwrongError:  # nothing there can be lost
        return
    saved = there.history.additions if isinstance(there, StoredResult) else ()
    ours = history.additions
    if saved[:1] == ours[:1] and saved != ours[: len(saved)]:
        raise LeastwrongError(
            f"{printable(str(path))} has had an update that this model lacks, and saving over it "
            "would lose those rows. Load it and repeat this update, or delete it first."
        )


def load(path: PathLike) -> StoredResult | Collection:
    name = printable(str(path))
    try:
        with Path(path).open("rb") as stream:
            start = stream.read(64)
            text = start + stream.read(MOST_BYTES) if b"{" in start else b"[]"
    except OSError as error:
        cause = (error.strerror or "").lower()
        raise LeastwrongError(
            f"Cannot read the model {name}: {cause}. Save one with fit --save."
        ) from None
    return decode(text, name)


def decode(text: bytes, name: str) -> StoredResult | Collection:
    try:
        content = json.loads(text)
    except ValueError, RecursionError:
        raise _damaged(name, "it is not whole JSON") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise LeastwrongError(f"{name} is not a leastwrong model. Save one with fit --save.")
    version, checksum = content.pop("format_version", None), content.pop("checksum", None)
    if isinstance(version, int) and version > VERSION:
        raise LeastwrongError(
            f"{name} has format version {version}, newer than the {VERSION} that this release "
            "reads. Upgrade leastwrong."
        )
    try:
        if version not in (1, VERSION) or checksum != _checksum(content):
            raise ValueError("it was changed after it was saved")
        if version == 1:
            from leastwrong.saving.format1 import migrated

            content = migrated(content)
        if "by" in content:
            from leastwrong.saving.collections import restored_collection

            return restored_collection(msgspec.convert(content, schema.Collection))
        return result_of(msgspec.convert(content, schema.File))
    except _NONSENSE as error:
        raise _damaged(name, printable(str(error))[:100]) from None


def _damaged(name: str, cause: str) -> LeastwrongError:
    return LeastwrongError(
        f"The model {name} is damaged: {cause}. Restore a copy, or fit it again."
    )
