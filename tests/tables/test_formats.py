"""Workbooks, parquet, npz and LIBSVM files, and the public data."""

import io
import os
import zipfile
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from dualgap.errors import InvalidInput, TooLarge

ROWS = [["town", "size", "open"], ["Rome", 1.234, True], ["Oslo", None, False], ["Rome", 20, True]]
EXPECTED = {
    "town": ["Rome", "Oslo", "Rome"],
    "size": [1.234, None, 20],
    "open": ["TRUE", "FALSE", "TRUE"],
}
X = np.array([[0.5, 0, -1.25], [0, 0, 0], [2, 1, 7]])
LIBSVM = "+1 1:0.5 3:-1.25\n-1\n+1 1:2 2:1 3:7\n"


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def npz(**arrays):
    return saved(lambda file: np.savez_compressed(file, **arrays))


def sparse_npz(matrix, **changes):
    parts = np.load(io.BytesIO(saved(lambda file: sparse.save_npz(file, matrix))))
    return npz(**dict(parts) | changes)


SAME_SHEET = {
    "plain": {"data": ROWS},
    "title": {"data": [["Towns"], [], *ROWS]},
    "away from the corner": {"data": [[], [], *([None, None, *row] for row in ROWS)]},
    "empty row": {"data": [*ROWS[:2], [], *ROWS[2:]]},
    "totals and a note": {"data": [*ROWS, ["Total", 21.234], [], ["Source: a survey"]]},
    "after a cover sheet": {"about": [["Read me"], ["Made in May"]], "data": ROWS, "spare": []},
    "a number typed as text": {"data": [*ROWS[:3], ["Rome", " 20.0", True]]},
    "a decimal comma typed as text": {"data": [*ROWS[:3], ["Rome", "20,0", True]]},
}


@pytest.mark.parametrize("form", SAME_SHEET)
def test_an_ordinary_workbook_gives_the_clean_table(cells, form):
    assert cells(workbook(**SAME_SHEET[form]), "a.xlsx") == EXPECTED


def test_two_tables_in_a_workbook_need_a_choice(cells):
    content = workbook(old=[["a", "b"], [1, 2], [3, 4]], new=ROWS)
    with pytest.raises(InvalidInput, match="Several sheets hold a table: 'old', 'new'"):
        cells(content, "a.xlsx")
    assert cells(content, "a.xlsx", sheet="new") == EXPECTED


def test_a_merged_cell_counts_for_each_of_its_rows(cells):
    book = openpyxl.Workbook()
    for row in [[], [None, "g", "y"], [None, "u", 1], [None, None, 2], [None, None, 3]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.active.merge_cells("F7:G9")
    assert cells(saved(book.save), "a.xlsx") == {"g": ["u", "u", None], "y": [1, 2, 3]}


def test_a_workbook_date_is_not_a_number(ingest):
    description, _ = ingest(workbook(data=[["day", "y"], [date(2024, 1, 5), 1]]), "a.xlsx")
    assert description.columns[0].type == "date"


def test_two_far_cells_are_refused_before_their_rectangle_is_filled(ingest):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    with pytest.raises(TooLarge, match="1,048,576 rows and 16,384 columns"):
        ingest(saved(book.save), "a.xlsx")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_parquet_types(ingest, cells, library):
    columns = {
        "count": [1, None, 2**60],
        "flag": [True, False, True],
        "money": [Decimal("1.25"), Decimal("2.50"), None],
        "code": ["01", "NA", None],
        "wait": [timedelta(seconds=90)] * 3,
        "day": [date(2024, 1, day) for day in (1, 2, 3)],
        "kind": [" b", "a", "b"],
        "tags": [[1], [2], []],
    }
    if library == "pandas":
        write = pd.DataFrame(columns, index=[7, 3, 9]).astype({"kind": "category"}).to_parquet
    else:
        write = pl.DataFrame(columns).cast({"kind": pl.Categorical}).write_parquet
    assert cells(saved(write), "a.parquet") == {
        "count": [1, None, 2.0**60],
        "flag": [1, 0, 1],
        "money": [1.25, 2.5, None],
        "code": ["01", "NA", None],
        "wait": [90, 90, 90],
        "day": ["2024-01-01", "2024-01-02", "2024-01-03"],
        "kind": ["b", "a", "b"],
    }
    description, _ = ingest(saved(write), "a.parquet")
    assert [column.type for column in description.columns[3:6]] == ["category", "number", "date"]
    assert "'tags'" in description.warnings[0]


@pytest.mark.parametrize("dtype", ["<f8", ">f4"])
def test_dense_npz(ingest, dtype):
    content = npz(X=np.asfortranarray(X, dtype), y=["u", "v", "u"], features=["a", "b", "c"])
    description, table = ingest(content, "a.npz")
    assert np.array_equal(table.matrix, X)
    assert [column.name for column in description.columns] == ["y", "a", "b", "c"]
    assert (description.target, description.columns[0].levels) == ("y", ["u", "v"])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_sparse_npz(ingest, layout):
    _, table = ingest(sparse_npz(sparse.csr_array(X).asformat(layout), y=[1, 2, 3]), "a.npz")
    assert np.array_equal(table.matrix.toarray(), X)


def test_a_pickle_in_an_npz_is_never_run(ingest, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InvalidInput, match="never unpickled"):
        ingest(npz(X=X, y=np.array([MakesFolder()] * 3)), "a.npz")
    assert not (tmp_path / "ran").exists()


def declaring(shape):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive, archive.open("X.npy", "w") as member:
            header = {"descr": "<f8", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)

    return saved(write)


CSR = sparse.csr_array(X)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", npz(A=X), "needs an array X.*'A'"),
        ("a.npz", npz(X=X[0]), "rows and columns"),
        ("a.npz", npz(X=X, y=[1, 2]), "each of X's 3 rows"),
        ("a.npz", npz(X=X * 1j), "complex"),
        ("a.npz", npz(X=np.where(X == 1, np.inf, X)), r"X\[2, 1\] is infinite"),
        ("a.npz", sparse_npz(CSR, data=[1, 1, 1, np.inf, 1]), r"X\[2, 1\] is infinite"),
        ("a.npz", sparse_npz(CSR, indices=[0, 2, 0, 1, 99]), "indices"),
        ("a.npz", sparse_npz(CSR, indptr=[0, 10**6, 2, 0]), "indptr"),
        ("a.npz", sparse_npz(CSR, shape=[3, 10**12]), "DUALGAP_MAX_FEATURES"),
        ("a.npz", sparse_npz(CSR.tocoo(), shape=[10**12, 3]), "DUALGAP_MAX_ROWS"),
        ("a.npz", declaring((10**7, 10**6)), "DUALGAP_MAX_DECOMPRESSED_BYTES"),
        ("a.npz", declaring((10**5, 10**3)), "shorter than it declares"),
        ("a.npz", "a,b\n1,2\n", "not a whole, readable npz"),
        ("a.xlsx", "a,b\n1,2\n", "not a whole, readable xlsx"),
        ("a.xlsx", npz(X=X), "not a whole, readable xlsx"),
        ("a.parquet", "a,b\n1,2\n", "not a whole, readable parquet"),
        ("a.svm", LIBSVM + "1 2:x\n", "Line 4 has '2:x'"),
        ("a.svm", LIBSVM + "1 2:1e999\n", "Line 4 has '2:1e999'"),
        ("a.svm", LIBSVM + "\n1 2 3:1\n", "Line 5 has '2'"),
        ("a.svm", LIBSVM + "1 -2:1\n", "Line 4 has '-2:1'"),
        ("a.svm", LIBSVM + "1,2 2:1\n", "Line 4 has '1,2' in place of a label"),
        ("a.svm", LIBSVM + "1 2:1 2:3\n", "Line 4 has the same index twice"),
        ("a.svm", "1 999999999999:1\n", "DUALGAP_MAX_FEATURES"),
        ("a.svm", "1\n2\n", "no index:value pairs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(ingest, name, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        ingest(content, name)


FILES = {
    "a.npz": lambda rows: npz(X=np.zeros((rows, 2)), y=np.zeros(rows)),
    "b.npz": lambda rows: sparse_npz(sparse.csr_array(np.ones((rows, 2))), y=np.zeros(rows)),
    "a.parquet": lambda rows: saved(pd.DataFrame({"a": [0.0] * rows, "b": "u"}).to_parquet),
    "a.xlsx": lambda rows: workbook(data=[["a", "b"], *[[0, "u"]] * rows]),
    "a.svm": lambda rows: b"1 1:1 2:1\n" * rows,
    "a.csv": lambda rows: b"a,b\n" + b'1.5,"u"\n' * rows,
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("setting", ["max_rows", "max_decompressed_bytes"])
def test_limits_hold_in_every_format(ingest, name, setting):
    content = FILES[name](1000)
    assert ingest(content, name, limits={"max_rows": 1000})[0].rows == 1000
    with pytest.raises(TooLarge, match=setting.upper()):
        ingest(content, name, limits={setting: 999})


@pytest.mark.parametrize("name", FILES)
def test_damage_is_read_or_refused_but_never_crashes(ingest, name):
    random, content = np.random.default_rng(0), FILES[name](5)
    refused = 0
    for _ in range(int(os.environ.get("DAMAGED_FILES", 40))):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(len(damaged), size=3)] = random.integers(256, size=3)
        refused += 1
        with suppress(InvalidInput):
            ingest(damaged.tobytes(), name)
            refused -= 1
    assert refused > 0


@pytest.mark.parametrize(
    "content",
    [
        LIBSVM,
        LIBSVM.replace("\n", " \r\n").encode("utf-8-sig"),
        LIBSVM.replace(" ", "\t").replace("\n", "\r").encode("utf-16"),
        "# made by a script\n\n" + LIBSVM.replace("\n", " # note\n").replace("+1", "1.0 qid:3"),
        "1 2:-1.25 0:.5\n-1\n1 0:2 1:1 2:7e0",
    ],
)
@pytest.mark.parametrize("name", ["a.svm", "a.libsvm", "a.txt", "a9a"])
def test_libsvm_forms(ingest, content, name):
    _, table = ingest(content, name)
    assert np.array_equal(table.matrix.toarray(), X)
    assert table.column("y").values.tolist() == [1, -1, 1]


def test_a_libsvm_file_of_several_blocks_matches_scikit_learn(ingest):
    matrix = sparse.random_array((6_000, 500), density=0.08, format="csr", rng=0)
    content = saved(lambda file: dump_svmlight_file(matrix, np.arange(6_000) % 3, file))
    expected, y = load_svmlight_file(io.BytesIO(content))
    _, table = ingest(content, "a.svm")
    assert len(content) > 1 << 22
    assert (table.matrix != expected).nnz == 0
    assert np.array_equal(table.column("y").values, y)


def test_public_libsvm_files_match_scikit_learn(ingest, shared):
    paths = sorted((shared / "data/libsvm").iterdir())
    assert paths
    for path in paths:
        expected, y = load_svmlight_file(path)
        _, table = ingest(path)
        assert (table.matrix != expected).nnz == 0, path
        assert np.array_equal(table.column("y").values, y), path


def test_public_tables_match_pandas(ingest, shared):
    paths = [*(shared / "data").glob("*/*.csv*"), shared / "data/tables/adult.test"]
    for path in paths:
        frame = pd.read_csv(
            path,
            sep=";" if path.name.startswith(("winequality", "california_prop99.")) else ",",
            header=None if path.name in ("adult.test", "mnist_5k.csv.gz") else 0,
        )
        _, table = ingest(path)
        for (name, expected), column in zip(frame.items(), table.columns.values(), strict=True):
            assert column.name == (name if isinstance(name, str) else f"x{name}"), path
            if column.is_numeric:
                assert np.array_equal(column.values, expected, equal_nan=True), (path, name)
            else:
                texts = np.array(column.levels, object)[column.values].tolist()
                assert texts == expected.str.strip().tolist(), (path, name)
            assert column.note is None or path.name == "sms_spam.csv"
