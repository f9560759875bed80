"""What holds for every call: figures, progress, Ctrl-C, threads, fork and devices."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_same_bits
from places import is_slow, is_software


def run_python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_stats_are_measured(device, rng):
    data = rng.standard_normal((20_000, 32), np.float32)
    start = time.perf_counter()
    stats = nm.knn(data, data[:2000], device=device).stats
    elapsed = time.perf_counter() - start
    assert (stats.device, stats.path, stats.direct_queries) == (device, "sieve", 0)
    assert 2000 * 10 <= stats.rows_measured < 2000 * 200
    assert 0 < stats.compute_seconds <= elapsed - stats.upload_seconds - stats.download_seconds
    assert (stats.upload_seconds > 0) == (stats.download_seconds > 0) == (device != "cpu")


@pytest.mark.large
def test_progress_rises_to_the_total(device, rng, capsys):
    data = rng.standard_normal((30_000 if is_slow(device) else 200_000, 64), np.float32)
    reports = []
    nm.knn(data, device=device, path="direct", progress=lambda *report: reports.append(report))
    assert len(reports) > 1
    assert reports == sorted(reports)
    assert reports[-1] == (len(data), len(data))
    assert capsys.readouterr() == ("", "")
    nm.knn(data[:100], device=device, progress=True)
    assert "100%" in capsys.readouterr().err


def assert_ctrl_c_stops(call, device="cpu"):
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.perf_counter()
    timer.start()  # it can only fire if the call releases the GIL
    with pytest.raises(KeyboardInterrupt):
        call()
    signal.signal(signal.SIGINT, handler)
    # A software GPU also compiles its kernels in that time, on cores that other tests share.
    assert time.perf_counter() - start < (10 if is_software(device) else 1.2)


def test_ctrl_c_stops_a_long_search(device, path, rng):
    data = rng.random((1_000_000 if is_slow(device) else 4_000_000, 32), np.float32)
    index = nm.ExactIndex(data, device=device, copy=False)
    assert_ctrl_c_stops(lambda: index.search(k=1, path=path), device)
    assert index.search(data[123], 1).ids.tolist() == [123]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_ctrl_c_stops_kmeans(device, init, rng):
    data = rng.random((400_000 if is_slow(device) else 3_000_000, 24), np.float32)
    assert_ctrl_c_stops(lambda: nm.kmeans(data, len(data) // 4, init=init, device=device), device)
    assert nm.kmeans([[0], [1], [5]], 2, device=device).inertia == 0.5


def test_ctrl_c_stops_sampling_and_building_a_graph(rng):
    data = rng.random((30_000_000, 1), np.float32)
    assert_ctrl_c_stops(
        lambda: nm.kmeans(data, 4, weights=data[:, 0], max_samples=10**7, device="cpu")
    )
    assert_ctrl_c_stops(lambda: nm.GraphIndex(data.reshape(-1, 30), device="cpu"))


def test_kmeans_and_graphs_have_the_same_bits_on_any_number_of_threads():
    code = """
    import hashlib, numpy as np, nearmost as nm
    for width in (3, 40):
        data = np.random.default_rng(0).standard_normal((30_000, width))
        fit = nm.kmeans(data, 50, weights=abs(data[:, 0]), max_iter=10, device="cpu")
        print(hashlib.sha1(fit.centers.tobytes() + fit.labels.tobytes()).hexdigest(), fit.inertia)
    index = nm.GraphIndex(data[:21_000, :24], degree=16, device="cpu")
    result = index.search(data[-1, :24], recall=0.9)
    print(result.stats.ef, result.ids)
    """
    one, two, four = (run_python(code, OMP_NUM_THREADS=threads) for threads in "124")
    assert one == two == four


def test_ctrl_c_stops_work_on_very_long_rows(rng):
    rows = np.broadcast_to(rng.random(100_000, np.float32), (1024, 100_000))
    assert_ctrl_c_stops(lambda: nm.pairwise(rows, metric="minkowski", p=3, device="cpu"))
    assert_ctrl_c_stops(lambda: nm.topk(np.broadcast_to(np.int8(1), 300_000_000), 30_000_000))


def test_a_daemon_thread_inside_a_call_does_not_abort_the_exit():
    assert run_python("""
    import threading, time, numpy as np, nearmost as nm
    def search(rows):
        while True:
            nm.knn(np.ones((rows, 32), np.float32), device="cpu", progress=lambda *report: None)
    for rows in (30, 300, 30_000):
        threading.Thread(target=search, args=[rows], daemon=True).start()
    time.sleep(0.3)
    print("ended")
    """) == ["ended"]


def test_many_threads_search_one_index(device, rng):
    data = rng.standard_normal((20_000, 32), np.float32)
    index = nm.ExactIndex(data, device=device)
    batches = [data[i : i + 1 + 7 * i] for i in range(48)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda batch: index.search(batch, path="sieve"), batches))
    for batch, result in zip(batches, results, strict=True):
        assert_same_bits(result, index.search(batch))
    assert_exact(results[5], data, batches[5])


SEARCH = """
    import hashlib, os, numpy as np, nearmost as nm
    data = np.random.default_rng(0).standard_normal((20_000, 32), np.float32)
    def digest():
        distances, ids = nm.knn(data, data[:500], device="cpu")
        return hashlib.sha1(distances.tobytes() + ids.tobytes()).hexdigest()
    def threads():
        return len(os.listdir("/proc/self/task"))
"""


def test_the_cpu_works_in_a_forked_child():
    parent, child = run_python(
        SEARCH
        + """
    print(digest(), flush=True)
    if os.fork() == 0:
        print(digest(), flush=True)
        os._exit(0)
    os.wait()
    """
    )
    assert parent == child


def test_the_thread_count_follows_the_settings_and_changes_no_bit():
    report = """
    before = threads()
    print(digest(), threads() - before + 1, nm.device("cpu").compute_units)
    """
    cores = len(os.sched_getaffinity(0))
    digest, *counts = run_python(SEARCH + report, OMP_NUM_THREADS="")
    assert counts == [str(cores)] * 2
    assert run_python(SEARCH + report, OMP_NUM_THREADS="1") == [digest, "1", "1"]
    pin = "    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    assert run_python(SEARCH + pin + report) == [digest, "1", "1"]


def test_scratch_does_not_grow_with_queries_times_rows():
    (growth,) = run_python("""
    import resource, numpy as np, nearmost as nm
    data = np.random.default_rng(0).standard_normal((100_000, 16), np.float32)
    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    before = peak()
    nm.knn(data, k=1, device="cpu")
    print(peak() - before)
    """)
    assert int(growth) < 128 << 20  # the matrix of distances would take 40 GB


def test_a_small_job_runs_on_the_cpu_without_loading_a_driver():
    assert run_python("""
    import nearmost as nm
    print(nm.knn([[1.0], [2.0]], k=1).stats.device, "libcuda" in open("/proc/self/maps").read())
    """) == ["cpu", "False"]


def test_auto_takes_a_large_job_to_the_gpu(cuda, rng):
    assert nm.knn(rng.random((1_000_000, 64), np.float32), k=1).stats.device == cuda


def test_auto_falls_back_to_the_cpu_when_the_gpu_fails(cuda):
    # CUDA cannot be used in the child of a process that has started it.
    assert run_python(f"""
    import os, warnings, numpy as np, nearmost as nm
    data = np.random.default_rng(0).random((100_000, 32), np.float32)
    nm.knn(data[:9], device="{cuda}")
    if os.fork() == 0:
        with warnings.catch_warnings(record=True) as caught:
            result = nm.knn(data, data, 1)
        is_right = (result.ids[:, 0] == np.arange(len(data))).all()
        print(result.stats.device, len(caught), is_right, flush=True)
        os._exit(0)
    os.wait()
    """) == ["cpu", "1", "True"]


def test_devices_describe_themselves():
    found = nm.devices()
    assert found[0].name == "cpu"
    for device in found:
        assert 0 < device.free_memory <= device.total_memory
        assert device.compute_units > 0
        assert nm.device(device.name.upper()).model == device.model
        assert nm.knn([[1.0]], device=device).stats.variant == device.variants[0]
    present = {each.backend for each in found}
    assert set(nm.absent_backends()) == {"cuda", "opencl", "webgpu"} - present
