"""Arithmetic beyond float64: a number is a rounded value and the tail that rounding took."""

from typing import Any

type Pair = tuple[Any, Any]


def exact_sum(a: Any, b: Any) -> Pair:
    """Knuth's two-sum."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Any) -> Pair:
    stretched = a * (2.0**27 + 1)
    high = stretched - (stretched - a)
    return high, a - high


def exact_product(a: Any, b: Any) -> Pair:
    """Dekker's product."""
    product, (a1, a2), (b1, b2) = a * b, _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def add(a: Pair, b: Pair) -> Pair:
    total, tail = exact_sum(a[0], b[0])
    return exact_sum(total, tail + (a[1] + b[1]))


def multiply(a: Pair, b: Pair) -> Pair:
    product, tail = exact_product(a[0], b[0])
    return exact_sum(product, tail + (a[0] * b[1] + a[1] * b[0]))
