"""`nm.read` on binary files, written by their own libraries or byte by byte."""

import gzip
import mmap
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import h5py
import ml_dtypes
import nearmost as nm
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_exact
from safetensors.numpy import save_file

ROWS = np.random.default_rng(0).integers(0, 128, (23, 5))


def vecs(path, rows):
    path.write_bytes(b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in rows))


def big_ann(path, rows):
    path.write_bytes(struct.pack("<2I", *rows.shape) + rows.tobytes())


def hdf5(path, rows, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("train", data=rows, **options)


def tensors(path, rows):
    save_file({"bias": np.ones(3, "u1"), "weight": rows}, path)


def idx(path, rows):
    path.write_bytes(struct.pack(">4B2I", 0, 0, 8, 2, *rows.shape) + rows.tobytes())


MAPPED = [
    ("a.npy", "f4", np.save),
    ("a.npy", ">f8", lambda path, rows: np.save(path, np.asfortranarray(rows))),
    ("a.npz", "f4", lambda path, rows: np.savez(path, labels=rows[:, 0], x=rows)),
    ("a.npz", "f2", lambda path, rows: np.savez(path, np.asfortranarray(rows))),
    ("a.fvecs", "f4", vecs),
    ("a.ivecs", "i4", vecs),
    ("A.BVECS", "u1", vecs),
    ("a.fbin", "f4", big_ann),
    ("a.f16bin", "f2", big_ann),
    ("a.u8bin", "u1", big_ann),
    ("a.i8bin", "i1", big_ann),
    ("a.ibin", "i4", big_ann),
    ("a.hdf5", "f4", hdf5),
    ("a.h5", ">f8", hdf5),
    ("a.safetensors", "f4", tensors),
    ("a.safetensors", "f2", tensors),
    ("a.safetensors", ml_dtypes.bfloat16, tensors),
    ("images", "u1", idx),
]
LOADED = [
    ("a.npz", "f4", np.savez_compressed),
    ("a.hdf5", "f4", lambda path, rows: hdf5(path, rows, compression="gzip")),
]


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


@pytest.mark.parametrize(("name", "dtype", "write"), MAPPED + LOADED)
def test_each_format_gives_its_rows_in_their_own_type(tmp_path, name, dtype, write):
    write(path := tmp_path / name, ROWS.astype(dtype))
    (packed := tmp_path / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    for rows in (nm.read(path), nm.read(str(packed))):
        assert rows.dtype == dtype
        np.testing.assert_array_equal(rows.astype("f8"), ROWS)
        assert_exact(nm.knn(rows, rows[:3], 4, device="cpu"), ROWS, ROWS[:3])
        assert is_mapped(rows) == ((name, dtype, write) in MAPPED)
        assert not (is_mapped(rows) and rows.flags.writeable)


@pytest.mark.parametrize(("name", "dtype", "write"), MAPPED + LOADED)
def test_a_file_cut_anywhere_is_refused(tmp_path, name, dtype, write):
    write(path := tmp_path / name, ROWS.astype(dtype))
    content = path.read_bytes()
    for length in {0, 1, 3, 7, 11, len(content) // 2, len(content) - 1}:
        path.write_bytes(content[:length])
        with pytest.raises(nm.FormatError, match=f"{name} cannot be read"):
            nm.read(path)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([each for each in MAPPED + LOADED if ".h" not in each[0]]),
    st.integers(-150, 150),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_header_raises_nothing_but_a_value_error(case, place, damage):
    name, dtype, write = case
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / name, ROWS.astype(dtype))
        content = bytearray(path.read_bytes())
        place %= len(content)
        content[place : place + len(damage)] = damage
        path.write_bytes(content)
        with suppress(ValueError):
            assert nm.read(path).tobytes() is not None


def test_the_wrong_size_names_its_cause(tmp_path):
    rows = list(ROWS.astype("f4"))
    rows[7], rows[8] = rows[7][:4], np.append(rows[8], rows[8][0])
    vecs(tmp_path / "ragged.fvecs", rows)
    big_ann(tmp_path / "wide.fbin", ROWS.astype("f8"))
    (tmp_path / "huge.fbin").write_bytes(struct.pack("<2I", 2**32 - 1, 2**32 - 1))
    with (tmp_path / "two.npy").open("wb") as file:
        np.save(file, ROWS), np.save(file, ROWS)
    for name, text in [
        ("ragged.fvecs", "row 7 has a length of 4, and row 0 of 5"),
        ("wide.fbin", "values of another type"),
        ("huge.fbin", "cut short"),
        ("two.npy", "it holds more"),
    ]:
        with pytest.raises(nm.FormatError, match=text):
            nm.read(tmp_path / name)


def test_a_count_that_looks_like_gzip_is_a_count(tmp_path):
    big_ann(tmp_path / "a.u8bin", np.ones((0x8B1F, 1), "u1"))
    assert nm.read(tmp_path / "a.u8bin").shape == (0x8B1F, 1)


def test_ground_truth_with_distances_gives_either(tmp_path):
    path, distances = tmp_path / "truth.ibin", ROWS.astype("f4") / 3
    big_ann(path, ROWS.astype("i4"))
    path.write_bytes(path.read_bytes() + distances.tobytes())
    np.testing.assert_array_equal(nm.read(path), ROWS)
    np.testing.assert_array_equal(nm.read(path, "distances"), distances)


def test_one_of_several_arrays_is_chosen_and_never_guessed(tmp_path):
    np.savez(path := tmp_path / "a.npz", left=ROWS, right=ROWS + 1, ids=np.arange(23))
    with pytest.raises(ValueError, match=r"'left' \[23, 5\], 'right' \[23, 5\].* array="):
        nm.read(path)
    with pytest.raises(ValueError, match="no array 'up'"):
        nm.read(path, "up")
    right = nm.read_dataset(path, "right")
    np.testing.assert_array_equal(right.vectors, ROWS + 1)
    assert right.ids is None
    assert nm.read_dataset(path, "right", id_column="ids").ids.tolist() == list(range(23))


def test_ids_beside_the_only_matrix_are_its_ids(tmp_path):
    names = [f"{i:03}" for i in range(23)]
    np.savez(tmp_path / "a.npz", embeddings=ROWS, ids=names)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["inner/embeddings"], file["ids"] = ROWS, names
    for name in ("a.npz", "a.h5"):
        assert nm.read_dataset(tmp_path / name).ids.tolist() == names
        assert nm.read_dataset(tmp_path / name, id_column="none").ids is None


def test_pickled_ids_are_not_loaded_and_not_lost_in_silence(tmp_path):
    np.savez(tmp_path / "a.npz", rows=ROWS, ids=np.array(["a"] * 23, object))
    with pytest.raises(ValueError, match=r"pickled.* id_column='none'"):
        nm.read(tmp_path / "a.npz")
    np.testing.assert_array_equal(nm.read(tmp_path / "a.npz", id_column="none"), ROWS)


def test_ann_benchmarks_files_give_their_training_rows_and_metric(tmp_path):
    with h5py.File(path := tmp_path / "a.hdf5", "w", userblock_size=512) as file:
        file["train"], file["test"] = ROWS, ROWS[:2]
        file.create_dataset("unwritten", (2, 3), "f4", fillvalue=7)
        file.attrs["distance"] = np.bytes_("angular")
    dataset = nm.read_dataset(path)
    assert (dataset.metric, is_mapped(dataset.vectors)) == ("cosine", True)
    np.testing.assert_array_equal(dataset.vectors, ROWS)
    np.testing.assert_array_equal(nm.read(path, "test"), ROWS[:2])
    np.testing.assert_array_equal(nm.read(path, "unwritten"), np.full((2, 3), 7))


def test_what_is_not_vectors_says_what_it_is(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[None]]))
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_matrix(ROWS))
    nm.ExactIndex(ROWS, device="cpu").save(tmp_path / "index")
    (tmp_path / "lfs.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    for name, text in [
        ("objects.npy", "pickled"),
        ("sparse.npz", "sparse matrix"),
        ("index", "nearmost.load opens it"),
        ("lfs.safetensors", "Git LFS pointer"),
    ]:
        with pytest.raises(nm.FormatError, match=text):
            nm.read(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        nm.read(tmp_path / "absent.npy")


@pytest.mark.parametrize("options", [{"columns": "1"}, {"id_column": "id"}, {"array": "x"}])
def test_an_option_that_cannot_apply_is_refused(tmp_path, options):
    np.save(tmp_path / "a.npy", ROWS)
    with pytest.raises(ValueError, match="leave out"):
        nm.read(tmp_path / "a.npy", **options)
