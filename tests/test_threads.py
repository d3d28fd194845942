import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles import line, lstsq, problem
from threadpoolctl import threadpool_info, threadpool_limits

import leastwrong as lw


def fitted_line(seed):
    return line(lw.fit(*problem(120_000, 6, seed)))


def test_fits_from_several_threads_leave_blas_as_it_was():
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(6) as pool:
            lines = list(pool.map(fitted_line, range(12)))
        with pytest.raises(lw.LeastwrongError):
            lw.fit(np.full((200_000, 6), np.inf), np.ones(200_000))
        assert threadpool_info() == before
    for seed, found in enumerate(lines):
        np.testing.assert_allclose(found, lstsq(*problem(120_000, 6, seed)), rtol=1e-10)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_fits_after_a_fork():
    wanted = fitted_line(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted_line, [0]).get(timeout=60), wanted)


def test_a_model_is_its_own_once_fitted():
    X, y = problem(600, 2)
    y[7] += 500
    settled, waiting, new = pickle.loads(pickle.dumps(lw.fit(X, y))), lw.fit(X, y), X.copy()
    X[:], y[:] = 0, 0
    assert waiting.findings == settled.findings != []
    assert waiting.forecast(new).equals(settled.forecast(new))
