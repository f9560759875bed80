"""Saving and loading."""

import errno
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact_among, assert_same_bits
from strategies import curved

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIXTURE_ROWS = (np.arange(300 * 17).reshape(300, 17) ** 2 % 251).astype("u1")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def small(kind, file):
    rows = curved(np.random.default_rng(0), 12, 17).astype("f2")
    rows[5] = rows[2]
    options = {"degree": 4} if kind is nm.GraphIndex else {}
    kind(rows, np.arange(12)[::-1], groups=3, **options).save(file)
    return file.read_bytes()


@pytest.mark.parametrize("name", ["exact", "graph"])
@pytest.mark.parametrize("mmap", [False, True])
def test_a_file_of_format_version_1_opens_whole(device, name, mmap):
    """It had rows i = 0 to 299 with id 1000 - i and group i % 3, and then id 1000 was removed."""
    index = nm.load(
        FIXTURES / f"version-1-{name}.index", mmap=mmap, device="cpu" if mmap else device
    )
    rows, ids = FIXTURE_ROWS[1:], np.arange(999, 700, -1)
    assert (index.metric, index.dtype) == ("cosine", "uint8")
    assert_same_bits([index.ids, index.groups, index.get(ids)], [ids, np.arange(1, 300) % 3, rows])
    result = index.search(rows[:20], 5, **({"ef": 100} if name == "graph" else {}))
    assert_exact_among(result, rows, ids, rows[:20], metric="cosine")
    assert (result.stats.path == "graph") == (name == "graph")
    assert index.add(rows[0], groups=0).tolist() == [1001]


def test_the_file_is_the_same_whichever_device_wrote_it(kind, variant, file, rng):
    index = kind(rng.random((500, 20), "f4"), rng.permutation(500), metric="cosine", device="cpu")
    index.remove([1, 2, 3])
    index.save(file)
    first = file.read_bytes()
    for same in (index.to(variant), nm.load(file, device=variant), nm.load(file, mmap=True)):
        same.save(file)
        assert file.read_bytes() == first


@pytest.mark.parametrize("p", [1, 2.5, np.inf])
def test_settings_are_kept(kind, file, rng, p):
    index = kind(data := rng.random((50, 3)), metric="minkowski", p=p)
    index.save(file)
    assert nm.load(file).metric == "minkowski"
    assert_same_bits(nm.load(file).search(data), index.search(data))
    with pytest.raises(ValueError, match="was built for minkowski"):
        nm.load(file, metric="cosine")


def test_calibration_is_kept(device, file, rng):
    data, queries = np.split(curved(rng, 30_300, 128), [30_000])
    index = nm.GraphIndex(data, degree=16, device="cpu")
    index.calibrate(queries * 2)
    before = index.search(queries * 2)
    index.save(file)
    mapped = nm.load(file, mmap=True)
    assert_same_bits(mapped.search(queries * 2), before)
    assert before.stats.path == "graph"
    assert mapped.memory_bytes == 0  # calibrating again would have encoded the rows
    assert_same_bits(
        nm.load(file, device=device).to("cpu").search(queries * 2, 5), index.search(queries * 2, 5)
    )


def test_a_removed_row_is_not_in_the_file(kind, file, rng):
    index = kind(data := rng.random((1000, 20), "f4"))
    index.remove(17)
    index.save(file)
    assert data[16].tobytes() in file.read_bytes()
    assert data[17].tobytes() not in file.read_bytes()


def test_hard_case_19_every_prefix_is_refused(small, file):
    for length in range(len(small)):
        file.write_bytes(small[:length])
        for mmap in (False, True):
            with pytest.raises(nm.FormatError, match=r"cut short|is empty"):
                nm.load(file, mmap=mmap)
    file.write_bytes(small + b"\0")
    with pytest.raises(nm.FormatError, match="1 bytes past its end"):
        nm.load(file)


def test_hard_case_19_every_flipped_byte_is_refused(small, file, kind):
    queries = np.ones((3, 17), "f4")
    effort = {"ef": 8} if kind is nm.GraphIndex else {}
    for place in range(len(small)):
        file.write_bytes(small[:place] + bytes([small[place] ^ 0xC1]) + small[place + 1 :])
        for options in ({}, {"mmap": True, "verify": True}):
            with pytest.raises(nm.FormatError):
                nm.load(file, **options)
        try:  # unverified, it may give wrong answers, but does not crash or pass the damage on
            mapped = nm.load(file, mmap=True)
            assert mapped.search(queries, **effort).ids.shape == (3, 10)
        except ValueError:
            continue
        with pytest.raises(nm.FormatError, match="checksum"):
            pickle.dumps(mapped)


def test_damage_that_was_not_verified_is_not_saved(small, file):
    file.write_bytes(small[:-70] + bytes([small[-70] ^ 1]) + small[-69:])
    with pytest.raises(nm.FormatError, match="checksum"):
        nm.load(file, verify=False).save(file)


def test_a_newer_version_is_refused_by_name(small, file):
    file.write_bytes(small[:8] + b"\2" + small[9:])
    with pytest.raises(nm.FormatError, match=r"format version 2.*upgrade nearmost"):
        nm.load(file)


def test_hard_case_19_paths_that_cannot_be_used(tmp_path):
    index = nm.ExactIndex(np.eye(2))
    with pytest.raises(FileNotFoundError) as error:
        index.save(tmp_path / "missing" / "index")
    assert error.value.filename == str(tmp_path / "missing" / "index")
    with pytest.raises(FileNotFoundError):
        nm.load(tmp_path / "missing")
    os.mkfifo(pipe := tmp_path / "pipe")
    for use in (index.save, nm.load):
        with pytest.raises(IsADirectoryError):
            use(tmp_path)
        with pytest.raises(OSError, match="pipe"):
            use(pipe)
        with pytest.raises(TypeError, match="path is 3"):
            use(3)
    assert list(tmp_path.iterdir()) == [pipe]


SAVE = """
import os, resource, signal, sys, nearmost as nm, numpy as np
index = nm.ExactIndex(np.ones((100_000, 8), "f4"), device="cpu")
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
try:
    index.save(sys.argv[1])
except OSError as error:
    sys.exit(error.errno)
"""


@pytest.mark.parametrize(
    ("handler", "status"), [("SIG_IGN", errno.EFBIG), ("SIG_DFL", -signal.SIGXFSZ)]
)
def test_hard_case_19_a_full_disk_or_a_kill_leaves_the_old_file(small, file, handler, status):
    assert subprocess.run([sys.executable, "-c", SAVE, file, handler]).returncode == status
    assert file.read_bytes() == small
    assert status < 0 or list(file.parent.iterdir()) == [file]


def test_saving_keeps_links_permissions_and_open_maps(small, file, tmp_path):
    mapped = nm.load(file, mmap=True)
    (link := tmp_path / "liën").symlink_to(file.name)
    file.chmod(0o660)
    nm.ExactIndex(np.eye(2)).save(link)
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o660
    assert len(nm.load(file)) == 2
    assert len(set(mapped.search(np.ones(17), 12).ids)) == 12


def test_a_mapped_index_is_updated_in_memory(small, file):
    mapped = nm.load(file, mmap=True)
    mapped.add(np.zeros((200, 17), "f2"), groups=1)
    mapped.remove([0])
    assert len(mapped) == 211
    assert file.read_bytes() == small


def test_a_mapped_file_is_searched_on_a_gpu(small, file, gpu):
    there, here = nm.load(file, mmap=True, device=gpu), nm.load(file, device="cpu")
    result = there.within(np.ones(17), np.inf)
    assert result.stats.device == gpu
    np.testing.assert_array_equal(result.ids, here.within(np.ones(17), np.inf).ids)
