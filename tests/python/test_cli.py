"""The command line, run as a user would."""

import gzip
import io
import json
import os
import pty
import re
import resource
import signal
import struct
import subprocess
import sys
import time

import nearmost as nm
import numpy as np
import pytest
from nearmost._extras import database
from oracle import assert_exact
from running import assert_refused, runner

COMMAND = [sys.executable, "-m", "nearmost"]
IMAGES = np.random.default_rng(0).integers(0, 256, (50, 4, 3), np.uint8)
ROWS = IMAGES.reshape(50, 12)
IDX = struct.pack(">4B3I", 0, 0, 8, 3, 50, 4, 3) + IMAGES.tobytes()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def start(line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *line.split(), "--device", "cpu"], **pipes, **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "data.npy").write_bytes(npy(ROWS))
    (tmp_path / "queries.npy").write_bytes(npy(ROWS[:3]))
    return runner(tmp_path, monkeypatch, capsys)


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
        (b"\1\0\0\0\2", "its name does not end in any of .fvecs"),
        (b"1,2,3\n", "rows: 1 x 3 float64 from columns 1, 2, 3"),
        (IDX[:9], "ends within its IDX header"),
        (IDX[:-1], "needs 616 bytes, and it has 615"),
        (gzip.compress(IDX)[:-20], "rows cannot be read"),
        (npy(ROWS)[:-1], "rows cannot be read"),
        (npy(ROWS).replace(b"12)", b"12 "), "rows cannot be read"),
        (npy(ROWS).replace(b"(50,", b"(-3,"), "rows cannot be read"),
        (npy(np.array([[None]])), "rows cannot be read"),
        (npy(IMAGES), "rows has shape (50, 4, 3)"),
        (npy(np.full((2, 12), np.nan)), "row 0 of data has NaN"),
    ],
    ids=range(12),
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
        ("search data.npy queries.npy -o hits.txt", 2, "ends in none of .csv, .parquet"),
        ("search data.npy queries.npy -k 0", 2, "-k"),
        ("search", 2, "Missing argument"),
    ],
)
def test_errors_have_their_exit_status(run, line, status, text):
    done = run(line)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert text in done.stderr


@pytest.mark.parametrize("output", ["./in.npz", "folder/../in.npz", "soft.npz", "hard.npz"])
@pytest.mark.parametrize(
    "line",
    [
        "search in.npz queries.npy",
        "search data.npy in.npz:rows",
        "search data.npy queries.npy --truth in.npz",
        "cluster data.npy -k 2 --ids in.npz",
        "index in.npz:rows",
    ],
)
def test_an_output_never_replaces_an_input(run, tmp_path, line, output):
    np.savez(tmp_path / "in.npz", rows=ROWS)
    content = (tmp_path / "in.npz").read_bytes()
    (tmp_path / "folder").mkdir()
    (tmp_path / "soft.npz").symlink_to("in.npz")
    (tmp_path / "hard.npz").hardlink_to(tmp_path / "in.npz")
    assert "is also an input" in run(f"{line} -o {output}").stderr
    assert (tmp_path / output).read_bytes() == content


@pytest.mark.parametrize("ending", ["csv", "npz", "parquet", "ivecs", "ibin", "hdf5"])
def test_a_write_that_fails_keeps_the_old_file(run, tmp_path, ending):
    (tmp_path / f"hits.{ending}").write_text("earlier")
    line = f"search data.npy /dev/stdin -k 50 -o hits.{ending}"
    with start(line, stdin=subprocess.PIPE) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
        error = process.communicate(npy(ROWS))[1].decode()
    assert (process.returncode, error.count("\n")) == (1, 1)
    assert error.startswith(f"nearmost: hits.{ending}: ")
    assert (tmp_path / f"hits.{ending}").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_quietly_and_leaves_nothing(run, tmp_path, number):
    np.save("many.npy", np.random.default_rng(0).random((100_000, 32), "f4"))
    with start("search many.npy many.npy --metric minkowski -p 3 -o hits.csv") as process:
        while not list(tmp_path.glob(".nearmost-*")) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.3)
        process.send_signal(number)
        assert process.communicate(timeout=20) == (b"", b"")
    assert process.returncode == 128 + number
    assert len(list(tmp_path.iterdir())) == 3


def test_an_interrupt_within_duckdb_is_an_interrupt():
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with database(OSError) as duck:
            duck.sql("SELECT 1").fetchall()
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            duck.sql("SELECT max(hash(range)) FROM range(20000000000)").fetchall()
    except KeyboardInterrupt:
        return
    finally:
        signal.signal(signal.SIGALRM, earlier)
    pytest.fail("the query ran to its end")


def test_rows_come_through_a_pipe(run):
    with start("search /dev/stdin queries.npy -k 1", stdin=subprocess.PIPE) as process:
        text = "".join(f"r{i}," + ",".join(map(str, row)) + "\n" for i, row in enumerate(ROWS))
        found, _ = process.communicate(gzip.compress(text.encode()))
    assert found.split()[1:] == [b"0,1,r0,0.0", b"1,1,r1,0.0", b"2,1,r2,0.0"]


def test_a_terminal_gets_a_preview_with_no_control_characters(run, tmp_path):
    (tmp_path / "t.csv").write_text("id,x\n\x1b[2Jclear,1\nplain,4\n")
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "search", "t.csv", "t.csv"], stdout=theirs, check=True)
    shown = os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    assert "plain  plain (0)  '\\x1b[2Jclear' (3)\r\n" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("name", ["", "search", "index", "cluster", "devices", "bench"])
def test_help_has_examples_whose_options_exist(run, name):
    examples = run(f"{name} --help").stdout.split("Examples:")[1].strip().splitlines()
    assert examples
    for example in examples:
        options = run(f"{example.split()[1]} --help").stdout.split("Examples:")[0]
        assert all(option in options for option in re.findall(r" (--?[a-z-]+)", example))


def test_starting_loads_no_optional_library(run):
    line = [sys.executable, "-X", "importtime", *COMMAND[1:], "search", "data.npy", "queries.npy"]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)$", report, re.MULTILINE))
    assert "numpy" in loaded
    assert not loaded & {"duckdb", "h5py", "matplotlib", "pandas", "rich", "safetensors"}


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("h5py", "search data.npy queries.npy -o hits.hdf5", "hdf5"),
        ("duckdb", "search data.npy queries.npy -o hits.parquet", "parquet"),
        ("matplotlib", "cluster data.npy -k 2 --plot c.png", "plot"),
        ("h5py", "search rows.h5 queries.npy", "hdf5"),
        ("duckdb", "search rows.parquet queries.npy", "parquet"),
        ("safetensors", "search rows.safetensors queries.npy", "safetensors"),
    ],
)
def test_a_missing_extra_is_named(run, tmp_path, monkeypatch, module, line, extra):
    for ending in ("h5", "parquet", "safetensors"):
        (tmp_path / f"rows.{ending}").write_text("content")
    monkeypatch.setitem(sys.modules, module, None)
    assert_refused(run(line), f"needs {module}; pip install 'nearmost[{extra}]'")


def test_an_output_keeps_its_permissions(run, tmp_path):
    (tmp_path / "hits.csv").touch(0o600)
    assert run("search data.npy queries.npy -o hits.csv").returncode == 0
    assert (tmp_path / "hits.csv").stat().st_mode & 0o777 == 0o600


def test_a_closed_pipe_ends_quietly(run):
    with start("search data.npy data.npy -k 9999") as process:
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


@pytest.mark.parametrize("source", ["data.npy", "data.index"])
def test_with_no_queries_each_row_is_searched_among_the_others(run, tmp_path, source):
    run("index data.npy -o data.index --device cpu")
    assert run(f"search {source} -k 3 -o hits.npz --device cpu").returncode == 0
    distances = np.linalg.norm(ROWS[:, None].astype(float) - ROWS, axis=2)
    np.fill_diagonal(distances, np.inf)
    with np.load(tmp_path / "hits.npz") as hits:
        np.testing.assert_array_equal(hits["ids"], distances.argsort(kind="stable")[:, :3])
        np.testing.assert_array_equal(hits["queries"], np.arange(50))


def test_an_indexs_rows_are_copied_out_only_where_they_are_needed(run, tmp_path, monkeypatch):
    h5py = pytest.importorskip("h5py")
    run("index data.npy --kind exact -o data.index --device cpu")
    line = "search data.index -k 3 --device cpu"
    run(f"{line} -o truth.hdf5")
    with h5py.File(tmp_path / "truth.hdf5") as truth:
        np.testing.assert_array_equal(truth["test"], ROWS)
    assert "recall@3 1.0000" in run(f"{line} --truth truth.hdf5").stderr
    monkeypatch.setattr(nm.ExactIndex, "get", None)
    assert "50 queries among 50 rows" in run(line).stderr


def test_a_radius_lists_near_duplicates_by_name(run, tmp_path):
    (tmp_path / "shops.csv").write_text("name,x,y\na,0,0\nb,9,9\nc,0,1\nd,0,3\n")
    line = "search shops.csv --id-column name --radius 2 --device cpu"
    done = run(line)
    assert done.stdout.split()[1:] == ["a,1,c,1.0", "c,1,a,1.0", "c,2,d,2.0", "d,1,c,2.0"]
    assert "4 found within 2" in done.stderr
    run(f"{line} -k 1 -o hits.npz")
    with np.load(tmp_path / "hits.npz") as hits:
        assert (hits["offsets"].tolist(), hits["ids"].tolist()) == ([0, 1, 1, 2, 3], list("cac"))
    assert run("search data.npy queries.npy --radius -1").stdout == "query,rank,id,distance\n"


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--radius 1 -o truth.ivecs", "write .csv"),
        ("--radius 1 --recall 0.9", "leave out --truth and --recall"),
        ("--query-columns x", "there are no queries; leave out --query-columns"),
        ("--columns x", "is not a table; leave out --columns"),
    ],
)
def test_options_that_do_not_fit_a_radius_or_no_queries_are_refused(run, options, text):
    assert_refused(run(f"search data.npy {options}"), text)
