import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwrong as lw

floats = st.floats(allow_nan=False, allow_infinity=False)


def exact_mse(pairs):
    return sum((Fraction(a) - Fraction(b)) ** 2 for a, b in pairs) / len(pairs)


@given(st.lists(st.tuples(floats, floats), min_size=1, max_size=6))
def test_right_wherever_the_true_value_fits(pairs):
    actual, predicted = zip(*pairs, strict=True)
    true = exact_mse(pairs)
    for found, wanted, power in (
        (lw.rss(actual, predicted), true * len(pairs), 1),
        (lw.mse(actual, predicted), true, 1),
        (lw.rmse(actual, predicted), true, 2),
    ):
        if math.isinf(found):
            assert wanted > Fraction(1.79e308) ** power
        else:
            assert (
                abs(Fraction(found) ** power - wanted)
                <= wanted / 10**14 + Fraction(1e-308) ** power
            )


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_integers_do_not_wrap_or_round(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert lw.rmse(np.array([low], dtype), np.array([high], dtype)) == pytest.approx(
        high - low, rel=1e-15
    )
    assert lw.rss(np.array([high], dtype), np.array([high - 3], dtype)) == 9


def test_float32_does_not_drift():
    tenths = np.full(3_000_000, 0.1, np.float32)
    assert lw.mse(tenths, np.zeros_like(tenths)) == pytest.approx(float(tenths[0]) ** 2, rel=1e-12)


@pytest.mark.parametrize(
    ("actual", "predicted"), [([1, 2], [[1], [2]]), ([1, 2], [1]), ([], []), ([1], [np.nan])]
)
def test_what_has_no_answer_is_refused(actual, predicted):
    with pytest.raises(lw.LeastwrongError):
        lw.mse(actual, predicted)
