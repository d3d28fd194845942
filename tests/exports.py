"""Run an exported formula in the real thing."""

import shutil
import sqlite3
import subprocess

import openpyxl
import pytest


def in_python(model, rows):
    scope = {}
    exec(model.export("python"), scope)
    return [scope["predict"](row) for row in rows]


def in_sqlite(model, rows):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows[0])
    cells = [[str(v) if hasattr(v, "year") else v for v in row.values()] for row in rows]
    database = sqlite3.connect(":memory:")
    try:
        database.execute(f"CREATE TABLE t ({names})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", cells)
        return [value for (value,) in database.execute(f"SELECT {model.export('sql')} FROM t")]
    finally:
        database.close()


def in_spreadsheet(cases, folder):
    """For each model and its rows, what LibreOffice calculates."""
    if not (office := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    book = openpyxl.Workbook()
    for k, (model, rows) in enumerate(cases):
        sheet, last = book.create_sheet(f"s{k}"), len(model.features) + 1
        formula = model.export("excel")
        moved = openpyxl.formula.translate.Translator(formula, "A2")
        for i, row in enumerate(rows, 2):
            for j, name in enumerate(model.features, 1):
                cell = sheet.cell(i, j, row[name])
                if isinstance(row[name], str):
                    cell.data_type = "s"
            sheet.cell(i, last, moved.translate_formula(f"A{i}"))
    book.save(folder / "in.xlsx")
    command = [office, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", folder / "out", folder / "in.xlsx"]
    subprocess.run(command, check=True, capture_output=True, timeout=180)
    book = openpyxl.load_workbook(folder / "out" / "in.xlsx", data_only=True)
    return [
        [book[f"s{k}"].cell(i + 2, len(model.features) + 1).value for i in range(len(rows))]
        for k, (model, rows) in enumerate(cases)
    ]
