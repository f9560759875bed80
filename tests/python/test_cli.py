"""The command line, run as a user would."""

import gzip
import io
import json
import struct
import subprocess
import sys

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact

COMMAND = [sys.executable, "-m", "nearmost"]
IMAGES = np.random.default_rng(0).integers(0, 256, (50, 4, 3), np.uint8)
ROWS = IMAGES.reshape(50, 12)
IDX = struct.pack(">4B3I", 0, 0, 8, 3, 50, 4, 3) + IMAGES.tobytes()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.fixture
def run(tmp_path):
    (tmp_path / "data.npy").write_bytes(npy(ROWS))
    (tmp_path / "queries.npy").write_bytes(npy(ROWS[:3]))
    return lambda line: subprocess.run(
        COMMAND + line.split(), cwd=tmp_path, capture_output=True, text=True
    )


def test_csv_goes_to_a_pipe_and_the_summary_does_not(run, device):
    done = run(f"search data.npy queries.npy -k 4 --metric cosine --device {device}")
    header, *lines = done.stdout.splitlines()
    assert header == "query,rank,id,distance"
    table = np.loadtxt(lines, delimiter=",").reshape(3, 4, 4)
    assert (table[..., 0].T == [0, 1, 2]).all()
    assert (table[..., 1] == [1, 2, 3, 4]).all()
    assert_exact((table[..., 3].astype("f4"), table[..., 2].astype("i8")), ROWS, ROWS[:3], "cosine")
    assert f"3 queries among 50 rows on {device}" in done.stderr
    assert "queries a second" in done.stderr


@pytest.mark.parametrize(
    "content",
    [
        IDX,
        gzip.compress(IDX),
        struct.pack(">4B2I", 0, 0, 13, 2, 50, 12) + ROWS.astype(">f4").tobytes(),
        gzip.compress(npy(ROWS)),
        npy(np.asfortranarray(ROWS.astype(">f2"))),
    ],
    ids=["idx", "idx.gz", "float idx", "npy.gz", "fortran npy"],
)
def test_every_format_gives_the_same_hits(run, tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    assert run("search rows queries.npy -o hits.npz").returncode == 0
    with np.load(tmp_path / "hits.npz") as hits:
        assert_exact((hits["distances"], hits["ids"]), ROWS, ROWS[:3])


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", "rows cannot be read: it is empty"),
        (b"1,2,3\n", "neither a .npy nor an IDX file"),
        (IDX[:9], "ends within its IDX header"),
        (IDX[:-1], "needs 616 bytes, and it has 615"),
        (gzip.compress(IDX)[:-20], "rows cannot be read"),
        (npy(ROWS)[:-1], "rows cannot be read"),
        (npy(ROWS).replace(b"12)", b"12 "), "rows cannot be read"),
        (npy(ROWS).replace(b"(50,", b"(-3,"), "rows cannot be read"),
        (npy(np.array([[None]])), "rows cannot be read"),
        (npy(IMAGES), "data has shape (50, 4, 3)"),
        (npy(np.full((2, 12), np.nan)), "row 0 of data has NaN"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_one_line_and_loses_nothing(run, tmp_path, content, text):
    (tmp_path / "rows").write_bytes(content)
    (tmp_path / "hits.csv").write_text("earlier")
    done = run("search rows queries.npy -o hits.csv")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert text in done.stderr
    assert (tmp_path / "hits.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("search missing.npy queries.npy", 1, "missing.npy: No such file"),
        ("search data.npy queries.npy -o nowhere/hits.csv", 1, "nowhere/hits.csv: No such file"),
        ("search data.npy queries.npy --device cuda:99", 1, "is not available"),
        ("search data.npy queries.npy --metric taxi", 1, "metric 'taxi' is unknown"),
        ("search data.npy queries.npy -o hits.txt", 2, "must end in .csv or .npz"),
        ("search data.npy queries.npy -k 0", 2, "-k"),
        ("search data.npy", 2, "Missing argument"),
    ],
)
def test_errors_have_their_exit_status(run, line, status, text):
    done = run(line)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert text in done.stderr


def test_an_output_never_replaces_an_input(run, tmp_path):
    (tmp_path / "rows.npz").write_bytes(npy(ROWS))
    assert "is also an input" in run("search rows.npz queries.npy -o ./rows.npz").stderr
    assert (tmp_path / "rows.npz").read_bytes() == npy(ROWS)


def test_an_output_keeps_its_permissions(run, tmp_path):
    (tmp_path / "hits.csv").touch(0o600)
    assert run("search data.npy queries.npy -o hits.csv").returncode == 0
    assert (tmp_path / "hits.csv").stat().st_mode & 0o777 == 0o600


def test_a_closed_pipe_ends_quietly(run, tmp_path):
    command = [*COMMAND, "search", "data.npy", "data.npy", "-k", "9999"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"query,rank,id,distance\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_devices_lists_every_back_end(run):
    listed = json.loads(run("devices --json").stdout)
    assert {device["backend"] for device in listed["devices"]} | set(listed["absent"]) == {
        "cpu",
        "cuda",
        "opencl",
        "webgpu",
    }
    starts = [line[:3] for line in run("devices").stdout.splitlines()]
    assert starts[0] == "cpu"
    assert {"cud", "ope", "web"} < set(starts)


def test_cluster_writes_labels_centres_and_a_picture(run, tmp_path, device):
    fit = nm.kmeans(ROWS, 4, seed=3, device=device)
    done = run(f"cluster data.npy -k 4 --seed 3 --device {device}")
    header, *lines = done.stdout.splitlines()
    assert header == "row,label,distance"
    table = np.loadtxt(lines, delimiter=",", dtype="f4")
    np.testing.assert_array_equal(table.T, [np.arange(50), fit.labels, fit.distances])
    assert f"50 rows in 4 clusters on {device}" in done.stderr

    (tmp_path / "data.npy").rename(tmp_path / "$x^$.npy")
    done = run(f"cluster $x^$.npy -k 4 --seed 3 --device {device} -o fit.npz --plot fit.svg")
    assert (done.returncode, done.stdout) == (0, "")
    with np.load(tmp_path / "fit.npz") as saved:
        np.testing.assert_array_equal(saved["centers"], fit.centers)
    picture = (tmp_path / "fit.svg").read_text()
    assert "$x^$.npy: 50 rows in 4 clusters" in picture
    assert all(f"{label}: {count}" in picture for label, count in enumerate(fit.counts))


@pytest.mark.parametrize("shape", [(1, 1), (9, 2), (1, 5), (9, 5)])
def test_cluster_draws_any_shape(run, tmp_path, shape):
    (tmp_path / "rows.npy").write_bytes(npy(ROWS[: shape[0], : shape[1]]))
    assert run("cluster rows.npy -k 1 --metric cosine --plot c.png").returncode == 0
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_cluster_that_fails_leaves_no_file(run, tmp_path):
    done = run("cluster data.npy -k 51 -o labels.csv --plot c.png")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "k is 51 but data has 50 rows" in done.stderr
    (tmp_path / "queries.npy").write_bytes(npy(IMAGES))
    assert "has shape (50, 4, 3)" in run("cluster queries.npy -k 2 -o labels.csv").stderr
    assert run("cluster data.npy -k 2 --plot c.gif").returncode == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.npy", "queries.npy"]


@pytest.mark.parametrize("kind", ["graph", "exact"])
def test_an_index_is_built_saved_and_searched(run, tmp_path, device, kind):
    np.save(tmp_path / "ids.npy", np.arange(50) + 100)
    done = run(
        f"index data.npy -o my.index --kind {kind} --metric cosine --ids ids.npy --device {device}"
    )
    assert f"{kind} index of 50 x 12, cosine, on {device}" in done.stderr
    assert run("index my.index -o again").returncode == 0
    assert run("search again queries.npy -k 4 -o hits.npz").returncode == 0
    hits = np.load(tmp_path / "hits.npz")
    assert_exact((hits["distances"], hits["ids"] - 100), ROWS, ROWS[:3], "cosine")

    (tmp_path / "again").write_bytes((tmp_path / "again").read_bytes()[:-1])
    for line, text in (
        ("search again queries.npy", "again is damaged: it is cut short"),
        ("search my.index queries.npy --metric dot", "was built for cosine"),
        ("index data.npy -o data.npy", "also an input"),
        ("index data.npy -o missing/index", "No such file"),
    ):
        done = run(line)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert text in done.stderr


def test_bench_times_every_device_and_draws_it(run, tmp_path):
    np.save(tmp_path / "$x^$.npy", np.random.default_rng(0).integers(0, 4, (1500, 6)) * 0.1)
    done = run("bench $x^$.npy --plot speed.svg")
    assert done.returncode == 0
    timed = [each for each in nm.devices() if "software" not in each.features]
    assert done.stdout.count("agree") == 4 * len(timed)
    assert "$x^$.npy: 1,500 x 6 float64" in (tmp_path / "speed.svg").read_text()
