"""Migrate the content of a format 1 file to format 2. It is JSON in and JSON out."""

import math
from typing import Any

type Json = Any

_FUNCTIONS = ("I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "sin", "cos")
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "negate": 3, "^": 4}


def migrated(old: Json) -> Json:
    predictor, statistics = old["predictor"], dict(old["statistics"] or {})
    statistics["f_statistic"] = statistics.pop("f", None)
    return old | {
        "holdout_refused": None,
        "statistics": statistics,
        "identity": None,
        "design": _design(predictor["design"]),
        "solution": _solution(predictor),
        "ranges": predictor["ranges"],
        "domain": predictor["low"]
        and predictor | {"relations": _by_column(predictor["relations"])},
        "covariance": _covariance(old),
        "sums": old["moments"] and _sums(old["moments"]),
        "tilted_sums": None,
        "files": [],
        "additions": [],
    }


def _by_column(rows: Json) -> Json:
    return rows and list(map(list, zip(*rows, strict=True)))


def _design(old: Json) -> Json:
    plan = old["plan"]
    [target] = plan["targets"]
    operation, _, arguments, _ = target
    is_log = operation == "log" and arguments[0][0] == "column"
    return plan | {
        "terms": [_term(term, plan["bases"]) for term in plan["terms"]],
        "target": _term(arguments[0] if is_log else target, {}),
        "scale": "log" if is_log else "plain",
        "keeps_blanks": bool(plan["fills"]),  # only chosen features were ever filled
        "levels": old["cells"],
        "first_levels": old["baselines"] or {},
    }


def _term(old: Json, bases: Json) -> Json:
    """Every node was [operation, column, arguments, value]."""
    operation, name, arguments, value = old
    terms = [_term(argument, bases) for argument in arguments]
    if operation == "number":
        return ["number", value]
    if operation == "category":
        return ["category", name, bool(value)]
    if operation == "power":
        return ["power", *terms, value, *bases[_label(arguments[0])]]
    if operation == ":":
        return ["product", *terms]
    if operation in _FUNCTIONS:
        return ["function", operation, *terms]
    if operation in _BINDING:
        return ["operation", operation, *terms]
    return [operation, name]  # a column, flag or blank


def _label(old: Json) -> str:
    """The key under which format 1 kept the centre and exponent of a value's powers."""
    operation, name, arguments, value = old
    if not arguments:
        return repr(float(value) + 0.0).removesuffix(".0") if operation == "number" else str(name)
    if operation in _FUNCTIONS:
        return f"{operation}({_label(arguments[0])})"

    def operand(inner: Json, brackets_a_tie: bool) -> str:
        looser = _BINDING.get(inner[0], math.inf) < _BINDING[operation] + brackets_a_tie
        return f"({_label(inner)})" if looser else _label(inner)

    if operation == "negate":
        return f"-{operand(arguments[0], True)}"
    sign = operation if operation in "/^" else f" {operation} "
    return operand(arguments[0], operation == "^") + sign + operand(arguments[1], operation != "^")


def _solution(predictor: Json) -> Json:
    inverse = predictor["spread"]
    return predictor | {
        "inverse_gram": inverse and inverse | {"factor": _by_column(inverse["factor"])}
    }


def _covariance(old: Json) -> Json:
    """Of robust errors, format 1 kept only the standard errors themselves."""
    sigma = old["statistics"] and old["statistics"]["sigma"]
    if sigma is None or old["errors"] != "classical":
        return None
    rescaled = math.ldexp(sigma, -old["predictor"]["shift"]["exponent"][-1])
    return {"scale": rescaled * rescaled, "meat": None}


def _sums(old: Json) -> Json:
    [cross], [rows] = old["cross"], old["rows"]
    upper = [column[: j + 1] for j, column in enumerate(_by_column(cross))]
    return old | {
        "rows": rows,
        "cross": upper,
        "levels": old["levels"] and _level_sums(old["levels"]),
    }


def _level_sums(old: Json) -> Json:
    [mixed], (_, rows, columns) = old["mixed"], old["where"]
    new = {"labels": old["labels"], "rows": old["counts"], "mixed": _by_column(mixed)}
    new |= {"squares": [0.0] * len(mixed), "first": [], "second": [], "products": []}
    for row, column, value in zip(rows, columns, old["own"], strict=True):
        if row == column:
            new["squares"][row] += value
        elif row < column:
            new["first"].append(row)
            new["second"].append(column)
            new["products"].append(value)
    return new
