"""Text tables as people and spreadsheets save them."""

import csv
import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest

from dualgap.errors import InvalidInput, TooLarge

HEADER = "town,size,price,y\n"
BODY = (
    "Zürich,12.5,1234.5,yes\nNew York,-3.25,20500,no\nZürich,,15,no\nSão Paulo,0.125,999.99,yes\n"
)
CLEAN = HEADER + BODY
EXPECTED = {
    "town": ["Zürich", "New York", "Zürich", "São Paulo"],
    "size": [12.5, -3.25, None, 0.125],
    "price": [1234.5, 20500, 15, 999.99],
    "y": ["yes", "no", "no", "yes"],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(template, text=CLEAN):
    return "".join(
        template.format(line, number) + "\n" for number, line in enumerate(text.split("\n")[:-1])
    )


def quoted(separator):
    rows = (line.split(",") for line in CLEAN.splitlines())
    return "\n".join(separator.join(f'"{cell}"' for cell in row) for row in rows)


SAME_TABLE = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark before a quote": quoted(",").encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "excel's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzipped windows-1252": gzip.compress(GERMAN.encode("cp1252")),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace("New York", "New\u00a0York"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": quoted(",").replace(".", ","),
    "thousands points": GERMAN.replace("1234,", "1.234,").replace("20500", "20.500"),
    "thousands spaces": GERMAN.replace("1234,", "1\u00a0234,").replace("20500", "20 500"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("20500", '"20,500"'),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("20500", "$20500"),
    "percent": CLEAN.replace("12.5", "1250%").replace("-3.25", "-325%").replace("0.125", "12.5%"),
    "accountants' minus": CLEAN.replace("-3.25", "(3.25)"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "full-width digits": CLEAN.replace("-3.25", "\uff0d\uff13\uff0e\uff12\uff15"),
    "trailing minus": CLEAN.replace("-3.25", "3.25-"),
    "exponents": CLEAN.replace("20500", "2.05E+04").replace("12.5", "+1.25e1"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "#N/A with spaces": CLEAN.replace(",,", ", #N/A ,"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces around commas": CLEAN.replace(",", " , "),
    "all quoted": quoted(","),
    "spaces before quotes": quoted(", "),
    "empty lines": "\n\n" + CLEAN.replace("no\n", "no\n\n") + "\n\n",
    "a line of spaces": CLEAN.replace("no\n", "no\n   \n"),
    "rows of bare commas": CLEAN.replace("no\n", "no\n,,,\n") + ",,,\n,,,\n",
    "an empty last column": each_line("{},"),
    "trailing commas on data only": HEADER + each_line("{},", BODY),
    "an empty first column": each_line(",{}"),
    "pandas' index": each_line("{1},{0}").removeprefix("0"),
    "R's row names": '"",' + HEADER + each_line('"{1}",{0}', BODY),
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales 2024,,,\n,,,\n" + CLEAN,
    "title over semicolons": "Umsatz, nach Stadt\n" + GERMAN,
    "export details": "Report,Sales\nRows,4\nCreated,2024-01-05\n\n" + CLEAN,
    "comments": "# made by a script, v2\n" + CLEAN + "# end\n",
    "separator hint": "sep=;\n" + GERMAN,
    "group names": ",Measures,,Outcome\n" + CLEAN,
    "totals": CLEAN + "Total,9.375,22749.49,\n",
    "one total": CLEAN + "Sum:,,22749.49,\n",
    "unlabelled totals": CLEAN + ",9.375,22749.49,\n",
    "footnote": CLEAN + "\nSource: a survey\n",
    "padded footnote": CLEAN + ",,,\nSource: a survey,,,\n",
    "units": HEADER + ",m,EUR,\n" + BODY,
    "markdown table": each_line("| {} |", HEADER + "---,---,---,---\n" + BODY).replace(",", " | "),
    "joined files": CLEAN.replace("no\n", "no\n" + HEADER),
    "R's write.table": (HEADER + each_line("{1},{0}", BODY)).replace(",", "\t"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_an_ordinary_form_gives_the_clean_table(cells, form):
    assert cells(SAME_TABLE[form]) == EXPECTED


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", "A.CSV", "a.csv.gz", "adult.test", "no ending"])
def test_text_endings(cells, name):
    assert cells(CLEAN, name) == EXPECTED


def test_format_overrides_the_ending(cells):
    with pytest.raises(InvalidInput, match=r"ending in '\.pkl' are not read"):
        cells(CLEAN, "table.pkl")
    assert cells(CLEAN, "table.pkl", format="csv") == EXPECTED


def test_whatever_is_skipped_is_reported(ingest):
    description, _ = ingest("Sales\n" + SAME_TABLE["totals"] + "Source: a survey\n")
    assert len(description.warnings) == 3
    assert all(text in " ".join(description.warnings) for text in ("'Sales'", "Source", "row 5"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a  b\n1.5   2\n 3\t 4\n", {"a": [1.5, 3], "b": [2, 4]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("full name\nNew York\nRome\n", {"full name": ["New York", "Rome"]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a,b\nx;y,1\nz;w,2\n", {"a": ["x;y", "z;w"], "b": [1, 2]}),
        ('a,b\n"two\nlines",1\n"say ""hi""",2\n', {"a": ["two\nlines", 'say "hi"'], "b": [1, 2]}),
        ('a,b\n5" pipe,1\ntap,2\n', {"a": ['5" pipe', "tap"], "b": [1, 2]}),
        ("a,b\nNA,1\nEU,2\nAS,3\n", {"a": ["NA", "EU", "AS"], "b": [1, 2, 3]}),
        ("a,b\nNA,1\nNone,2\n?,3\n", {"a": [None, "None", "?"], "b": [1, 2, 3]}),
        ("a,b\n1,1\n2,2\n3,3\n", {"a": [1, 2, 3], "b": [1, 2, 3]}),
        ("a,b\nBasic,1\nPlus,2\nTotal,9\n", {"a": ["Basic", "Plus", "Total"], "b": [1, 2, 9]}),
        ("0,1\n5,6\n7,8\n", {"0": [5, 7], "1": [6, 8]}),
        ("land,2019,2020\nA,5,6\nB,7,8\n", {"land": ["A", "B"], "2019": [5, 7], "2020": [6, 8]}),
        ("5,0.5\n7,8\n", {"x0": [5, 7], "x1": [0.5, 8]}),
        ("5,u\n7,v\n9,u\n", {"x0": [5, 7, 9], "x1": ["u", "v", "u"]}),
        (
            "a,b,c\nu,,\nv,1,2\nu,3,4\n",
            {"a": ["u", "v", "u"], "b": [None, 1, 3], "c": [None, 2, 4]},
        ),
        (
            "a,b,c\nu,1,2\nv,3,4\nu,,\n",
            {"a": ["u", "v", "u"], "b": [1, 3, None], "c": [2, 4, None]},
        ),
        ("a,b\nu,4\nv,6\nMean Girls,5\n", {"a": ["u", "v", "Mean Girls"], "b": [4, 6, 5]}),
        ("1,,\n2,3,4\n5,6,7\n", {"x0": [1, 2, 5], "x1": [None, 3, 6], "x2": [None, 4, 7]}),
        ("2024,,\na,b,c\n5,6,7\n", {"a": [5], "b": [6], "c": [7]}),
        ("id,1,2\n7,5,6\n8,3,4\n", {"id": [7, 8], "1": [5, 3], "2": [6, 4]}),
        ("a,b\n?,?\n1,2\n3,4\n", {"a": ["?", "1", "3"], "b": ["?", "2", "4"]}),
        ("# x,y\n1,2\n3,4\n", {"# x": [1, 3], "y": [2, 4]}),
        ("a,b\n#fff,1\n#000,2\n", {"a": ["#fff", "#000"], "b": [1, 2]}),
    ],
)
def test_lookalike_layouts_are_told_apart(cells, content, expected):
    assert cells(content) == expected


def test_header_and_columns_options(cells):
    names = "town,size,price,y"
    assert cells(BODY, header=False, columns=names) == cells(BODY, columns=names) == EXPECTED
    assert (
        cells(CLEAN, columns=names) == cells(CLEAN.upper()[:18] + BODY, columns=names) == EXPECTED
    )
    assert list(cells(BODY, header=False)) == ["x0", "x1", "x2", "x3"]
    assert cells("5,6\n7,8\n", header=True) == {"5": [7], "6": [8]}
    assert cells("a,b,c,d\n" + CLEAN, skip_rows=1) == EXPECTED
    with pytest.raises(InvalidInput, match="2 names are given for 4 columns"):
        cells(BODY, columns="a,b")


@pytest.mark.parametrize("delimiter", ["\t", "\\t", "tab"])
def test_delimiter_option(cells, delimiter):
    assert cells("a;b\ty\nu;v\t1\n", delimiter=delimiter) == {"a;b": ["u;v"], "y": [1]}


def test_missing_values_option(cells):
    table = cells("a,b,c\n?,1,-999.0\nu,?,2\n", missing_values="?,-999")
    assert table == {"a": [None, "u"], "b": [1, None], "c": [None, 2]}


def test_another_encoding_is_asked_for_and_read(cells):
    content = "\n".join(["город", "Москва", "Казань"]).encode("cp1251")
    with pytest.raises(InvalidInput, match="encoding option"):
        cells(content)
    assert cells(content, encoding="cp1251")["город"] == ["Москва", "Казань"]
    for encoding in ("zlib", "nonsense", "utf-8"):
        with pytest.raises(InvalidInput, match=f"not '{encoding}' text"):
            cells(content, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "no rows"),
        (HEADER, "no rows of data"),
        (CLEAN + "Paris, TX,1,2,no\n", "Line 6 has 5 cells.*in quotes"),
        (CLEAN + "Rome,1", "Line 6 has 2 cells.*cut short"),
        (CLEAN + "Part two\n" + BODY, "Line 6 has 1 cell"),
        (HEADER + 'Rome,1,2,"yes\n' + BODY, "Row 1 of column 'y' opens a quote"),
        (HEADER + '"Rome,1,2,yes\n' + BODY, "quote"),
        ("a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        ("Rome,1,2\nOslo,3,4\n", "could be names or data"),
        ("about 5,7,2\n4,5,6\n7,8,9\n", "could be names or data"),
        ("a,b\n1,2\n3,4\n\n\nc,d,e\n1,2,3\n", "Rows of numbers stand above"),
        ('{"a":1,"y":2}\n{"a":2,"y":3}\n', "JSON"),
        (gzip.compress(CLEAN.encode())[:-12], "not a whole"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (b"\x80\x04\x95" + bytes(40), "pickle"),
        (np.random.default_rng(0).bytes(2000), "not"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(ingest, tmp_path, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        ingest(content)
    assert not list(tmp_path.glob("datasets/*"))


@pytest.mark.parametrize(
    ("values", "kind", "note"),
    [
        (["1.5", "2", "about 3", "4"], "mixed", "row 3 has 'about 3'"),
        (["1.5", "#DIV/0!", "2"], "mixed", "row 2 has '#DIV/0!'"),
        (["1.5", "2", "inf"], "mixed", "row 3 has 'inf'"),
        (["1.5", "2.5", "1e999"], "mixed", "row 3"),
        (["1.5", "2.5", "3,5"], "mixed", "row 3 has '3,5'"),
        (["5%", "6", "7"], "mixed", "row 1 has '5%'"),
        (["$5", "€6", "$7"], "mixed", "row 1"),
        (["?"] * 70 + [str(n) for n in range(30)], "mixed", "row 1 has '?'"),
        (["12 kg", "7.5 kg", "3 kg"], "mixed", "with a unit ('12 kg' in row 1)"),
        (["1,234", "5,678"], "mixed", "option decimal"),
        (["2024-01-05", "2024-02-15"], "date", "'2024-01-05' in row 1"),
        (["31.01.2024", "01.02.2024"], "date", "dates"),
        (["1/31/24 10:30", "2/1/24 9:00"], "date", "dates"),
        (["31 Jan 2024", "Feb 1, 2024"], "date", "dates"),
        ([f"C{n}" for n in range(12)], "text", "12 different values in 12 rows"),
        ([f"C{n // 3}" for n in range(6000)], "text", "2,000 different values"),
        (["red", "blue", "Red"], "category", "'Red' in row 3 and 'red' in row 1"),
        (["AA", "Aa", "aa"], "category", None),
        (["9th", "10th", "Masters", "Bachelors"], "category", None),
        (["18-25", "26-35", "65+", "18-25"], "category", None),
        (["May", "June", "May"], "category", None),
        (["36 months", "60 months"], "category", None),
    ],
)
def test_a_column_that_is_no_feature_says_why(ingest, values, kind, note):
    description, _ = ingest("c\ty\n" + "".join(f"{value}\t1\n" for value in values))
    column = description.columns[0]
    assert column.type == kind
    assert column.note is None if note is None else note in column.note


def test_an_open_decimal_mark_is_asked_for(ingest, cells):
    content = "a;y\n1.234;1\n56;2\n"
    assert "option decimal" in ingest(content)[0].columns[0].note
    assert cells(content, decimal=",")["a"] == [1234, 56]
    assert cells(content, decimal=".")["a"] == cells(content.replace(";", ","))["a"] == [1.234, 56]


def test_a_column_with_the_other_decimal_mark_is_no_category(ingest):
    description, _ = ingest("a;b;c\n1.5;2,5;0.5\n2.5;3,5;0.25\n")
    assert "row 1 has '2,5'" in description.columns[1].note


def test_rows_that_may_shift_or_distort_a_result_are_reported(ingest):
    assert "1 row with every cell missing" in ingest("a,y\n1,2\nNA,NA\n3,4\n")[0].warnings[0]
    assert "'Total' in row 1" in ingest("a,y\nTotal,9\nu,4\nv,5\n")[0].warnings[0]
    assert "names replace" in ingest(CLEAN, columns="a,b,c,d")[0].warnings[0]


def test_a_change_far_down_a_long_file_is_noticed(ingest, cells):
    top = "a,b,y\n" + "1,u,2\n" * 200_000
    assert "row 200001 has 'oops'" in ingest(top + "oops,u,2\n")[0].columns[0].note
    _, table = ingest((top + "0.5,é,2\n").encode("cp1252"))
    assert (table.column("a").values[-1], table.column("b").levels) == (0.5, ["u", "é"])
    _, table = ingest(top + '1, "u",2\n')
    assert table.column("b").levels == ["u"]


def test_description(ingest):
    description, _ = ingest(CLEAN)
    town, size = description.columns[:2]
    assert (description.rows, description.column_count, description.warnings) == (4, 4, [])
    assert (town.type, town.levels) == ("category", ["New York", "São Paulo", "Zürich"])
    assert (size.type, size.missing, size.minimum, size.mean) == ("number", 1, -3.25, 3.125)


@pytest.mark.parametrize("seed", range(60))
def test_random_tables_survive_a_random_dialect(cells, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(3, 30)
    words = ["a b", "x,y", "p;q", 'say "no"', "é", "two\nlines", "=1+1", "<b>", "t\tu"]
    frame = pd.DataFrame({"first": random.normal(size=rows)})
    for index in range(random.integers(1, 6)):
        numbers = random.normal(size=rows) * 10.0 ** random.integers(-9, 13)
        values = random.choice(words, rows) if random.random() < 0.4 else numbers
        frame[f"column {index}"] = pd.Series(values).mask(random.random(rows) < 0.15)
    text = frame.to_csv(
        index=False,
        sep=random.choice([",", ";", "\t"]),
        decimal=random.choice([".", ","]),
        quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC][random.integers(2)],
    )
    expected = frame.astype(object).where(frame.notna(), None).to_dict("list")
    assert cells(text.encode(random.choice(["utf-8", "utf-16", "cp1252"]))) == expected


@pytest.mark.parametrize("form", ["clean", "spaces before quotes"])
@pytest.mark.parametrize(
    ("setting", "enough"), [("max_rows", 4), ("max_columns", 4), ("max_upload_bytes", 170)]
)
def test_limits(ingest, form, setting, enough):
    assert ingest(SAME_TABLE[form], limits={setting: enough})[0].rows == 4
    with pytest.raises(TooLarge, match=f"DUALGAP_{setting.upper()}"):
        ingest(SAME_TABLE[form], limits={setting: 3})


def test_a_gzip_bomb_is_stopped_at_the_limit(ingest, tmp_path):
    buffer = io.BytesIO()
    with gzip.open(buffer, "wb", compresslevel=1) as file:
        file.write(b"1,2\n" * 10_000_000)
    with pytest.raises(TooLarge, match="after decompression: 2,097,152"):
        ingest(buffer.getvalue(), "bomb.csv.gz", limits={"max_decompressed_bytes": 2_000_000})
    assert not list(tmp_path.glob("datasets/*"))
