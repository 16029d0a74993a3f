"""Files give the table that was meant, or a message that says what to do."""

import decimal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.stats

from symciper.data.files import read_table
from symciper.errors import InputError
from tests import paths

RAW = paths.PUBLIC_DATA / "raw"
CLEAN = "x,n,kind\n1.5,10,NA\n-2.25,20,None\n0.001,1030,b c\n"
TABLE = {"x": [1.5, -2.25, 0.001], "n": [10, 20, 1030], "kind": ["NA", "None", "b c"]}
SHEET = [list(TABLE), *zip(*TABLE.values(), strict=True)]
ARFF = "@relation r\n@attribute x real\n@attribute k {a, b}\n@data\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        if isinstance(content, dict):
            book = openpyxl.Workbook(write_only=True)
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_table(frame, expected):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), pd.DataFrame(expected), check_exact=True)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
        CLEAN.replace("kind", "kind,"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("-", "\u2212").replace("1030", "1\u00a0030"),
        CLEAN.replace("b c", ' "b c" '),
        CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"').replace("0.001", '"1,0e-3"'),
        CLEAN.replace("NA\n", "NA\n# checked\n"),
        "Trial 7,,\nYear,2024\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# " + CLEAN.replace("b c", '"b c"').replace(",", "  "),
        ",x,n,kind\n0,1.5,10,NA\n1,-2.25,20,None\n2,0.001,1030,b c\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_table(saved, content):
    assert_table(read_table(saved(content, "T.CSV")), TABLE)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("target\n1\n2\n", {}, {"target": [1, 2]}),
        ("tree height\n1,5\n2,5\n", {}, {"tree height": [1.5, 2.5]}),
        ("len, m;y\n1,5;2\n2,5;3\n", {}, {"len, m": [1.5, 2.5], "y": [2, 3]}),
        ("x y\n1,5  2,5\n 3,5 4,5\n", {}, {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("Dure\u0301e (µs),Na\n1,2\n", {}, {"Durée (µs)": [1], "Na": [2]}),
        ("x;y\n1,234;0,5\n", {}, {"x": [1.234], "y": [0.5]}),
        ("x,y\n1.234,5\n", {}, {"x": [1.234], "y": [5]}),
        ("x;y\n1.234,5;1\n2.000;2\n", {}, {"x": [1234.5, 2000], "y": [1, 2]}),
        ("x;y\n1.234;5\n", {"decimal": ","}, {"x": [1234], "y": [5]}),
        ('x,y\n"1,234",5\n', {"decimal": "."}, {"x": [1234], "y": [5]}),
        ("1,2\n3,4\n", {"names": "a, b"}, {"a": [1, 3], "b": [2, 4]}),
        ("Title\n1 ?\n3 4\n", {"names": ["a", "b"]}, {"a": [1, 3], "b": [np.nan, 4]}),
        ("x,x\n1,2\n", {"names": "a,b"}, {"a": [1], "b": [2]}),
        ("x,y\nm,s\n1,2\n", {"header_row": 2, "names": "a,b"}, {"a": [1], "b": [2]}),
        ("2019,2020\n1,2\n", {"header_row": 1}, {"2019": [1], "2020": [2]}),
        ("x:y\n1:2\n", {"separator": ":"}, {"x": [1], "y": [2]}),
        ("é,y\n1,2\n".encode("utf-16"), {"encoding": "utf-16"}, {"é": [1], "y": [2]}),
        ("x,y,z\nTRUE,1,true\nFalse,2,\n", {}, {"x": [True, False], "y": [1, 2], "z": [True, None]}),
        ("k,y\na b,1\na\u00a0b,2\n", {}, {"k": ["a b", "a b"], "y": [1, 2]}),
        ("k,x,y\n-,$,-\na,1,2\nb,3,4\n", {}, {"k": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        ("x,y\n0x1F,1\n", {}, {"x": ["0x1F"], "y": [1]}),
        ("x,y\n-99999999999999999999,1\n", {}, {"x": [-1e20], "y": [1]}),
        ("x,y\n12345678901234567890,0\n", {}, {"x": ["12345678901234567890"], "y": [0]}),
        ("x,y\n007,01.5\nNA,02\n12,3\n", {}, {"x": ["007", None, "12"], "y": [1.5, 2, 3]}),
    ],
)
def test_awkward_files_and_options(saved, content, options, expected):
    assert_table(read_table(saved(content), **options), expected)


@pytest.mark.parametrize("options", [{}, {"header_row": 6}])
@pytest.mark.parametrize("header", ["Data:   y   x", "Column names:\ty\tx"])
def test_a_header_behind_a_label(saved, header, options):
    about = "Data:  1 Response\nModel: exponential class\n b1 = 500 250 2.5\n b2 = 1 5 7.5\n\n"
    frame = read_table(saved(f"{about}{header}\n  1.5E0  7\n  2.5E0  8\n", "t.dat"), **options)
    assert_table(frame, {"y": [1.5, 2.5], "x": [7, 8]})
    assert len(frame.attrs["notes"]) == 5 and "label" in frame.attrs["notes"][-1]


@pytest.mark.parametrize(
    "settings",
    [
        "Model,X200\nOperator,Ann\n",
        "Model,X200\nRate,10\nGain,2.5\n",
        "Rate,10\nGain,2.5\nOffset,0\nRange,5\nDate,2024-05-01\n",
        "Model,X200\n\n",
    ],
)
@pytest.mark.parametrize(
    "table",
    [
        {"t": [0, 1, 2], "v": [1.5, 2.5, 4.5]},
        {"t": [0, 1, 2], "v": [1.5, 2.5, 4.5], "w": [3, 1, 2]},
        {"t": ["9:00", "9:01", "9:02"], "v": [1.5, 2.5, 4.5], "state": ["on", "off", "on"]},
    ],
)
def test_a_header_under_the_settings_of_an_instrument(saved, settings, table):
    frame = read_table(saved(settings + pd.DataFrame(table).to_csv(index=False)))
    assert_table(frame, table)
    assert len(frame.attrs["notes"]) == len(settings.split())


VALUES = np.array([[0.5, 20, 1.25], [1.5, 31, -2.5], [2.5, 47, 3.75], [3.5, 52, 0.125]])


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";", ", "])
@pytest.mark.parametrize("comments", ["# ", "#", "## "])
@pytest.mark.parametrize(
    "header",
    [
        "time volts amps",
        "time,volts,amps",
        "time, volts, amps",
        "time\tvolts\tamps\t",
        "Columns: time volts amps",
        "made by logger\ntime volts amps",
        "run 7, 2024-05-01\n\nrate = 10\ntime,volts,amps",
        "time volts amps\ns V mA",
        "time volts amps\n---- ----- ----",
        "time volts amps\nOperator: Ann Lee\ngain = 2",
    ],
)
def test_what_numpy_saves(tmp_path, header, comments, delimiter):
    np.savetxt(tmp_path / "t.txt", VALUES, delimiter=delimiter, header=header, footer="the end", comments=comments)
    frame = read_table(tmp_path / "t.txt")
    assert list(frame) == ["time", "volts", "amps"] and np.array_equal(frame, VALUES)


@pytest.mark.parametrize(
    ("top", "separator", "names"),
    [
        ("t,u,i\ns,mV,A", ",", "t,u,i"),
        ("t;u;i\n[s];[kOe];", ";", "t,u,i"),
        ("t,u,i\n1,°C,kg/m^3", ",", "t,u,i"),
        ("Logger,CR1000,7,a,b\nt,u,i\nsec,Deg C,%\nSmp,Avg,Avg", ",", "t,u,i"),
        ("t u i\n--- --- ---", " ", "t,u,i"),
        ("t u i\ns V A", " ", "t,u,i"),
        ("ANALYSER FILE\nlines : 3\nt\tu\ti\t", "\t", "t,u,i"),
        ("t,u,i", " ", "t,u,i"),
        ("t u i", ",", "t,u,i"),
        ("Cold, wet, very dark\nt u i", " ", "t,u,i"),
        ("t:,u,i", ",", "t:,u,i"),
        ("Operator: Ann Lee\nt u i", " ", "t,u,i"),
        ("t (s) u (V) i [A]", " ", "t (s),u (V),i [A]"),
        ("# t (s) u (V) i [A]", " ", "t (s),u (V),i [A]"),
        ("run time   cell volts   amps", " ", "run time,cell volts,amps"),
        ("% Model: beam\n% t u i", " ", "t,u,i"),
        ("% Model: beam\n% t,u,i", ",", "t,u,i"),
        ("// t u i", " ", "t,u,i"),
        ('VARIABLES = "t" "u" "i"', " ", "t,u,i"),
        ('"Run 7" was good\nt,u,i', ",", "t,u,i"),
        ("# made by logger\nt V A", " ", "t,V,A"),
        ("t,u,i\n# cold, wet, dark", ",", "t,u,i"),
        ("% fat,u,i", ",", "% fat,u,i"),
        ("# of cells,u,i", ",", "# of cells,u,i"),
        ("#,u,i", ",", "#,u,i"),
        ("T=300,T=400,T=500", ",", "T=300,T=400,T=500"),
        ("".join(f"Setting {n}: on {n}\n" for n in range(30)) + "t u i", " ", "t,u,i"),
    ],
)
def test_headers_of_instruments(saved, top, separator, names):
    path = saved("\n".join([top, *(separator.join(map(str, row)) for row in VALUES)]))
    frame = read_table(path)
    assert ",".join(frame) == names and np.array_equal(frame, VALUES)


def test_a_header_that_ends_in_a_tab_over_decimal_commas(saved):
    frame = read_table(saved("FILE\nf/Hz\tZ/Ohm\t\n1,0E+00\t2,5E+01\n1,0E+01\t3,5E+01\n"))
    assert_table(frame, {"f/Hz": [1.0, 10.0], "Z/Ohm": [25.0, 35.0]})


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize(
    "settings",
    [
        'Id: "s1" Anode: "Cu" Steps: 20',
        "rate=10 gain=2",
        "rate=10,gain=2",
        "# rate = 10",
        "Rate: 10",
        "4",
        "10 0.02 80",
    ],
)
def test_a_line_of_settings_is_no_header(saved, settings, separator):
    path = saved("\n".join([settings, *(separator.join(map(str, row)) for row in VALUES[:, :2])]))
    frame = read_table(path, names="a,b")
    assert np.array_equal(frame, VALUES[:, :2]) and "Skipped line 1" in frame.attrs["notes"][0]
    with pytest.raises(InputError, match="--names"):
        read_table(path)


def test_units_are_noted_also_in_a_sheet(saved):
    frame = read_table(saved({"A": [["x", "y"], ["m", "kg"], [1, 2], [3, 4]]}, "t.xlsx"))
    assert_table(frame, {"x": [1, 3], "y": [2, 4]})
    assert frame.attrs["notes"] == ["Skipped line 2, a row of units: 'm kg'."]


def test_records_are_not_taken_for_comments(saved):
    assert_table(read_table(saved("id,y\n#1,2\n#2,4\n#3,6\n")), {"id": ["#1", "#2", "#3"], "y": [2, 4, 6]})
    assert_table(read_table(saved("x,y\n#N/A,2\n2,4\n# 3,6\n4,8\n")), {"x": [np.nan, 2, 4], "y": [2, 4, 8]})
    assert_table(read_table(saved("k,y\n# a,2\nb,4\n%,6\n")), {"k": ["# a", "b", "%"], "y": [2, 4, 6]})


def test_records_are_not_taken_for_settings(saved):
    assert read_table(saved("kind,y\na,1\nb,2\nc,oops\nd,4\ne,5\nf,6\n")).shape == (6, 2)
    assert read_table(saved("x,y\n1,A\n2,3\n4,5\n6,7\n")).shape == (4, 2)
    assert list(read_table(saved("Model,X\nOperator,Ann\nV,A\n1,2\n3,4\n"))) == ["V", "A"]
    assert read_table(saved("x,y\noops,1\nbad,2\n3,4\n5,6\n")).shape == (4, 2)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), (" ", ".")])
def test_floats_are_exact(saved, separator, mark):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 2)) * 10.0 ** random.integers(-30, 30, (2000, 2))
    rows = [separator.join(map(str, row)).replace(".", mark) for row in ["xy", *values.tolist()]]
    assert np.array_equal(read_table(saved("\n".join(rows))), values)


def test_missing_and_stray_cells(saved):
    frame = read_table(saved("a,b,c\n1,1,u\n?,oops,\nN/A,3,NA\n,null,v\n#N/A,5,u\n"))
    assert frame["a"].dtype == "float64"
    assert frame["a"].isna().tolist() == [False, True, True, True, True]
    assert list(map(repr, frame["b"])) == ["1.0", "'oops'", "3.0", "nan", "5.0"]
    assert frame["c"].fillna("-").tolist() == ["u", "-", "NA", "v", "u"]


def test_the_index_is_the_line_and_notes_say_what_was_skipped(saved):
    frame = read_table(saved('Trial\n\nx,note\n1,"two\nlines"\n\n2,b\n3,c\n'))
    assert (frame.index.name, frame.index.tolist()) == ("line", [4, 7, 8])
    assert frame.attrs["notes"] == ["Skipped line 1, above the table: 'Trial'."]
    assert read_table(saved("x,y\n1,2\n\n3,4\n")).index.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "no data"),
        ("t.csv", "x,y\n", "no rows"),
        ("t.csv", "1,2\n3,4\n", "line 1 .*--names"),
        ("t.csv", "x,x\n1,2\n", "line 1 repeats the name 'x'"),
        ("t.csv", "x,,z\n1,2,3\n", "column 2, which has no name"),
        ("t.csv", "x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 fields"),
        ("t.csv", "x,y\n1,2,3\n4,5,6\n", "line 2 has 3 fields"),
        ("t.csv", "x,y,z\n1,2\n4,5\n", "line 2 has 2 fields"),
        ("t.csv", "x,y\n1,2\n3\n6,7\n", "line 3 has 1 field "),
        ("t.csv", 'x,y\n1,a\n2,"b\n3,c\n', "line 3 .*quotation marks"),
        ("t.dat", "x y\n1 2\nNote: new sensor\n3 4\n5 6\n", "line 3 has 3 fields"),
        ("t.csv", "x,y\nfathom,stone\n1,2\n3,4\n", "line 2 .*units"),
        ("t.csv", "k,y\na,1\nb,2\nTotal,3\n", "line 4 .*totals"),
        ("t.csv", "x,y\n" + "1,2\n" * 6 + "6,12\n", "line 8 .*totals"),
        ("t.csv", 'x,y\n7,0.5\n"1,234",2\n', "line 3 has '1,234'.*--decimal"),
        ("t.csv", "x;y\n1.234;2\n", "line 2 has '1.234'.*--decimal"),
        ("t.csv", "x;y\n1.234;0,5\n", "line 2 has '1.234'.*--decimal"),
        ("t.csv", "x,y\n1,é\n".encode("cp1252"), "line 2 .*--encoding"),
        ("t.csv", b"\x01\0\x02", "binary"),
        ("t.xlsx", b"PK\x03\x04junk", "damaged"),
        ("t.xls", b"junk", "damaged"),
        ("t.parquet", b"", "damaged"),
        ("t.xlsx", {"A": []}, "no data"),
        ("t.xlsx", {"A": SHEET, "B": SHEET}, "'A', 'B'.*--sheet"),
        ("t.xlsx", {"A": [*SHEET, ["Sum", 1060]]}, "sheet 'A', line 5 .*totals"),
        ("t.arff", CLEAN, "line 1 .*not ARFF"),
        ("t.arff", ARFF + "1,a,3\n", "line 5 has 3 values"),
        ("t.arff", ARFF + "1,a,{2}\n", "line 5 .*weight"),
        ("t.arff", ARFF + "1,c\n", "line 5 has 'c'"),
        ("t.arff", ARFF + "{7 1}\n", "line 5 should pair"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_table(saved(content, name))


@pytest.mark.parametrize(
    "option",
    [
        {"separator": ";;"},
        {"decimal": ";"},
        {"header_row": 0},
        {"header_row": 99},
        {"sheet": "A"},
        {"encoding": "klingon"},
        {"names": "a,b"},
        {"names": "a,a,b"},
    ],
)
def test_a_bad_option_is_named(saved, option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read_table(saved(CLEAN), **option)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="absent.xlsx: No such file"):
        read_table(tmp_path / "absent.xlsx")
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path)


def test_a_sheet_with_a_title_and_a_margin(saved):
    rows = [["Trial"], [], *([None, *row] for row in SHEET)]
    frame = read_table(saved({"About": [["Measured in May"]], "Data": rows}, "T.XLSX"))
    assert_table(frame, TABLE)
    assert frame.index.tolist() == [4, 5, 6]
    assert len(frame.attrs["notes"]) == 2


@pytest.mark.parametrize("sheet", ["B", 2, "2"])
def test_a_chosen_sheet_with_numbers_stored_as_text(saved, sheet):
    path = saved({"A": SHEET, "B": [["x", "y"], [1.234, "1,5"], [2.345, "2,5"]]}, "t.xlsx")
    assert_table(read_table(path, sheet=sheet), {"x": [1.234, 2.345], "y": [1.5, 2.5]})


def test_parquet(tmp_path):
    stored = pd.DataFrame(TABLE, index=[7, 3, 5]).astype({"n": "int16"})
    stored["price"] = [decimal.Decimal("0.1"), None, decimal.Decimal("2.3")]
    stored["count"] = pd.array([1, None, 3], dtype="Int32")
    stored.to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet")
    assert_table(frame, TABLE | {"price": [0.1, np.nan, 2.3], "count": [1, np.nan, 3]})
    assert (frame.index.name, frame.index.tolist()) == ("row", [1, 2, 3])


@pytest.mark.parametrize("index", [pd.RangeIndex(30, 0, -10), pd.Index([7, 3, 5]), pd.Index(["a", "b", "c"])])
def test_parquet_keeps_a_named_index(tmp_path, index):
    pd.DataFrame(TABLE, index.rename("day")).to_parquet(tmp_path / "t.parquet")
    assert_table(read_table(tmp_path / "t.parquet"), TABLE | {"day": list(index)})


def test_parquet_notes_an_index_that_cannot_be_a_column(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    for name, rows in (("x", 3), ("day", 2)):
        stored = pa.Table.from_pandas(pd.DataFrame(TABLE).rename_axis(name))
        parquet.write_table(stored[:rows], tmp_path / "t.parquet")
        frame = read_table(tmp_path / "t.parquet")
        assert_table(frame, {column: cells[:rows] for column, cells in TABLE.items()})
        assert f"Skipped the stored index {name!r}" in frame.attrs["notes"][0]


def test_parquet_keeps_the_width_of_floats(tmp_path):
    stored = pd.DataFrame({"x": np.float32([0.1, np.nan]), "y": [0.1, 0.2]})
    stored.to_parquet(tmp_path / "t.parquet")
    assert_table(read_table(tmp_path / "t.parquet"), stored)


def test_arff(saved):
    content = (
        "% about\n@RELATION r\n@ATTRIBUTE \"a b\" integer [0,5]\n@attribute k {'é, f', 2}\n"
        "@attribute s string\n@DATA\n1.7, 2, 'it\\'s' % checked\n?\t?\tNA\n{2 z}\n"
    )
    frame = read_table(saved(content, "t.arff"))
    levels = pd.Categorical(["2", None, "é, f"], ["é, f", "2"])
    assert_table(frame, {"a b": [1.7, np.nan, 0], "k": levels, "s": ["it's", "NA", "z"]})
    assert frame.index.tolist() == [7, 8, 9]


def test_importing_loads_no_extra():
    code = "import sys, symciper.data.files; assert not {'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(not RAW.is_dir(), reason="the public data sets in ../shared/data are absent")
@pytest.mark.parametrize(
    ("name", "options", "shape", "second"),
    [
        ("Concrete_Data.xls", {}, (1030, 9), 0),
        ("ENB2012_data.xlsx", {}, (768, 10), 514.5),
        ("abalone.arff", {}, (4177, 9), 0.455),
        ("auto-mpg.data", {"names": list("abcdefghi")}, (398, 9), 8),
        ("auto93.arff", {}, (93, 23), "Small"),
        ("autompg.arff", {}, (398, 8), 307),
        ("winequality-red.csv", {}, (1599, 12), 0.7),
    ],
)
def test_public_files(name, options, shape, second):
    frame = read_table(RAW / name, **options)
    assert (frame.shape, frame.iloc[0, 1]) == (shape, second)


# Closing rows

NUMBERS = np.array([[1.5, 10], [2.5, 31], [4.0, 12], [7.25, 20], [3.0, 44], [9.5, 17]])


def relative_deviation(numbers, axis):
    return 100 * scipy.stats.variation(numbers, axis, ddof=1)


STATISTICS = {
    **dict.fromkeys(["Avg", "AVG.", "Mean (n = 6)", "Average of all", "Mittelwert"], np.mean),
    **dict.fromkeys(["SD", "S.D.", "Std dev", "Std. Dev.:", "stdev", "Standard deviation"], np.std),
    **dict.fromkeys(["CV%", "%CV", "CV (%)", "% RSD", "RSD", "C.V.", "Coeff. of variation"], relative_deviation),
    **dict.fromkeys(["SEM", "S.E.M.", "SE"], scipy.stats.sem),
    **{"Range": np.ptp, "Var": np.var},
    **{"Median": np.median, "Max": np.max, "min": np.min, "Maximum value": np.max, "Totals": np.sum},
}


def closed(labels, last, numbers, header="k,x,y"):
    rows = zip([*labels, *last], [*NUMBERS.tolist(), *numbers], strict=True)
    return "\n".join([header, *(f"{label},{x:.3g},{y:.3g}" for label, (x, y) in rows)])


@pytest.mark.parametrize("label", STATISTICS)
@pytest.mark.parametrize("labels", ["123456", "aabbab", "abcdef"], ids=["numbers", "levels", "names"])
def test_a_row_of_statistics_is_refused(saved, label, labels):
    with pytest.raises(InputError, match="line 8 is labelled .*Delete it"):
        read_table(saved(closed(labels, [label], [STATISTICS[label](NUMBERS, axis=0)])))


def test_the_first_of_a_block_of_statistics_is_named_even_among_row_names(saved):
    last = ["Avg", "lower", "upper", "skew", "kurtosis"]
    with pytest.raises(InputError, match="line 8 is labelled 'Avg'"):
        read_table(saved(closed("abcdef", last, [NUMBERS.mean(axis=0), *NUMBERS[:4]], ",x,y")))


def test_a_record_that_is_called_like_a_statistic_stays(saved):
    states = read_table(saved(closed(["OH", "OK", "OR", "PA", "RI", "SC"], ["SD", "TN"], [[5, 15], [6, 25]])))
    assert (len(states), states.attrs["notes"]) == (8, [])
    dogs = read_table(saved(closed("abcdef", ["Max"], [[5, 15]])))
    assert len(dogs) == 7 and "line 8, labelled 'Max', as a record" in dogs.attrs["notes"][0]


# Without pandas


def test_the_command_imports_little_for_a_text_file(saved):
    path = saved('Run 7\n"x";"y"\n' + "".join(f"{x},5;{2 * x + 2}\n" for x in range(9)))
    program = (
        f"import sys, symciper.command as c; c.main(['discover', {str(path)!r}, '--target', 'y']); print(*sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert shown.startswith("y = 1 + 2*x") and not {"pandas", "pyarrow", "scipy", "matplotlib"} & set(shown.split())
