"""Files that change, forks, pickles, and machines that limit what a process may do."""

import os
import pickle
import pickletools
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from oracles import problem

import leastwrong as lw
from leastwrong.parallel import cpu_quota
from leastwrong.problems import gather


def python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("change", ["cut short", "replaced", "removed", "cut behind a query"])
def test_a_file_that_changes_between_passes_is_refused(ending, change, tmp_path, monkeypatch):
    X, y = problem(400_000, 2)
    table, path = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}), tmp_path / f"table.{ending}"
    getattr(table, f"write_{ending}")(path)
    first_pass = gather.first_pass

    def then_change(*arguments):
        seen = first_pass(*arguments)
        if change == "removed":
            path.unlink()
        else:
            other = table.reverse() if change == "replaced" else table[:200_000]
            getattr(other, f"write_{ending}")(tmp_path / "other")
            os.replace(tmp_path / "other", path)
        return seen

    monkeypatch.setattr(gather, "first_pass", then_change)
    data = getattr(pl, f"scan_{ending}")(path) if "query" in change else path
    with pytest.raises(lw.LeastwrongError, match=r"changed while|cannot run"):
        lw.fit(data, "y", errors="hc1")


@pytest.mark.parametrize("options", [{}, {"method": "minibatch"}])
def test_a_pickle_holds_what_the_file_holds(options, tmp_path):
    X, y = problem(300, 2)
    model = lw.fit({"a": X[:, 0], "shop": ["n", "s"] * 150, "y": y}, "y", **options)
    model.predict({"a": 1, "shop": "a secret"})
    model.save(tmp_path / "model.json")
    pickled = pickle.dumps(model)
    held = {argument for _, argument, _ in pickletools.genops(pickled) if argument}
    assert max(held, key=lambda value: len(str(value))) == (tmp_path / "model.json").read_bytes()
    assert len(pickled) < (tmp_path / "model.json").stat().st_size + 100
    assert pickle.loads(pickled).to_dict() == model.to_dict()


FORKING = """
import multiprocessing, sys
import polars
import leastwrong as lw

def job(data):
    try:
        return lw.fit(data, "cones").rows
    except lw.LeastwrongError as error:
        return "spawn" in str(error)

text = {"shop": ["a", "b"] * 3, "cones": [1, 2, 3, 4, 5, 7]}
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map(job, [sys.argv[1], text, text | {"shop": range(6)}]))
    job(sys.argv[1] if sys.argv[2] == "file" else text)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("first", ["file", "text"])
def test_a_forked_worker_works_or_refuses_at_once(first, ice_cream):
    assert python(FORKING, ice_cream, first).splitlines() == ["[16, 6, 6]", "[True, True, 6]"]


NO_EXECUTABLE_MEMORY = """
import ctypes, sys
import numpy as np
from llvmlite import binding
import leastwrong as lw

def forbid():
    raise PermissionError

if sys.platform != "linux" or ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE
    binding.check_jit_execution, binding.create_mcjit_compiler = forbid, None
X = np.random.default_rng(0).normal(size=(200_000, 3))
y = X @ [1, 2, 0] + np.random.default_rng(1).normal(size=200_000)
for options in ({"errors": "hc3"}, {"lasso": "auto"}):
    model = lw.fit(X, y, **options)
    assert np.allclose(list(model.coefficients.values()), [1, 2, 0], atol=0.01)
    assert abs(model.score(X, y).rmse - 1) < 0.01
try:
    lw.fit(X, y, method="minibatch")
except lw.LeastwrongError as error:
    print(error)
"""


def test_fits_need_no_executable_memory():
    assert "another --method" in python(NO_EXECUTABLE_MEMORY)


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000", "pod/job/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/host", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
    ],
)
def test_a_containers_quota_is_read(groups, files, cores, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == cores


def test_the_quota_limits_the_threads(monkeypatch):
    from threadpoolctl import threadpool_info, threadpool_limits

    from leastwrong import parallel

    monkeypatch.setattr(parallel, "_visible_cores", lambda: 64)
    monkeypatch.setattr(parallel, "_quota", lambda: 2)
    assert parallel.cores() == 2
    with threadpool_limits(5, "blas"), parallel.blas_for(2_000, 2_000):
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    assert np.min(blas) == 2
