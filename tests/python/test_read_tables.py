"""`nm.read` on tables, as programs and people save them."""

import csv
import json
import re
import tempfile
from pathlib import Path

import nearmost as nm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

ROWS = np.random.default_rng(0).standard_normal((12, 3))
NAMES = [f"row {i}, é" for i in range(12)]
SMALL = [[1.5, -2.25], [3.0, 0.004]]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="a.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return nm.read_dataset(tmp_path / name, **options)

    return read_text


def ids_of(dataset):
    return None if dataset.ids is None else dataset.ids.tolist()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1.5,-2.25\n3,4e-3", None),
        ("\ufeffx,y\r\n1.5,-2.25\r\n3,4e-3\r\n", None),
        ("x,y\r1.5,-2.25\r3,4e-3\r", None),
        ("\n \nx,y\n,\n1.5, -2.25 \n\n3,4e-3\r\n,,\n", None),
        ("1,5;-2,25\n3;0,004\n", None),
        ("sep=;\nx;y\n1,5;-2,25\n3;4E-03\n", None),
        ('"1,5","-2,25"\n"3","0,004"\n', None),
        ("1.5\t-2.25\t\n3\t4e-3\t\n", None),
        ("# x y\n  1.5  -2.25\n  3.0   4e-3\n", None),
        ("Survey,\n1.5,-2.25\n3,4e-3\n", None),
        ("Survey,,\n,,\nid,x,y\na,1.5,-2.25\nb,3,4e-3\nTotal,4.5,-2.246\n", ["a", "b"]),
        ("0,1\n1.5,-2.25\n3.0,0.004\n", None),
        (",0,1\n5,1.5,-2.25\n9,3,0.004\n", [5, 9]),
        ("Unnamed: 0,x,y\n5,1.5,-2.25\n9,3,0.004\n", [5, 9]),
        ("name,400,410\na,1.5,-2.25\nb,3,0.004\n", ["a", "b"]),
        ("x,y,ID\n1.5,-2.25,007\n3,0.004,7\n", ["007", "7"]),
        ("doc_id,x,y\n9223372036854775807,1.5,-2.25\n0,3,0.004\n", [2**63 - 1, 0]),
        ("id,x,y\n9223372036854775808,1.5,-2.25\n-1,3,0.004\n", [str(2**63), "-1"]),
        ("#1,1.5,-2.25\nnan,3,0.004\n", ["#1", "nan"]),
        ('" 1.5 -2.25\n, 3 0.004\n', ['"', ","]),
        ("label,x,y,note\n1,1.5,-2.25,a;b;c\n1,3,0.004,d;e;f\n", None),
        ("kind,x,y\ncat,1.5,-2.25\ncat,3,0.004\n", None),
        ('id,year,v\na,1999,"[1.5, -2.25]"\nb,2000,"[3,4e-3]"\n', ["a", "b"]),
        ('a,"[ 1.5\n -2.25]"\nb,[3.    0.004]\n', ["a", "b"]),
        ('v\n"[np.float32(1.5), np.float32(-2.25)]"\n"{3,0.004}"\n', None),
        ("a,1.5 -2.25\nb,3.0 0.004\n", ["a", "b"]),
        ("a\t1.5,-2.25\nb\t3.0,0.004\n", ["a", "b"]),
        ("id_0,1.5,-2.25\nid_1,3,0.004\n", ["id_0", "id_1"]),
        ("a_id,1.5,-2.25\nb_id,3,0.004\n", ["a_id", "b_id"]),
        ("[1.5,-2.25]\n[3,0.004]\n", None),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text, ids):
    dataset = read(text)
    assert dataset.vectors.tolist() == SMALL
    assert ids_of(dataset) == ids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n3,\n", "line 4, column 'y', is empty"),
        ("1,2\n3,NaN\n", "line 2, column 2, is 'NaN', not a finite number"),
        ("1,nan\n", "line 1, column 2, is 'nan'"),
        ("1,1e999\n", "not a finite number"),
        ("1,x,3\n4,5,6\n7,8,9\n", "line 1, column 2, is 'x', not a number"),
        ("a,,\nb,1,2\nc,3,4\n", "line 1, column 2, is empty"),
        ("x,y,z\n1,,3\n4,,6\n", "column 'y' has no numbers"),
        ("x,y\n1,n/a\n2,n/a\n3,4\n", "line 2, column 'y', is 'n/a'"),
        ("x,y\n1,5%\n2,6%\n", "line 2, column 'y', is '5%'"),
        ("x,y\n" + "1,\n" * 200 + "1,2\n", "line 202, column 'y', has '2'"),
        ("1,2\n" * 200 + "1,2,3\n", "line 201 has 3 cells, and other lines have 2"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ('id,x\n"a\nb",1\nc\n', "line 4 has 1 cell, and the header has 2"),
        ('id,x\na,1\n"b,2\nc,3\n', "line 3 has a stray or unclosed quotation mark"),
        ("id,x\na,1\n,2\n", "line 3 has no id"),
        ("1\t1,234\n2\t5,678\n", "thousands separators"),
        ("1,5;1.234\n2,5;3\n", "line 1, column 2, is '1.234'"),
        ("1.234;987\n2.340;1.001\n3.597;4.000\n", "could mark thousands"),
        ("1,9007199254740993\n", "beyond 2^53"),
        ('v\n"[1, 2]"\n"[1, 2, 3]"\n', "line 3, column 'v', has 3 values, and line 2 has 2"),
        ("v\n[1. 2. ... 5. 6.]\n", "NumPy shortened"),
        ("a,[1,2,3]\nb,[4,5,6]\n", "line 1, column 2, is '[1'"),
        ('u,v\n"[1, 2]","[3, 4]"\n', "choose with columns="),
        ("0,1,2\n3,4,5\n", "header=True or header=False"),
        ("7,0.5,0.25\n3,0.1,0.75\n9,0.2,0.35\n", "pass id_column='1'"),
        ("sku,x\n" + "".join(f"{i + 50},{i % 3}\n" for i in range(10)), "id_column='sku'"),
        ("a\t1,2,3\nb\t4,5,6\n", "line 1, column 2, is '1,2,3'"),
        ("x,y\n", "a header and no rows"),
        ("\n\n", "no rows"),
        ("name,note\na,b\n", "no column of numbers"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-16"),
        ("x,y\n1,2\n".encode("utf-16-le"), "UTF-16"),
        ("id,x\né,2\n".encode("cp1252"), "line 2 is not UTF-8 text"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_message_names_the_line_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)


def test_options_settle_what_is_unclear(read):
    assert read("0,1,2\n3,4,5\n", header=True).vectors.tolist() == [[3, 4, 5]]
    assert read("0,1,2\n3,4,5\n", header=False).vectors.tolist() == [[0, 1, 2], [3, 4, 5]]
    text = "007,0.5\n3,0.1\n9,0.2\n"
    assert ids_of(read(text, id_column="1")) == ids_of(read(text, id_column=0)) == ["007", "3", "9"]
    assert read(text, columns="1..2").vectors.tolist() == [[7, 0.5], [3, 0.1], [9, 0.2]]
    assert read("x,y\n" + "1,\n" * 200 + "1,2\n", columns="x").vectors.shape == (201, 1)
    assert read("id,x\n4,0.5\n", id_column="none").vectors.tolist() == [[0.5]]


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("e2, e1", [3, 2]),
        (["e2", 1], [3, 2]),
        ("e1..e3", [2, 3, 4]),
        ("2-3", [2, 3]),
        ("e*", [2, 3, 4]),
        ("id,flag", [1, 1]),
        ("v,e1", [5, 6, 2]),
        ("e3..v", [4, 5, 6]),
    ],
)
def test_columns_are_chosen_by_name_place_range_or_pattern(read, columns, row):
    text = 'id,e1,e2,e3,v,flag\n1,2,3,4,"[5,6]",True\n'
    assert read(text, columns=columns).vectors.tolist() == [row]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "x,w"}, "no column 'w'; it has 'id', 'x', 'y'"),
        ({"columns": "0"}, "no column '0'"),
        ({"columns": "x,x"}, "each once"),
        ({"columns": "y..x"}, "backwards"),
        ({"columns": "x,y", "id_column": "x"}, "both the ids and in the vector"),
    ],
)
def test_a_choice_that_does_not_fit_is_refused(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("id,x,y\na,1,2\n", **options)


def test_the_summary_accounts_for_every_column(read):
    wide = ",".join(f"p{i}" for i in range(9))
    summary = read(f"Title\n,name,label,{wide},note\n0,a,1,{'0.5,' * 9}b\n").summary
    assert summary.endswith(
        "a.csv: 1 x 9 float64 from columns 'p0' to 'p8'; ids from column 'name'; "
        "left out 1, 'label', 'note'; line 1 is a title"
    )


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    arrays("f8", array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([",.", ";.", ";,", "\t."]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.data(),
)
def test_whatever_pandas_saves_comes_back_bit_for_bit(rows, marks, ending, quoting, data):
    word = st.text("ab=é ,;\"'#\t\n", max_size=5).map("<{}>".format)
    ids = data.draw(st.lists(word, min_size=len(rows), max_size=len(rows), unique=True))
    with tempfile.TemporaryDirectory() as folder:
        path, (separator, decimal) = Path(folder) / "a.csv", marks
        pd.DataFrame(rows, ids).to_csv(
            path, sep=separator, decimal=decimal, lineterminator=ending, quoting=quoting
        )
        dataset = nm.read_dataset(path)
    assert (dataset.vectors.tobytes(), ids_of(dataset)) == (rows.tobytes(), ids)


def test_a_list_longer_than_the_csv_modules_limit_is_read(read):
    row = np.random.default_rng(0).random(8000).tolist()
    assert read(f'v\n"{row}"\n').vectors.tolist() == [row]


def test_json_lines_keep_text_ids_as_they_are(read):
    ids = ["2020-1-5", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]
    lines = (
        json.dumps({"n": 1, "out": {"v": v}, "id": i}) for i, v in zip(ids, SMALL, strict=True)
    )
    dataset = read("\ufeff" + "\r\n\r\n".join(lines), "a.jsonl")
    assert (dataset.vectors.tolist(), ids_of(dataset), dataset.columns) == (SMALL, ids, ("out.v",))
    assert ids_of(read('{"id": "7", "v": [1]}', "unnamed")) == ["7"]
    assert ids_of(read('{"id": 7, "v": ["1"]}', "a.jsonl")) == [7]
    assert read("[1.5, -2.25]\n[3, 0.004]", "a.jsonl").vectors.tolist() == SMALL


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"v": [1]}', "line 201, column 'v', has 1 values"),
        ('{"v": [1, null]}', "line 201, column 'v', is empty"),
        ('{"v": [1, NaN]}', "not a finite number"),
        ('{"v": [[1, 2], [3, 4]]}', "not a number"),
        ("{}", "line 201, column 'v', is empty"),
        ('{"v": [1, 2', "line 201 is not JSON"),
    ],
)
def test_a_bad_json_line_is_named(read, last, message):
    with pytest.raises(nm.FormatError, match=message):
        read('{"v": [1, 2]}\n' * 200 + last, "a.jsonl")


def test_a_number_that_starts_late_is_not_dropped(read):
    with pytest.raises(nm.FormatError, match="line 201 has 'y'"):
        read('{"x": 1}\n' * 200 + '{"x": 1, "y": 2}', "a.jsonl")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1"])
@pytest.mark.parametrize("size", [-1, 3], ids=["list", "fixed"])
def test_parquet_lists_keep_their_type_and_order(tmp_path, dtype, size):
    rows = np.abs(ROWS * 50).astype(dtype)
    lists = pa.array(list(rows), pa.list_(pa.from_numpy_dtype(rows.dtype), size))
    table = pa.table({"score": ROWS[:, 0], "v": lists, "name": NAMES})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=5)
    dataset = nm.read_dataset(tmp_path / "a.parquet")
    np.testing.assert_array_equal(dataset.vectors, rows)
    assert dataset.vectors.dtype in ([dtype, "f4"] if dtype == "f2" else [dtype])
    assert ids_of(dataset) == NAMES


def test_parquet_columns_leave_out_the_index_of_pandas(tmp_path):
    ids = [i * i for i in range(12)]
    pd.DataFrame(ROWS, ids, ["x", 'y"', "z.w"]).to_parquet(tmp_path / "a.parquet")
    dataset = nm.read_dataset(tmp_path / "a.parquet")
    assert (dataset.vectors.tolist(), ids_of(dataset)) == (ROWS.tolist(), ids)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1.0, 2.0], [3.0]], "has 1 values, and row 0 has 2"),
        ([[1.0, 2.0], None], "is empty"),
        ([[1.0, 2.0], [3.0, None]], "has a null"),
        ([1.0, np.nan], "has NaN"),
        ([1, 2**53 + 1], "has a whole number beyond"),
    ],
)
def test_a_bad_parquet_row_is_named(tmp_path, values, message):
    pq.write_table(pa.table({"v": values}), tmp_path / "a.parquet")
    with pytest.raises(nm.FormatError, match=rf"row 1 \(counting from 0\), column 'v', {message}"):
        nm.read(tmp_path / "a.parquet")


@pytest.mark.parametrize("name", ["*", "[ab]", "?", "it's \\ odd", "part=3/b", "s3:/b", "~/b"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"x": [9.0]}), "a.parquet")
    (path := tmp_path / f"{name}.parquet").parent.mkdir(exist_ok=True)
    path.write_bytes(pd.DataFrame({"x": [0.5]}).to_parquet())
    assert nm.read(f"{name}.parquet".replace(":/", "://")).tolist() == [[0.5]]
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(nm.FormatError, match="cannot be read") as caught:
        nm.read(path)
    assert "nearmost-" not in str(caught.value)
