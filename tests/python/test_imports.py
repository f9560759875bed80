"""Files that hnswlib and FAISS write."""

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact_among, assert_same_bits, recall_among, true_distances
from strategies import curved

faiss = pytest.importorskip("faiss")
hnswlib = pytest.importorskip("hnswlib")

DATA, QUERIES = np.split(curved(np.random.default_rng(0), 6500, 40, latent=24), [6000])
IDS = np.random.default_rng(0).permutation(6000) * 2**40


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "index")


def hnswlib_index(space, rows, links=8):
    index = hnswlib.Index(space, DATA.shape[1])
    index.init_index(rows + 50, M=links, ef_construction=60)
    if rows > 0:
        index.add_items(DATA[:rows], IDS[:rows], num_threads=1)
    return index


def faiss_index(description, rows, metric=faiss.METRIC_L2):
    faiss.omp_set_num_threads(1)
    index = faiss.index_factory(DATA.shape[1], description, metric)
    index.train(DATA[:400])
    index.add_with_ids(DATA[:rows], IDS[:rows]) if "IDMap" in description else index.add(
        DATA[:rows]
    )
    return index


def own_recall(found, ids, metric, admitted=True):
    truth = np.where(admitted, true_distances(DATA, QUERIES, metric)[0], np.inf)
    return (found[..., None] == ids[np.argsort(truth)[:, None, :10]]).any(-1).mean()


@pytest.mark.long
@pytest.mark.parametrize(
    ("space", "metric"), [("l2", "sqeuclidean"), ("ip", "dot"), ("cosine", "cosine")]
)
@pytest.mark.parametrize("deleted", [0, 30, 1000])
def test_hnswlib_keeps_its_labels_deletions_and_recall(device, file, space, metric, deleted):
    theirs = hnswlib_index(space, 6000)
    for id in IDS[:deleted]:
        theirs.mark_deleted(id)
    theirs.save_index(file)
    ours = nm.load(file, metric=space, device=device)
    assert (type(ours), ours.metric) == (nm.GraphIndex, metric)
    assert_same_bits([ours.ids, ours.get(ours.ids)], [IDS[deleted:], theirs.get_items(ours.ids)])
    admitted = np.arange(6000) >= deleted
    for ef in (10, 40):
        theirs.set_ef(ef)
        result = ours.search(QUERIES, ef=ef)
        assert result.stats.path == "graph"
        least = own_recall(theirs.knn_query(QUERIES, 10)[0].astype("i8"), IDS, metric, admitted)
        assert recall_among(result, DATA, IDS, QUERIES, admitted, metric) >= least


@pytest.mark.parametrize("wrapper", ["", "IDMap,", "IDMap2,"])
@pytest.mark.parametrize(
    ("code", "metric"), [(faiss.METRIC_L2, "sqeuclidean"), (faiss.METRIC_INNER_PRODUCT, "dot")]
)
def test_faiss_keeps_its_ids_and_recall(device, file, wrapper, code, metric):
    ids = IDS if wrapper else np.arange(6000)
    faiss.write_index(faiss_index(wrapper + "Flat", 6000, code), file)
    flat = nm.load(file, device=device)
    assert (type(flat), flat.metric) == (nm.ExactIndex, metric)
    assert_exact_among(flat.search(QUERIES), DATA, ids, QUERIES, metric=metric)

    faiss.write_index(theirs := faiss_index(wrapper + "HNSW8", 6000, code), file)
    ours = nm.load(file, device=device)
    for ef in (10, 40):
        found = theirs.search(QUERIES, 10, params=faiss.SearchParametersHNSW(efSearch=ef))[1]
        result = ours.search(QUERIES, ef=ef)
        assert recall_among(result, DATA, ids, QUERIES, True, metric) >= own_recall(
            found, ids, metric
        )


@pytest.mark.long
@pytest.mark.parametrize("links", [2, 8, 100])
def test_an_imported_graph_can_be_updated_and_saved(device, file, links):
    hnswlib_index("l2", 4500, links).save_index(file)
    index = nm.load(file, metric="euclidean", device=device)
    index.add(DATA[4500:], IDS[4500:])
    index.save(file)
    result = nm.load(file, device=device).search(QUERIES, ef=400)
    assert recall_among(result, DATA, IDS, QUERIES) > 0.9


def test_empty_indexes_and_other_metrics(file):
    hnswlib_index("l2", 0).save_index(file)
    assert nm.load(file, metric="l2").add(DATA[:200])[-1] == 199
    faiss.write_index(faiss_index("HNSW8", 0), file)
    assert nm.load(file).search(QUERIES[0], 1).ids.tolist() == [-1]
    for code, metric in ((faiss.METRIC_L1, "manhattan"), (faiss.METRIC_Linf, "chebyshev")):
        faiss.write_index(faiss_index("Flat", 9, code), file)
        assert nm.load(file).metric == metric


@pytest.mark.parametrize(
    ("description", "text"),
    [
        ("IVF2,Flat", "IndexIVFFlat"),
        ("IDMap,SQ8", "IndexScalarQuantizer"),
        ("HNSW8,SQ8", "IndexHNSWSQ"),
        ("PCA4,Flat", "IndexPreTransform"),
    ],
)
def test_other_faiss_types_are_refused_by_name(file, description, text):
    faiss.write_index(faiss_index(description, 10), file)
    with pytest.raises(nm.FormatError, match=text):
        nm.load(file)


def test_what_an_import_cannot_know_or_hold_is_named(file):
    hnswlib_index("l2", 5).save_index(file)
    with pytest.raises(ValueError, match="does not record its metric"):
        nm.load(file)
    with pytest.raises(ValueError, match="load it, save it, and map that file"):
        nm.load(file, metric="l2", mmap=True)
    repeated = faiss_index("IDMap,Flat", 0)
    repeated.add_with_ids(DATA[:3], np.array([4, 2, 4]))
    faiss.write_index(repeated, file)
    with pytest.raises(nm.FormatError, match="the id 4 more than once"):
        nm.load(file)


@pytest.mark.parametrize("library", ["hnswlib", "faiss"])
def test_every_prefix_is_refused(tmp_path, file, library):
    if library == "hnswlib":
        hnswlib_index("l2", 4, 2).save_index(file)
    else:
        faiss.write_index(faiss_index("IDMap,HNSW2", 4), file)
    whole = (tmp_path / "index").read_bytes()
    for length in range(len(whole)):
        (tmp_path / "index").write_bytes(whole[:length])
        with pytest.raises(nm.FormatError):
            nm.load(file, metric="l2")


def test_hnswlib_rows_that_replaced_deleted_ones(file):
    theirs = hnswlib.Index("l2", DATA.shape[1])
    theirs.init_index(50, allow_replace_deleted=True)
    theirs.add_items(np.concatenate([DATA[:49], np.full((1, 40), np.nan)]), num_threads=1)
    for id in range(40, 50):
        theirs.mark_deleted(id)
    theirs.add_items(DATA[100:104], [41, 43, 45, 47], replace_deleted=True)
    theirs.save_index(file)
    ours = nm.load(file, metric="l2")
    assert sorted(ours.ids) == [*range(40), 41, 43, 45, 47]
    np.testing.assert_array_equal(ours.get([41, 43, 45, 47]), DATA[100:104])


@pytest.mark.long
@pytest.mark.parametrize("longest", [1, 30, 1000])
def test_an_inner_product_graph_keeps_its_recall_through_a_removal(device, file, rng, longest):
    data = rng.standard_normal((8300, 32), "f4") * np.arange(1, 33, dtype="f4") ** -1.5
    data[:3] *= longest
    data, queries = np.split(data, [8000])
    theirs = hnswlib.Index("ip", 32)
    theirs.init_index(8000)
    theirs.add_items(data, num_threads=1)
    theirs.save_index(file)
    ours = nm.load(file, metric="ip", device=device)
    truth = data[:-1], np.arange(7999), queries, True, "dot"
    best = np.argsort(-queries.astype("f8") @ data.T)[:, None, :10]
    for ef in (200, 10, 64):
        theirs.set_ef(ef)
        least = (theirs.knn_query(queries, 10)[0].astype("i8")[..., None] == best).any(-1).mean()
        before = recall_among(ours.search(queries, ef=ef), data, ours.ids, *truth[2:])
        assert before >= least
    ours.remove(7999)
    ours.save(file)
    assert recall_among(ours.search(queries), *truth) >= 0.95
    walked = ours.search(queries, ef=64)
    assert walked.stats.path == "graph"
    assert recall_among(walked, *truth) >= max(before - 0.01, least)
