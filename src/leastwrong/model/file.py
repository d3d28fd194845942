"""The saved model: strict JSON that holds aggregates, and is parsed but never run."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np

from leastwrong.atomic import PathLike, locked, replacing
from leastwrong.design.expression import FUNCTIONS, OPERATORS, Expr
from leastwrong.errors import LeastwrongError
from leastwrong.model.fitted import Fitted, Record
from leastwrong.wording import printable, quoted

FORMAT, VERSION = "leastwrong-model", 2
MOST_BYTES = 2_000_000_000
_NODES = {*FUNCTIONS, *OPERATORS, "column", "flag", "blank", "category", "number", "power", ":"}
_SAVED = [field.name for field in fields(Fitted) if field.metadata.get("saved", True)]
# For the program, so not laid out for reading.
_ENGINE = ("predictor", "moments", "tilted", "additions", "files")


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, so that a change of layout or line ends does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()


def _encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError


def _decoded(kind: Any, value: Any) -> Any:
    if kind is Record:
        return Record(value)
    return np.array(value, np.int64 if np.dtype[np.int64] in get_args(kind) else np.float64)


def encode(model: Fitted) -> bytes:
    saved = {name: getattr(model, name) for name in _SAVED}
    content = msgspec.json.decode(msgspec.json.encode(saved, enc_hook=_encoded))
    head = {"format": FORMAT, "format_version": VERSION, "checksum": _checksum(content)}
    lines = []
    for key, value in (head | content).items():
        text = msgspec.json.encode(value)
        text = (
            text if key in _ENGINE else msgspec.json.format(text, indent=2).replace(b"\n", b"\n  ")
        )
        lines.append(b'  "%s": %s' % (key.encode(), text))
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def save(model: Fitted, path: PathLike) -> None:
    text = encode(model)
    may_lose_rows = model.additions and os.path.isfile(path)
    with locked(path) if may_lose_rows else nullcontext():
        if may_lose_rows:
            _check_nothing_is_lost(model, path)
        with replacing(path) as stream:
            stream.write(text)


def _check_nothing_is_lost(model: Fitted, path: PathLike) -> None:
    """Another update of the same fit may have been saved there meanwhile."""
    try:
        saved = load(path).additions
    except LeastwrongError:  # nothing there can be lost
        return
    if saved[:1] == model.additions[:1] and saved != model.additions[: len(saved)]:
        raise LeastwrongError(
            f"{printable(str(path))} has had an update that this model lacks, and saving over it "
            "would lose those rows. Load it and repeat this update, or delete it first."
        )


def load(path: PathLike) -> Fitted:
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


def decode(text: bytes, name: str) -> Fitted:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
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
            content = _from_version_1(content)
        kinds = get_type_hints(Fitted)
        model = Fitted(
            **{k: msgspec.convert(content[k], kinds[k], dec_hook=_decoded) for k in _SAVED}
        )
        _check(model)
    except (
        ValueError,
        TypeError,
        LookupError,
        StopIteration,
        RecursionError,
        OverflowError,
    ) as error:
        raise _damaged(name, printable(str(error))[:100]) from None
    return model


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    plan = content["predictor"]["design"]["plan"]
    plan["keeps_blanks"] = bool(plan["fills"])  # only chosen features were ever filled
    if levels := (content["moments"] or {}).get("levels"):
        levels["rows"] = [levels.pop("counts")]
    absent = dict.fromkeys(("holdout_refused", "identity", "tilted"))
    return content | absent | {"additions": [], "files": []}


def _damaged(name: str, cause: str) -> LeastwrongError:
    return LeastwrongError(
        f"The model {name} is damaged: {cause}. Restore a copy, or fit it again."
    )


def _check(model: Fitted) -> None:
    predictor, plan = model.predictor, model.predictor.plan

    def check(expr: Expr) -> None:
        if expr.op not in _NODES or (expr.op == "power" and not 0 < expr.value < 100):
            raise ValueError(f"a term uses {quoted(expr.op)}")
        for argument in expr.args:
            check(argument)

    for term in (*plan.terms, *plan.targets):
        check(term)
    size, dense = predictor.design.size, len(plan.dense)
    shapes = (
        predictor.coefficients.shape,
        predictor.shift.origin.shape,
        predictor.shift.exponent.shape,
    )
    if shapes != ((size,), (dense,), (dense,)) or not set(plan.inputs) <= plan.by_name.keys():
        raise ValueError("its parts do not match")
