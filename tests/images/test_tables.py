import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featstore.errors import FeatstoreError
from featstore.tables import read_table, spreadsheet_safe

CLEAN = "path,label,mass\na.tif,007,1234.5\nb é.tif,,0.25\n"
ROWS = [("a.tif", "007", "1234.5"), ("b é.tif", None, "0.25")]
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": "path;label;mass\na.tif;007;1234,5\nb é.tif;;0,25",
    "thousands points": "path;label;mass\na.tif;007;1.234,5\nb é.tif;;0,25",
    "thousands spaces": "path;label;mass\na.tif;007;1\u00a0234,5\nb é.tif;;0,25",
    "thousands commas": 'path,label,mass\na.tif,007,"1,234.5"\nb é.tif,,0.25',
    "both decimal marks": "path;label;mass\na.tif;007;1234.5\nb é.tif;;0,25",
    "tabs": CLEAN.replace(",", "\t"),
    "letter case and spaces": CLEAN.replace("path,label,mass", " Path , LABEL,Mass ").replace(",1", ", 1"),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Plate 7, March\n\n" + CLEAN,
    "padded title": "Plate 7,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "commented header": "# made by hand\n# " + CLEAN,
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN + "path,label,mass\n",
}


def read(folder, content, required=()):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "t.csv", required)


@pytest.mark.parametrize("required", [(), ("path",)])
@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(tmp_path, form, required):
    table = read(tmp_path, SAVED[form], required)
    assert table.columns == ["path", "label", "mass", "_line"]
    assert table.drop("_line").rows() == ROWS


def test_lines_are_those_of_the_file(tmp_path):
    assert read(tmp_path, 'Title\n\na,b\n"two\nlines",1\n\nx,2\n')["_line"].to_list() == [4, 7]


def test_parquet(tmp_path):
    pl.DataFrame({"Path": ["a"], "Halo": [7]}).write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", ["path"]).to_dicts() == [{"path": "a", "halo": "7", "_line": 1}]


def test_three_decimals_follow_the_file(tmp_path):
    assert read(tmp_path, "a;b\nx;1,234\n")["b"][0] == read(tmp_path, "a,b\nx,1.234\n")["b"][0] == "1.234"


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "is empty"),
        ("file,label\na,b\n", "needs a column named 'path'.*'file'"),
        ("path,Label,label\na,b,c\n", "line 1.*'label' appears twice"),
        ("path,z\na,0\nb,0,5\n", "line 3, has 3 cells"),
        ("path,z,halo\na,0,1\nb,0\n", "line 3, has 2 cells"),
        ('path,z\na,"open\nb,1\n', "line 2.*quotes"),
        ('path,mass\na,7\nb,"1,234"\n', "line 3.*decimals or thousands"),
        ("path;z;mass\na;0,5;1.234\n", "line 2.*decimals or thousands"),
        (b"path\ncaf\xe9.tif\n", "line 2, is not UTF-8"),
        ("path\na.tif\n".encode("utf-16"), "not UTF-8"),
        (b"PAR1 and no more", "not a Parquet table"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, content, cause):
    with pytest.raises(FeatstoreError, match=cause):
        read(tmp_path, content, ["path"])


def test_formulas_stay_text_and_come_back(tmp_path):
    texts = ["=1+1", "+x", "-x", "@x", "'=1", "-2", "it's", "'quoted'"]
    safe = spreadsheet_safe(pl.DataFrame({"label": texts, "=sum": [-1.5] * 8}))
    assert safe["label"].to_list() == ["'=1+1", "'+x", "'-x", "'@x", "''=1", "-2", "it's", "'quoted'"]
    assert safe["'=sum"].to_list() == [-1.5] * 8
    assert read(tmp_path, safe.write_csv())["label"].to_list() == texts


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"a1,,;.\t|\"'\n\n\r #=é", "_line", "column_2", "1,234", "^a$", "*"]), max_size=40
    )
)
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, pieces):
    try:
        table = read(tmp_path_factory.getbasetemp(), "".join(pieces))
    except FeatstoreError as error:
        assert "t.csv" in str(error)
    else:
        assert table.columns[-1] == "_line" and set(table.dtypes[:-1]) <= {pl.String}
        assert spreadsheet_safe(table).shape == table.shape


def test_na_is_a_gap_among_numbers_and_a_word_among_words(tmp_path):
    (tmp_path / "a.csv").write_text("dose;region\n0,5;EU\nNA;NA\n#N/A;AS\n;AS\n")
    table = read_table(tmp_path / "a.csv")
    assert table["dose"].to_list() == ["0.5", None, None, None] and table["region"][1] == "NA"
