"""The query that the report shows behind a table gives that table's numbers."""

import html
import io
import math
import re

import polars as pl
from polars.testing import assert_frame_equal

from featstore.analysis.study import analyse
from featstore.analysis.study_plan import Options, Plan
from featstore.analysis.study_runs import Runner

MEASURES = {"accuracy", "class_accuracy", "score", "mean", "own_similarity", "n"}


def shown_queries(folder):
    page = (folder / "index.html").read_text()
    pairs = re.findall(r'The SQL behind (\w+)\.csv.*?<code class="sql">(.*?)</code>', page, re.DOTALL)
    return {name: html.unescape(query) for name, query in pairs}


def assert_gives(found, table, name):
    assert MEASURES & set(found.columns), name
    expected = table.select(found.columns).unique()
    found = found.cast(dict(expected.schema))
    order = [column for column in found.columns if not found[column].dtype.is_float()]
    order += [column for column in ("redshift", "noise_snr", "smoothing") if column in found.columns]
    assert_frame_equal(found.sort(order), expected.sort(order), rel_tol=1e-6, abs_tol=1e-12)


def assert_all_queries_agree(store, **options):
    with store.snapshot() as snap:
        findings = analyse(Runner(snap, Plan(snap, Options.of(options)))).findings
    store.study(**options)  # which saves the runs
    assert {"fiducial", "sweep", "mass_bins", "prototypes"} <= findings.keys()
    for name, finding in findings.items():
        assert_gives(store.sql(finding.sql), finding.table, name)


def test_every_query_of_the_report(whole):
    store, tables, folder = whole
    queries = shown_queries(folder)
    assert queries.keys() == tables.keys()
    for name, query in queries.items():
        assert "predictions where" not in query
        assert_gives(store.sql(query), tables[name], name)


def test_a_query_pasted_into_the_command(whole, cli):
    store, tables, folder = whole
    printed = cli("sql", store.path, "--format", "csv", input=shown_queries(folder)["mass_bins"]).stdout
    assert_gives(pl.read_csv(io.StringIO(printed)), tables["mass_bins"], "mass_bins")


def test_awkward_names_and_neither_redshift_nor_split(make_store, make_keys):
    keys = make_keys(["it's", "a, or\nb --", "$x?"], haloes=5).drop("redshift", "split")
    options = {"where": "halo < 4 or halo > 9 -- a remark", "fractions": [1], "mass_bins": 2}
    assert_all_queries_agree(make_store(keys), **options)


def test_runs_that_the_macros_cannot_repeat_are_read_from_the_store(make_store, make_keys):
    keys = make_keys(["a", "b"], haloes=12, views=1, noise=(math.inf, 5.0)).drop("split")
    assert_all_queries_agree(make_store(keys), fractions=[0.1], mass_bins=2)
