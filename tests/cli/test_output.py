import csv
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import polars as pl

QUERY = (
    "select '=1+1' as label, 'a|<b>' as note, 'inf'::double as snr, sum(1) as n, 0.5 as half, [1, 2] as list"
)


def test_json_is_strict_and_numbers_stay_numbers(store, cli):
    assert json.loads(cli("sql", store.path, QUERY, "--format", "json").stdout) == [
        {"label": "=1+1", "note": "a|<b>", "snr": "inf", "n": 1, "half": 0.5, "list": [1, 2]}
    ]


def test_csv_keeps_a_formula_as_text(store, cli):
    (row,) = csv.DictReader(io.StringIO(cli("sql", store.path, "--format", "csv", input=QUERY).stdout))
    assert (row["label"], row["list"]) == ("'=1+1", "[1, 2]")


def test_markdown_keeps_markup_as_text(store, cli):
    assert r"a\|\<b\>" in cli("sql", store.path, QUERY, "--format", "markdown").stdout


def test_the_ending_of_the_output_chooses_the_format(store, cli, tmp_path):
    (tmp_path / "q.sql").write_text(
        "-- counted\nselect count(*) as n from feature_info;", encoding="utf-8-sig"
    )
    for name, read in {"r.csv": pl.read_csv, "r.json": pl.read_json, "r.parquet": pl.read_parquet}.items():
        assert not cli("sql", store.path, "--file", tmp_path / "q.sql", "--output", tmp_path / name).stdout
        assert read(tmp_path / name).item() == 2919


def test_output_never_lands_in_a_store(store, cli):
    cli("sql", store.path, "select 1", "--output", store.path / "featstore.json", status=2)
    assert store.info().images == 0


def test_the_prompt_goes_on_after_a_mistake(store):
    ours, theirs = pty.openpty()
    os.write(ours, b"selec;\nselect 6 *\n7;\nquit\n")
    command = [Path(sys.executable).with_name("featstore"), "sql", store.path]
    result = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=60)
    assert "syntax error" in result.stderr and "42" in result.stdout


def test_help_and_sql_load_nothing_heavy(store):
    def loaded(*arguments):
        code = "import sys, atexit; atexit.register(lambda: print(*sys.modules))\n"
        code += "from featstore.cli.main import main; main()"
        return set(subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split())

    assert not loaded("--help") & {"numpy", "duckdb", "polars", "rich"}
    assert not loaded("sql", store.path, "from images") & {"numba", "scipy", "sklearn", "matplotlib"}
