"""The command on large files, as a whole process: time and peak memory."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import peers
from benchmarks.timing import COMMAND, agree, best, process, row, table

ROWS = 5_000_000
READ = (
    "import sys, polars as pl; frame = (pl.read_csv if sys.argv[1].endswith('csv') else "
    "pl.read_parquet)(sys.argv[1])\n"
)
PEERS = {
    "Polars + glum": READ
    + """
from glum import GeneralizedLinearRegressor
X = frame.drop('y').with_columns(pl.col('shop').cast(pl.Categorical)).to_pandas()
model = GeneralizedLinearRegressor(family='normal', alpha=0, drop_first=True)
print(model.fit(X, frame['y'].to_numpy()).coef_[0])
""",
    "Polars + pyfixest": READ
    + """
import pyfixest
formula = 'y ~ ' + ' + '.join(f'x{j}' for j in range(10)) + ' | shop'
print(pyfixest.feols(formula, frame.to_pandas(), lean=True).coef().iloc[0])
""",
}
PREDICTING = (
    READ
    + """
made = pl.sum_horizontal(pl.col(f'x{j}') * 0.3 for j in range(10)) + pl.col('shop').str.len_bytes()
frame.with_columns(prediction=made, low=made - 6, high=made + 6).write_csv(sys.argv[2])
"""
)


def sales(rows, levels):
    X, y = table(rows, 10)
    codes = np.random.default_rng(1).integers(0, levels, rows)
    frame = peers.frame_of(X.round(3), (y + codes % 7).round(3))
    return frame.insert_column(10, ("s" + pl.Series(codes).cast(pl.String)).alias("shop"))


def fitted(*arguments):
    seconds, (text, peak) = best(
        lambda: process(COMMAND, "fit", *arguments, "-y", "y", "--shape", "line", "--json")
    )
    return seconds, json.loads(text)["coefficients"]["x0"], peak


def run():
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))


def measure(folder):
    frame, clean, model = sales(ROWS, 50), folder / "sales.csv", folder / "model.json"
    frame.write_csv(clean)
    frame.write_parquet(folder / "sales.parquet")
    text = frame.rename({"x9": "°C"}).write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    (folder / "untidy.csv").write_text(text.replace("s7;", "é7;"), "cp1252", newline="")
    del frame, text

    for path in (folder / "sales.parquet", clean):
        seconds, slope, peak = fitted(path)
        others = {
            peer: best(lambda code=code, path=path: process(sys.executable, "-c", code, path))
            for peer, code in PEERS.items()
        }
        assert all(agree()(slope, float(text)) for _, (text, _) in others.values())
        peer, (theirs, (_, their_peak)) = min(others.items(), key=lambda pair: pair[1][0])
        size = f"{path.stat().st_size / 1e6:.0f} MB {path.suffix[1:]}"
        row(
            f"`fit`, 5M × 10 and 50 levels, {size}",
            seconds,
            peer,
            theirs,
            f"{peak:.0f} MB; the peer {their_peak:.0f} MB",
        )
    parsing = best(lambda: process(sys.executable, "-c", READ, clean))[0]
    row("`fit` beside parsing the CSV alone", seconds, "Polars", parsing)
    untidy, same, peak = fitted(folder / "untidy.csv")
    assert agree(1e-12)(same, slope)
    row(
        "`fit`, with semicolons, decimal commas and cp1252",
        untidy,
        also=f"{untidy / seconds:.2f} times the clean file; {peak:.0f} MB",
    )

    process(COMMAND, "fit", clean, "-y", "y", "--save", model)
    predicting, (_, peak) = best(
        lambda: process(COMMAND, "predict", model, clean, "-o", folder / "out.csv")
    )
    theirs, (_, their_peak) = best(
        lambda: process(sys.executable, "-c", PREDICTING, clean, folder / "out.csv")
    )
    row(
        "`predict`, CSV to CSV",
        predicting,
        "Polars reading, adding three columns and writing",
        theirs,
        f"{peak:.0f} MB; the peer {their_peak:.0f} MB",
    )
    scoring, (_, peak) = best(lambda: process(COMMAND, "score", model, clean))
    row("`score`", scoring, "Polars parsing alone", parsing, f"{peak:.0f} MB")

    header, _, body = clean.read_bytes().partition(b"\n")
    with (folder / "tenfold.csv").open("wb") as stream:
        stream.writelines([header, b"\n", *[body] * 10])
    longer, same, peak = fitted(folder / "tenfold.csv")
    assert agree(1e-10)(same, slope)
    row(
        "`fit`, ten times the rows",
        longer,
        also=f"{longer / seconds:.1f} times as long; {peak:.0f} MB",
    )
    longer, (_, peak) = best(
        lambda: process(COMMAND, "predict", model, folder / "tenfold.csv", "-o", folder / "out.csv")
    )
    row(
        "`predict`, ten times the rows",
        longer,
        also=f"{longer / predicting:.1f} times as long; {peak:.0f} MB",
    )
