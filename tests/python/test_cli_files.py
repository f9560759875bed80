"""The command line's ids, tables, outputs and ground truth."""

import csv
import io
import json
import re
import struct
from pathlib import Path

import h5py
import nearmost as nm
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from oracle import assert_exact, true_distances
from running import assert_refused, runner

DATA, QUERIES = np.split(np.random.default_rng(0).standard_normal((66, 4)), [60])
NEAREST = np.argsort(true_distances(DATA, QUERIES, "euclidean")[0], axis=1)
NAMES = np.array([f"{i:03}" for i in range(60)])
NUMBERS = np.random.default_rng(0).permutation(60) * 10 + 5
ASKERS = np.array(list("uvwxyz"))


def save_table(name, rows, ids):
    pd.DataFrame(rows, pd.Index(ids, name="id"), list("abcd")).to_csv(name)


def save_ibin(name, ids, distances=()):
    values = ids.astype("<i4").tobytes() + np.asarray(distances, "<f4").tobytes()
    Path(name).write_bytes(struct.pack("<2I", *ids.shape) + values)


def column(done, name):
    assert done.returncode == 0, done.stderr
    return [line[name] for line in csv.DictReader(io.StringIO(done.stdout, newline=""))]


def recall_of(done):
    return float(re.search(r"recall@\d+ ([\d.]+)", done.stderr)[1])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    run_line = runner(tmp_path, monkeypatch, capsys)
    np.save("data.npy", DATA), np.save("queries.npy", QUERIES)
    save_table("names.csv", DATA, NAMES)
    save_table("numbers.csv", DATA, NUMBERS)
    save_table("asked.csv", QUERIES, ASKERS)
    return lambda line: run_line(f"{line} --device cpu")


def test_the_ids_of_both_files_come_back_in_each_output(run):
    done = run("search names.csv asked.csv -k 2")
    assert column(done, "id") == NAMES[NEAREST[:, :2]].ravel().tolist()
    assert column(done, "query") == np.repeat(ASKERS, 2).tolist()
    summary = "names.csv: 60 x 4 float64 from columns 'a', 'b', 'c', 'd'; ids from column 'id'"
    assert summary in done.stderr

    run("search names.csv asked.csv -k 61 -o hits.npz")
    with np.load("hits.npz") as hits:
        assert hits["ids"].tolist() == [[*line, ""] for line in NAMES[NEAREST]]
        assert hits["queries"].tolist() == ASKERS.tolist()
    for name, ids, gap in (("names", NAMES, None), ("numbers", NUMBERS, -1)):
        run(f"search {name}.csv asked.csv -k 61 -o hits.parquet")
        table = pq.read_table("hits.parquet").to_pydict()
        assert list(table) == ["query", "rank", "id", "distance"]
        assert table["id"][:61] == [*ids[NEAREST[0]], gap]
        assert table["distance"][0] == pytest.approx(
            np.linalg.norm(DATA - QUERIES[0], axis=1).min()
        )


def test_text_far_from_the_origin_keeps_its_answer(run):
    np.savetxt("far.tsv", DATA + 1e9, delimiter="\t"), np.savetxt("near.txt", QUERIES + 1e9)
    assert run("search far.tsv near.txt -o hits.npz").returncode == 0
    with np.load("hits.npz") as hits:
        assert_exact((hits["distances"], hits["ids"]), DATA + 1e9, QUERIES + 1e9)


def test_an_id_cannot_become_a_formula(run):
    ids = ["=1+1", "+1", "-a", "@SUM(A1)", "\t=1", " =1", "-5", 'a;=1,"b"\r\n']
    Path("t.jsonl").write_text(
        "\n".join(json.dumps({"id": x, "v": [i]}) for i, x in enumerate(ids))
    )
    safe = [f"'{each}" for each in ids[:6]] + ids[6:]
    done = run("search t.jsonl t.jsonl -k 1")
    assert column(done, "id") == column(done, "query") == safe
    assert column(run("cluster t.jsonl -k 2"), "id") == safe
    run("search t.jsonl t.jsonl -k 1 -o hits.parquet")
    assert pq.read_table("hits.parquet")["id"].to_pylist() == ids


def test_the_queries_follow_the_datas_columns(run):
    expected = NEAREST[:, 0].astype(str).tolist()
    pd.DataFrame(DATA, columns=list("abcd")).assign(year=1999, sku=range(60)).to_csv("wide.csv")
    pd.DataFrame(QUERIES[:, ::-1], columns=list("dcba")).to_csv("turned.csv", index=False)
    np.savetxt("bare.csv", QUERIES, delimiter=",")
    for line in (
        "wide.csv asked.csv --columns a..d --id-column sku",
        "wide.csv bare.csv --columns a..d --id-column sku --header yes",
        "wide.csv turned.csv --columns a,b,c,d",
        "wide.csv turned.csv --columns 2-5 --query-columns 1-4",
        "names.csv turned.csv --id-column none",
        "data.npy turned.csv --columns a,b,c,d",
    ):
        assert column(run(f"search {line} -k 1"), "id") == expected
    assert_refused(run("search wide.csv asked.csv"), "pass --id-column sku")
    assert_refused(run("search wide.csv asked.csv --id-column sku"), "'c', 'd', 'year';")
    assert_refused(run("search data.npy queries.npy --columns a"), "leave out --columns")
    assert_refused(run("search data.npy asked.csv --columns e"), "no column 'e'")


def test_arrays_are_named_after_a_colon(run):
    np.savez("a:b.npz", docs=DATA, asks=QUERIES, titles=NAMES)
    assert_refused(run("search a:b.npz a:b.npz"), "name one with FILE:ARRAY")
    done = run("search a:b.npz:docs a:b.npz:asks --ids a:b.npz:titles -k 1")
    assert column(done, "id") == NAMES[NEAREST[:, 0]].tolist()


def test_an_index_keeps_text_ids_beside_it(run):
    expected = NAMES[NEAREST[:, 0]].tolist()
    assert "my.index.ids.json" in run("index names.csv -o my.index").stderr
    run("index my.index -o copy")
    assert column(run("search copy asked.csv -k 1"), "id") == expected

    nm.ExactIndex(DATA[::-1], device="cpu").save("copy")
    assert_refused(run("search copy asked.csv"), "written for another index")
    run("index numbers.csv -o my.index")
    assert not Path("my.index.ids.json").exists()
    np.testing.assert_array_equal(nm.load("my.index", device="cpu").ids, NUMBERS)

    Path("names.txt").write_text("\r\n".join(NAMES))
    run("index data.npy -o plain")
    assert column(run("search plain asked.csv -k 1 --ids names.txt"), "id") == expected
    assert_refused(run("search my.index asked.csv --ids names.txt"), "ids of its own")
    assert_refused(run("index queries.npy --ids names.txt -o plain"), "60 ids for 6 rows")
    Path("plain.ids.json").write_text('["mine"]')
    assert_refused(run("index data.npy -o plain"), "move it")


def test_cluster_gives_each_id_its_label_and_draws_names_as_text(run):
    labels = nm.kmeans(DATA, 3, device="cpu").labels.tolist()
    run("cluster names.csv -k 3 -o labels.parquet")
    table = pq.read_table("labels.parquet").to_pydict()
    assert (table["id"], table["label"]) == (NAMES.tolist(), labels)
    pd.DataFrame(DATA[:, :2], columns=["$\\frac$", "幅"]).to_csv("two.csv")
    done = run("cluster two.csv -k 40 --plot c.svg -o fit.npz")
    assert (done.returncode, done.stderr.count("\n")) == (0, 2)
    assert "<!-- $\\frac$ -->" in Path("c.svg").read_text()


def test_ground_truth_has_the_layouts_that_other_tools_read(run):
    for ending in ("ivecs", "ibin"):
        assert run(f"search numbers.csv asked.csv -k 5 -o truth.{ending}").returncode == 0
    ids = NUMBERS[NEAREST[:, :5]]
    assert np.fromfile("truth.ivecs", "<i4").reshape(6, 6).tolist() == [[5, *x] for x in ids]
    assert np.fromfile("truth.ibin", "<i4", 32).tolist() == [6, 5, *ids.ravel()]
    distances = np.sort(true_distances(DATA, QUERIES, "euclidean")[0])[:, :5]
    np.testing.assert_allclose(np.fromfile("truth.ibin", "<f4")[32:], distances.ravel(), 1e-6)

    run("search numbers.csv asked.csv -k 5 --metric COS -o truth.hdf5")
    with h5py.File("truth.hdf5") as file:
        assert (file.attrs["distance"], file.attrs["dimension"]) == ("angular", 4)
        train, test, *hits = (file[x][()] for x in ("train", "test", "distances", "neighbors"))
    assert (train.tolist(), test.tolist()) == (DATA.tolist(), QUERIES.tolist())
    assert_exact(hits, DATA, QUERIES, "cosine")


def test_ids_that_int32_cannot_hold(run):
    save_table("large.csv", DATA, NUMBERS + 2**31)
    assert_refused(run("search large.csv asked.csv -o t.ivecs"), "does not fit the int32")
    assert "holds row numbers" in run("search names.csv asked.csv -o t.ibin").stderr
    assert np.fromfile("t.ibin", "<i4", 12)[2:].tolist() == NEAREST[0, :10].tolist()


@pytest.mark.parametrize("ending", ["ivecs", "ibin", "hdf5", "npz", "csv", "parquet"])
@pytest.mark.parametrize("data", ["data.npy", "names.csv", "numbers.csv"])
def test_each_output_serves_as_truth_for_the_rows_and_their_index(run, data, ending):
    run(f"index {data} -o my.index")
    for writer, reader in ((data, "my.index"), ("my.index", data)):
        assert run(f"search {writer} asked.csv -k 8 -o truth.{ending}").returncode == 0
        assert (
            "1.0000: 30 of 30"
            in run(f"search {reader} asked.csv -k 5 --truth truth.{ending}").stderr
        )


@pytest.mark.parametrize("metric", ["cosine", "minkowski -p 3"])
def test_an_hdf5_file_brings_its_own_metric(run, metric):
    wanted = run(f"search data.npy queries.npy --metric {metric}").stdout
    run(f"search data.npy queries.npy --metric {metric} -o set.hdf5")
    done = run("search set.hdf5 set.hdf5 --truth set.hdf5")
    assert (done.stdout, recall_of(done)) == (wanted, 1)
    assert f", {metric.split()[0]}," in run("index set.hdf5 -o my.index").stderr
    assert ", dot," in run("search set.hdf5 set.hdf5 --metric ip").stderr


@pytest.mark.parametrize("has_distances", [False, True])
@pytest.mark.parametrize("searched", ["grid.npy", "grid.index"])
def test_a_tie_counts(run, searched, has_distances, metric):
    grid = np.random.default_rng(0).integers(1, 4, (200, 4)).astype("f4")
    np.save("grid.npy", grid)
    run(f"index grid.npy --metric {metric} -o grid.index")
    distances = true_distances(grid, grid, metric)[0]
    ids = 199 - np.argsort(distances[:, ::-1], kind="stable")[:, :5]  # ties go to the higher id
    save_ibin("truth.bin", ids, np.sort(distances)[:, :5] ** 2 if has_distances else ())
    done = run(f"search {searched} grid.npy -k 5 --metric {metric} --truth truth.bin")
    assert sorted(map(int, column(done, "id"))) != sorted(ids.ravel())
    assert recall_of(done) == 1


def test_recall_is_the_share_that_a_graph_finds(run):
    rows, asked = np.split(np.random.default_rng(0).standard_normal((20_010, 64), "f4"), [20_000])
    np.save("rows.npy", rows), np.save("asked.npy", asked)
    distances = true_distances(rows, asked, "euclidean")[0]
    nearest = np.argsort(distances)[:, :10]
    save_ibin("truth.ibin", nearest)
    run("index rows.npy -o graph")
    done = run("search graph asked.npy --recall 0.3 --truth truth.ibin")
    found = np.reshape(column(done, "id"), (10, 10)).astype(int)
    share = (found[:, :, None] == nearest[:, None]).sum() / 100
    assert recall_of(done) == share < 1
    run("search graph asked.npy -o exact.ivecs")
    np.testing.assert_array_equal(nm.read("exact.ivecs"), nearest)


def test_truth_that_does_not_belong_is_not_believed(run):
    save_ibin("far.ibin", NEAREST[:, 5:15])
    done = run("search data.npy queries.npy --truth far.ibin")
    assert recall_of(done) == 0.5
    assert "it lacks 30 hits that are nearer" in done.stderr
    save_ibin("few.ibin", NEAREST[:5])
    for line, text in (
        ("data.npy queries.npy --truth few.ibin", "is for 5 queries, and there are 6"),
        ("data.npy queries.npy --truth far.ibin -k 11", "has 10 neighbours a query"),
        ("numbers.csv queries.npy --truth far.ibin", "which the data has not"),
        ("data.npy queries.npy --truth queries.npy", "ground truth is ids"),
    ):
        assert_refused(run(f"search {line}"), text)
