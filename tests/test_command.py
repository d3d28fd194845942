"""The command as a process, and what it does to files."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from oracles import problem

import leastwrong as lw
from leastwrong.cli import commands

COMMAND = [sys.executable, "-m", "leastwrong"]


@pytest.fixture
def model(ice_cream, tmp_path):
    lw.fit(ice_cream, "cones").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def imported_by(*arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}


def test_only_what_is_needed_is_imported(ice_cream):
    assert not {"numpy", "polars"} & (imported_by("--help") | imported_by("explain", "mse"))
    small = imported_by("fit", ice_cream, "-y", "cones")
    assert "numpy" in small
    assert not {"llvmlite", "scipy", "pandas", "matplotlib"} & small


@pytest.mark.parametrize("name", commands.commands)
def test_help_shows_an_example(name, run):
    assert f"leastwrong {name}" in run(name, "--help").stdout.partition("Example")[2]


def test_predict_passes_columns_through_as_typed(model, run):
    new = model.with_name("new.csv")
    new.write_text("code,TEMP,note\n007,30.0,a\n=1+1,,b\n-1.50,hot,c\n")
    header, first, blank, typo = run("predict", model, new).stdout.splitlines()
    assert header == "code,TEMP,note_input,prediction,low,high,note"
    assert first.startswith("007,30.0,a,193.70333919156")
    assert blank == "'=1+1,,b,,,,'temp' is blank"
    assert typo.startswith("-1.50,hot,c,,,,") and "'hot'" in typo
    assert json.loads(run("predict", model, "temp=30", "--json").stdout)[0]["low"] == pytest.approx(
        148.1320969
    )


def test_every_way_of_predicting_gives_the_same_bits(run, tmp_path):
    X, y = problem(30_000, 13)
    fitted = lw.fit(X + 1e6, y)
    fitted.save(tmp_path / "model.json")
    loaded, X = lw.load(tmp_path / "model.json"), X + 1e6
    frame = pl.DataFrame(X, schema=fitted.features)[:, ::-1]
    frame.write_csv(tmp_path / "new.csv")
    printed = pl.read_csv(
        run("predict", tmp_path / "model.json", tmp_path / "new.csv").stdout_bytes
    )
    wanted = fitted.predict(X)
    for found in (
        loaded.predict(frame),
        loaded.predict(X[:50]),
        loaded.predict(X[0]),
        loaded.predict(frame[0]),
        printed["prediction"],
    ):
        np.testing.assert_array_equal(found, wanted[: len(found)])
    assert loaded.to_dict() == fitted.to_dict()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit absent.csv -y cones", "absent.csv"),
        ("fit sales.csv", "-y"),
        ("fit sales.csv -y cones --save sales.csv", "overwritten"),
        ("fit sales.csv -y cones --save link.csv", "overwritten"),
        ("fit . -y cones --report sales.csv", "overwritten"),
        ("fit sales.csv -y cones --save a --report a", "two outputs"),
        ("fit sales.csv -y cones --report a.html --save nowhere/model.json", "does not exist"),
        ("fit sales.csv -y cones --solver exact --rate 1", "--solver descent"),
        ("fit sales.csv -y cones --degree 0", "degree"),
        ("fit sales.csv -y cones --start 1,2,3", "2 numbers"),
        ("predict model.json sales.csv -o model.json", "overwritten"),
        ("predict model.json tmp=30", "'temp'"),
        ("predict model.json temp=30 --level 95", "between 0 and 1"),
        ("predict sales.csv temp=30", "not a leastwrong model"),
        ("update model.json other.csv", "'cones'"),
        ("score model.json other.csv", "'cones'"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(
    arguments, words, model, ice_cream, run, monkeypatch
):
    monkeypatch.chdir(model.parent)
    model.with_name("sales.csv").write_bytes(ice_cream.read_bytes())
    model.with_name("link.csv").symlink_to("sales.csv")
    model.with_name("other.csv").write_text("temp\n3\n")
    before = {path: path.read_bytes() for path in model.parent.iterdir()}
    result = run(*arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert words in result.stderr
    assert before == {path: path.read_bytes() for path in model.parent.iterdir()}


def test_update_replaces_the_file(model, ice_cream, run):
    assert run("update", model, ice_cream, "--again").exit_code == 0
    assert (lw.load(model).rows, lw.load(model).rss) == (32, pytest.approx(2 * 5435.735677))


def test_a_closed_pipe_is_quiet(model):
    new = model.with_name("new.csv")
    new.write_text("temp\n" + "20\n" * 100_000)
    with subprocess.Popen(
        [*COMMAND, "predict", model, new], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"temp,")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(os.name != "posix", reason="limits a file's size with setrlimit")
def test_a_full_disk_leaves_the_old_file(model):
    import resource

    new, out = model.with_name("new.csv"), model.with_name("out.csv")
    new.write_text("temp\n" + "20\n" * 10_000)
    out.write_text("precious")
    result = subprocess.run(
        [*COMMAND, "predict", model, new, "-o", out],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert (out.read_text(), len(list(model.parent.iterdir()))) == ("precious", 3)
